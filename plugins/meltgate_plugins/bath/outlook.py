"""The rest of a heat's journey, stay by stay. It never assumes that advice will be followed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Station, Verdict, worst
from meltgate_plugins.bath.belief import NO_CHANGE, Z90, Belief, clip
from meltgate_plugins.bath.forecast import Effect, Forecast
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.history import TUNDISH_PROBE
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import NEXT_PROBE
from meltgate_plugins.bath.shop import MeltShop
from meltgate_plugins.bath.treatment import ladle_levers
from meltgate_plugins.bath.units import Unit, transfer
from meltgate_plugins.bath.units.base import weighed

_CAST_SHARES = (0.17, 0.5, 0.83)
"""The moments of a cast over which its superheat is averaged."""


class Ahead(NamedTuple):
    """A station that the heat has yet to reach, with the way to it."""

    station: str
    unit: Unit
    due: float
    way: Belief
    stay: Belief = NO_CHANGE
    """The change during the stay with no lever; at a caster, from the ladle to the tundish."""
    steering_k: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """What its levers usually do, as in `Practice`."""
    levers: Mapping[str, Effect] = {}


class Outlook(NamedTuple):
    heat: Heat
    sight: Verdict
    """On our knowledge of where the ladle is."""
    now: Belief
    here: Forecast | None
    """For the present stay, if the heat is at a station."""
    start: Belief
    """What the changes ahead add to: the end of the present stay, or the last one's."""
    ahead: list[Ahead]
    arrivals: list[Belief]
    ends: list[Belief]

    @property
    def caster(self) -> Ahead | None:
        return self.ahead[-1] if self.ahead and self.ahead[-1].unit.tundish else None


def look_ahead(
    shop: MeltShop,
    heat: Heat,
    stations: Mapping[str, Station],
    now: float,
    more_delay_min: float = 0.0,
) -> Outlook:
    sight, here = _sight(heat, stations), None
    if heat.here:
        here = shop.forecaster(heat).forecast(now, shop.arrival(heat))
        current, start = here.now.given(sight), here.end.given(sight)
        if heat.unit.blows and not here.finished and start.verdict.cause is Cause.NO_SKILL:
            start = start.covering(here.no_action)
    else:
        current, start = shop.on_the_way(heat, now).given(sight), shop.leaving(heat).given(sight)
    ahead = list(_ahead(shop, heat, here, now, more_delay_min))
    arrivals, ends, leaving = [], [], start
    for place, each in enumerate(ahead, 1):
        arrivals.append(leaving.plus(each.way))
        leaving = (
            arrivals[-1] if each.unit.tundish else _steered(heat, each, arrivals[-1], ahead[place:])
        )
        ends.append(leaving)
    return Outlook(heat, sight, current, here, start, ahead, arrivals, ends)


def link_verdict(station: Station) -> Verdict:
    """A station whose heat id has never been read may not be wired at all, so it is not Bad."""
    verdict = station.verdict
    return (
        Rule.STATION_UNHEARD(station=station.name) if verdict.cause is Cause.STARTING else verdict
    )


def reach_k(levers: Mapping[str, Effect]) -> tuple[float, float]:
    """The most that they can cool and heat. Scrap is instead of coolant, not on top."""
    reaches = [0.0, *(lever.reach_k for signal, lever in levers.items() if signal != "scrap_kg")]
    return min(reaches), max(reaches)


def _sight(heat: Heat, stations: Mapping[str, Station]) -> Verdict:
    """Between stations, the ladle could be at any that lies ahead."""
    names = [heat.last.stay.station]
    if not heat.here:
        route = heat.route
        names += route.stations
        if route.stations and not route.verdict.good:
            names += heat.site.named(stations[route.stations[0]].stage)
    return worst(*(link_verdict(stations[name]) for name in names), heat.last.stay.sight)


def _ahead(
    shop: MeltShop, heat: Heat, here: Forecast | None, now: float, more_delay_min: float
) -> Iterator[Ahead]:
    origin, times = heat.last.stay.station, heat.settings.times
    left = now + 60 * here.plan.minutes.mean if here else heat.last.trace.left or now
    alloy = _tap_alloy(shop, heat, now) if heat.unit.blows else NO_CHANGE
    for name in heat.route.stations:
        unit = heat.unit_at(name)
        planned = _planned_min(
            heat, f"{unit.stage}_travel_min", shop.models[origin].onward.usual_min
        )
        if unit.tundish and (delay := heat.tagged("delay_min")):
            planned = planned.after(max(delay.mean, 0.0), 0.0, delay.verdict)
        gone_min = (now - left) / 60
        minutes = max(planned.mean, gone_min)
        minutes = max(minutes + more_delay_min * bool(unit.tundish), gone_min, 0.0)
        late = gone_min - planned.mean > times.overdue_min
        way = shop.way(heat, origin, unit, left, minutes, alloy.mean).after(
            0.0,
            alloy.variance + (times.spread_min * _cooling_k_per_min(shop, origin)) ** 2,
            heat.route.verdict,
            planned.verdict,
            here.plan.minutes.verdict if here else GOOD,
            alloy.verdict,
            Rule.OVERDUE(heat=heat.id, minutes=times.overdue_min) if late else GOOD,
        )
        found = Ahead(name, unit, left + 60 * planned.mean, way)
        began = left + 60 * minutes
        found, stay_min = (
            (_cast(shop, heat, found, began), 0.0)
            if unit.tundish
            else _treated(shop, heat, found, began)
        )
        yield found
        origin, alloy, left = name, NO_CHANGE, began + 60 * stay_min


def _tap_alloy(shop: MeltShop, heat: Heat, now: float) -> Belief:
    """The amount, with the variance in K² that it leaves. It is final once the ladle has gone."""
    history, way = heat.last, shop.models[heat.last.stay.station].onward
    given = Belief(
        history.total(transfer.TAP_ALLOY, now), 0.0, history.stay.verdict(transfer.TAP_ALLOY)
    )
    if not heat.here:
        return given
    if planned := history.level(f"planned_{transfer.TAP_ALLOY}", now):
        return given._replace(mean=max(given.mean, planned))
    return Belief(max(given.mean, way.usual_alloy_kg), way.alloy_spread_k**2, given.verdict)


def _planned_min(heat: Heat, leg: str, usual_min: float) -> Belief:
    guess = getattr(heat.settings.times, leg, usual_min)
    return heat.planned_min(leg) or Belief(guess, 0.0, Rule.GUESSED_PLAN(signal=f"planned_{leg}"))


def _cooling_k_per_min(shop: MeltShop, origin: str) -> float:
    coefficients = shop.models[origin].onward.coefficients
    return coefficients["holding"] + coefficients["open_top"] + coefficients["soak"] / 60


def _treated(shop: MeltShop, heat: Heat, found: Ahead, began: float) -> tuple[Ahead, float]:
    model = shop.models[found.station]
    balance, practice = model.balance, model.practice
    minutes = _planned_min(heat, f"{found.unit.stage}_min", balance.usual_min)
    steel = balance.steel(heat.setting.steel._replace(filled_min=heat.filled_min(began)))
    share = minutes.mean / balance.usual_min
    amounts = {
        s: balance.usual_amount(s, steel) * (share if balance.is_timed(s) else 1)
        for s in balance.to_come
    }
    change_k = balance.change_k(amounts, minutes.mean, steel)
    variance = practice.spread_k**2 * max(share, share**2) + practice.additions_k**2
    variance += (heat.settings.times.spread_min * practice.cooling_k_per_min) ** 2
    verdict = worst(shop.memories[found.station].balance_verdict(), minutes.verdict)
    change_k += shop.memories[found.station].balance_bias_k()
    levers = ladle_levers(model, heat.settings.limits, steel, {}, minutes.mean)
    stay = Belief(change_k, variance, verdict)
    return found._replace(stay=stay, steering_k=practice.steering_k, levers=levers), minutes.mean


def _cast(shop: MeltShop, heat: Heat, found: Ahead, began: float) -> Ahead:
    """With no model of the tundish and no probes in it, superheat is that of the entry probe."""
    model = shop.models[found.station]
    if not (model.balanced and found.unit.tundish):
        station = shop.stations.get(found.station)
        probed = station and any(
            TUNDISH_PROBE in seen for seen in (station.tags, *(s.values for s in station.gone[-1:]))
        )
        unknown = probed or model.refusal
        return found._replace(stay=NO_CHANGE.given(model.fitted)) if unknown else found
    balance, position = model.balance, heat.tagged("sequence_position")
    steel = balance.steel(heat.setting.steel._replace(filled_min=heat.filled_min(began)))
    amounts = balance.usual | ({"sequence_position": position.mean} if position else {})
    change_k = 0.0
    for share in _CAST_SHARES:
        minutes = share * balance.usual_min
        change_k += balance.change_k(amounts, minutes, steel)
        change_k += weighed(balance.coefficients, found.unit.tundish(amounts, minutes))
    checked = shop.memories[found.station].balance_verdict(NEXT_PROBE)
    verdict = worst(checked, position.verdict if position else GOOD)
    if position is None and "sequence_position" in (balance.signals or ()):
        verdict = worst(verdict, Rule.MISSING(signal="sequence_position"))
    return found._replace(
        stay=Belief(change_k / len(_CAST_SHARES), model.practice.spread_k**2, verdict)
    )


def _steered(heat: Heat, stay: Ahead, arrival: Belief, later: list[Ahead]) -> Belief:
    """Operators steer for the caster's superheat, but only as hard as the records show them to."""
    unsteered, (low_k, usual_k, high_k) = arrival.plus(stay.stay), stay.steering_k
    scatter, aim = ((high_k - low_k) / 2 / Z90) ** 2, heat.cast_aim_c
    if not (later and later[-1].unit.tundish and aim.verdict.good):
        return unsteered.after(usual_k, scatter)
    needed_c = aim.mean - sum(s.way.mean + s.stay.mean + s.steering_k[1] for s in later)
    steered_k = clip(clip(needed_c - unsteered.mean, low_k, high_k), *reach_k(stay.levers))
    return unsteered.after(steered_k, scatter)
