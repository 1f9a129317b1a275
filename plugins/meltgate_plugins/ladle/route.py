"""Where a heat goes next, and how long each way and each stay should take."""

import re
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Site, Stage, UserError, Verdict, bad, uncertain, worst
from meltgate_plugins.ladle.heat import Fact, Heat
from meltgate_plugins.ladle.journeys import ORDER
from meltgate_plugins.ladle.settings import LadleSettings

_COOLING_K_PER_MIN = 0.8
"""Only for turning the spread of a time into that of a temperature."""
_GUESSED = uncertain(Cause.MISSING_INPUT, "no planned_route in a tag or in the settings")


class Route(NamedTuple):
    stations: tuple[str, ...]
    """After the one last called at, and up to a caster if there is one."""
    verdict: Verdict


def check_routes(settings: LadleSettings, site: Site) -> None:
    for origin, stations in settings.routes.items():
        fault = f"names {origin}, which is no station" if origin not in site.stations else ""
        if fault := fault or _fault(stations, site):
            known = ", ".join(site.stations)
            raise UserError(f"predictors.ladle.routes.{origin} {fault}: choose from {known}")


def route_of(heat: Heat) -> Route:
    """The latest route in a tag, less what has been travelled; else the settings'; else a guess."""
    site, journey = heat.shop.site, heat.journey
    if heat.last.stage is Stage.CASTER:
        return Route((), GOOD)
    for place in reversed(range(len(journey))):
        stay = journey[place].stay
        verdict = stay.verdict("planned_route")
        stations = re.findall(r"[^\s,;>]+", stay.text("planned_route") or "")
        if fault := _fault(tuple(stations), site):
            verdict = bad(Cause.BAD_INPUT, f"{stay.station} planned_route {fault}")
            return _usual_route(heat)._replace(verdict=verdict)
        if stations:
            return Route(_still_ahead(heat, place, stations), verdict)
        if verdict.bad:
            return _usual_route(heat)._replace(verdict=verdict)
    return _usual_route(heat)


def planned_min(heat: Heat, leg: str) -> Fact:
    """For a leg as the settings name it, such as `lf_travel_min`."""
    if tagged := heat.tagged(f"planned_{leg}", zero_is_unset=True):
        return tagged._replace(value=max(tagged.value, 0.0))
    times = heat.shop.settings.times
    guessed = uncertain(Cause.MISSING_INPUT, f"no planned_{leg} in a tag or in the settings")
    return Fact(getattr(times, leg), GOOD if leg in times.model_fields_set else guessed)


def travel_min(heat: Heat, to: Stage) -> Fact:
    """A known delay is spent on the way to the caster."""
    planned = planned_min(heat, f"{to}_travel_min")
    if to is not Stage.CASTER or (delay := heat.tagged("delay_min")) is None:
        return planned
    return Fact(planned.value + max(delay.value, 0.0), worst(planned.verdict, delay.verdict))


def timing_variance(heat: Heat) -> float:
    return (heat.shop.settings.times.spread_min * _COOLING_K_PER_MIN) ** 2


def punctuality(heat: Heat, late_min: float) -> Verdict:
    if late_min <= (overdue_min := heat.shop.settings.times.overdue_min):
        return GOOD
    reason = f"heat {heat.id} is more than {overdue_min:g} min behind its plan"
    return uncertain(Cause.MISSING_INPUT, reason)


def _usual_route(heat: Heat) -> Route:
    site, routes = heat.shop.site, heat.shop.settings.routes
    for place in reversed(range(len(heat.journey))):
        if (listed := routes.get(heat.journey[place].stay.station)) is not None:
            return Route(_still_ahead(heat, place, list(listed)), GOOD)
    later = [site.named(stage) for stage in Stage if ORDER[stage] > ORDER[heat.last.stage]]
    only_way = sum(map(len, later)) <= 1
    guess = tuple(names[0] for names in later if names)
    return Route(guess, GOOD if only_way else _GUESSED)


def _still_ahead(heat: Heat, place: int, stations: list[str]) -> tuple[str, ...]:
    """A heat that turns up off its route has skipped the stages before, and replaced its like."""
    stage_of = {name: heat.shop.site.stations[name].stage for name in stations}
    for visit in heat.journey[place + 1 :]:
        if visit.stay.station in stations:
            stations = stations[stations.index(visit.stay.station) + 1 :]
        else:
            stations = [name for name in stations if ORDER[stage_of[name]] > ORDER[visit.stage]]
    casters = (at for at, name in enumerate(stations) if stage_of[name] is Stage.CASTER)
    return tuple(stations[: next(casters, len(stations)) + 1])


def _fault(stations: tuple[str, ...], site: Site) -> str:
    for name in stations:
        if name not in site.stations or site.stations[name].stage is Stage.BOF:
            return f"names {name}, which is no ladle station or caster"
    return "is too long" if len(stations) > 12 else ""
