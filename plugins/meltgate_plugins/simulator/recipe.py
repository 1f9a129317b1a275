"""The converter operators' charge table and rules of thumb, set by a trial blow."""

import functools
import math
from typing import NamedTuple

from meltgate_plugins.simulator.converter import CAMPAIGN_HEATS, HotMetal, Luck, Melt
from meltgate_plugins.simulator.design import Design

USUAL_ORE_KG = 1200.0
SCRAP_K_PER_KG, ORE_K_PER_KG = 0.0075, 0.024
ORE_NM3_PER_KG = 0.18
"""The oxygen that ore brings, which the lance then need not."""
_USUAL_METAL = HotMetal(178_000, 1360, 4.45, 0.48, 0.35, 0.085)
_USUAL_SCRAP_KG, _USUAL_IDLE_MIN = 38_000.0, 20.0
_LATE_PCT, _END_PCT = 0.25, 0.06


def lime_kg(metal: HotMetal) -> float:
    return 2500 + 12_000 * metal.si_pct


class Recipe(NamedTuple):
    """How the usual charge blows. The rules go out from it in straight lines."""

    usual_end_c: float
    usual_nm3: float
    late_nm3: float
    """The oxygen from 0.25% carbon down to 0.06%."""
    late_k_per_nm3: float

    def end_c(
        self, metal: HotMetal, scrap_kg: float, ore_kg: float, aim_pct: float, idle_min: float
    ) -> float:
        usual = _USUAL_METAL
        return (
            self.usual_end_c
            + 0.0016 * (metal.kg - usual.kg)
            + 0.75 * (metal.temperature_c - usual.temperature_c)
            + 85 * (metal.c_pct - usual.c_pct)
            + 140 * (metal.si_pct - usual.si_pct)
            + self.late_k_per_nm3 * self.oxygen_between_nm3(_END_PCT, aim_pct)
            - 0.2 * (min(idle_min, 80) - _USUAL_IDLE_MIN)
            - SCRAP_K_PER_KG * (scrap_kg - _USUAL_SCRAP_KG)
            - ORE_K_PER_KG * (ore_kg - USUAL_ORE_KG)
        )

    def oxygen_nm3(self, metal: HotMetal, ore_kg: float, aim_pct: float) -> float:
        return (
            self.usual_nm3
            + _burning_nm3(metal)
            - _burning_nm3(_USUAL_METAL)
            + self.oxygen_between_nm3(_END_PCT, aim_pct)
            - ORE_NM3_PER_KG * (ore_kg - USUAL_ORE_KG)
        )

    def oxygen_between_nm3(self, from_pct: float, to_pct: float) -> float:
        """Late in a blow, each point of carbon takes more oxygen than the one before."""
        return self.late_nm3 * _effort(from_pct, to_pct) / _effort(_LATE_PCT, _END_PCT)


@functools.lru_cache(maxsize=16)
def recipe_of(design: Design) -> Recipe:
    """Blow the usual charge with nothing amiss: the experience that a shop has of its vessel."""
    melt = Melt(design, Luck(), _USUAL_METAL, CAMPAIGN_HEATS // 4, _USUAL_IDLE_MIN)
    melt.charge(_USUAL_SCRAP_KG)
    melt.add(lime_kg(_USUAL_METAL), USUAL_ORE_KG)
    flow, blown_nm3, marks = design.lance_nm3_per_min / 60, 0.0, []
    for carbon_pct in (_LATE_PCT, _END_PCT):
        while melt.carbon_pct > carbon_pct:
            melt.advance(2, flow)
            blown_nm3 += 2 * flow
        marks.append((blown_nm3, melt.temperature_c))
    (late_nm3, late_c), (end_nm3, end_c) = marks
    return Recipe(end_c, end_nm3, end_nm3 - late_nm3, (end_c - late_c) / (end_nm3 - late_nm3))


def _burning_nm3(metal: HotMetal) -> float:
    return metal.kg / 100 * (1.12 * metal.c_pct + 0.9 * metal.si_pct)


def _effort(from_pct: float, to_pct: float) -> float:
    high, low = (math.sinh(max(pct - 0.015, 0.005) / 0.32) for pct in (from_pct, to_pct))
    return math.log(high / low)
