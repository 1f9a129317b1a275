"""The recording format: what its records mean. docs/flame-setup.md gives the layout."""

import json
import re
import struct
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import Cause, Frame, Kind, Quality, Reading, UserError, Verdict
from meltgate_plugins.replay.blow import Blow, Known, Series, arrival
from meltgate_plugins.replay.labels import label_frames
from meltgate_plugins.replay.records import MAGIC, Record, append, read_records

SUFFIX = ".frames"
VERSION = 1
HEADER, GRID, FRAME, READING = b"H", b"G", b"F", b"R"
_FRAME = struct.Struct("<dd?")
"""Time, exposure and saturation. The counts follow."""


class Header(NamedTuple):
    station: str
    heat: str
    began: float
    joined: bool = False
    simulated: bool = False

    @property
    def file_name(self) -> str:
        """Sorts by time. A heat id is a PLC's text, so only its harmless characters are used."""
        stamp = datetime.fromtimestamp(self.began, UTC).strftime("%Y%m%dT%H%M%SZ")
        shown = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self.station}_{self.heat}")[:64]
        exact = zlib.crc32(json.dumps([self.station, self.heat, f"{self.began:.3f}"]).encode())
        return f"{stamp}_{shown}_{exact:08x}{SUFFIX}"

    def packed(self) -> bytes:
        fields = {"version": VERSION, **self._asdict()}
        return MAGIC + Record(HEADER, json.dumps(fields).encode()).packed()


def pack_grid(wavelengths_nm: Series) -> bytes:
    return Record(GRID, wavelengths_nm.astype("<f8").tobytes()).packed()


def pack_frame(frame: Frame) -> bytes:
    """Lossless. Neighbouring pixels share their high bits, which XOR turns into runs of zeros."""
    bits = np.ascontiguousarray(frame.counts, "<f4").view("<u4")
    changes = np.concatenate([bits[:1], bits[1:] ^ bits[:-1]])
    planes = changes.view(np.uint8).reshape(-1, 4).T.tobytes()
    head = _FRAME.pack(frame.time, frame.exposure_s, frame.saturated)
    return Record(FRAME, head + zlib.compress(planes, 1)).packed()


def pack_reading(known: Known) -> bytes:
    at, r = known
    fields = [at, r.signal, r.value, r.time, r.kind, *(() if r.verdict.good else r.verdict)]
    return Record(READING, json.dumps(fields, separators=(",", ":")).encode()).packed()


def frame_time(payload: bytes) -> float:
    return float(_FRAME.unpack_from(payload)[0])


def unpack_reading(payload: bytes, header: Header) -> Known:
    at, signal, value, time, kind, *verdict = json.loads(payload)
    reading = Reading(header.station, signal, value, time, Kind(kind), heat=header.heat)
    if verdict:
        quality, cause, reason = verdict
        reading = reading._replace(verdict=Verdict(Quality(quality), Cause(cause), reason))
    return Known(at, reading)


def read_recording(path: Path) -> Blow | None:
    """The heat in a recording, or None if it holds no frame."""
    records = read_records(path)
    header = _header(path, records)
    if header is None:
        return None
    readings = [arrival(header.station, header.heat, header.began)]
    grids: list[Series] = []
    frames: list[tuple[bytes, Series]] = []
    for kind, payload in records:
        if kind == READING:
            readings.append(unpack_reading(payload, header))
        elif kind == GRID:
            grids.append(np.frombuffer(payload, "<f8"))
        elif kind == FRAME:
            frames.append((payload, grids[-1]))
    if not frames:
        return None
    first = grids[0]
    counts = np.empty((len(frames), len(first)), np.float32)
    for row, (payload, grid) in zip(counts, frames, strict=True):
        # The grid changes only if a spectrometer is swapped during a heat.
        same = grid is first or np.array_equal(grid, first)
        row[:] = _counts(payload) if same else np.interp(first, grid, _counts(payload))
    times, exposures_s, saturated = np.array([_FRAME.unpack_from(p) for p, _ in frames]).T
    return Blow(
        header.station,
        header.heat,
        first,
        times,
        counts,
        exposures_s,
        saturated.astype(bool),
        readings,
        label_frames(times, readings),
        simulated=header.simulated,
        joined=header.joined,
    )


def write_recording(folder: Path, blow: Blow) -> Path:
    """Store a whole blow at once. Its labels are kept only as the probes among its readings."""
    header = Header(blow.station, blow.heat, blow.readings[0].at, blow.joined, blow.simulated)
    parts = [header.packed(), pack_grid(blow.wavelengths_nm)]
    parts += map(pack_reading, blow.readings[1:])
    parts += map(pack_frame, blow.frames())
    path = folder / header.file_name
    append(path, 0, b"".join(parts))
    return path


def recordings_in(path: Path) -> list[Path]:
    """The recordings in a folder and those below it, oldest first; or the one file given."""
    return sorted(path.rglob(f"*{SUFFIX}"), key=lambda p: p.name) if path.is_dir() else [path]


def _header(path: Path, records: Iterator[Record]) -> Header | None:
    """None if the file was torn before its header was whole."""
    record = next(records, None)
    if record is None:
        return None
    fields = json.loads(record.payload)
    if (version := fields.pop("version")) != VERSION:
        raise UserError(
            f"{path} is in recording format {version}, and this meltgate reads {VERSION}: "
            "upgrade meltgate"
        )
    return Header(**fields)


def _counts(payload: bytes) -> NDArray[np.float32]:
    planes = np.frombuffer(zlib.decompress(payload[_FRAME.size :]), np.uint8).reshape(4, -1)
    changes = np.ascontiguousarray(planes.T).view("<u4").ravel()
    return np.bitwise_xor.accumulate(changes).view(np.float32)
