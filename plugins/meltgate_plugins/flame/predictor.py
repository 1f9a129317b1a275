"""The `flame` predictor."""

from typing import Any

from meltgate.api import Estimate, Event, Framed, Predictor, Reset, Site, Stage, Step
from meltgate_plugins.flame import tags
from meltgate_plugins.flame.converter import Converter
from meltgate_plugins.flame.settings import FlameSettings


class FlamePredictor(Predictor):
    """With no flame bundle, it passes Level 2's end forecasts on and reports on the optics."""

    Settings = FlameSettings

    def __init__(self, settings: FlameSettings, site: Site) -> None:
        names = site.named(Stage.BOF)
        self._converters = {name: Converter(name, settings, site) for name in names}
        self.outputs = [output for name in names for output in tags.outputs(name, site)]
        self._now = 0.0

    def update(self, step: Step) -> list[Estimate]:
        for event in step.events:
            if converter := self._converters.get(_station_of(event)):
                converter.hear(event, step.now)
        only_frames = bool(step.events) and all(isinstance(e, Framed) for e in step.events)
        every_tag, self._now = not only_frames or step.now != self._now, step.now
        return [
            estimate
            for name, converter in self._converters.items()
            if name in step.due
            for estimate in converter.estimates(step, every_tag)
        ]

    def save(self) -> Any:
        return {name: converter.save() for name, converter in self._converters.items()}

    def restore(self, state: Any) -> None:
        for name in self._converters.keys() & (state or {}).keys():
            self._converters[name].restore(state[name])


def _station_of(event: Event) -> str:
    if isinstance(event, Framed):
        return event.frame.station
    return event.station if isinstance(event, Reset) else event.stay.station
