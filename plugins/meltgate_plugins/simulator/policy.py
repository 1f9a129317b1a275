"""Where a closed loop takes hold: what the operators ask, and what they may be told."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from meltgate.api import Stage

Moment = Literal["charge", "entry", "trim"]


class Decision(NamedTuple):
    """An operator is about to act. All that they know has been sent in earlier scans."""

    station: str
    stage: Stage
    moment: Moment
    """`charge`: before the converter's scrap. `entry`: before the work. `trim`: near its end."""
    heat: str
    grade: str
    onward: str
    """The stations after this one, as in `planned_route`."""
    standard_c: float
    """The shop's standard end temperature for this grade and route."""


class Order(NamedTuple):
    """An answer. Amounts are what is still needed from now to the end of the stay.

    With no amount for the moment, operators work them out from the target by rules of thumb.
    With no target, the last one stands: at first the shop's standard.
    """

    target_c: float | None = None
    scrap_kg: float | None = None
    coolant_kg: float | None = None
    energy_kwh: float | None = None
    aluminium_kg: float | None = None


Policy = Callable[[Decision], Order]


@dataclass(frozen=True)
class FixedTargets:
    """Targets by `station`, `(station, grade)` or `(station, grade, onward)`: the closest wins."""

    targets_c: Mapping[str | tuple[str, ...], float] = field(default_factory=dict)

    def __call__(self, decision: Decision) -> Order:
        whole = (decision.station, decision.grade, decision.onward)
        keys = (whole, whole[:2], decision.station)
        return Order(next((self.targets_c[key] for key in keys if key in self.targets_c), None))
