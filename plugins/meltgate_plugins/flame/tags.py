"""The tags that the flame predictor serves for each converter."""

from dataclasses import replace
from typing import NamedTuple

from meltgate.api import Output, Shape, Site


class Quantity(NamedTuple):
    """One of the two things that a blow must get right."""

    name: str
    word: str
    unit: str
    span: tuple[float, float]


TEMPERATURE = Quantity("temperature_c", "Temperature", "°C", (1100.0, 1850.0))
CARBON = Quantity("carbon_pct", "Carbon", "%", (0.0, 5.5))
QUANTITIES = (TEMPERATURE, CARBON)
_OXYGEN_SPAN_NM3 = (0.0, 30_000.0)


def outputs(station: str, site: Site) -> list[Output]:
    found = [
        Output(f"{station}.Flame.Health", "What the spectrometer sees", shape=Shape.TEXT),
        Output(f"{station}.Flame.Fault", "The flame can't be read in a blow", shape=Shape.ALARM),
    ]
    for name, word, unit, span in QUANTITIES:
        about = {"unit": unit, "span": span, "follows": station}
        what, end = word.lower(), f"{station}.End{word}"
        own = Output(end, f"The {what} at the end of the blow", scored_by=f"end_{name}", **about)
        found += [
            Output(f"{station}.{word}", f"The bath's {what}", scored_by=f"probe_{name}", **about),
            Output(f"{station}.Flame.{word}", f"The {what} that the flame alone shows", **about),
            replace(site.upstream.get(end, own), refines=True),
            Output(
                f"{station}.OxygenTo{word}",
                f"The oxygen still to blow until the {what} meets its aim",
                "Nm³",
                _OXYGEN_SPAN_NM3,
                follows=station,
            ),
        ]
    return found
