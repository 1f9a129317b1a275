"""The `flame` predictor."""

from collections.abc import Iterator

from meltgate.api import Estimate, Predictor, Section, Site, Stage, Step
from meltgate_plugins.flame import tags


class FlamePredictor(Predictor):
    class Settings(Section):
        advice: bool = False
        """Set this once an engineer has checked `OxygenTo…`. Until then they are Uncertain."""

    def __init__(self, settings: Settings, site: Site) -> None:
        self._site = site
        self._declared = {name: tags.outputs(name, site) for name in site.named(Stage.BOF)}
        self.outputs = [output for outputs in self._declared.values() for output in outputs]

    def update(self, step: Step) -> Iterator[Estimate]:
        for name in self._declared.keys() & step.due:
            absent, heat = self._site.model_verdict(name, "flame"), step.stations[name].present
            for output in self._declared[name]:
                yield step.upstream.get(output.tag) or Estimate.none(
                    output.tag, step.now, absent, heat
                )
