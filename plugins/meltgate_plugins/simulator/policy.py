"""Where a closed loop takes hold: what the operators ask, and what they may be told."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from meltgate.api import Stage

Moment = Literal["charge", "entry", "trim", "result"]


class Decision(NamedTuple):
    """An operator is about to act. All that they know has been sent in earlier scans."""

    station: str
    stage: Stage
    moment: Moment
    """`charge`: before the converter's scrap. `entry`: before the work. `trim`: near its end.
    `result`: after the converter's final probe."""
    heat: str
    grade: str
    onward: str
    """The stations after this one, as in `planned_route`."""
    standard_c: float
    """The shop's standard end temperature for this grade, route and place in the sequence."""
    sequence_position: int = 0
    """The heat's planned place: 1 for the first ladle into a fresh tundish."""
    blown_nm3: float = 0.0
    """The converter's oxygen meter at this instant. At `trim` it has run on since the last scan."""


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
    oxygen_nm3: float | None = None
    """At the converter, beyond the decision's `blown_nm3`. At `result` it is a reblow: 0 taps."""


Policy = Callable[[Decision], Order]


@dataclass(frozen=True)
class FixedTargets:
    """Targets by `station`, `(station, grade)` or `(station, grade, onward)`: the closest wins."""

    targets_c: Mapping[str | tuple[str, ...], float] = field(default_factory=dict)
    first_ladle_k: float = 0.0
    """Added to the targets of a heat that is planned to start a sequence."""

    def __call__(self, decision: Decision) -> Order:
        whole = (decision.station, decision.grade, decision.onward)
        keys = (whole, whole[:2], decision.station)
        target_c = next((self.targets_c[key] for key in keys if key in self.targets_c), None)
        if target_c is not None and decision.sequence_position == 1:
            target_c += self.first_ladle_k
        return Order(target_c)
