"""Outlooks as the estimates of each station's and each ladle's tags."""

from collections.abc import Collection, Iterator, Mapping

from meltgate.api import GOOD, Cause, Estimate, Stage, Station, Verdict, bad, uncertain, worst
from meltgate_plugins.ladle import advice
from meltgate_plugins.ladle.forecast import Outlook, link_verdict
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.tags import ADVICE

_STILL_BLOWING = bad(Cause.WRONG_PHASE, "a heat balance knows the bath only once the blow is over")
_NOT_TAPPED = bad(Cause.WRONG_PHASE, "the heat has not been tapped yet")
_NO_CASTER = bad(Cause.NO_HEAT, "the heat is not on its way to a caster")


def of_present_heat(
    station: Station, outlook: Outlook | None, with_temperature: bool, now: float
) -> Iterator[Estimate]:
    """`Temperature`, `TargetTemperature` and the advice."""
    name, stage = station.name, station.stage
    tags = {signal: f"{name}.{tag[0]}" for signal, tag in ADVICE.get(stage, {}).items()}
    if outlook is None or outlook.heat.last.stay is not station.stay or not outlook.heat.last.here:
        absent = worst(station.verdict, bad(Cause.NO_HEAT, f"no heat is at {name}"))
        others = ["Temperature"] * with_temperature + ["TargetTemperature"] * bool(tags)
        for tag in (*tags.values(), *(f"{name}.{other}" for other in others)):
            yield Estimate.none(tag, now, absent)
        return
    heat, model = outlook.heat, _model(outlook.heat)
    if with_temperature:
        blowing = stage is Stage.BOF and not heat.last.stay.finished
        current = outlook.now.given(_STILL_BLOWING if blowing else GOOD)
        yield current.estimate(f"{name}.Temperature", heat.id, now, model)
    if tags:
        aimed = advice.target(outlook)
        yield aimed.estimate(f"{name}.TargetTemperature", heat.id, now, model)
        for signal, tag in tags.items():
            yield Estimate(tag, heat.id, now, *advice.amount(outlook, aimed, signal), model)


def of_incoming(
    name: str, outlooks: Collection[Outlook], stations: Mapping[str, Station], now: float
) -> Iterator[Estimate]:
    """The ladle that is due first. A station before this one that we can't see may hold another."""
    coming = [
        (stop.due, place, outlook)
        for outlook in outlooks
        for place, stop in enumerate(outlook.stops)
        if stop.station == name and stop.due is not None
    ]
    tags = [f"{name}.Incoming.Temperature", f"{name}.Incoming.Superheat"]
    if stations[name].stage is not Stage.CASTER:
        del tags[1]
    if not coming:
        nothing = bad(Cause.NO_HEAT, f"no ladle is on its way to {name}")
        yield from (Estimate.none(tag, now, nothing) for tag in tags)
        return
    _, place, outlook = min(coming, key=lambda each: each[0])
    heat, passed = outlook.heat, outlook.stops[: place + 1]
    arrival = outlook.arrivals[place].given(*(link_verdict(stations[s.station]) for s in passed))
    if astray := next((o.heat.id for o in outlooks if o.route.verdict.bad), None):
        reason = f"the route of heat {astray} is unknown, so it may come first"
        arrival = arrival.given(uncertain(Cause.MISSING_INPUT, reason))
    yield arrival.estimate(tags[0], heat.id, now, _model(heat))
    if tags[1:]:
        liquidus_c, verdict = heat.liquidus_c
        yield arrival.after(-liquidus_c, 0, verdict).estimate(tags[1], heat.id, now, _model(heat))


def of_ladle(
    number: int, outlook: Outlook | None, numbering: Verdict, now: float
) -> list[Estimate]:
    """`numbering` is the verdict on the heat being in this ladle, or on the ladle being empty."""
    tags = [f"Ladle{number}.{tag}" for tag in ("HeatId", "Temperature", "CasterTemperature")]
    if outlook is None:
        empty = bad(Cause.NO_HEAT, f"ladle {number} holds no heat")
        nothing = Estimate(tags[0], "", now, "", verdict=numbering)
        return [nothing, *(Estimate.none(tag, now, empty) for tag in tags[1:])]
    heat, model = outlook.heat, _model(outlook.heat)
    current = outlook.now.given(numbering, _NOT_TAPPED if heat.in_converter else GOOD)
    if outlook.caster:
        at_caster = outlook.arrivals[-1].given(numbering)
    else:
        at_caster = current.given(GOOD if heat.last.stage is Stage.CASTER else _NO_CASTER)
    return [
        Estimate(tags[0], heat.id, now, heat.id, verdict=worst(numbering, outlook.sight)),
        current.estimate(tags[1], heat.id, now, model),
        at_caster.estimate(tags[2], heat.id, now, model),
    ]


def _model(heat: Heat) -> str:
    """The bundle of the last station called at that has a balance."""
    balances = heat.shop.balances
    called = (balances.get(visit.stay.station) for visit in reversed(heat.journey))
    return next((both.stage.model for both in called if both), "textbook")
