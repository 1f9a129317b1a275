"""Which stations each heat has called at, and when it left them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import (
    PHASE,
    Arrived,
    Changed,
    Departed,
    Event,
    Kind,
    Phase,
    Probe,
    Probed,
    Stage,
    Station,
    Stay,
    Verdict,
)
from meltgate.engine import REWIND_S
from meltgate_plugins.ladle.temperature import LIQUID_C, Temperature

ORDER = {stage: place for place, stage in enumerate(Stage)}
_MAX_VISITS = 12
_TAPPING_S = 600.0
"""Some converters show a heat until the next is charged. Its ladle has gone by this time."""
_PROBE_LAG_S = 30.0
"""Totals that have moved on for longer than this are not those of the probe's moment."""


class Tracked(NamedTuple):
    """An earlier predictor's last word on a visit, with the totals and the probes it had seen."""

    time: float
    temperature: Temperature
    amounts: dict[str, float]
    probes: int


@dataclass(slots=True)
class Notes:
    """What the engine does not keep about a stay."""

    key: str
    left: float | None = None
    tapped: float | None = None
    at_probe: dict[int, dict[str, float]] = field(default_factory=dict)
    """The stay's numbers when each probe was taken, by its serial."""
    latest: Tracked | None = None
    with_news: Tracked | None = None
    """As of the stay's last event. A ladle leaves with this, which no tick can have changed."""
    watched: float = 0.0
    """When we last could see every station that the ladle might have gone on to."""
    unseen_s: float = 0.0
    """The longest that we could not."""

    def watch(self, sight: Verdict, now: float) -> None:
        if sight.bad and self.left is not None:
            self.unseen_s = max(self.unseen_s, now - max(self.watched, self.left))
        else:
            self.watched = now


class Visit(NamedTuple):
    stay: Stay
    stage: Stage
    notes: Notes

    @property
    def here(self) -> bool:
        return self.notes.left is None

    @property
    def tracked(self) -> Tracked | None:
        return self.notes.latest if self.here else self.notes.with_news

    @property
    def amounts(self) -> dict[str, float]:
        return {s: r.value for s, r in self.stay.values.items() if isinstance(r.value, float)}

    def probes(self) -> list[tuple[Probe, float]]:
        """The temperature probes that can anchor a balance, in the order taken, with their °C."""
        usable = [
            (probe, probe.value)
            for probe in self.stay.probes
            if probe.serial in self.notes.at_probe
            and probe.value is not None
            and LIQUID_C[0] <= probe.value <= LIQUID_C[1]
        ]
        # A stay's last probe may be entered a second time, as its final one.
        return sorted({p.time: (p, c) for p, c in usable}.values(), key=lambda pair: pair[0].time)

    def note_probe(self, probe: Probe) -> None:
        overtaken = any(
            reading.kind is Kind.TOTAL and reading.time > probe.time + _PROBE_LAG_S
            for reading in self.stay.values.values()
        )
        if probe.quantity == "temperature_c" and not overtaken:
            self.notes.at_probe[probe.serial] = self.amounts


Journey = list[Visit]


class Journeys:
    """Every heat between charging and the end of casting. Training and serving both use it."""

    def __init__(self) -> None:
        self.by_heat: dict[str, Journey] = {}

    def adopt(self, stations: Mapping[str, Station], saved: Mapping[str, list[Notes]]) -> None:
        """Start from saved notes, and from whatever else is at the stations."""
        known = {
            stay.key: (stay, station.stage)
            for station in stations.values()
            for stay in (*station.gone, *station.stays.values())
        }
        self.by_heat = {
            heat: [Visit(*known[notes.key], notes) for notes in journey if notes.key in known]
            for heat, journey in saved.items()
            if journey[-1].key in known
        }
        present = [station.stay for station in stations.values() if station.stay]
        for stay in sorted(present, key=lambda stay: stay.began):
            if stay.heat not in self.by_heat:
                self._arrive(stay, stations)

    def follow(
        self, events: Iterable[Event], stations: Mapping[str, Station], now: float
    ) -> list[Journey]:
        """Apply a step. Returns each journey as far as a visit whose stay has just ended."""
        ended = []
        for event in events:
            if isinstance(event, Arrived):
                self._arrive(event.stay, stations)
            elif isinstance(event, Changed | Probed | Departed):
                journey = self.by_heat.get(event.stay.heat, [])
                for place, visit in enumerate(journey):
                    if visit.stay is event.stay:
                        _note(visit, event)
                        if isinstance(event, Departed):
                            ended.append(journey[: place + 1])
        for heat, journey in list(self.by_heat.items()):
            last = journey[-1]
            _note_leaving(last, stations[last.stay.station], now)
            if last.stay.phase is Phase.ABORTED or (last.stage is Stage.CASTER and last.stay.ended):
                del self.by_heat[heat]
        return ended

    def give_up(self, now: float, lost_min: float) -> None:
        """Forget ladles that no station has seen for this long, beyond their known delay."""
        for heat, journey in list(self.by_heat.items()):
            left, stay = journey[-1].notes.left, journey[-1].stay
            delay_min = min(max(stay.number("delay_min") or 0.0, 0.0), lost_min)
            # A playback that starts again leaves its ladles in the future.
            if left is not None and not -REWIND_S < now - left <= 60 * (lost_min + delay_min):
                del self.by_heat[heat]

    def _arrive(self, stay: Stay, stations: Mapping[str, Station]) -> None:
        stage = stations[stay.station].stage
        journey = self.by_heat.setdefault(stay.heat, [])
        if any(visit.stay is stay for visit in journey):
            return
        if journey:
            last = journey[-1]
            if stay.joined and last.here and ORDER[stage] < ORDER[last.stage]:
                return  # An id left over in a tag, of a heat that has moved on.
            _note_leaving(last, stations[last.stay.station], stay.began)
            if last.here:
                last.notes.left = stay.began
        if stage is Stage.BOF:
            journey.clear()
        elif len(journey) >= _MAX_VISITS:
            del journey[1]
        journey.append(visit := Visit(stay, stage, Notes(stay.key)))
        for probe in stay.probes:
            visit.note_probe(probe)


def _note(visit: Visit, event: Changed | Probed | Departed) -> None:
    notes = visit.notes
    if isinstance(event, Probed):
        if event.replaces is None:
            visit.note_probe(event.probe)
        elif notes.with_news and event.probe.serial < notes.with_news.probes:
            notes.with_news = None
    elif isinstance(event, Changed) and event.reading.signal == PHASE:
        tapping = event.reading.value == Phase.TAPPING
        notes.tapped = notes.tapped or (event.reading.time if tapping else None)


def _note_leaving(visit: Visit, station: Station, now: float) -> None:
    """A displaced heat has left for now: it is back if its id is."""
    stay, notes = visit.stay, visit.notes
    if notes.tapped is not None and min(now, stay.ended or now) > notes.tapped + _TAPPING_S:
        notes.left = notes.left or notes.tapped + _TAPPING_S
    elif station.stay is stay:
        notes.left = None
    elif notes.left is None:
        notes.left = stay.ended or (station.stay.began if station.stay else now)
        notes.left = max(notes.left, stay.began)
