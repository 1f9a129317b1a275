"""What the simulated benchmarks share: their seeds, their training, and a gateway's engine."""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks._commands import meltgate

from meltgate.api import HEAT, PHASE, PROBES, Estimate, Frame, Reading, Scan, Site
from meltgate.bundles import Bundle, load_bundle
from meltgate.engine import Engine
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.simulator.plant import START, Plant
from meltgate_plugins.simulator.records import write_records

Bundles = Mapping[tuple[str, str], Bundle]
"""By station and kind."""
_TRAINING_HEATS = 600
_LIMITS = {
    "scrap_kg_per_t": 310,
    "ore_kg_per_t": 50,
    "coolant_kg_per_t": 36,
    "energy_kwh_per_t": 144,
    "aluminium_kg_per_t": 4,
}
"""The most that the simulator lets anyone give in a stay, at `entry` and `trim` together."""
_LATER_S = 60 * 86_400
"""Scored heats come after the training heats, or `backtest` would take them for those."""


class Trial(NamedTuple):
    """One plant: trained on one seed's heats, and scored on another's."""

    design: int
    training_seed: int
    scoring_seed: int
    heats: int
    folder: Path

    def training_plant(self, heats: int = _TRAINING_HEATS, **plant: Any) -> Plant:
        return Plant(self.training_seed, design=self.design, heats=heats, **plant)

    @property
    def scored(self) -> dict[str, Any]:
        """The arguments of the plant that is scored."""
        drawn = {"seed": self.scoring_seed, "design": self.design}
        return drawn | {"heats": self.heats, "start": START + _LATER_S}

    def models(self, only: str | None = None, **lacking: bool) -> Path:
        """What `train shop` makes of the operators' own heats, at a plant that may lack tags."""
        suffix = "".join(f"-no-{name}" for name, wired in lacking.items() if not wired)
        records, models = self.folder / f"records{suffix}", self.folder / f"models{suffix}"
        if not (records / "events.csv").exists():
            write_records(self.training_plant(**lacking), records)
        if not (models / (only or "Caster1") / "card.json").exists():
            options = ["--only", only] if only else []
            meltgate("train", "shop", records, "--origin", "simulated", "--out", models, *options)
        return models


def add_options(parser: argparse.ArgumentParser, heats: int) -> None:
    parser.add_argument("--heats", type=int, default=heats, help="to score, at each plant")
    parser.add_argument(
        "--tuning",
        action="store_true",
        help="a design and seeds of their own: the only ones to look at while changing code",
    )
    parser.add_argument("--designs", type=int, nargs="+", default=[0, 1, 2], help="the plants")
    parser.add_argument(
        "--keep", type=Path, help="a folder whose records and models are used again if there"
    )


@contextlib.contextmanager
def trials(given: argparse.Namespace) -> Iterator[list[Trial]]:
    drawn = [(7, 201, 202)] if given.tuning else [(d, 310 + d, 320 + d) for d in given.designs]
    for design, training, scoring in drawn:
        print(f"Simulated design {design}: trained on seed {training}, scored on seed {scoring}.")
    print(flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        yield [Trial(*each, given.heats, folder / f"design-{each[0]}") for each in drawn]


def bundles_in(models: Path) -> Bundles:
    return {(c.parent.name, "bath"): load_bundle(c.parent) for c in models.glob("*/card.json")}


class Watcher:
    """A gateway's engine for a plant, with the advice switched on.

    To save time, totals wait until something happens or somebody looks at the tags.
    """

    def __init__(self, plant: Plant, bundles: Bundles, tap_target: str = "aim") -> None:
        ladle = {"advice": True, "ladles": list(plant.ladles), "tap_target": tap_target}
        # A scan brings one frame at most.
        settings = BathSettings(
            ladle=ladle | {"limits": _LIMITS}, flame={"patience_s": 2 * plant.step_s}
        )
        predictor = BathPredictor(settings, Site(plant.stations, bundles, demo=True))
        self.engine = Engine(plant.stations, {"bath": predictor})
        self._unread: list[Reading | Frame] = []

    def take(self, scan: Scan) -> None:
        self._unread += scan
        if any(type(each) is Frame or each.signal in (HEAT, PHASE, *PROBES) for each in scan):
            self.tags()

    def tags(self) -> Mapping[str, Estimate]:
        if self._unread:
            self.engine.step(self._unread)
            self._unread = []
        return self.engine.estimates
