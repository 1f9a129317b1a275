import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from meltgate.api import (
    Cause,
    Estimate,
    Output,
    Predictor,
    Reading,
    Site,
    StationSettings,
    bad,
    kind_of,
    tick,
)
from meltgate.engine import Engine
from meltgate_plugins.ladle.predictor import LadlePredictor

STAGES = {"BOF1": "bof", "LF1": "lf", "LF2": "lf", "RH1": "rh", "Caster1": "caster"}
GRADES = {"S355": {"aim_superheat_k": 25, "grade_c_pct": 0.18, "grade_mn_pct": 1.4}}
PLAN = {
    "grade": "S355",
    "ladle": 3,
    "planned_lf_travel_min": 10,
    "planned_rh_travel_min": 10,
    "planned_caster_travel_min": 15,
    "planned_lf_min": 35,
    "planned_rh_min": 25,
}
CHARGE = {
    "hot_metal_kg": 178_000,
    "hot_metal_temperature_c": 1360,
    "scrap_kg": 41_000,
    "coolant_kg": 0,
    "oxygen_nm3": 0,
    "steel_t": 205,
}
TOTALS = {
    "lf": dict.fromkeys(("energy_kwh", "alloy_kg", "lime_kg", "argon_min", "argon_nm3"), 0),
    "rh": dict.fromkeys(("aluminium_kg", "alloy_kg", "treatment_min"), 0) | {"vessel_idle_min": 30},
}


class Said(Predictor):
    """An earlier predictor that says what a test tells it to."""

    def __init__(self, tags):
        self.outputs = [Output(tag, "", follows=tag.partition(".")[0]) for tag in tags]
        self.says = {}

    def update(self, step):
        for tag, (c, verdict) in self.says.items():
            heat = step.stations[tag.partition(".")[0]].present
            yield Estimate(tag, heat, step.now, c, c - 4, c + 4, verdict)


class Rig:
    """A shop worked by hand, a scan at a time."""

    def __init__(self, balances, upstream=(), demo=True, **settings):
        self.stations = {name: StationSettings(stage=stage) for name, stage in STAGES.items()}
        bundles = {(n, "balance"): balances[s] for n, s in STAGES.items() if s in balances}
        self.earlier = Said(upstream)
        declared = {output.tag: output for output in self.earlier.outputs}
        self.site = Site(self.stations, bundles, grades=GRADES, upstream=declared, demo=demo)
        self.settings = LadlePredictor.Settings(**{"advice": True} | settings)
        self.engine, self.now = self._engine(), 1e9
        self.engine.step([tick(self.now), *(Reading(n, "heat", "", self.now) for n in STAGES)])

    def __getitem__(self, tag):
        return self.engine.estimates[tag]

    def send(self, station, named=None, **values):
        self.now += 1
        readings = [
            Reading(station, signal, value, self.now, kind_of(signal), heat=named)
            for signal, value in values.items()
        ]
        self.engine.step([tick(self.now), *readings])

    def wait(self, minutes):
        self.now += 60 * minutes
        self.engine.step([tick(self.now)])

    def lose(self, station, signal="heat"):
        stale = bad(Cause.STALE_INPUT, f"{station} {signal} is stale")
        self.now += 1
        self.engine.step([Reading(station, signal, None, self.now, kind_of(signal), stale)])

    def charge(self, heat="A", route="LF1,Caster1", **values):
        self.send("BOF1", heat=heat, planned_route=route, **PLAN | CHARGE | values)

    def tap(self, heat="A", route="LF1,Caster1", c=1655, **values):
        self.charge(heat, route, **values)
        self.send("BOF1", phase="blowing")
        self.wait(16)
        self.send("BOF1", phase="finished", oxygen_nm3=11_000, lime_kg=8300)
        self.send("BOF1", end_temperature_c=c)
        self.leave("BOF1")

    def arrive(self, station, heat="A", route="Caster1", c=None, **values):
        totals = TOTALS.get(STAGES[station], {})
        plan = PLAN | {"planned_route": route, "steel_t": 205}
        self.send(station, heat=heat, **plan | totals | values)
        if c:
            self.send(station, start_temperature_c=c)

    def leave(self, station):
        self.send(station, heat="")

    def restart(self):
        saved = json.dumps(self.engine.save())
        self.engine = self._engine()
        self.engine.restore(json.loads(saved))

    def what_if(self, heat="A", **changes):
        predictor = self.engine.predictors["ladle"]
        (method,) = predictor.methods
        arguments = [heat, *(changes.pop(each.name, 0.0) for each in method.inputs[1:])]
        assert not changes
        answer = predictor.call(
            method.tag, self.engine.view("ladle", self.engine.last_step), arguments
        )
        return dict(zip((each.name for each in method.outputs), answer, strict=True))

    def _engine(self):
        predictor = LadlePredictor(self.settings, self.site)
        return Engine(self.stations, {"earlier": self.earlier, "ladle": predictor})


@pytest.fixture(scope="session")
def benchmark():
    path = Path(__file__).parents[2] / "benchmarks" / "ladle.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """The folder in which `balances` leaves the simulator's files."""
    return tmp_path_factory.mktemp("records")


@pytest.fixture(scope="session")
def balances(benchmark, records):
    return benchmark.fit_balances(140, records)


@pytest.fixture(scope="session")
def fitted(balances):
    return lambda **options: Rig(balances, **options)


@pytest.fixture(scope="session")
def textbook():
    return lambda **options: Rig({}, **options)
