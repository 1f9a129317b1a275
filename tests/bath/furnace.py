"""A made-up ladle furnace whose coefficients are known, and a way to drive the predictor by tags.

Its energy is in a unit of its own and is reported when an arc ends; its addition has no name.
"""

import json
import random

from meltgate.api import (
    GOOD,
    HEAT,
    PROBES,
    Kind,
    Reading,
    Site,
    Stage,
    StationSettings,
    kind_of,
    tick,
)
from meltgate.engine import Engine
from meltgate.tables import format_time
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings

START = 1_800_000_000.0
K_PER_ENERGY, K_PER_BULK, LOSS_K_PER_MIN, ENERGY_PER_MIN = 20.0, -0.02, 1.0, 0.25
PROBE = "probe_temperature_c"


def furnace_rows(heats, seed=0, k_per_energy=K_PER_ENERGY):
    dice, rows = random.Random(seed), []
    for heat in range(1, heats + 1):
        time, steel_c, energy, bulk = START + 4000 * heat, dice.gauss(1585, 15), 0.0, 0.0
        for turn in range(4):
            arc_s, idle_s = dice.randint(40, 300), dice.randint(60, 420)
            given = ENERGY_PER_MIN * dice.uniform(0.85, 1.15) * arc_s / 60
            added = dice.choice([0, dice.randint(100, 400)]) if turn else 0
            energy, bulk = energy + given, bulk + added
            steel_c += k_per_energy * given + K_PER_BULK * added
            steel_c -= LOSS_K_PER_MIN * (arc_s + idle_s + 20) / 60
            events = [
                (0, "arc_on", 1),
                *([(10, "bulk_1", bulk)] if added else []),
                (arc_s, "arc_energy", round(energy, 4)),
                (arc_s, "arc_on", 0),
                (arc_s + idle_s, PROBE, round(dice.gauss(steel_c, 2))),
            ]
            rows += [[format_time(time + s), "LF1", heat, name, value] for s, name, value in events]
            time += arc_s + idle_s + 20
    return rows


class Panel:
    """LF1's tags, as a Level-2 source would give them. Times are minutes from `origin`."""

    def __init__(self, bundle=None, tags=("arc_on", "arc_energy", "bulk_1"), idle=True, **settings):
        self.origin, self.tags, self._settings = START, tags, BathSettings(tracker=settings)
        self.engine = self._engine(bundle)
        if idle:
            self.write(-1, heat="", **dict.fromkeys(tags, 0.0))

    def arrive(self, heat="7", probe_c=1590):
        """A heat comes at minute 0 and is probed at minute 2."""
        self.write(0, heat=heat, **dict.fromkeys(self.tags, 0.0))
        if probe_c:
            self.probe(2, probe_c)
        return self

    def write(self, minute, verdict=GOOD, **values):
        time = self.origin + 60 * minute
        kinds = {name: Kind.EVENT if name in PROBES else kind_of(name) for name in values}
        scan = [Reading("LF1", name, values[name], time, kinds[name], verdict) for name in values]
        self.engine.step([tick(time), *scan])
        return self.engine.estimates["LF1.Temperature"]

    def at(self, minute):
        return self.write(minute)

    def probe(self, minute, value_c):
        return self.write(minute, **{PROBE: value_c})

    def result(self, sampled_min, value_c, verdict=GOOD):
        """A result that names its heat and its time of sampling."""
        heat = self.engine.shop.stations["LF1"].tags[HEAT].value
        time = self.origin + 60 * sampled_min
        self.engine.step([Reading("LF1", PROBE, value_c, time, Kind.EVENT, verdict, heat)])

    def restart(self, bundle):
        state = json.loads(json.dumps(self.engine.save()))
        self.engine = self._engine(bundle)
        self.engine.restore(state)

    def _engine(self, bundle):
        stations = {"LF1": StationSettings(stage=Stage.LF)}
        site = Site(stations, {("LF1", "tracker"): bundle} if bundle else {})
        return Engine(stations, {"bath": BathPredictor(self._settings, site)})
