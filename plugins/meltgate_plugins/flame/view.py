"""What the status page draws over a frame."""

import numpy as np

from meltgate.api import Frame
from meltgate_plugins.flame.beads import Array, beads
from meltgate_plugins.flame.colour import colour

_LIT_OVER_NOISE = 5.0
"""A darker frame gets no colour, since it would be that of its noise and hot pixels."""


def baseline_and_colour(frame: Frame) -> tuple[Array, str | None]:
    counts = frame.counts
    lit = np.median(counts) > _LIT_OVER_NOISE * np.median(np.abs(np.diff(counts)))
    return beads(counts), f"#{bytes(colour(frame.wavelengths_nm, counts)).hex()}" if lit else None
