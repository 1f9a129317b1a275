"""The rest of a heat's journey, stop by stop. It never assumes that advice will be followed."""

from collections.abc import Mapping
from typing import NamedTuple

from meltgate.api import GOOD, PHASE, Cause, Stage, Station, Verdict, uncertain, worst
from meltgate_plugins.ladle import converter, reckoning
from meltgate_plugins.ladle.fit import HEATING, MINUTES
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.levers import Lever, converter_levers, ladle_levers
from meltgate_plugins.ladle.route import Route, delay_min, planned_min, route_of
from meltgate_plugins.ladle.temperature import Temperature

_NO_CHANGE = Temperature(0.0, 0.0, GOOD)
_COOLING_K_PER_MIN = 0.8
"""Only for turning the spread of a time into that of a temperature."""


class Stop(NamedTuple):
    """The rest of the present stay, or a station ahead with the way to it."""

    station: str
    stage: Stage
    due: float | None
    """When the ladle should arrive; None if it is there."""
    way: Temperature
    stay: Temperature
    """The change during the stay, if it has no more heating or coolant."""
    heating_k: float
    """The heating that is planned or usual."""
    arrival: Temperature
    end: Temperature
    amounts: dict[str, float]
    """The totals expected at its end."""
    levers: Mapping[str, Lever]


class Outlook(NamedTuple):
    heat: Heat
    now: Temperature
    start: Temperature
    """What the stops' changes add to."""
    stops: list[Stop]
    sight: Verdict
    """On our knowledge of where the ladle is."""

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
    """`end` is an end-point model's forecast for the ladle station where the heat is."""
    visit, place, route = heat.last, len(heat.journey) - 1, route_of(heat)
    station, left, stops = visit.stay.station, visit.notes.left, []
    sight = _sight(heat, route, stations)
    if left is None:
        current = reckoning.at_station(heat, place, now).given(sight)
        if visit.stage is Stage.CASTER:
            return Outlook(heat, current, current, [], sight)
        if visit.stage is Stage.BOF:
            start = converter.end_by_balance(heat, visit).given(sight)
            first, left = _rest_of_blow(heat, current, now)
        else:
            start = current
            first, left = _rest_of_stay(heat, current, end, now)
        stops.append(first)
        leaving, amounts = first.end, first.amounts
    else:
        start = leaving = reckoning.on_leaving(heat, place, left).given(sight)
        amounts = visit.amounts
        current = leaving.plus(reckoning.way(heat, station, None, left, (now - left) / 60, amounts))
    for name in route.stations:
        stage = stations[name].stage
        minutes, planning = planned_min(heat, f"{stage}_travel_min")
        if stage is Stage.CASTER:
            delay = delay_min(heat)
            minutes, planning = minutes + delay.value, worst(planning, delay.verdict)
        due, late_min = left + 60 * minutes, max((now - left) / 60 - minutes, 0.0)
        minutes += late_min
        if stage is Stage.CASTER:
            minutes = max(minutes + further_delay_min, (now - left) / 60, 0.0)
        way = reckoning.way(heat, station, stage, left, minutes, amounts).after(
            0.0, _timing_variance(heat), route.verdict, planning, _punctual(heat, late_min)
        )
        stop, left = _stay_ahead(heat, name, stage, due, way, leaving, left + 60 * minutes)
        stops.append(stop)
        station, leaving, amounts = name, stop.end, stop.amounts
    return Outlook(heat, current, start, stops, sight)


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
        if route.stations and not (route.tagged or route.verdict.good):
            names += heat.shop.site.named(stations[route.stations[0]].stage)
    return worst(*(link_verdict(stations[name]) for name in names))


def _rest_of_blow(heat: Heat, end: Temperature, now: float) -> tuple[Stop, float]:
    visit, stay = heat.last, heat.last.stay
    onward = reckoning.onward_balance(heat, stay.station)
    # The alloys go in while tapping, so their total is not final until the ladle has gone.
    planned = heat.planned(visit, onward.signals)
    amounts = converter.charge(heat, visit)
    amounts |= onward.still_to_come(onward.read(visit.amounts), planned, heat.steel_t.value, 0, 1)
    unknown_alloy = max(onward.fit.ahead_spread_k**2 - onward.fit.spread_k**2, 0.0)
    rest = Temperature(0.0, unknown_alloy, onward.inputs_verdict(stay))
    levers = converter_levers(heat, visit)
    stop = Stop(
        stay.station, Stage.BOF, None, _NO_CHANGE, rest, 0, end, end.plus(rest), amounts, levers
    )
    return stop, max(stay.began + 60 * heat.shop.settings.times.converter_min, now)


def _rest_of_stay(
    heat: Heat, current: Temperature, end: Temperature | None, now: float
) -> tuple[Stop, float]:
    visit, stay = heat.last, heat.last.stay
    own = heat.stage_balance(visit)
    whole_min, planning = planned_min(heat, f"{visit.stage}_min")
    left_min = whole_min - (now - stay.began) / 60
    verdict = worst(
        GOOD if stay.finished else planning,
        _punctual(heat, -left_min),
        stay.verdict(PHASE),
        own.inputs_verdict(stay),
    )
    if stay.joined and not stay.finished:
        joined = uncertain(Cause.JOINED_MIDWAY, f"we did not see heat {heat.id} arrive")
        verdict = worst(verdict, joined)
    left_min = 0.0 if stay.finished else max(left_min, 0.0)
    share = left_min / whole_min if left_min else 0.0
    given, planned = own.read(visit.amounts), heat.planned(visit, own.signals)
    stop = _treated(heat, stay.station, given, planned, stay.began, now, left_min, share, current)
    stop = stop._replace(stay=stop.stay.given(verdict), end=stop.end.given(verdict))
    if not stay.finished:
        stop = _as_steered(heat, stop, end, verdict)
    return stop, now + 60 * left_min


def _as_steered(heat: Heat, stop: Stop, end: Temperature | None, verdict: Verdict) -> Stop:
    """Operators heat to their aim; failing one, an end-point model knows what they do."""
    stay = heat.last.stay
    if aim_c := stay.number("aim_temperature_c"):
        unheated = stop.arrival.plus(stop.stay)
        least_k, most_k = sorted(lever.reach_k for lever in stop.levers.values())
        heating_k = min(max(aim_c - unheated.c, least_k), most_k)
        return stop._replace(end=unheated.after(heating_k, 0, stay.verdict("aim_temperature_c")))
    if end is not None and end.verdict.good and end.variance < stop.end.variance:
        return stop._replace(end=end.given(verdict))
    return stop


def _stay_ahead(
    heat: Heat,
    station: str,
    stage: Stage,
    due: float,
    way: Temperature,
    leaving: Temperature,
    began: float,
) -> tuple[Stop, float]:
    arrival = leaving.plus(way)
    if stage is Stage.CASTER:
        return Stop(station, stage, due, way, _NO_CHANGE, 0, arrival, arrival, {}, {}), began
    minutes, planning = planned_min(heat, f"{stage}_min")
    stop = _treated(heat, station, {}, {}, began, began, minutes, 1.0, arrival)
    stop = stop._replace(
        due=due, way=way, stay=stop.stay.given(planning), end=stop.end.given(planning)
    )
    return stop, began + 60 * minutes


def _treated(
    heat: Heat,
    station: str,
    given: dict[str, float],
    planned: dict[str, float],
    began: float,
    start: float,
    minutes: float,
    share: float,
    before: Temperature,
) -> Stop:
    """A stay's last `minutes`, which are `share` of it, from `start` and the totals `given`."""
    own, stage = heat.shop.balances[station].stage, heat.shop.site.stations[station].stage
    fit, amounts = own.fit, own.still_to_come(given, planned, heat.steel_t.value, minutes, share)
    change_k = own.change_k(heat.stay_terms(stage, amounts, began, start + 60 * minutes))
    change_k -= own.change_k(heat.stay_terms(stage, given, began, start))
    verdict = worst(
        own.verdict(amounts | {MINUTES: minutes, "steel_t": heat.steel_t.value}), heat.verdict
    )
    timing = _timing_variance(heat) * share
    rest = Temperature(
        change_k, heat.variance(own, fit.steered_spread_k, minutes) + timing, verdict
    )
    levers = ladle_levers(heat, stage, own, given, minutes)
    steering_k = {}
    for signal, lever in levers.items():
        so_far = given.get(signal, 0.0)
        total = own.expected(signal, given, planned, heat.steel_t.value, share)
        amounts[signal] = min(total, so_far + lever.room)
        steering_k[signal] = (amounts[signal] - so_far) * lever.k_per_unit
    heating_k = steering_k[HEATING[stage][1]]
    unknown_heating = max(fit.ahead_spread_k**2 - fit.steered_spread_k**2, 0.0) * share
    end = before.plus(rest).after(sum(steering_k.values()), unknown_heating)
    return Stop(station, stage, None, _NO_CHANGE, rest, heating_k, before, end, amounts, levers)


def _timing_variance(heat: Heat) -> float:
    return (heat.shop.settings.times.spread_min * _COOLING_K_PER_MIN) ** 2


def _punctual(heat: Heat, late_min: float) -> Verdict:
    if late_min <= (overdue_min := heat.shop.settings.times.overdue_min):
        return GOOD
    reason = f"heat {heat.id} is more than {overdue_min:g} min behind its plan"
    return uncertain(Cause.MISSING_INPUT, reason)
