"""A heat: its place in the schedule, its own luck, and what became of it."""

import functools
import math
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from meltgate.api import Stage
from meltgate_plugins.simulator.design import Design
from meltgate_plugins.simulator.sequences import Booking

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
    """The truth about a heat that has been cast."""

    heat: str
    grade: str
    route: tuple[str, ...]
    arrival_c: float
    """In the ladle, as it reached the caster."""
    superheat_k: float
    """In the tundish, averaged over the time of the cast."""
    aim_superheat_k: float
    steel_t: float
    energy_kwh_per_t: float
    aluminium_kg: float
    held_up_min: float
    """The announced hold-up that the heat was dealt. Queues come on top."""
    ends: tuple[StageEnd, ...]
    liquidus_c: float
    sequence_position: int
    reblown: bool
    tap_temperature_c: float
    """In the converter as tapping began, so after any reblow or cooling."""
    tap_carbon_pct: float
    aim_carbon_pct: float


@dataclass(eq=False)
class Heat:
    seed: int
    serial: int
    upset: Upset
    design: Design
    booking: Booking
    reblown: bool = False
    tap_temperature_c: float = 0.0
    tap_carbon_pct: float = 0.0
    steel_t: float = 0.0
    energy_kwh: float = 0.0
    aluminium_kg: float = 0.0
    ends: list[StageEnd] = field(default_factory=list)

    def __post_init__(self) -> None:
        dice = self.dice("order")
        self.id = str(100_001 + self.serial)
        self.grade, self.route = self.booking.grade, self.booking.route
        self.liquidus_c = self.design.liquidus_c(self.grade)
        self.stages = (Stage.BOF, *self.route, Stage.CASTER)
        self.travel_min = {stage: dice.randint(*span) for stage, span in _TRAVEL_MIN.items()}
        self.stay_min = {stage: dice.randint(*span) for stage, span in _STAY_MIN.items()}
        self.held_up_min = dice.randint(5, 30) if dice.random() < _SHARE_HELD_UP else 0
        self.announced_at = dice.randint(0, len(self.route))
        """The leg of the route from which the hold-up is known: 0 is the converter."""
        self.lid = dice.random() < 0.6

    def dice(self, purpose: str) -> Random:
        """A stream for one purpose, so that no decision shifts the luck of anything else."""
        return Random(f"{self.seed}/{self.serial}/{purpose}")

    def drift(self, quantity: str) -> float:
        """A slow wander between -1 and 1, over hundreds of heats."""
        waves = _waves(self.seed, quantity)
        return sum(math.sin(math.tau * (self.serial / heats + turn)) for heats, turn in waves) / 2

    def travel_s(self, leg: int) -> float:
        """The true time on the way to a leg's station, with any mishap that nobody announces."""
        dice = self.dice(f"travel {leg}")
        minutes = self.travel_min[self.stages[leg]] * dice.lognormvariate(0, 0.12)
        return 60 * (minutes + (dice.uniform(3, 12) if dice.random() < _SHARE_MISHAP else 0))

    def planned_s(self, leg: int) -> float:
        """The planned time from leaving a leg's station to reaching the caster."""
        onward = self.stages[leg + 1 :]
        return 60 * sum(self.travel_min[stage] + self.stay_min.get(stage, 0) for stage in onward)


@functools.lru_cache(maxsize=256)
def _waves(seed: int, quantity: str) -> list[tuple[float, float]]:
    """The two waves of a drift: each one's period in heats, and where it starts."""
    dice = Random(f"{seed}/{quantity}")
    return [(dice.uniform(*span), dice.random()) for span in ((250, 450), (900, 1600))]
