"""What passes between the source and its child process."""

import struct
from typing import NamedTuple

HEAD = struct.Struct("<cI")
"""A message's kind and the length of what follows."""
GRID, FRAMES, FAULT = b"G", b"F", b"E"
FRAME = struct.Struct("<Qdd?7x")
"""A frame's number, when it was read on the monotonic clock, its exposure and its saturation.

The counts follow as float32. A `FRAMES` message holds one or more frames, oldest first.
"""
ASK = b"?"
"""The source is ready for more."""


class Order(NamedTuple):
    """The child's command line, as JSON."""

    serial: str
    backend: str
    nonlinearity: bool
    frame_rate_hz: float
    shortest_s: float
    longest_s: float
