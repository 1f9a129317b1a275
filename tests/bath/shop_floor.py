"""One station under the engine, written to as a PLC would."""

import json
from datetime import UTC, datetime

from meltgate.api import Kind, Reading, Reset, Site, StationSettings, kind_of, tick
from meltgate.bundles import load_bundle
from meltgate.engine import Engine
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings

STATION = "Here"
_START = 1.8e9


class Floor:
    def __init__(self, model, stage=None, **settings):
        self.now, self._settings = _START - 60, settings
        self._build(model, stage)
        self.write(heat="")

    def __getitem__(self, tag):
        return self.engine.estimates[f"{STATION}.{tag}"]

    @property
    def end(self):
        return self["EndTemperature"]

    def write(self, **values):
        self.now += 60
        readings = [Reading(STATION, n, v, self.now, _kind(n)) for n, v in values.items()]
        self.engine.step([tick(self.now), *readings])

    def wait(self, minutes):
        for _ in range(minutes):
            self.write()

    def send(self, signal, value, time=None, **fields):
        time = time or self.now
        self.engine.step([Reading(STATION, signal, value, time, kind_of(signal), **fields)])

    def arrive(self, heat):
        """The heat comes, with what is known before any work."""
        if "time" in heat:
            arrival = datetime.fromisoformat(heat["time"]).replace(tzinfo=UTC).timestamp()
            self.now = max(self.now, arrival - 60)
        inputs = _inputs(heat)
        early = {n: v for n, v in inputs.items() if _kind(n) is not Kind.TOTAL}
        self.write(**dict.fromkeys(inputs, 0) | early, phase="waiting")

    def work(self, heat):
        """Up to the final probe."""
        self.arrive(heat)
        self.treat(heat)

    def treat(self, heat):
        self.write(phase="treating")
        totals = {n: v for n, v in _inputs(heat).items() if _kind(n) is Kind.TOTAL}
        self.write(**totals, phase="finished")

    def probe(self, heat):
        """A second after the last scan, since a heat table has no time in between."""
        self.now -= 59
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
        predictor = BathPredictor(BathSettings(), Site(stations, bundles))
        self.engine = Engine(stations, {"bath": predictor})


def _inputs(heat):
    return {
        name: value
        for name, value in heat.items()
        if value != "" and name != "time" and not name.startswith("end_")
    }


def _kind(name):
    """The time before the arrival is named like a running total, so a plant states its kind."""
    return Kind.LEVEL if name == "tap_to_start_min" else kind_of(name)
