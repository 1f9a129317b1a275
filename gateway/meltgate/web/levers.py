"""The levers that advice is given for, with their tags and their signals."""

from typing import NamedTuple


class Lever(NamedTuple):
    signal: str
    name: str
    unit: str
    tags: tuple[str, ...]
    """After the station's name. Where there are two aims to meet, the larger amount meets both."""
    order: str
    """What the operator is told, with `{}` for the amount and its unit."""


ENERGY = Lever("energy_kwh", "Arc energy", "kWh", ("EnergyToTarget",), "heat with {} more")
ALUMINIUM = Lever("aluminium_kg", "Aluminium", "kg", ("AluminiumToTarget",), "burn {} of aluminium")
OXYGEN = Lever(
    "oxygen_nm3", "Oxygen", "Nm³", ("OxygenToCarbon", "OxygenToTemperature"), "blow {} more"
)
COOLANT = Lever("coolant_kg", "Coolant", "kg", ("CoolantToTarget",), "add {} of coolant")
SCRAP = Lever("scrap_kg", "Scrap", "kg", ("ScrapToTarget",), "charge {} of scrap in all")
_ENERGY_WITHOUT_KWH = (
    ENERGY._replace(signal="arc_energy", unit=""),
    ENERGY._replace(signal="heating_min", unit="min"),
)
"""A plant may meter its arc in a unit of its own, or only time it. The tag's unit tells which."""
LEVERS = {
    lever.signal: lever
    for lever in (ENERGY, *_ENERGY_WITHOUT_KWH, ALUMINIUM, OXYGEN, COOLANT, SCRAP)
}
