"""The `bath` predictor: every heat, from its charge to the tundish."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    Cause,
    Estimate,
    Framed,
    Predictor,
    Reset,
    Site,
    Step,
    UserError,
    Verdict,
    bad,
    heat_key,
    worst,
)
from meltgate_plugins.bath import ladles, released_state, serving, shop, tags, whatif
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.card import KINDS
from meltgate_plugins.bath.heat import route_fault
from meltgate_plugins.bath.model import models_of
from meltgate_plugins.bath.outlook import Outlook, link_verdict, look_ahead
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.shop import MeltShop
from meltgate_plugins.flame.sensor import FlameSensor


@dataclass
class _Saved:
    shop: "shop.Saved" = field(default_factory=shop.Saved)
    flames: dict[str, Any] = field(default_factory=dict)
    lent: dict[str, int] = field(default_factory=dict)
    alarms: dict[str, str] = field(default_factory=dict)


class BathPredictor(Predictor):
    Settings = BathSettings
    kinds = (*KINDS, "flame")

    def __init__(self, settings: BathSettings, site: Site) -> None:
        _check_routes(settings, site)
        self._settings, self._site, follows_ladles = settings, site, settings.ladle.enabled
        unused = {
            "endpoint": not settings.endpoint.enabled,
            "tracker": not settings.tracker.enabled,
            "balance": not follows_ladles,
        }
        self._models = models_of(site, [kind for kind in KINDS if not unused.get(kind)])
        converters = [model for model in self._models.values() if model.unit.blows]
        self._flames = {
            m.station: FlameSensor(m, settings.flame, site)
            for m in converters
            if settings.flame.enabled
        }
        self.outputs, self._present = [], {}
        for name, model in self._models.items():
            own = [*tags.of_bath(model), *(tags.of_oxygen(name) if model.unit.blows else ())]
            own += tags.of_advice(model) if follows_ladles else ()
            self._present[name] = [output.tag for output in own if output.follows]
            self.outputs += [*own, *(tags.of_incoming(name, model.unit) if follows_ladles else ())]
        self.outputs += [output for flame in self._flames.values() for output in flame.outputs()]
        self._ladles = list(dict.fromkeys(settings.ladle.ladles)) if follows_ladles else []
        self.outputs += [output for number in self._ladles for output in tags.of_ladle(number)]
        self.methods = (whatif.WHAT_IF,) if follows_ladles else ()
        self._links: list[Verdict] = []
        self._start(_Saved())

    def update(self, step: Step) -> list[Estimate]:
        for event in step.events if self._flames else ():
            if not isinstance(event, Reset):
                name = event.frame.station if isinstance(event, Framed) else event.stay.station
                if name in self._flames:
                    self._flames[name].hear(event)
        self.shop.follow(step.events, step.stations, step.now)
        links = [station.verdict for station in step.stations.values()]
        everything = links != self._links or (
            len(step.due) == len(links) and not _only_frames(step)
        )
        self._links = links
        affected = self._renew_outlooks(step, everything)
        estimates = self._of_ladles(step, everything)
        for name in step.stations if everything else sorted(affected):
            estimates += self._of_station(name, step, everything or name in step.due)
        return estimates

    def call(self, method: str, step: Step, arguments: Sequence[Any]) -> Sequence[Any]:
        heat_id, changes = str(arguments[0]).strip(), whatif.changes_of(arguments[1:])
        if (journey := self.shop.heats.journeys.get(heat_key(heat_id))) is None:
            known = ", ".join(each[-1].stay.heat for each in self.shop.heats.journeys.values())
            raise UserError(f"heat {heat_id!r} is not under way; those that are: {known or 'none'}")
        return whatif.answer(self.shop, self.shop.heat(journey), step, changes)

    def save(self) -> Any:
        flames = {name: flame.save() for name, flame in self._flames.items()}
        saved = _Saved(self.shop.save(), flames, self._numbering.lent, self._alarms.raised)
        return _adapter().dump_python(saved, mode="json")

    def restore(self, state: Any) -> None:
        if (former := state.get("former")) is None:
            self._start(_adapter().validate_python(state))
            return
        watches = {name: each["watches"] for name, each in (former.get("flame") or {}).items()}
        self._start(_Saved(flames=watches, lent=(former.get("ladle") or {}).get("lent", {})))
        for memory in self.shop.memories.values():
            released_state.adopt(memory, former)

    def _start(self, saved: _Saved) -> None:
        self.shop = MeltShop(self._site, self._settings, self._models, saved.shop)
        self.shop.equip = self._equip
        for name, flame in self._flames.items():
            flame.restore(saved.flames.get(name, {}))
        self._numbering, self._alarms = (
            ladles.Numbering(self._ladles),
            ladles.Alarms(self._settings.ladle),
        )
        self._numbering.lent, self._alarms.raised = saved.lent, saved.alarms
        self.outlooks: dict[str, Outlook] = {}
        """By `heat_key`."""
        self._links = []
        self._shown: dict[int, tuple[Outlook, Verdict]] = {}

    def _equip(self, blow: Blow) -> None:
        blow.flame = self._flames.get(blow.model.station) if blow.model.flame else None

    def _time(self, station: str, step: Step) -> float:
        """A frame may be later than the last reading."""
        return max(step.now, self._flames[station].framed) if station in self._flames else step.now

    def _renew_outlooks(self, step: Step, everything: bool) -> set[str]:
        """Renew those that the step may have changed. Returns the stations that they concern."""
        old, self.outlooks, affected = self.outlooks, {}, set(step.due)
        for key, journey in self.shop.heats.journeys.items():
            outlook, last = old.get(key), journey[-1]
            at = last.stay.station
            touched = at in step.due and (last.trace.left is None or not _only_frames(step))
            if everything or touched or not outlook or outlook.heat.last is not last:
                now = self._time(at, step) if last.trace.left is None else step.now
                outlook = look_ahead(self.shop, self.shop.heat(list(journey)), step.stations, now)
                self._note_sight(outlook, step.now)
                affected.update([at], (each.station for each in outlook.ahead))
            self.outlooks[key] = outlook
        for key, outlook in old.items():
            if self.outlooks.get(key) is not outlook:
                affected.update(each.station for each in outlook.ahead)
        return affected

    @staticmethod
    def _note_sight(outlook: Outlook, now: float) -> None:
        trace = outlook.heat.last.trace
        if outlook.sight.bad and trace.left is not None:
            trace.unwatched_s = max(trace.unwatched_s, now - max(trace.watched, trace.left))
        else:
            trace.watched = now

    def _of_station(self, name: str, step: Step, due: bool) -> Iterator[Estimate]:
        station, model, now = step.stations[name], self._models[name], self._time(name, step)
        outlooks, stay = self.outlooks.values(), station.stay
        outlook = self.outlooks.get(heat_key(stay.heat)) if stay else None
        here = outlook if outlook and outlook.here and outlook.heat.last.stay is stay else None
        if here:
            heat, model_id = here.heat.id, model.id
            for tag, value in serving.of_present_heat(here, model, self._settings).items():
                yield Estimate(f"{name}.{tag}", heat, now, *value, model_id)
        elif due:
            absent = worst(station.verdict, bad(Cause.NO_HEAT, f"no heat is at {name}"))
            unmodelled = model.absent if model.absent.bad and not model.flame else absent
            for tag in self._present[name]:
                yield Estimate.none(tag, now, unmodelled if ".End" in tag else absent)
        if due:
            yield from serving.of_scores(self.shop.memories[name], now)
            if name in self._flames:
                yield from self._flames[name].estimates(
                    here and self.shop.forecaster(here.heat), now
                )
        if self._settings.ladle.enabled and not model.unit.blows:
            coming, values = serving.of_incoming(
                name, bool(model.unit.tundish), outlooks, step.stations
            )
            heat, model_id = (coming.heat.id, self._model_id(coming)) if coming else ("", "")
            yield from (Estimate(f"{name}.{t}", heat, now, *v, model_id) for t, v in values.items())
            if model.unit.tundish:
                yield from self._alarms.at(name, outlooks, link_verdict(station), now)

    def _of_ladles(self, step: Step, everything: bool) -> list[Estimate]:
        stations, estimates = step.stations.values(), []
        tagged = any("ladle" in station.tags for station in stations)
        old, self._shown = self._shown, self._numbering.assign(self.outlooks.values(), tagged)
        # A ladle that we think empty may be at a station that we can't see.
        unseen = worst(*map(link_verdict, stations))
        for number in self._ladles:
            shown, before = self._shown.get(number), old.get(number)
            if shown and (everything or not before or shown[0] is not before[0]):
                estimates += ladles.of_ladle(number, *shown, step.now, self._model_id(shown[0]))
            elif not shown and (everything or before):
                estimates += ladles.of_ladle(number, None, unseen, step.now)
        return estimates

    def _model_id(self, outlook: Outlook) -> str:
        return self._models[outlook.heat.last.stay.station].id


def _only_frames(step: Step) -> bool:
    return bool(step.events) and all(type(event) is Framed for event in step.events)


def _check_routes(settings: BathSettings, site: Site) -> None:
    for origin, stations in settings.ladle.routes.items():
        fault = f"names {origin}, which is no station" if origin not in site.stations else ""
        if fault := fault or route_fault(list(stations), site):
            known = ", ".join(site.stations)
            raise UserError(f"predictors.ladle.routes.{origin} {fault}: choose from {known}")


@cache
def _adapter() -> TypeAdapter[_Saved]:
    return TypeAdapter(_Saved)
