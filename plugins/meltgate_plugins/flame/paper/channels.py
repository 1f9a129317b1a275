"""The paper's inputs: bands of its 2048 channels, above the BEADS baseline."""

from collections.abc import Iterable, Sequence

import numpy as np

from meltgate.api import Frame
from meltgate_plugins.flame.beads import Array, beads
from meltgate_plugins.replay.blow import PAPER_GRID_NM

PUBLISHED = (507, 520, 839, 1073, 1371, 1528, 1727, 1826)
"""The channels that the paper's own search chose, counted from 1."""
_HALF_BAND = 10


def on_grid(frames: Iterable[Frame]) -> Array:
    """Counts a second in each of the paper's channels."""
    rows = [np.interp(PAPER_GRID_NM, f.wavelengths_nm, f.counts) / f.exposure_s for f in frames]
    return np.nan_to_num(np.reshape(rows, (-1, len(PAPER_GRID_NM))), posinf=0, neginf=0)


def lines_of(frames: Iterable[Frame]) -> Array:
    spectra = on_grid(frames)
    return spectra - beads(spectra)


class Channels:
    def __init__(self, channels: Sequence[int]) -> None:
        near = np.abs(np.arange(1, len(PAPER_GRID_NM) + 1)[:, None] - channels) <= _HALF_BAND
        self._means = (near / near.sum(axis=0)).astype(np.float32)
        self._latest: tuple[Frame, Array] | None = None
        # The first call loads or compiles the kernel, which no live frame should wait for.
        beads(PAPER_GRID_NM, iterations=1)

    def of_lines(self, lines: Array) -> Array:
        """The mean of the ten channels on either side of each chosen one, and itself."""
        return np.asarray(lines @ self._means, float)

    def of_frame(self, frame: Frame) -> Array:
        if self._latest is None or self._latest[0] is not frame:
            self._latest = frame, self.of_lines(lines_of([frame]))[0]
        return self._latest[1]
