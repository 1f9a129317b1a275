"""The rest of a heat's journey, stop by stop. It never assumes that advice will be followed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from meltgate.api import Cause, Stage, Station, Verdict, uncertain, worst
from meltgate_plugins.ladle import converter, reckoning
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.route import Route, punctuality, route_of, timing_variance, travel_min
from meltgate_plugins.ladle.stops import Stop, rest_of_blow, rest_of_stay, stay_ahead
from meltgate_plugins.ladle.temperature import Temperature


class Outlook(NamedTuple):
    heat: Heat
    sight: Verdict
    """On our knowledge of where the ladle is."""
    now: Temperature
    start: Temperature
    """What the stops' changes add to, by the balance alone."""
    stops: list[Stop]
    arrivals: list[Temperature]
    ends: list[Temperature]
    route: Route

    @property
    def caster(self) -> Stop | None:
        return self.stops[-1] if self.stops and self.stops[-1].stage is Stage.CASTER else None


def forecast(
    heat: Heat,
    stations: Mapping[str, Station],
    now: float,
    end: Temperature | None = None,
    further_delay_min: float = 0.0,
) -> Outlook:
    """`end` is an end-point model's forecast for the station where the heat is."""
    visit, place, route = heat.last, len(heat.journey) - 1, route_of(heat)
    sight, stops = _sight(heat, route, stations), []
    if (left := visit.notes.left) is not None:
        start = leaving = reckoning.on_leaving(heat, place, left).given(sight)
        current = reckoning.on_the_way(heat, place, now).given(sight)
    else:
        start = leaving = current = reckoning.at_station(heat, place, now).given(sight)
        if visit.stage is Stage.CASTER:
            return Outlook(heat, sight, current, start, [], [], [], route)
        if visit.stage is Stage.BOF:
            start = converter.end_by_balance(heat, visit).given(sight)
        stops.append((rest_of_blow if visit.stage is Stage.BOF else rest_of_stay)(heat, now))
    stops += _stops_ahead(heat, route, stops[0] if stops else None, now, further_delay_min)
    arrivals, ends = [], []
    for number, stop in enumerate(stops, 1):
        arrivals.append(leaving.plus(stop.way))
        unsteered = arrivals[-1].plus(stop.stay)
        if stop.due is None:
            leaving = _end_here(heat, stop, unsteered, end)
        else:
            leaving = _end_ahead(heat, stop, unsteered, stops[number:])
        ends.append(leaving)
    return Outlook(heat, sight, current, start, stops, arrivals, ends, route)


def link_verdict(station: Station) -> Verdict:
    """A station whose heat id has never been read may not be wired at all, so it is not Bad."""
    if station.verdict.cause is Cause.STARTING:
        return uncertain(Cause.STARTING, f"{station.name} has given no heat id yet")
    return station.verdict


def _sight(heat: Heat, route: Route, stations: Mapping[str, Station]) -> Verdict:
    """How sure we are where the ladle is. Between stations, it could be at any that lies ahead."""
    names = [heat.last.stay.station]
    if not heat.last.here:
        names += route.stations
        if route.stations and not route.verdict.good:
            names += heat.shop.site.named(stations[route.stations[0]].stage)
    return worst(*(link_verdict(stations[name]) for name in names), heat.last.stay.sight)


def _stops_ahead(
    heat: Heat, route: Route, here: Stop | None, now: float, further_delay_min: float
) -> Iterator[Stop]:
    origin, amounts = heat.last.stay.station, here.amounts if here else heat.last.amounts
    left = now + 60 * here.minutes if here else heat.last.notes.left or now
    for name in route.stations:
        stage = heat.shop.site.stations[name].stage
        planned_min, planning = travel_min(heat, stage)
        gone_min = (now - left) / 60
        minutes = max(planned_min, gone_min)
        if stage is Stage.CASTER:
            minutes = max(minutes + further_delay_min, gone_min, 0.0)
        used = route.verdict, planning, punctuality(heat, gone_min - planned_min)
        way = reckoning.way(heat, origin, stage, left, minutes, amounts)
        stop = stay_ahead(heat, name, stage, left + 60 * minutes)
        yield stop._replace(
            due=left + 60 * planned_min, way=way.after(0.0, timing_variance(heat), *used)
        )
        origin, amounts, left = name, stop.amounts, left + 60 * (minutes + stop.minutes)


def _end_here(
    heat: Heat, stop: Stop, unsteered: Temperature, by_model: Temperature | None
) -> Temperature:
    """Operators steer to their aim. Failing one, an end-point model may know what they do."""
    stay = heat.last.stay
    if stay.finished or stop.stage is Stage.BOF:
        return unsteered
    if aim_c := stay.number("aim_temperature_c"):
        steered_k = stop.within_reach(aim_c - unsteered.c)
        return unsteered.after(steered_k, 0.0, stay.verdict("aim_temperature_c"))
    as_usual = unsteered.plus(stop.steering)
    if by_model and by_model.verdict.good and by_model.variance < as_usual.variance:
        return by_model.given(as_usual.verdict)
    return as_usual


def _end_ahead(heat: Heat, stop: Stop, unsteered: Temperature, later: list[Stop]) -> Temperature:
    """Operators steer for the caster's superheat, but only as hard as the records show them to."""
    aim = heat.caster_aim_c
    if not (later and later[-1].stage is Stage.CASTER and aim.verdict.good):
        return unsteered.plus(stop.steering)
    needed_c = aim.value - sum(s.way.c + s.stay.c + s.steering.c for s in later)
    return unsteered.after(stop.within_practice(needed_c - unsteered.c), stop.steering.variance)
