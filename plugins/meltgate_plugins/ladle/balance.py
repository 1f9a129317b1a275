"""The heat balance of the converter, the ladle furnace, the degasser and the ways between them.

Each balance is a sum of terms, and each term is a coefficient times a quantity. The functions here
give the quantities, signed as they act on the steel; `change_k` weighs them. Every coefficient is
bounded to the side of zero that physics puts it on, so no fit can make energy cool or scrap heat.
"""

from collections.abc import Mapping
from math import exp
from typing import NamedTuple

from meltgate.api import Stage

Terms = dict[str, float]
"""Each coefficient's quantity, by the coefficient's name."""
Amounts = Mapping[str, float]
"""A stay's numbers by signal. An addition that is absent counts as none."""

STEEL_KJ_PER_KG_K = 0.75
USUAL_STEEL_T = 200.0
USUAL_SCRAP_SHARE = 0.22
"""Of the hot metal's mass."""
USUAL_FILLED_MIN = 25.0
"""How long before it reaches a station a ladle was filled, if that is not known."""
LATE_OXYGEN_K_PER_NM3_T = 13.0
"""Near the end of a blow, oxygen burns ever less carbon and ever more iron."""
_OLDEST_LINING_HEATS = 200.0
_SOAK_MIN = 30.0
"""The time constant with which a freshly filled lining takes up heat."""
_SETTLING_MIN = 5.0
"""The time constant with which stirring evens out a ladle, or steel warms a vacuum vessel."""


def aluminium_k_per_kg(steel_t: float, steel_kj_per_kg_k: float = STEEL_KJ_PER_KG_K) -> float:
    """Burning to Al₂O₃ less melting: the ladle paper's equations 4 to 6, with heats in kJ/mol."""
    kj_per_kg = (1205.12 / 2 - 10.71) / 0.027
    return kj_per_kg / (1000 * steel_t * steel_kj_per_kg_k)


class Coefficient(NamedTuple):
    """Its textbook value for heats of about 200 t, and the bounds that a fit must keep to."""

    textbook: float
    low: float
    high: float
    unit: str
    meaning: str

    def is_at_bound(self, value: float) -> bool:
        return min(value - self.low, self.high - value) < 1e-6


_PER_KG_T = "K per kg/t"
_LINING = {
    "holding": Coefficient(0.45, 0.1, 1.5, "K/min", "Loss through the wall and the slag"),
    "worn_lining": Coefficient(0.1, 0, 0.5, "K/min per 100 heats", "More through a thin wall"),
    "cold_wall": Coefficient(
        0.2, 0, 1, "K/min", "More through a wall that has cooled right through"
    ),
    "soak": Coefficient(8, 0, 35, "K", "What a hot lining takes up after filling"),
    "cold_soak": Coefficient(18, 0, 60, "K", "What a cold lining takes up besides"),
}
_STIRRING = {
    "stirring": Coefficient(0.4, 0, 1.5, "K/min", "Loss from the steel that argon lays bare"),
    "argon": Coefficient(20, 0, 200, "K per Nm³/t", "More when the stirring is hard"),
}
_ADDITIONS = {
    "alloy": Coefficient(2.0, 0, 4, _PER_KG_T, "Chill of alloys"),
    "coolant": Coefficient(1.7, 1.2, 2.5, _PER_KG_T, "Chill of cooling scrap"),
}
STAGE_COEFFICIENTS: Mapping[Stage, Mapping[str, Coefficient]] = {
    Stage.BOF: {
        "reference": Coefficient(1660, 1450, 1900, "°C", "The end of the reference blow"),
        "hot_metal": Coefficient(0.7, 0.3, 1, "K/K", "Heat that the hot metal brings"),
        "reactions": Coefficient(0.8, 0.2, 1.2, "K per kJ/kg", "Oxidation of C, Si, Mn and P"),
        "iron": Coefficient(1.5, 0, 4, "K·%", "Iron burnt, which goes as 1 / the carbon aimed at"),
        "scrap": Coefficient(1.4, 0.6, 2, _PER_KG_T, "Chill of scrap"),
        "coolant": Coefficient(3.8, 2, 6, _PER_KG_T, "Chill of ore"),
        "lime": Coefficient(1.2, 0, 2.5, _PER_KG_T, "Chill of lime"),
        "cold_vessel": Coefficient(25, 0, 80, "K", "What a cold converter takes up"),
    },
    Stage.LF: {
        "arc": Coefficient(3.2, 1, 4.8, "K per kWh/t", "Arc heating, before the ladle's losses"),
        "settling": Coefficient(0, -15, 15, "K", "Loss as stirring evens out the ladle"),
        "lime": Coefficient(2.5, 0, 4, _PER_KG_T, "Chill of lime"),
        **_ADDITIONS,
        **_STIRRING,
        **_LINING,
    },
    Stage.RH: {
        "aluminium": Coefficient(aluminium_k_per_kg(1), 15, 40, _PER_KG_T, "Aluminium burnt"),
        "vacuum": Coefficient(0.7, 0.1, 2, "K/min", "Loss to the vacuum vessel and its lift gas"),
        "vessel": Coefficient(6, 0, 25, "K", "What a hot vacuum vessel takes up at first"),
        "cold_vessel": Coefficient(12, 0, 45, "K", "What a cold one takes up besides"),
        **_ADDITIONS,
        **_LINING,
    },
}
_TRANSPORT = {
    "open_top": Coefficient(0.2, 0, 0.8, "K/min", "More with no lid"),
    "handling": Coefficient(0, -10, 15, "K", "Loss that does not grow with the time taken"),
    "tundish": Coefficient(0, 0, 45, "K", "The drop to a caster's probe, if in the tundish"),
    **_LINING,
}
_TAPPING = {
    "tapping": Coefficient(30, 5, 80, "K", "Loss from the stream and to the ladle's hot face"),
    "cold_ladle": Coefficient(6, 0, 35, "K", "More into a cold ladle"),
    "alloy": _ADDITIONS["alloy"],
}
ONWARD_COEFFICIENTS: Mapping[Stage, Mapping[str, Coefficient]] = {
    Stage.BOF: _TAPPING | _TRANSPORT,
    Stage.LF: _TRANSPORT,
    Stage.RH: _TRANSPORT,
}
"""For the way from a station's last probe to the next station's first."""


def textbook(coefficients: Mapping[str, Coefficient]) -> dict[str, float]:
    return {name: coefficient.textbook for name, coefficient in coefficients.items()}


def change_k(coefficients: Mapping[str, float], terms: Terms) -> float:
    return sum([coefficients[name] * quantity for name, quantity in terms.items()])


class Ladle(NamedTuple):
    """A ladle's thermal state when it is filled. The defaults are those of one in circulation."""

    empty_min: float = 60.0
    preheat_min: float = 0.0
    age_heats: float = 40.0
    lid: float = 0.0

    @classmethod
    def of(cls, amounts: Amounts) -> "Ladle":
        usual = cls._field_defaults
        return cls(*(max(amounts.get(f"ladle_{f}", usual[f]), 0.0) for f in cls._fields))

    @property
    def coldness(self) -> float:
        """0 for a lining as hot as when it was emptied, 1 for a cold one."""
        return _reached(self.empty_min, 120) * exp(-self.preheat_min / 60)

    @property
    def deep_coldness(self) -> float:
        """The same for the wall behind the lining, which is slower to cool and to preheat."""
        return _reached(self.empty_min, 360) * exp(-self.preheat_min / 240)


USUAL_LADLE = Ladle()

REFERENCE_BLOW = {
    "hot_metal_temperature_c": 1350.0,
    "hot_metal_c_pct": 4.4,
    "hot_metal_si_pct": 0.5,
    "hot_metal_mn_pct": 0.3,
    "hot_metal_p_pct": 0.08,
    "vessel_idle_min": 15.0,
    "aim_carbon_pct": 0.06,
}
"""With the usual scrap, and 45 kg of lime a tonne of hot metal. It fills in for the unknown."""
_REACTION_KJ_PER_KG = {
    # The ladle paper's Table 1. A tenth of the carbon burns to CO₂; SiO₂ and P₂O₅ bind lime.
    "hot_metal_c_pct": 0.9 * 10_950 + 0.1 * 34_520,
    "hot_metal_si_pct": 28_314 + 60 / 28 * 2070,
    "hot_metal_mn_pct": 7020,
    "hot_metal_p_pct": 18_923 + 142 / 62 * 5020,
}


def blow_terms(amounts: Amounts) -> Terms:
    """The temperature at the end of a blow to its aim carbon. Needs `hot_metal_kg`.

    Amounts are per tonne of hot metal, so more hot metal heats by thinning out the scrap.
    """
    hot_metal_t = amounts["hot_metal_kg"] / 1000
    above = {s: amounts.get(s, usual) - usual for s, usual in REFERENCE_BLOW.items()}
    usual_idle_min, usual_carbon = (
        REFERENCE_BLOW["vessel_idle_min"],
        REFERENCE_BLOW["aim_carbon_pct"],
    )
    idle_min = usual_idle_min + above["vessel_idle_min"]
    return {
        "reference": 1.0,
        "hot_metal": above["hot_metal_temperature_c"],
        "reactions": sum(above[s] / 100 * kj for s, kj in _REACTION_KJ_PER_KG.items()),
        "iron": 1 / max(usual_carbon + above["aim_carbon_pct"], 0.02) - 1 / usual_carbon,
        "scrap": 1000 * USUAL_SCRAP_SHARE - amounts.get("scrap_kg", 0.0) / hot_metal_t,
        "coolant": -amounts.get("coolant_kg", 0.0) / hot_metal_t,
        "lime": 45 - amounts.get("lime_kg", 45 * hot_metal_t) / hot_metal_t,
        "cold_vessel": _reached(usual_idle_min, 90) - _reached(idle_min, 90),
    }


def holding_terms(minutes: float, ladle: Ladle, filled_min: float) -> Terms:
    """Standing for `minutes`, starting `filled_min` after the ladle was filled."""
    open_min = minutes * (1 - min(ladle.lid, 1))
    return {"open_top": -open_min, **_lining_terms(minutes, ladle, filled_min)}


def way_terms(
    origin: Stage,
    destination: Stage | None,
    minutes: float,
    ladle: Ladle,
    filled_min: float,
    tap_alloy_kg_per_t: float,
) -> Terms:
    """To the next station, or to where the ladle is now. From a converter, it includes tapping."""
    terms = holding_terms(minutes, ladle, filled_min)
    terms["handling"] = -_reached(minutes, _SETTLING_MIN)
    terms["tundish"] = -float(destination is Stage.CASTER)
    if origin is Stage.BOF:
        terms |= {"tapping": -1.0, "cold_ladle": -ladle.coldness, "alloy": -tap_alloy_kg_per_t}
    return terms


def treatment_terms(
    stage: Stage,
    amounts: Amounts,
    minutes: float,
    steel_t: float = USUAL_STEEL_T,
    ladle: Ladle = USUAL_LADLE,
    filled_min: float = USUAL_FILLED_MIN,
) -> Terms:
    """The first `minutes` of a stay at an LF or RH, whose running totals are then `amounts`.

    The ladle arrived `filled_min` after it was filled. The change between two moments of a stay is
    the difference of their terms.
    """
    total = amounts.get
    terms = _lining_terms(minutes, ladle, filled_min)
    terms["alloy"] = -total("alloy_kg", 0.0) / steel_t
    terms["coolant"] = -total("coolant_kg", 0.0) / steel_t
    if stage is Stage.LF:
        terms["arc"] = total("energy_kwh", 0.0) / steel_t
        terms["settling"] = -_reached(minutes, _SETTLING_MIN)
        terms["lime"] = -total("lime_kg", 0.0) / steel_t
        terms["stirring"] = -total("argon_min", minutes)
        terms["argon"] = -total("argon_nm3", 0.0) / steel_t
    else:
        vacuum_min = total("treatment_min", minutes)
        warmed = _reached(vacuum_min, _SETTLING_MIN)
        terms["aluminium"] = total("aluminium_kg", 0.0) / steel_t
        terms["vacuum"] = -vacuum_min
        terms["vessel"] = -warmed
        terms["cold_vessel"] = -warmed * _reached(total("vessel_idle_min", 20.0), 90)
    return terms


def liquidus_c(chemistry_pct: Mapping[str, float]) -> float:
    """By element, as in `{"c": 0.18}`. Meant for steels of less than about 0.5% carbon."""
    return 1536 - sum(_LIQUIDUS_K_PER_PCT[element] * pct for element, pct in chemistry_pct.items())


_LIQUIDUS_K_PER_PCT = {
    "c": 78, "si": 7.6, "mn": 4.9, "p": 34, "s": 30, "cu": 5, "ni": 3.1, "cr": 1.3, "al": 3.6,
}  # fmt: skip


def _lining_terms(minutes: float, ladle: Ladle, filled_min: float) -> Terms:
    soaked = _reached(filled_min + minutes, _SOAK_MIN) - _reached(filled_min, _SOAK_MIN)
    return {
        "holding": -minutes,
        "worn_lining": -minutes * min(ladle.age_heats, _OLDEST_LINING_HEATS) / 100,
        "cold_wall": -minutes * ladle.deep_coldness,
        "soak": -soaked,
        "cold_soak": -soaked * ladle.coldness,
    }


def _reached(minutes: float, constant_min: float) -> float:
    """The share of its way that a first-order lag has gone."""
    return 1 - exp(-max(minutes, 0.0) / constant_min)
