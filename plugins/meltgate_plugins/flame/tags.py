"""The tags that the flame predictor serves for each converter."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from meltgate.api import Output, Shape, Site
from meltgate_plugins.flame.beliefs import QUANTITIES, Quantity

_OXYGEN_SPAN_NM3 = (0.0, 30_000.0)


class Tags(NamedTuple):
    """Those about one quantity."""

    now: str
    flame: str
    end: str
    advice: str

    @classmethod
    def of(cls, station: str, quantity: Quantity) -> "Tags":
        return cls(
            *(f"{station}.{part}{quantity.word}" for part in ("", "Flame.", "End", "OxygenTo"))
        )


def outputs(station: str, site: Site) -> list[Output]:
    found = []
    for quantity in QUANTITIES:
        tags, name, what = Tags.of(station, quantity), quantity.name, quantity.word.lower()
        of_heat = partial(Output, unit=quantity.unit, span=quantity.span, follows=station)
        end = of_heat(tags.end, f"The {what} at the end of the blow", scored_by=f"end_{name}")
        advice = f"The oxygen still to blow until the {what} meets its aim"
        found += [
            of_heat(tags.now, f"The bath's {what}", scored_by=f"probe_{name}"),
            of_heat(tags.flame, f"The bath's {what} as the flame alone shows it"),
            replace(site.upstream.get(tags.end, end), refines=True),
            of_heat(tags.advice, advice, unit="Nm³", span=_OXYGEN_SPAN_NM3),
        ]
    brightness = "The flame's peak brightness in this blow, against that in training"
    return [
        *found,
        Output(f"{station}.Flame.Health", "What the spectrometer sees", shape=Shape.TEXT),
        Output(f"{station}.Flame.Brightness", brightness, "%", shape=Shape.NUMBER),
        Output(f"{station}.Flame.Fault", "The flame can't be read in a blow", shape=Shape.ALARM),
    ]
