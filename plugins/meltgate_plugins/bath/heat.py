"""What is known of a heat from all the stations that it has called at, and how surely."""

import re
from functools import cached_property
from typing import NamedTuple

from meltgate.api import ELEMENTS, GOOD, Cause, Site, Verdict, worst
from meltgate_plugins.bath.belief import Belief
from meltgate_plugins.bath.forecast import Setting
from meltgate_plugins.bath.heats import Journey
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.settings import LadleSettings
from meltgate_plugins.bath.units import Steel, Unit, unit_of
from meltgate_plugins.bath.units.base import USUAL_FILLED_MIN
from meltgate_plugins.bath.units.converter import AIM_CARBON, USUAL_SCRAP_SHARE, YIELD

_LADLE_STATE = [f"ladle_{name}" for name in Steel._fields[2:]]
_LIQUIDUS_K_PER_PCT = {
    "c": 78, "si": 7.6, "mn": 4.9, "p": 34, "s": 30, "cu": 5, "ni": 3.1, "cr": 1.3, "al": 3.6,
}  # fmt: skip
_IRON_MELTS_C, _MOST_CARBON_PCT = 1536.0, 0.5
_LONGEST_ROUTE = 12


class Route(NamedTuple):
    stations: tuple[str, ...]
    """After the one last called at, and up to a caster if there is one."""
    verdict: Verdict


class Heat:
    """A view of a journey as it stands."""

    def __init__(self, journey: Journey, site: Site, settings: LadleSettings) -> None:
        self.journey, self.site, self.settings = journey, site, settings
        self.last = journey[-1]
        self.id = self.last.stay.heat
        self.unit = self.unit_at(self.last.stay.station)

    @property
    def here(self) -> bool:
        """It is at a station, and not on its way."""
        return self.last.trace.left is None

    @property
    def in_converter(self) -> bool:
        return self.unit.blows and self.here

    def unit_at(self, station: str) -> Unit:
        return unit_of(self.site.stations[station].stage)

    def tagged(self, signal: str, zero_is_unset: bool = False) -> Belief | None:
        """The number as the latest station that has it gave it."""
        for history in reversed(self.journey):
            if (reading := history.stay.values.get(signal)) is None:
                continue
            value = reading.value if isinstance(reading.value, float) else 0.0
            if value > 0 or not zero_is_unset or reading.verdict.bad:
                return Belief(value, 0.0, reading.verdict)
        return None

    def aim(self, signal: str) -> Belief:
        """From the latest station that has it in a tag, else from the grade table."""
        stays = [history.stay for history in reversed(self.journey)]
        tagged = (stay for stay in stays if stay.number(signal))
        graded = (stay for stay in stays if "grade" in stay.values)
        value, verdict = self.site.aim(next(tagged, None) or next(graded, stays[0]), signal)
        return Belief(value or 0.0, 0.0, verdict)

    @cached_property
    def setting(self) -> Setting:
        """For the last stay."""
        mass = self._mass()
        facts = [self.tagged(signal) for signal in _LADLE_STATE]
        state = (
            max(f.mean, 0.0) if f else usual for f, usual in zip(facts, Steel()[2:], strict=True)
        )
        steel = Steel(mass.mean, self.filled_min(self.last.stay.began), *state)
        if self.unit.blows:
            aim = self.aim(AIM_CARBON)
            return Setting(steel, aim_carbon_pct=None if aim.verdict.cause is Cause.NO_AIM else aim)
        verdict = worst(mass.verdict, *(fact.verdict for fact in facts if fact))
        return Setting(steel, verdict, self.planned_min(f"{self.unit.stage}_min"))

    def filled_min(self, time: float) -> float:
        """How long the steel will have been in the ladle at `time`."""
        first = self.journey[0]
        if self.unit_at(first.stay.station).blows:
            return max(time - (first.trace.left or time), 0.0) / 60
        given = first.stay.number("tap_to_start_min") or 0.0
        return max(time - first.stay.began, 0.0) / 60 + (given if given > 0 else USUAL_FILLED_MIN)

    def planned_min(self, leg: str) -> Belief | None:
        """For a leg as the settings name it, such as `lf_travel_min`, if a tag or they give it."""
        if tagged := self.tagged(f"planned_{leg}", zero_is_unset=True):
            return tagged._replace(mean=max(tagged.mean, 0.0))
        times = self.settings.times
        return Belief(getattr(times, leg)) if leg in times.model_fields_set else None

    @cached_property
    def liquidus_c(self) -> Belief:
        given = self.aim("liquidus_c")
        found = given if given.mean else self._liquidus_by_chemistry()
        if not (found.verdict.bad or 1350 <= found.mean <= 1540):
            return found.given(Rule.IMPOSSIBLE_AIM(signal="liquidus_c", value=round(found.mean)))
        return found

    @cached_property
    def cast_aim_c(self) -> Belief:
        superheat = self.aim("aim_superheat_k")
        aim = superheat.plus(self.liquidus_c)
        if not aim.verdict.bad and not 0 < superheat.mean <= 100:
            return aim.given(Rule.IMPOSSIBLE_AIM(signal="aim_superheat_k", value=superheat.mean))
        return aim

    @cached_property
    def ladle_number(self) -> tuple[int, Verdict] | None:
        """From the latest station that names one: `7` and `L07` are both ladle 7."""
        for history in reversed(self.journey):
            if digits := re.search(r"[1-9]\d{0,5}", history.stay.text("ladle") or ""):
                return int(digits[0]), history.stay.verdict("ladle")
        return None

    @cached_property
    def route(self) -> Route:
        """The latest in a tag, less what has been travelled; else the settings'; else a guess."""
        if self.unit.tundish:
            return Route((), GOOD)
        for place in reversed(range(len(self.journey))):
            stay = self.journey[place].stay
            verdict = stay.verdict("planned_route")
            stations = re.findall(r"[^\s,;>]+", stay.text("planned_route") or "")
            if fault := route_fault(stations, self.site):
                verdict = Rule.BAD_ROUTE(station=stay.station, fault=fault)
            elif stations:
                return Route(self._still_ahead(place, stations), verdict)
            if verdict.bad:
                return self._usual_route()._replace(verdict=verdict)
        return self._usual_route()

    def _mass(self) -> Belief:
        weighed = self.tagged("steel_t", zero_is_unset=True)
        if weighed and (weighed.mean >= 1 or weighed.verdict.bad):
            return weighed._replace(mean=max(weighed.mean, 1.0))
        if self.settings.steel_t:
            return Belief(self.settings.steel_t)
        first = self.journey[0].stay
        if (hot_metal_kg := first.number("hot_metal_kg") or 0.0) < 1000:
            return Belief(0.0)
        scrap_kg = max(first.number("scrap_kg") or USUAL_SCRAP_SHARE * hot_metal_kg, 0.0)
        verdict = worst(first.verdict("hot_metal_kg"), first.verdict("scrap_kg"))
        return Belief(YIELD * (hot_metal_kg + scrap_kg) / 1000, 0.0, verdict)

    def _liquidus_by_chemistry(self) -> Belief:
        found = {element: self.aim(f"grade_{element}_pct") for element in ELEMENTS}
        known = {e: each for e, each in found.items() if each.verdict.cause is not Cause.NO_AIM}
        if "c" not in known:
            return found["c"]
        lowered_k = sum(_LIQUIDUS_K_PER_PCT[element] * each.mean for element, each in known.items())
        return Belief(_IRON_MELTS_C - lowered_k).given(
            *(each.verdict for each in known.values()),
            GOOD if known["c"].mean <= _MOST_CARBON_PCT else Rule.HIGH_CARBON(),
            GOOD if "mn" in known else Rule.MISSING(signal="grade_mn_pct"),
        )

    def _usual_route(self) -> Route:
        for place in reversed(range(len(self.journey))):
            if (listed := self.settings.routes.get(self.journey[place].stay.station)) is not None:
                return Route(self._still_ahead(place, list(listed)), GOOD)
        later = [name for name in self.site.stations if self.unit_at(name).place > self.unit.place]
        firsts = {self.unit_at(name).place: name for name in reversed(later)}
        verdict = GOOD if len(later) <= 1 else Rule.GUESSED_PLAN(signal="planned_route")
        return Route(tuple(firsts[place] for place in sorted(firsts)), verdict)

    def _still_ahead(self, place: int, stations: list[str]) -> tuple[str, ...]:
        """A heat found off its route has skipped the stages before, and replaced its like."""
        for history in self.journey[place + 1 :]:
            if (name := history.stay.station) in stations:
                stations = stations[stations.index(name) + 1 :]
            else:
                stations = [s for s in stations if self.unit_at(s).place > self.unit_at(name).place]
        casters = (at for at, name in enumerate(stations) if self.unit_at(name).tundish)
        return tuple(stations[: next(casters, len(stations)) + 1])


def route_fault(stations: list[str], site: Site) -> str:
    for name in stations:
        if name not in site.stations or unit_of(site.stations[name].stage).blows:
            return f"names {name}, which is no ladle station or caster"
    return "is too long" if len(stations) > _LONGEST_ROUTE else ""
