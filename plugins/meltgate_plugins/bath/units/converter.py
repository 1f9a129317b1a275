"""The oxygen converter: the heat balance and the oxygen balance of a whole blow to its aim carbon.

Amounts count per tonne of hot metal, so more hot metal heats by thinning out the scrap.
"""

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

OXYGEN, AIM_CARBON = "oxygen_nm3", "aim_carbon_pct"
USUAL_SCRAP_SHARE = 0.22
"""Of the hot metal's mass."""
YIELD = 0.92
"""Steel tapped for each tonne charged."""
REFERENCE_BLOW = {
    "hot_metal_temperature_c": 1350.0,
    "hot_metal_c_pct": 4.4,
    "hot_metal_si_pct": 0.5,
    "hot_metal_mn_pct": 0.3,
    "hot_metal_p_pct": 0.08,
    "vessel_idle_min": 15.0,
    AIM_CARBON: 0.06,
}
"""With the usual scrap, and 45 kg of lime a tonne of hot metal. It fills in for the unknown."""
_REACTION_KJ_PER_KG = {
    # The ladle paper's Table 1. A tenth of the carbon burns to CO₂; SiO₂ and P₂O₅ bind lime.
    "hot_metal_c_pct": 0.9 * 10_950 + 0.1 * 34_520,
    "hot_metal_si_pct": 28_314 + 60 / 28 * 2070,
    "hot_metal_mn_pct": 7020,
    "hot_metal_p_pct": 18_923 + 142 / 62 * 5020,
}
_OXYGEN_NM3_PER_KG = {
    "hot_metal_c_pct": 1.1 * 11.2 / 12,
    "hot_metal_si_pct": 22.4 / 28,
    "hot_metal_mn_pct": 11.2 / 55,
    "hot_metal_p_pct": 28 / 31,
}
_LEAST_AIM_PCT = 0.02

OXYGEN_COEFFICIENTS = {
    "demand": Coefficient(58, 35, 80, "Nm³/t", "Oxygen for the reference hot metal"),
    "elements": Coefficient(
        1, 0, 1.5, "", "The share of the oxygen for C, Si, Mn and P that shows"
    ),
    "scrap": Coefficient(0.005, -0.02, 0.06, "Nm³/kg", "Oxygen for the scrap's carbon and iron"),
    "ore": Coefficient(0.15, 0, 0.25, "Nm³/kg", "Oxygen that ore brings"),
    "last_carbon": Coefficient(0.2, 0.01, 0.4, "Nm³/t·%", "Oxygen for the last carbon"),
}


def _above_reference(amounts: Amounts) -> dict[str, float]:
    """PLCs leave an analysis or an aim that nobody has entered at 0."""
    return {s: (amounts.get(s) or usual) - usual for s, usual in REFERENCE_BLOW.items()}


def _last_carbon(above: Amounts) -> float:
    """The iron burnt, and the oxygen that it takes, go as 1 / the carbon aimed at."""
    usual = REFERENCE_BLOW[AIM_CARBON]
    return 1 / max(usual + above[AIM_CARBON], _LEAST_AIM_PCT) - 1 / usual


def _terms(amounts: Amounts, minutes: float, steel: Steel) -> Terms:
    hot_metal_t, above = amounts["hot_metal_kg"] / 1000, _above_reference(amounts)
    usual_idle_min = REFERENCE_BLOW["vessel_idle_min"]
    return {
        "reference": 1.0,
        "hot_metal": above["hot_metal_temperature_c"],
        "reactions": sum([above[s] / 100 * kj for s, kj in _REACTION_KJ_PER_KG.items()]),
        "iron": _last_carbon(above),
        "scrap": 1000 * USUAL_SCRAP_SHARE - amounts.get("scrap_kg", 0.0) / hot_metal_t,
        "coolant": -amounts.get("coolant_kg", 0.0) / hot_metal_t,
        "lime": 45 - amounts.get("lime_kg", 45 * hot_metal_t) / hot_metal_t,
        "cold_vessel": lag(usual_idle_min, 90) - lag(usual_idle_min + above["vessel_idle_min"], 90),
    }


def oxygen_terms(amounts: Amounts) -> Terms:
    """The oxygen, in Nm³, that brings this charge to its aim carbon."""
    hot_metal_t, above = amounts["hot_metal_kg"] / 1000, _above_reference(amounts)
    burnt = sum([10 * above[s] * nm3 for s, nm3 in _OXYGEN_NM3_PER_KG.items()])
    return {
        "demand": hot_metal_t,
        "elements": hot_metal_t * burnt,
        "scrap": amounts.get("scrap_kg", 0.0),
        "ore": -amounts.get("coolant_kg", 0.0),
        "last_carbon": hot_metal_t * _last_carbon(above),
    }


SCRAP = Lever(
    ("scrap_kg",), "scrap", False, "Scrap", "kg", 200_000, "The whole scrap charge",
    "scrap_kg_per_t",
)  # fmt: skip
ORE = Lever(
    ("coolant_kg",), "coolant", False, "Coolant", "kg", 50_000, "Coolant still to add",
    "ore_kg_per_t", twins=(OXYGEN, "blow_s"),
)  # fmt: skip

UNIT = Unit(
    stage="bof",
    name="converter",
    place=10,
    coefficients={
        "reference": Coefficient(1660, 1450, 1900, "°C", "The end of the reference blow"),
        "hot_metal": Coefficient(0.7, 0.3, 1, "K/K", "Heat that the hot metal brings"),
        "reactions": Coefficient(0.8, 0.2, 1.2, "K per kJ/kg", "Oxidation of C, Si, Mn and P"),
        "iron": Coefficient(1.5, 0, 4, "K·%", "Iron burnt, which goes as 1 / the carbon aimed at"),
        "scrap": Coefficient(1.4, 0.6, 2, PER_KG_T, "Chill of scrap"),
        "coolant": Coefficient(
            4.5, 2, 7.5, PER_KG_T, "Chill of ore, with the oxygen that it saves"
        ),
        "lime": Coefficient(1.2, 0, 2.5, PER_KG_T, "Chill of lime"),
        "cold_vessel": Coefficient(25, 0, 80, "K", "What a cold converter takes up"),
    },
    terms=_terms,
    reads=("hot_metal_kg", "scrap_kg", "coolant_kg", "lime_kg", *REFERENCE_BLOW),
    usual={"minutes": 35, "hot_metal_kg": 178_000, "scrap_kg": 39_000, "lime_kg": 8000},
    spread_k=28,
    levers=(ORE, SCRAP),
    blows=True,
    additions=frozenset({"scrap", "coolant", "lime"}),
)
