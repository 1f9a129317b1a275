"""The tags that say which heat is at each station."""

from collections.abc import Iterator

from meltgate.api import (
    PHASE,
    Cause,
    Estimate,
    Output,
    Phase,
    Predictor,
    Section,
    Shape,
    Site,
    Step,
    uncertain,
    worst,
)

_UNWIRED = uncertain(Cause.MISSING_INPUT, "no phase tag is wired")


class Presence(Predictor):
    def __init__(self, settings: Section, site: Site) -> None:
        self.outputs = [
            Output(f"{name}.{tag}", description, shape=Shape.TEXT)
            for name in site.stations
            for tag, description in (
                ("HeatId", "The heat at the station; empty if there is none"),
                ("Phase", "What the station is doing"),
            )
        ]

    def update(self, step: Step) -> Iterator[Estimate]:
        for name in step.due:
            station = step.stations[name]
            stay, verdict = station.stay, station.verdict
            heat, phase = (stay.heat, stay.phase) if stay else ("", Phase.IDLE)
            yield Estimate(f"{name}.HeatId", heat, step.now, heat, verdict=verdict)
            if PHASE in station.tags:
                verdict = worst(verdict, station.tags[PHASE].verdict)
            elif stay is not None:
                verdict = worst(verdict, _UNWIRED)
            yield Estimate(f"{name}.Phase", heat, step.now, phase.value, verdict=verdict)
