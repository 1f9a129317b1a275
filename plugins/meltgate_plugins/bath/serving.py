"""Outlooks as the values of a station's tags. They are all one belief, seen at different times."""

from collections.abc import Collection, Iterator, Mapping

from meltgate.api import GOOD, Cause, Estimate, Station, Verdict, bad, worst
from meltgate_plugins.bath import advice
from meltgate_plugins.bath.advice import Amount
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.forecast import WATERFALL
from meltgate_plugins.bath.memory import Memory
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.outlook import Outlook, link_verdict
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.tags import OTHER_DEPARTURES_MIN, quantities_of

Value = tuple[float | str | None, float | None, float | None, Verdict]
"""With its interval."""
_TOO_FEW = bad(Cause.STARTING, "too few heats have been measured yet")
_NO_TERMS = None, None, None, Rule.NO_CHARGE()


def value_of(belief: Belief, quantity: Quantity = TEMPERATURE) -> Value:
    return *quantity.values(belief), belief.verdict


def of_present_heat(outlook: Outlook, model: Model, settings: BathSettings) -> dict[str, Value]:
    """By the tag's name within its station."""
    here, heat = outlook.here, outlook.heat
    assert here is not None
    found = {"Temperature": value_of(outlook.now)}
    if here.tundish:
        tundish = here.tundish.given(outlook.sight)
        superheat = tundish.after(-heat.liquidus_c.mean, 0.0, heat.liquidus_c.verdict)
        return found | {"TundishTemperature": value_of(tundish), "Superheat": value_of(superheat)}
    modelled = model.absent if not model.flame else GOOD
    end, minutes = here.end.given(outlook.sight, modelled), here.plan.minutes
    found["EndTemperature"] = value_of(end)
    found["EndTemperatureNoAction"] = value_of(here.no_action.given(outlook.sight))
    earliest = max(minutes.mean - minutes.margin, 0.0)
    found["MinutesToDeparture"] = (
        minutes.mean,
        earliest,
        minutes.mean + minutes.margin,
        minutes.verdict,
    )
    found |= _waterfall(
        here.waterfall,
        here.now if not here.blown else here.blown.settled,
        here.end.given(outlook.sight),
    )
    aimed = advice.target(outlook)
    if here.blown:
        found["Carbon"] = value_of(here.blown.carbon.given(outlook.sight), CARBON)
        found["EndCarbon"] = value_of(here.blown.end_carbon.given(outlook.sight, modelled), CARBON)
        enabled = _enabled(settings.ladle.advice or settings.flame.advice)
        aim_carbon = heat.aim("aim_carbon_pct").given(outlook.sight)
        found["OxygenToCarbon"] = _if(advice.oxygen_to_carbon(here, aim_carbon), enabled)
        found["OxygenToTemperature"] = _if(advice.oxygen_to_temperature(here, aimed), enabled)
        word, verdict = advice.action(here, aimed, aim_carbon)
        found["Action"] = word, None, None, worst(verdict, enabled)
    if settings.ladle.enabled:
        found |= _advice(outlook, model, aimed.given(_enabled(settings.ladle.advice)))
    return found


def of_scores(memory: Memory, now: float) -> Iterator[Estimate]:
    model = memory.model
    name, modelled = model.station, model.absent if not model.flame else GOOD
    for quantity in quantities_of(model.unit):
        record = memory.record(quantity)
        verdict = worst(modelled, GOOD if record else _TOO_FEW)
        for score, figure in zip(("HitRate", "Bias"), record or (None, None), strict=True):
            yield Estimate(
                f"{name}.Endpoint.{quantity.word}{score}",
                "",
                now,
                figure,
                None,
                None,
                verdict,
                model.id,
            )
    if not model.unit.tundish:
        drifted = " and ".join(memory.drifting())
        reason = drifted and f"results have drifted from {drifted}: train the model again"
        verdict = modelled if modelled.bad else GOOD._replace(reason=reason)
        yield Estimate(
            f"{name}.Endpoint.Drift", "", now, bool(drifted), None, None, verdict, model.id
        )


def of_incoming(
    name: str, casts: bool, outlooks: Collection[Outlook], stations: Mapping[str, Station]
) -> tuple[Outlook | None, dict[str, Value]]:
    """The ladle that is due first. A station before this one that we can't see may hold another."""
    coming = [
        (each.due, place, outlook)
        for outlook in outlooks
        for place, each in enumerate(outlook.ahead)
        if each.station == name
    ]
    tags = ["Incoming.Temperature", "Incoming.Superheat"][: 1 + casts]
    if not coming:
        nothing = None, None, None, bad(Cause.NO_HEAT, f"no ladle is on its way to {name}")
        return None, dict.fromkeys(tags, nothing)
    _, place, outlook = min(coming, key=lambda each: each[0])
    passed = outlook.ahead[: place + 1]
    arrival = outlook.arrivals[place].given(
        *(link_verdict(stations[each.station]) for each in passed)
    )
    if astray := next((o.heat.id for o in outlooks if o.heat.route.verdict.bad), None):
        arrival = arrival.given(Rule.OTHER_ROUTE_UNKNOWN(heat=astray))
    found = {tags[0]: value_of(arrival)}
    if casts:
        liquidus = outlook.heat.liquidus_c
        found[tags[1]] = value_of(arrival.after(-liquidus.mean, 0.0, liquidus.verdict))
    return outlook, found


def _advice(outlook: Outlook, model: Model, aimed: Belief) -> dict[str, Value]:
    balance, found = model.balance, {"TargetTemperature": value_of(aimed)}
    for signal, lever in balance.levers.items():
        found[f"{lever.word}ToTarget"] = amount = advice.amount(outlook, aimed, signal)
        for part, minutes in OTHER_DEPARTURES_MIN.items() if not model.unit.blows else ():
            other = advice.amount(outlook, aimed, signal, minutes)
            found[f"{part}.{lever.word}ToTarget"] = other.value, None, None, other.verdict
        if signal == balance.energy:
            power = balance.power(balance.steel(outlook.heat.setting.steel))
            known = GOOD if balance.power_per_min else Rule.TEXTBOOK(what="the arc's power")
            low, high = amount.low / power, amount.high / power
            found["ArcMinutesToTarget"] = (
                amount.value / power,
                low,
                high,
                worst(amount.verdict, known),
            )
    return found


def _waterfall(terms: tuple[float, ...], now: Belief, end: Belief) -> dict[str, Value]:
    if not terms:
        return {f"Balance.{name}": _NO_TERMS for name in WATERFALL}
    terms = (*terms, now.mean - sum(terms), end.mean - now.mean)
    return {
        f"Balance.{name}": (k, None, None, worst(end.verdict, now.verdict))
        for name, k in zip(WATERFALL, terms, strict=True)
    }


def _enabled(enabled: bool) -> Verdict:
    return GOOD if enabled else Rule.NOT_ENABLED()


def _if(amount: Amount, enabled: Verdict) -> Value:
    return amount._replace(verdict=worst(amount.verdict, enabled))
