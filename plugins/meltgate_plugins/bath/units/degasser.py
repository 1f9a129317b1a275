"""The RH degasser: steel circulates through a vacuum vessel, and aluminium burns for heat."""

from meltgate_plugins.bath.units import ladle
from meltgate_plugins.bath.units.base import (
    PER_KG_T,
    Amounts,
    Coefficient,
    Lever,
    Steel,
    Terms,
    Unit,
    lag,
)

_STEEL_KJ_PER_KG_K = 0.75
ALUMINIUM_K_PER_KG_T = (1205.12 / 2 - 10.71) / 0.027 / (1000 * _STEEL_KJ_PER_KG_K)
"""Burning to Al₂O₃ less melting: the ladle paper's equations 4 to 6, with heats in kJ/mol."""


def _terms(amounts: Amounts, minutes: float, steel: Steel) -> Terms:
    total, mass_t = amounts.get, steel.mass_t
    vacuum_min = total("treatment_min", minutes)
    warmed = lag(vacuum_min, ladle.SETTLING_MIN)
    terms = ladle.lining_terms(minutes, steel)
    terms["aluminium"] = total("aluminium_kg", 0.0) / mass_t
    terms["alloy"] = -total("alloy_kg", 0.0) / mass_t
    terms["coolant"] = -total("coolant_kg", 0.0) / mass_t
    terms["vacuum"] = -vacuum_min
    terms["vessel"] = -warmed
    terms["cold_vessel"] = -warmed * lag(total("vessel_idle_min", 20.0), 90)
    return terms


_ALUMINIUM = Lever(
    ("aluminium_kg",), "aluminium", True, "Aluminium", "kg", 2000, "Aluminium still to burn",
    "aluminium_kg_per_t", twins=("oxygen_nm3",),
)  # fmt: skip

UNIT = Unit(
    stage="rh",
    name="degasser",
    place=30,
    coefficients={
        "aluminium": Coefficient(ALUMINIUM_K_PER_KG_T, 15, 40, PER_KG_T, "Aluminium burnt"),
        "vacuum": Coefficient(0.7, 0.1, 2, "K/min", "Loss to the vacuum vessel and its lift gas"),
        "vessel": Coefficient(6, 0, 25, "K", "What a hot vacuum vessel takes up at first"),
        "cold_vessel": Coefficient(12, 0, 45, "K", "What a cold one takes up besides"),
        **ladle.ADDITIONS,
        **ladle.LINING,
    },
    terms=_terms,
    reads=("aluminium_kg", "coolant_kg", "alloy_kg", "treatment_min", "vessel_idle_min"),
    usual={"minutes": 25, "alloy_kg": 300},
    spread_k=9,
    levers=(_ALUMINIUM, ladle.COOLANT),
)
