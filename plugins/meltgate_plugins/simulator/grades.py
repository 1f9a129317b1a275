"""The grades that the shop makes, and its standard temperatures for them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meltgate.api import ELEMENTS, Stage

Route = tuple[Stage, ...]
"""The ladle stations between the converter and the caster."""

_LF: Route = (Stage.LF,)
_RH: Route = (Stage.RH,)
_LIQUIDUS_K_PER_PCT = (78, 7.6, 4.9, 34, 30, 5, 3.1, 1.3, 3.6)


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
    def liquidus_c(self) -> float:
        pairs = zip(_LIQUIDUS_K_PER_PCT, self.chemistry_pct, strict=True)
        return 1536 - sum(slope * pct for slope, pct in pairs)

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


def standard_c(grade: Grade, stage: Stage, onward: Sequence[Stage]) -> float:
    """The shop's fixed end temperature for a grade, by the ladle stations still to come."""
    casting_c = grade.liquidus_c + grade.aim_superheat_k
    if stage is Stage.BOF:
        if Stage.LF in onward:
            return 1660 if Stage.RH in onward else 1640
        return round(casting_c + 108 + grade.alloy_kg_per_t)
    if not onward:
        return round(casting_c + 13)
    return round(casting_c + (58 if onward[-1] is Stage.RH else 35 if stage is Stage.LF else 0))
