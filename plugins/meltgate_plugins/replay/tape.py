"""One stay's recording while it is being written."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from meltgate.api import PHASE, Changed, Departed, Frame, Kind, Phase, Probed, Reading
from meltgate_plugins.replay import recording
from meltgate_plugins.replay.blow import Known, Series
from meltgate_plugins.replay.records import MAGIC, append, read_records

MOST_FRAMES = 20_000
"""A heat is read into memory whole, so a phase stuck on `blowing` must not record for hours."""
_MOST_WAITING = 50_000
"""Readings of one heat that are held in memory while the disk takes none."""


def reading_of(event: Changed | Probed | Departed) -> Reading:
    """The reading that brings this event about again, once it names its heat."""
    stay = event.stay
    match event:
        case Changed(reading=reading):
            return reading
        case Probed(probe=p):
            return Reading(stay.station, p.signal, p.value, p.time, Kind.EVENT, p.verdict)
        case Departed():
            assert stay.ended is not None
            return Reading(stay.station, PHASE, stay.phase.value, stay.ended)


@dataclass
class Tape:
    path: Path
    header: recording.Header
    waiting: list[bytes] = field(default_factory=list)
    """Readings not yet on disk."""
    _size: int = 0
    _frames: int = 0
    _last_frame: float = -math.inf
    _last_reading: float = -math.inf
    _grid: Series | None = None
    _phase: str | None = None
    """As of the events seen so far. The stay's own may be ahead of them."""

    def catch_up(self) -> None:
        """Find where the file stood when the gateway last stopped."""
        for record in read_records(self.path):
            self._size = (self._size or len(MAGIC)) + record.size
            if record.kind == recording.FRAME:
                self._frames += 1
                self._last_frame = recording.frame_time(record.payload)
            elif record.kind == recording.READING:
                self._last_reading = recording.unpack_reading(record.payload, self.header).at

    def note(self, now: float, reading: Reading) -> None:
        if reading.signal == PHASE and reading.value is not None:
            self._phase = str(reading.value)
        # Time runs back when a playback is run again, and then the file has this already.
        if now >= self._last_reading and len(self.waiting) < _MOST_WAITING:
            self.waiting.append(recording.pack_reading(Known(now, reading)))
            self._last_reading = now

    def wants(self, frame: Frame, rate_hz: float) -> bool:
        """The first frame of each period, while oxygen is blown or may be."""
        if self._frames >= MOST_FRAMES or self._phase not in (None, Phase.BLOWING):
            return False
        return not self._frames or int(frame.time * rate_hz) > int(self._last_frame * rate_hz)

    def write(self, frame: Frame | None, make_room: Callable[[int], None], sync: bool) -> None:
        """On an OSError the frame is lost, but the readings wait: one may correct a probe."""
        if self._size and not self.path.exists():
            # It was deleted, by the cap or by hand, and the rest is of no use alone.
            self.waiting.clear()
            return
        parts = [b"" if self._size else self.header.packed(), *self.waiting]
        if frame is not None:
            if self._grid is None or not np.array_equal(self._grid, frame.wavelengths_nm):
                parts.append(recording.pack_grid(frame.wavelengths_nm))
            parts.append(recording.pack_frame(frame))
        data = b"".join(parts)
        make_room(len(data))
        self._size = append(self.path, self._size, data, sync=sync)
        self.waiting.clear()
        if frame is not None:
            self._frames += 1
            self._last_frame, self._grid = frame.time, frame.wavelengths_nm
