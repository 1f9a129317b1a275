"""A heat: its place in the schedule, its own luck, and what became of it."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from meltgate.api import Stage
from meltgate_plugins.simulator.grades import GRADES

_TRAVEL_MIN = {Stage.LF: (7, 13), Stage.RH: (6, 12), Stage.CASTER: (8, 20)}
_STAY_MIN = {Stage.LF: (30, 42), Stage.RH: (22, 32)}
_SHARE_HELD_UP, _SHARE_MISHAP = 0.25, 0.06


class Upset(NamedTuple):
    """A sudden change in the plant that no tag shows."""

    converter_heat: float = 0.96
    arc_efficiency: float = 0.8
    vessel_loss: float = 1.4
    final_probe_k: float = 25.0
    """What the instrument for final probes reads too high."""


CALM = Upset(1.0, 1.0, 1.0, 0.0)


class StageEnd(NamedTuple):
    """The truth at a stay's first final probe."""

    station: str
    temperature_c: float
    target_c: float
    carbon_pct: float | None = None


class Outcome(NamedTuple):
    """The truth about a heat as it reached the caster."""

    heat: str
    grade: str
    route: tuple[str, ...]
    arrival_c: float
    superheat_k: float
    aim_superheat_k: float
    steel_t: float
    energy_kwh_per_t: float
    aluminium_kg: float
    held_up_min: float
    """The announced hold-up that the heat was dealt. Queues come on top."""
    ends: tuple[StageEnd, ...]


@dataclass(eq=False)
class Heat:
    seed: int
    serial: int
    upset: Upset
    steel_t: float = 0.0
    energy_kwh: float = 0.0
    aluminium_kg: float = 0.0
    ends: list[StageEnd] = field(default_factory=list)

    def __post_init__(self) -> None:
        dice = self.dice("order")
        self.id = str(100_001 + self.serial)
        self.grade = dice.choices(GRADES, [grade.share for grade in GRADES])[0]
        routes = self.grade.routes
        self.route = dice.choices(list(routes), list(routes.values()))[0]
        self.stages = (Stage.BOF, *self.route, Stage.CASTER)
        self.travel_min = {stage: dice.randint(*span) for stage, span in _TRAVEL_MIN.items()}
        self.stay_min = {stage: dice.randint(*span) for stage, span in _STAY_MIN.items()}
        self.held_up_min = dice.randint(5, 30) if dice.random() < _SHARE_HELD_UP else 0
        self.announced_at = dice.randint(0, len(self.route))
        """The stop from which the hold-up is known: 0 is the converter."""
        self.lid = dice.random() < 0.6

    def dice(self, purpose: str) -> Random:
        """A stream for one purpose, so that no decision shifts the luck of anything else."""
        return Random(f"{self.seed}/{self.serial}/{purpose}")

    def drift(self, quantity: str) -> float:
        """A slow wander between -1 and 1, over hundreds of heats."""
        dice = Random(f"{self.seed}/{quantity}")
        turns = (self.serial / dice.uniform(*span) for span in ((250, 450), (900, 1600)))
        return sum(math.sin(math.tau * (turn + dice.random())) for turn in turns) / 2

    def travel_s(self, stop: int) -> float:
        """The true time on the way to a stop, with any mishap that nobody announces."""
        dice = self.dice(f"travel {stop}")
        minutes = self.travel_min[self.stages[stop]] * dice.lognormvariate(0, 0.12)
        return 60 * (minutes + (dice.uniform(3, 12) if dice.random() < _SHARE_MISHAP else 0))

    def planned_s(self, stop: int) -> float:
        """The planned time from leaving a stop to reaching the caster."""
        onward = self.stages[stop + 1 :]
        return 60 * sum(self.travel_min[stage] + self.stay_min.get(stage, 0) for stage in onward)
