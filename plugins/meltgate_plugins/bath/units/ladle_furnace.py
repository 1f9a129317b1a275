"""The ladle furnace: an arc heats the steel while argon stirs it."""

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


def _terms(amounts: Amounts, minutes: float, steel: Steel) -> Terms:
    total, mass_t = amounts.get, steel.mass_t
    terms = ladle.lining_terms(minutes, steel)
    terms["arc"] = total("energy_kwh", 0.0) / mass_t
    terms["alloy"] = -total("alloy_kg", 0.0) / mass_t
    terms["coolant"] = -total("coolant_kg", 0.0) / mass_t
    terms["lime"] = -total("lime_kg", 0.0) / mass_t
    terms["settling"] = -lag(minutes, ladle.SETTLING_MIN)
    terms["stirring"] = -total("argon_min", minutes)
    terms["argon"] = -total("argon_nm3", 0.0) / mass_t
    return terms


_ARC = Lever(
    ("energy_kwh", "arc_energy", "heating_min"), "arc", True, "Energy", "kWh", 50_000,
    "Arc energy still to give", "energy_kwh_per_t", twins=("arc_on",),
)  # fmt: skip

UNIT = Unit(
    stage="lf",
    name="ladle furnace",
    place=20,
    coefficients={
        "arc": Coefficient(3.2, 1, 4.8, "K per kWh/t", "Arc heating, before the ladle's losses"),
        "settling": Coefficient(0, -15, 15, "K", "Loss as stirring evens out the ladle"),
        "lime": Coefficient(2.5, 0, 4, PER_KG_T, "Chill of lime"),
        **ladle.ADDITIONS,
        "stirring": Coefficient(0.4, 0, 1.5, "K/min", "Loss from the steel that argon lays bare"),
        "argon": Coefficient(20, 0, 200, "K per Nm³/t", "More when the stirring is hard"),
        **ladle.LINING,
    },
    terms=_terms,
    reads=("energy_kwh", "coolant_kg", "alloy_kg", "lime_kg", "argon_min", "argon_nm3"),
    usual={"minutes": 35, "energy_kwh": 3500, "alloy_kg": 600, "lime_kg": 500, "argon_nm3": 15},
    spread_k=11,
    levers=(_ARC, ladle.COOLANT),
)
