"""The `ladle` predictor: every heat from tap to caster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    Cause,
    Changed,
    Estimate,
    Framed,
    Predictor,
    Probed,
    Reset,
    Site,
    Stage,
    Step,
    UserError,
    Verdict,
    worst,
)
from meltgate_plugins.ladle import serving, tags, whatif
from meltgate_plugins.ladle.alarms import Alarms
from meltgate_plugins.ladle.drift import Drift
from meltgate_plugins.ladle.fit import balances_of
from meltgate_plugins.ladle.forecast import Outlook, forecast, link_verdict
from meltgate_plugins.ladle.heat import Heat, MeltShop
from meltgate_plugins.ladle.journeys import Journeys, Notes, Tracked, Visit
from meltgate_plugins.ladle.numbering import Numbering
from meltgate_plugins.ladle.route import check_routes
from meltgate_plugins.ladle.settings import LadleSettings
from meltgate_plugins.ladle.temperature import Temperature


@dataclass
class _Saved:
    journeys: dict[str, list[Notes]]
    leanings: dict[str, tuple[float, bool]]
    lent: dict[str, int]
    alarms: dict[str, str]


class LadlePredictor(Predictor):
    Settings = LadleSettings
    methods = (whatif.WHAT_IF,)

    def __init__(self, settings: LadleSettings, site: Site) -> None:
        check_routes(settings, site)
        self.outputs = list(tags.declare(settings, site))
        self._shop = MeltShop(site, settings, balances_of(site))
        self._journeys, self._drift = Journeys(), Drift(self._shop.balances)
        self._numbering, self._alarms = Numbering(settings.ladles), Alarms(settings)
        self._to_adopt: dict[str, list[Notes]] | None = {}
        """Saved notes, until a step shows the stays that they are about."""
        self._heats: dict[str, Heat] = {}
        self._outlooks: dict[str, Outlook] = {}
        self._links: list[Verdict] = []
        self._shown: dict[int, tuple[Outlook, Verdict]] = {}
        self._now: float | None = None

    def update(self, step: Step) -> Iterable[Estimate]:
        only_frames = bool(step.events) and all(isinstance(e, Framed) for e in step.events)
        links = [station.verdict for station in step.stations.values()]
        if only_frames and step.now == self._now and links == self._links:
            return ()
        self._follow(step)
        everything = links != self._links or len(step.due) == len(step.stations)
        self._now, self._links = step.now, links
        affected = self._renew_outlooks(step, everything)
        estimates = self._ladle_estimates(step, everything)
        for name in step.stations if everything else sorted(affected):
            estimates += self._station_estimates(name, step)
        return estimates

    def call(self, method: str, step: Step, arguments: Sequence[Any]) -> Sequence[Any]:
        heat_id, changes = str(arguments[0]).strip(), whatif.changes_of(arguments[1:])
        if (heat := self._heats.get(heat_id)) is None:
            known = ", ".join(self._heats) or "none"
            raise UserError(f"heat {heat_id!r} is not under way; those that are: {known}")
        planned, delayed = (self._forecast(heat, step, m) for m in (0, changes["delay_min"]))
        return whatif.answer(planned, delayed, changes)

    def save(self) -> Any:
        notes = {heat: [v.notes for v in visits] for heat, visits in self._journeys.by_heat.items()}
        saved = _Saved(
            self._to_adopt or notes, self._drift.leanings, self._numbering.lent, self._alarms.raised
        )
        return _SAVED.dump_python(saved, mode="json")

    def restore(self, state: Any) -> None:
        saved = _SAVED.validate_python(state)
        self._to_adopt, self._heats, self._links = saved.journeys, {}, []
        self._numbering.lent, self._alarms.raised = saved.lent, saved.alarms
        self._drift.leanings = saved.leanings
        self._drift.flag()

    def _follow(self, step: Step) -> None:
        if self._to_adopt is not None:
            self._journeys.adopt(step.stations, self._to_adopt)
            self._to_adopt = None
        self._journeys.give_up(step.now, self._shop.settings.times.lost_min)
        for journey in self._journeys.follow(step.events, step.stations, step.now):
            self._drift.learn(Heat(journey, self._shop))
            self._heats.clear()
        for event in step.events:
            if isinstance(event, Reset):
                self._drift.forget(event.station)
                self._heats.clear()
            elif not isinstance(event, Framed):
                heat = self._heats.get(event.stay.heat)
                if heat and heat.outdated_by(event):
                    del self._heats[heat.id]
        self._heats = {
            heat: self._heats.get(heat) or Heat(journey, self._shop)
            for heat, journey in self._journeys.by_heat.items()
        }

    def _renew_outlooks(self, step: Step, everything: bool) -> set[str]:
        """Renew those that the step may have changed. Returns the stations that they concern."""
        old, self._outlooks, affected = self._outlooks, {}, set(step.due)
        for heat in self._heats.values():
            outlook, called_at = old.get(heat.id), {visit.stay.station for visit in heat.journey}
            if everything or not outlook or outlook.heat is not heat or called_at & step.due:
                self._track(heat.last, step)
                outlook = self._forecast(heat, step)
                heat.last.notes.watch(outlook.sight, step.now)
                affected.update(called_at, (stop.station for stop in outlook.stops))
            self._outlooks[heat.id] = outlook
        for outlook in old.values():
            if self._outlooks.get(outlook.heat.id) is not outlook:
                affected.update(stop.station for stop in outlook.stops)
        return affected

    def _track(self, visit: Visit, step: Step) -> None:
        """Note an earlier predictor's word on a converter's end, or on a probed ladle."""
        stay, in_converter = visit.stay, visit.stage is Stage.BOF
        if not visit.here or visit.stage is Stage.CASTER:
            return
        found = _upstream(step, visit, "EndTemperature" if in_converter else "Temperature")
        probed = any(p.quantity == "temperature_c" and p.value is not None for p in stay.probes)
        if found is None or found.verdict.cause is Cause.NO_MODEL or not (probed or in_converter):
            visit.notes.latest = None
        else:
            seen = len(stay.probes)
            visit.notes.latest = Tracked(found.time, Temperature.of(found), visit.amounts, seen)
        if any(isinstance(e, Changed | Probed) and e.stay is stay for e in step.events):
            visit.notes.with_news = visit.notes.latest

    def _forecast(self, heat: Heat, step: Step, further_delay_min: float = 0.0) -> Outlook:
        found = _upstream(step, heat.last, "EndTemperature")
        end = Temperature.of(found) if found else None
        return forecast(heat, step.stations, step.now, end, further_delay_min)

    def _station_estimates(self, name: str, step: Step) -> list[Estimate]:
        station, outlooks = step.stations[name], self._outlooks.values()
        ours = f"{name}.Temperature" not in self._shop.site.upstream
        present = self._outlooks.get(station.present)
        estimates = list(serving.of_present_heat(station, present, ours, step.now))
        if station.stage is not Stage.BOF:
            estimates += serving.of_incoming(name, outlooks, step.stations, step.now)
        if station.stage is Stage.CASTER:
            estimates += self._alarms.at(name, outlooks, link_verdict(station), step.now)
        return estimates

    def _ladle_estimates(self, step: Step, everything: bool) -> list[Estimate]:
        stations = step.stations.values()
        tagged = any("ladle" in station.tags for station in stations)
        old, self._shown = self._shown, self._numbering.assign(self._outlooks.values(), tagged)
        estimates = []
        for number in self._shop.settings.ladles:
            shown, before = self._shown.get(number), old.get(number)
            if shown and (everything or not before or shown[0] is not before[0]):
                estimates += serving.of_ladle(number, *shown, step.now)
            elif not shown and (everything or before):
                # A ladle that we think empty may be at a station that we can't see.
                unseen = worst(*map(link_verdict, stations))
                estimates += serving.of_ladle(number, None, unseen, step.now)
        return estimates


def _upstream(step: Step, visit: Visit, name: str) -> Estimate | None:
    """An earlier predictor's estimate for the visit's station, unless it is of another heat."""
    found = step.upstream.get(f"{visit.stay.station}.{name}")
    return found if found and found.heat == visit.stay.heat else None


_SAVED = TypeAdapter(_Saved)
