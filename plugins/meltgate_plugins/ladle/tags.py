"""The tags that the ladle predictor serves."""

from collections.abc import Iterator

from meltgate.api import Output, Shape, Site, Stage
from meltgate_plugins.ladle.settings import LadleSettings

_STEEL_C = (1400.0, 1850.0)
_COOLANT = ("CoolantToTarget", "kg", 50_000.0, "Coolant still to add")
ADVICE = {
    Stage.BOF: {
        "coolant_kg": _COOLANT,
        "scrap_kg": ("ScrapToTarget", "kg", 200_000.0, "The whole scrap charge"),
    },
    Stage.LF: {
        "energy_kwh": ("EnergyToTarget", "kWh", 50_000.0, "Arc energy still to give"),
        "coolant_kg": _COOLANT,
    },
    Stage.RH: {
        "aluminium_kg": ("AluminiumToTarget", "kg", 2000.0, "Aluminium still to burn"),
        "coolant_kg": _COOLANT,
    },
}
"""By signal: the tag's name, its unit, the top of its range and what it is."""


def declare(settings: LadleSettings, site: Site) -> Iterator[Output]:
    for name, station in site.stations.items():
        yield from _station_tags(name, station.stage, f"{name}.Temperature" in site.upstream)
    for number in dict.fromkeys(settings.ladles):
        ladle = f"Ladle{number}"
        yield Output(f"{ladle}.HeatId", "The heat in the ladle, or meant for it", shape=Shape.TEXT)
        yield Output(f"{ladle}.Temperature", "The steel in the ladle now", "°C", _STEEL_C)
        yield Output(f"{ladle}.CasterTemperature", "Its steel at the caster", "°C", _STEEL_C)


def _station_tags(name: str, stage: Stage, tracked: bool) -> Iterator[Output]:
    if not tracked:
        yield Output(f"{name}.Temperature", "The steel now", "°C", _STEEL_C, follows=name)
    if stage is not Stage.BOF:
        yield Output(f"{name}.Incoming.Temperature", "The next ladle, on arrival", "°C", _STEEL_C)
    if stage is Stage.CASTER:
        above = "The next ladle on arrival, above its liquidus"
        yield Output(f"{name}.Incoming.Superheat", above, "K", (-100.0, 300.0))
        for side in ("Cold", "Hot"):
            meaning = f"A ladle will arrive too {side.lower()}, whatever is still done"
            yield Output(f"{name}.Incoming.Too{side}", meaning, shape=Shape.ALARM)
        return
    meets = "The end temperature that meets the caster's superheat"
    yield Output(f"{name}.TargetTemperature", meets, "°C", _STEEL_C, follows=name)
    for tag, unit, most, what in ADVICE[stage].values():
        yield Output(f"{name}.{tag}", f"{what}, to end on target", unit, (0.0, most), follows=name)
