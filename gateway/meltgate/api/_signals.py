"""The shop's vocabulary: kinds of station, their phases, and the signals that plugins know.

A plant may wire any other signal too; models use whatever they were trained on.
"""

from enum import StrEnum
from typing import NamedTuple

from meltgate.api._readings import HEAT, PHASE, Kind


class Stage(StrEnum):
    BOF = "bof"
    LF = "lf"
    RH = "rh"
    CASTER = "caster"


class Phase(StrEnum):
    CHARGING = "charging"
    WAITING = "waiting"
    BLOWING = "blowing"
    TREATING = "treating"
    CASTING = "casting"
    FINISHED = "finished"
    """The blow or the treatment is over, so the totals are final unless it starts again."""
    TAPPING = "tapping"
    STOPPED = "stopped"
    """What a cleared "running" bit means: finished if the heat has been worked, else waiting."""
    IDLE = "idle"
    """Ends the stay."""
    ABORTED = "aborted"
    """Ends the stay, which then labels no end point."""


WORKING = frozenset({Phase.BLOWING, Phase.TREATING, Phase.CASTING})


class Role(StrEnum):
    """When in a stay a probe was taken. Only a final one labels an end point."""

    ENTRY = "entry"
    PROCESS = "process"
    FINAL = "final"


PROBES: dict[str, tuple[Role, str]] = {
    f"{prefix}_{quantity}": (role, quantity)
    for prefix, role in (("start", Role.ENTRY), ("probe", Role.PROCESS), ("end", Role.FINAL))
    for quantity in ("temperature_c", "carbon_pct")
}


LIQUID_C = 1000.0, 1950.0
"""A temperature probe outside this range was not in a bath, and is no probe."""


class Signal(NamedTuple):
    stages: str
    kind: Kind
    unit: str
    meaning: str


_ALL, _VESSELS, _LADLE = "bof lf rh caster", "bof lf rh", "lf rh"
_LEVEL, _TOTAL, _EVENT = Kind.LEVEL, Kind.TOTAL, Kind.EVENT
ELEMENTS = ("c", "si", "mn", "p", "s", "cu", "ni", "cr", "al")

SIGNALS: dict[str, Signal] = {
    HEAT: Signal(_ALL, _LEVEL, "", "The heat's id. Empty text, or zeros alone, means none"),
    PHASE: Signal(_ALL, _LEVEL, "", "What the station is doing"),
    "grade": Signal(_ALL, _LEVEL, "", "The steel grade"),
    "ladle": Signal(_ALL, _LEVEL, "", "The number of the ladle that holds or will take the heat"),
    "steel_t": Signal(_ALL, _EVENT, "t", "The mass of steel"),
    "start_temperature_c": Signal("lf rh caster", _EVENT, "°C", "The probe on arrival"),
    "start_carbon_pct": Signal(_LADLE, _EVENT, "%", "The sample on arrival"),
    "probe_temperature_c": Signal(_VESSELS, _EVENT, "°C", "A probe during the stage"),
    "probe_carbon_pct": Signal(_VESSELS, _EVENT, "%", "A sample during the stage"),
    "end_temperature_c": Signal(_VESSELS, _EVENT, "°C", "The final probe"),
    "end_carbon_pct": Signal("bof", _EVENT, "%", "The final sample"),
    "tundish_temperature_c": Signal("caster", _EVENT, "°C", "A probe in the tundish"),
    "hot_metal_kg": Signal("bof", _EVENT, "kg", "Hot metal charged"),
    "hot_metal_temperature_c": Signal("bof", _EVENT, "°C", "Hot metal temperature"),
    **{
        f"hot_metal_{e}_pct": Signal("bof", _EVENT, "%", f"{e.title()} in the hot metal")
        for e in ("c", "si", "mn", "p")
    },
    "scrap_kg": Signal("bof", _EVENT, "kg", "Scrap charged"),
    "coolant_kg": Signal(_VESSELS, _TOTAL, "kg", "Ore in the converter, cooling scrap in a ladle"),
    "lime_kg": Signal("bof lf", _TOTAL, "kg", "Lime added"),
    "alloy_kg": Signal(_VESSELS, _TOTAL, "kg", "Alloys added (at the converter: while tapping)"),
    "oxygen_nm3": Signal("bof rh", _TOTAL, "Nm³", "Oxygen blown"),
    "blow_s": Signal("bof", _TOTAL, "s", "Time blown"),
    "offgas_co_pct": Signal("bof", _LEVEL, "%", "CO in the off-gas"),
    "offgas_co2_pct": Signal("bof", _LEVEL, "%", "CO₂ in the off-gas"),
    "lining_age_heats": Signal("bof rh", _LEVEL, "heats", "Heats since the vessel was relined"),
    "vessel_idle_min": Signal("bof rh", _EVENT, "min", "Time that the vessel stood empty"),
    "treatment_min": Signal(_LADLE, _TOTAL, "min", "Time under treatment"),
    "argon_min": Signal(_LADLE, _TOTAL, "min", "Time stirred"),
    "argon_nm3": Signal(_LADLE, _TOTAL, "Nm³", "Argon blown"),
    "arc_on": Signal("lf", _LEVEL, "", "1 while the arc burns, else 0"),
    "heating_min": Signal("lf", _TOTAL, "min", "Time with the arc on"),
    "energy_kwh": Signal("lf", _TOTAL, "kWh", "Arc energy"),
    "arc_energy": Signal("lf", _TOTAL, "", "Arc energy in the plant's own unit, if not in kWh"),
    "aluminium_kg": Signal("rh", _TOTAL, "kg", "Aluminium burnt with oxygen for heat"),
    "vacuum_pa": Signal("rh", _LEVEL, "Pa", "The lowest pressure reached in this treatment"),
    "ladle_empty_min": Signal("bof", _EVENT, "min", "Time that the ladle stood empty and unheated"),
    "ladle_preheat_min": Signal("bof", _EVENT, "min", "Time that the ladle was preheated"),
    "ladle_age_heats": Signal("bof", _EVENT, "heats", "Heats since the ladle was relined"),
    "ladle_lid": Signal("bof", _EVENT, "", "1 if the ladle travels with a lid, else 0"),
    "planned_route": Signal(_VESSELS, _LEVEL, "", "The stations after this one: `LF1,Caster1`"),
    **{
        f"planned_{s}_travel_min": Signal(_VESSELS, _LEVEL, "min", f"Planned way to the {name}")
        for s, name in (("lf", "LF"), ("rh", "RH"), ("caster", "caster"))
    },
    "planned_lf_min": Signal(_VESSELS, _LEVEL, "min", "Planned stay at the LF"),
    "planned_rh_min": Signal(_VESSELS, _LEVEL, "min", "Planned stay at the RH"),
    "delay_min": Signal(_VESSELS, _LEVEL, "min", "Known wait before casting, beyond the plan"),
    "aim_temperature_c": Signal(_VESSELS, _LEVEL, "°C", "The aim for the end of this stage"),
    "aim_carbon_pct": Signal("bof", _LEVEL, "%", "The aim for the end of the blow"),
    "aim_superheat_k": Signal(_ALL, _LEVEL, "K", "The aim above the liquidus, in the tundish"),
    "liquidus_c": Signal(_ALL, _LEVEL, "°C", "The grade's liquidus, by the plant's own formula"),
    "sequence_position": Signal(
        _ALL,
        _LEVEL,
        "",
        "1 for the first ladle into a fresh tundish. Upstream: as planned",
    ),
    **{
        f"grade_{e}_pct": Signal(_ALL, _LEVEL, "%", f"{e.title()} in the steel as cast")
        for e in ELEMENTS
    },
}

_LEVEL_ENDINGS = ("_on", "_c", "_pct", "_pa", "_heats", "_kw", "_per_min")


def kind_of(signal: str) -> Kind:
    """A signal's documented kind. Other names are amounts, unless they end like a level."""
    if signal in SIGNALS:
        return SIGNALS[signal].kind
    if signal.startswith(("planned_", "aim_")) or signal.endswith(_LEVEL_ENDINGS):
        return Kind.LEVEL
    return Kind.TOTAL
