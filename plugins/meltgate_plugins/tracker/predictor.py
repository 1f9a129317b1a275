"""Serves `<Station>.Temperature` for every ladle furnace and degasser."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    Cause,
    Estimate,
    Framed,
    Output,
    Predictor,
    Reset,
    Section,
    Site,
    Step,
    UserError,
    bad,
    uncertain,
)
from meltgate_plugins.tracker.belief import LIQUID_C
from meltgate_plugins.tracker.model import KIND, PROBE, STAGES, Model
from meltgate_plugins.tracker.station import Saved, StationTracker


class TrackerSettings(Section):
    ignored_totals: frozenset[str] = frozenset()
    """Totals with no effect on the steel. Any other that a model never saw makes it Uncertain."""


class TrackerPredictor(Predictor):
    Settings = TrackerSettings

    def __init__(self, settings: TrackerSettings, site: Site) -> None:
        self._trackers = {name: _tracker(name, settings, site) for name in site.named(*STAGES)}
        self.outputs = [
            Output(
                tracker.tag,
                "The steel's temperature now",
                "°C",
                LIQUID_C,
                follows=name,
                scored_by=PROBE,
            )
            for name, tracker in self._trackers.items()
        ]

    def update(self, step: Step) -> Iterator[Estimate]:
        for event in step.events:
            if isinstance(event, Reset):
                if event.station in self._trackers:
                    self._trackers[event.station].reset()
            elif not isinstance(event, Framed) and event.stay.station in self._trackers:
                name = event.stay.station
                self._trackers[name].follow(event, step.stations[name], step.now)
        for name, tracker in self._trackers.items():
            if name not in step.due:
                continue
            station = step.stations[name]
            tracker.watch(station, step.now)
            if stay := station.stay:
                yield tracker.estimate(station, stay, tracker.tracks[stay.key].forecast(step.now))
            else:
                yield Estimate.none(tracker.tag, step.now, bad(Cause.NO_HEAT, f"no heat at {name}"))

    def save(self) -> Any:
        saved = {name: tracker.save() for name, tracker in self._trackers.items()}
        return _adapter().dump_python(saved, mode="json")

    def restore(self, state: Any) -> None:
        for name, saved in _adapter().validate_python(state).items():
            if name in self._trackers:
                self._trackers[name].restore(saved)


def _tracker(name: str, settings: TrackerSettings, site: Site) -> StationTracker:
    stage, bundle = site.stations[name].stage, site.bundles.get((name, KIND))
    ceiling = site.model_verdict(name, KIND)
    if bundle is None:
        unfitted = uncertain(Cause.UNFITTED_MODEL, f"from textbook values: {ceiling.reason}")
        return StationTracker(name, Model.from_textbook(stage), unfitted)
    if bundle.card.stage != stage:
        raise UserError(
            f"the tracker model of {name} is for the stage {bundle.card.stage}: "
            f"train one with --stage {stage}"
        )
    return StationTracker(name, Model.from_bundle(bundle), ceiling, settings.ignored_totals)


@cache
def _adapter() -> TypeAdapter[dict[str, Saved]]:
    return TypeAdapter(dict[str, Saved])
