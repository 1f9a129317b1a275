"""One station under the engine, written to as a PLC would."""

import json

from meltgate.api import Kind, Reading, Reset, Section, Site, StationSettings, kind_of, tick
from meltgate.bundles import load_bundle
from meltgate.engine import Engine
from meltgate_plugins.endpoint.predictor import EndpointPredictor

STATION = "Here"


class Floor:
    def __init__(self, model, stage=None, **settings):
        self.now, self._settings, self._totals = 1.8e9, settings, set()
        self._build(model, stage)
        self.write(heat="")

    def __getitem__(self, tag):
        return self.engine.estimates[f"{STATION}.{tag}"]

    @property
    def end(self):
        return self["EndTemperature"]

    def write(self, **values):
        self.now += 60
        self._totals |= {name for name in values if kind_of(name) is Kind.TOTAL}
        readings = [Reading(STATION, n, v, self.now, kind_of(n)) for n, v in values.items()]
        self.engine.step([tick(self.now), *readings])

    def send(self, signal, value, time=None, **fields):
        time = time or self.now
        self.engine.step([Reading(STATION, signal, value, time, kind_of(signal), **fields)])

    def arrive(self, heat):
        """The heat comes, with what is known before any work."""
        inputs = _inputs(heat)
        early = {name: v for name, v in inputs.items() if kind_of(name) is not Kind.TOTAL}
        self.write(**dict.fromkeys(self._totals & inputs.keys(), 0), **early, phase="waiting")

    def work(self, heat):
        """Up to the final probe."""
        self.arrive(heat)
        self.write(phase="treating")
        self.write(**{n: v for n, v in _inputs(heat).items() if kind_of(n) is Kind.TOTAL})
        self.write(phase="finished")

    def probe(self, heat):
        self.write(**{n: v for n, v in heat.items() if n.startswith("end_") and v != ""})

    def play(self, heats, tags=("EndTemperature",)):
        """For each heat, the tags as they stood before its final probe, one after another."""
        seen = []
        for heat in heats:
            self.work(heat)
            seen += [self[tag] for tag in tags]
            self.probe(heat)
            self.write(phase="idle")
        return seen

    def reset(self):
        self.engine.step([tick(self.now)], [Reset(STATION)])

    def restart(self, model):
        saved = json.loads(json.dumps(self.engine.save(), allow_nan=False))
        self._build(model)
        self.engine.restore(saved)
        self.write()

    def _build(self, model, stage=None):
        bundles = {(STATION, "endpoint"): load_bundle(model)} if model else {}
        stage = stage or bundles[STATION, "endpoint"].card.stage
        stations = {STATION: StationSettings(stage=stage, **self._settings)}
        predictor = EndpointPredictor(Section(), Site(stations, bundles))
        self.engine = Engine(stations, {"endpoint": predictor})


def _inputs(heat):
    return {
        name: value
        for name, value in heat.items()
        if value != "" and name != "time" and not name.startswith("end_")
    }
