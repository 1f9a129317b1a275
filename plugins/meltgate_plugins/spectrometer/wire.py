"""What passes between the source and its child process."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HEAD = struct.Struct("<cI")
"""A message's kind and the length of what follows."""
GRID, FRAMES, FAULT = b"G", b"F", b"E"
_FRAME_HEADER = struct.Struct("<Qdd?7x")
ASK = b"?"
"""The source is ready for more."""


class Acquisition(NamedTuple):
    """The child's command line, as JSON."""

    serial: str
    backend: str
    nonlinearity: bool
    frame_rate_hz: float
    shortest_s: float
    longest_s: float


class FrameHeader(NamedTuple):
    """How a frame was taken. `read_at` is on the monotonic clock, which processes share."""

    number: int
    read_at: float
    exposure_s: float
    saturated: bool


def pack(header: FrameHeader, counts: NDArray[np.float32]) -> bytes:
    return _FRAME_HEADER.pack(*header) + counts.tobytes()


def unpack(message: bytes, pixels: int) -> Iterator[tuple[FrameHeader, NDArray[np.float32]]]:
    """The frames of a `FRAMES` message, oldest first."""
    for start in range(0, len(message), _FRAME_HEADER.size + 4 * pixels):
        counts = np.frombuffer(message, np.float32, pixels, start + _FRAME_HEADER.size)
        yield FrameHeader(*_FRAME_HEADER.unpack_from(message, start)), counts.copy()
