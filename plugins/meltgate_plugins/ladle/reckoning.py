"""A heat's temperature up to now: from its last sure point, by the balance."""

from meltgate.api import GOOD, Cause, Stage, Verdict, bad, uncertain, worst
from meltgate_plugins.ladle import balance, converter
from meltgate_plugins.ladle.balance import Amounts
from meltgate_plugins.ladle.fit import MINUTES, Balance, textbook_balance
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.journeys import Visit
from meltgate_plugins.ladle.temperature import LAPSE, Temperature

_TREATMENT_S = 600.0
"""A station that was out of sight for this long may have treated the ladle and sent it on."""
_FRESH_S = 5.0
_ARC_REPORT_S = 60.0
_WEAKEST_KWH_PER_MIN = 2.0
"""The smallest ladle furnace gives ten times this."""
_WRONG_UNIT = uncertain(Cause.BAD_INPUT, "energy_kwh is far too little for the arc: check its unit")
_NEVER_MEASURED = bad(Cause.MISSING_INPUT, "the heat's temperature has not been measured yet")
_UNSEEN = uncertain(Cause.JOINED_MIDWAY, "the ladle may have been treated while a link was down")
_PROBE_UNSEEN = uncertain(Cause.JOINED_MIDWAY, "a probe may have been missed: take another")
_ARC_UNREPORTED = uncertain(Cause.MISSING_INPUT, "the energy of this arc has not been reported yet")
_UNKNOWN_WAY = textbook_balance(Stage.RH, "onward", "a caster", "we did not see where the heat was")


def at_station(heat: Heat, place: int, time: float) -> Temperature:
    """During the journey's visit number `place`. In the converter, it is that of the blow's end."""
    visit = heat.journey[place]
    if visit.stage is Stage.BOF:
        return converter.end_as_planned(heat, visit).given(visit.stay.sight)
    return _in_ladle(heat, place, time).given(visit.stay.sight)


def _in_ladle(heat: Heat, place: int, time: float) -> Temperature:
    visit = heat.journey[place]
    probes, then, amounts = visit.probes(), visit.stay.began, dict[str, float]()
    if tracked := visit.tracked:
        then, found, amounts, seen = tracked
        probes = [(p, c) for p, c in probes if p.serial >= seen and p.time > then - _FRESH_S]
        if not probes and visit.here and time <= then + _FRESH_S:
            return found
    else:
        found = on_arrival(heat, place)
    previous = None
    for probe, c in probes:
        taken, measured = visit.notes.at_probe[probe.serial], heat.probe(probe, c)
        change = _change(heat, place, amounts, then, taken, probe.time)
        found = found.plus(change)
        if (
            previous
            and found.contradicts(measured)
            and not previous.plus(change).contradicts(measured)
        ):
            found = measured  # Two probes that agree outweigh any balance.
        else:
            found = found.probed(measured)
        previous, then, amounts = measured, probe.time, taken
    stay = visit.stay
    # The tracker answers for its own gaps, and a caster takes no probe after its first.
    sure = tracked or (probes and visit.stage is Stage.CASTER)
    if not sure and stay.joined and not probes:
        found = found.given(_PROBE_UNSEEN)
    elif not sure and (stay.gap_ended or 0) > then:
        found = found.given(LAPSE)
    return found.plus(_change(heat, place, amounts, then, visit.amounts, time))


def on_arrival(heat: Heat, place: int) -> Temperature:
    """What the stations before it lead us to expect."""
    if place == 0:
        return Temperature.unknown(_NEVER_MEASURED)
    visit = heat.journey[place]
    return on_the_way(heat, place - 1, visit.stay.began, visit.stage)


def on_the_way(heat: Heat, place: int, time: float, to: Stage | None = None) -> Temperature:
    """After the visit number `place`; if `to` is given, on arriving at such a station."""
    visit = heat.journey[place]
    left = min(visit.notes.left or time, time)
    change = way(heat, visit.stay.station, to, left, (time - left) / 60, visit.amounts)
    return on_leaving(heat, place, left).plus(change)


def on_leaving(heat: Heat, place: int, left: float) -> Temperature:
    visit = heat.journey[place]
    onward = onward_balance(heat, visit.stay.station)
    unseen = _UNSEEN if visit.notes.unseen_s > _TREATMENT_S else GOOD
    if (place, left) not in heat.exits:
        heat.exits[place, left] = at_station(heat, place, left)
    return heat.exits[place, left].given(onward.inputs_verdict(visit.stay), unseen)


def way(
    heat: Heat, origin: str, to: Stage | None, left: float, minutes: float, amounts: Amounts
) -> Temperature:
    """The change over `minutes` after leaving a station, where the stay's totals were `amounts`."""
    onward, stage = onward_balance(heat, origin), heat.shop.site.stations[origin].stage
    fit, read = onward.fit, onward.read(amounts)
    # A ladle sent back from a caster cools like any other.
    stage = Stage.RH if stage is Stage.CASTER else stage
    change_k = onward.change_k(heat.way_terms(stage, to, left, minutes, read.get("alloy_kg", 0.0)))
    verdict = worst(onward.verdict(read | {MINUTES: minutes}), heat.verdict)
    if to is not None and to not in fit.destinations:
        reason = f"{onward.name} to a {to} was not in the records"
        verdict = worst(verdict, uncertain(Cause.UNFITTED_MODEL, reason))
    # All the error of tapping is there from the start.
    counted_min = max(minutes, onward.usual_min) if stage is Stage.BOF else minutes
    return Temperature(change_k, heat.variance(onward, fit.spread_k, counted_min), verdict)


def onward_balance(heat: Heat, station: str) -> Balance:
    balances = heat.shop.balances.get(station)
    return balances.onward if balances else _UNKNOWN_WAY


def _change(
    heat: Heat, place: int, before: Amounts, start: float, after: Amounts, end: float
) -> Temperature:
    """Between two moments of a visit, given the stay's numbers at each."""
    visit, minutes = heat.journey[place], max(end - start, 0.0) / 60
    if visit.stage is Stage.CASTER:
        return _held_at_caster(heat, place, start, minutes)
    stage, began = heat.stage_balance(visit), visit.stay.began
    before, after = stage.read(before), stage.read(after)
    change_k = stage.change_k(heat.stay_terms(visit.stage, after, began, max(end, start)))
    change_k -= stage.change_k(heat.stay_terms(visit.stage, before, began, start))
    verdict = worst(
        stage.verdict(after | {MINUTES: minutes, "steel_t": heat.steel_t.value}),
        stage.inputs_verdict(visit.stay),
        heat.verdict,
        stage.presence_verdict(visit.stay, ["energy_kwh", *stage.indispensable]),
        _totals_verdict(visit, before, after, start, end),
    )
    return Temperature(change_k, heat.variance(stage, stage.fit.spread_k, minutes), verdict)


def _totals_verdict(
    visit: Visit, before: Amounts, after: Amounts, start: float, end: float
) -> Verdict:
    """Whether the totals tell all that was done between two moments."""
    stay = visit.stay
    if stay.joined and (start <= stay.began or before.keys() != after.keys()):
        return uncertain(Cause.JOINED_MIDWAY, f"heat {stay.heat} was joined midway")
    heating_min, energy_kwh = stay.number("heating_min") or 0.0, stay.number("energy_kwh")
    if heating_min > 1 and energy_kwh and energy_kwh < _WEAKEST_KWH_PER_MIN * heating_min:
        return _WRONG_UNIT
    arc, energy = stay.values.get("arc_on"), stay.values.get("energy_kwh")
    if arc and energy and arc.value and end > max(arc.time, energy.time) + _ARC_REPORT_S:
        return _ARC_UNREPORTED
    return GOOD


def _held_at_caster(heat: Heat, place: int, start: float, minutes: float) -> Temperature:
    """No records show a ladle as it empties, so it is taken to cool as it did on its way."""
    held = onward_balance(heat, heat.journey[place - 1].stay.station) if place else _UNKNOWN_WAY
    terms = balance.holding_terms(minutes, heat.ladle, heat.filled_min(start))
    verdict = worst(held.verdict({MINUTES: minutes}), heat.verdict)
    variance = heat.variance(held, held.fit.spread_k, minutes)
    return Temperature(held.change_k(terms), variance, verdict)
