"""What happens to steel in a ladle wherever it stands: its lining's losses, and additions."""

from math import exp

from meltgate_plugins.bath.units.base import PER_KG_T, Coefficient, Lever, Steel, Terms, lag

SETTLING_MIN = 5.0
"""The time constant with which stirring evens out a ladle, or steel warms a vacuum vessel."""
_SOAK_MIN = 30.0
"""The time constant with which a freshly filled lining takes up heat."""
_OLDEST_LINING_HEATS = 200.0

LINING = {
    "holding": Coefficient(0.45, 0.1, 1.5, "K/min", "Loss through the wall and the slag"),
    "worn_lining": Coefficient(0.1, 0, 0.5, "K/min per 100 heats", "More through a thin wall"),
    "cold_wall": Coefficient(0.2, 0, 1, "K/min", "More through a wall that is cold right through"),
    "soak": Coefficient(8, 0, 35, "K", "What a hot lining takes up after filling"),
    "cold_soak": Coefficient(18, 0, 60, "K", "What a cold lining takes up besides"),
}
OPEN_TOP = {"open_top": Coefficient(0.2, 0, 0.8, "K/min", "More with no lid")}
ADDITIONS = {
    "alloy": Coefficient(2.0, 0, 4, PER_KG_T, "Chill of alloys"),
    "coolant": Coefficient(1.7, 1.2, 2.5, PER_KG_T, "Chill of cooling scrap"),
}
COOLANT = Lever(
    ("coolant_kg",), "coolant", False, "Coolant", "kg", 50_000, "Coolant still to add",
    "coolant_kg_per_t",
)  # fmt: skip


def coldness(steel: Steel) -> float:
    """0 for a lining as hot as when it was emptied, 1 for a cold one."""
    return lag(steel.empty_min, 120) * exp(-steel.preheat_min / 60)


def lining_terms(minutes: float, steel: Steel) -> Terms:
    soaked = exp(-steel.filled_min / _SOAK_MIN) * lag(minutes, _SOAK_MIN)
    # The wall behind the lining is slower to cool and to preheat.
    deep_coldness = lag(steel.empty_min, 360) * exp(-steel.preheat_min / 240)
    return {
        "holding": -minutes,
        "worn_lining": -minutes * min(steel.age_heats, _OLDEST_LINING_HEATS) / 100,
        "cold_wall": -minutes * deep_coldness,
        "soak": -soaked,
        "cold_soak": -soaked * coldness(steel),
    }


def standing_terms(minutes: float, steel: Steel) -> Terms:
    """Away from any station's roof."""
    terms = lining_terms(minutes, steel)
    terms["open_top"] = -minutes * (1 - min(steel.lid, 1))
    return terms
