"""The grades that the shop makes."""

from collections.abc import Mapping
from typing import NamedTuple

from meltgate.api import ELEMENTS, Stage

Route = tuple[Stage, ...]
"""The ladle stations between the converter and the caster."""

_LF: Route = (Stage.LF,)
_RH: Route = (Stage.RH,)


class Grade(NamedTuple):
    name: str
    share: float
    chemistry_pct: tuple[float, ...]
    """In the order of `ELEMENTS`."""
    aim_carbon_pct: float
    aim_superheat_k: float
    alloy_kg_per_t: float
    routes: Mapping[Route, float]
    """Each route's share of the grade's heats."""

    @property
    def chemistry_tags(self) -> dict[str, float]:
        pairs = zip(ELEMENTS, self.chemistry_pct, strict=True)
        return {f"grade_{element}_pct": pct for element, pct in pairs}


# fmt: off
GRADES = (
    Grade("S235", 0.22, (0.12, 0.15, 0.55, 0.018, 0.015, 0.05, 0.03, 0.04, 0.030), 0.06, 28, 9,
          {_LF: 0.85, _RH: 0.15}),
    Grade("S355", 0.26, (0.18, 0.30, 1.35, 0.015, 0.008, 0.05, 0.03, 0.05, 0.035), 0.07, 25, 19,
          {_LF: 0.6, _LF + _RH: 0.4}),
    Grade("DC04", 0.20, (0.02, 0.01, 0.20, 0.010, 0.010, 0.02, 0.02, 0.02, 0.045), 0.04, 32, 5,
          {_RH: 0.8, _LF + _RH: 0.2}),
    Grade("X65", 0.16, (0.07, 0.25, 1.55, 0.010, 0.002, 0.15, 0.15, 0.10, 0.035), 0.045, 27, 22,
          {_LF + _RH: 0.75, _LF + _RH + _LF: 0.25}),
    Grade("C45", 0.16, (0.45, 0.25, 0.65, 0.015, 0.020, 0.05, 0.05, 0.15, 0.025), 0.09, 30, 15,
          {_LF: 0.7, _LF + _RH: 0.3}),
)
# fmt: on
