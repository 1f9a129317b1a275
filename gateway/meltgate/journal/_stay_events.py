"""What the journal notes of a stay as it happens, so that its report can be made later."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from meltgate.api import (
    GOOD,
    PHASE,
    WORKING,
    Arrived,
    Changed,
    Departed,
    Event,
    Kind,
    Probed,
    Quality,
    Stay,
    Verdict,
)

ARRIVED, STARTED, DEPARTED = "arrived", "started", "departed"
TUNDISH_PROBE = "tundish_temperature_c"


class StayEvent(NamedTuple):
    """An arrival, a start of work, a probe or a departure."""

    time: float
    what: str
    """`ARRIVED`, `STARTED`, `DEPARTED` or a probe's signal."""
    value: float | str | None
    """A probe's value, None once it is voided; or the stay's phase."""
    quality: Quality
    in_sight: bool
    """False if the gateway may have been down at the time, and showing nothing."""
    known_at: float
    """The time of the stay's latest reading, which is later than `time` if the event came late."""
    totals: dict[str, float | None]
    """The stay's totals at `known_at`; None for one that was not Good."""
    blows: int

    @classmethod
    def from_json(cls, text: str) -> "StayEvent":
        event = cls(*json.loads(text))
        return event._replace(quality=Quality(event.quality))


def stay_event_rows(events: Iterable[Event]) -> Iterator[tuple[Any, ...]]:
    """Rows of the table `stay_events`."""
    for event in events:
        match event:
            case Arrived(stay):
                yield _row(stay, stay.began, ARRIVED, None)
            case Departed(stay) if stay.ended is not None:
                yield _row(stay, stay.ended, DEPARTED, stay.phase)
            case Probed(stay, probe):
                yield _row(stay, probe.time, probe.signal, probe.value, probe.verdict)
            case Changed(stay, reading) if reading.signal == PHASE and reading.value in WORKING:
                yield _row(stay, reading.time, STARTED, reading.value)
            # A reading whose source is lost comes again with its last value.
            case Changed(stay, reading) if reading.signal == TUNDISH_PROBE and reading.verdict.good:
                yield _row(stay, reading.time, TUNDISH_PROBE, reading.value)


def _row(
    stay: Stay, time: float, what: str, value: float | str | None, verdict: Verdict = GOOD
) -> tuple[Any, ...]:
    totals = {
        signal: stay.number(signal) if reading.verdict.good else None
        for signal, reading in stay.values.items()
        if reading.kind in (Kind.TOTAL, Kind.COUNTER)
    }
    known_at = max([time, *(reading.time for reading in stay.values.values())])
    in_sight = time > (stay.gap_ended or 0)
    event = StayEvent(time, what, value, verdict.quality, in_sight, known_at, totals, stay.blows)
    return stay.began, stay.station, stay.heat, what, time, json.dumps(event)
