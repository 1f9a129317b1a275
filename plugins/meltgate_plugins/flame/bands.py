"""A frame as the mean light in fixed bands of wavelength, whatever the instrument's own grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The sodium and potassium bands hold their doublets with a nanometre to spare, as instruments
# read that far out. The narrow bands on either side give the continuum under them.
SODIUM_NM, POTASSIUM_NM = (585, 593), (762, 774)
EDGES_NM = np.array([
    470, 500, 520, 540, 560, 577, *SODIUM_NM, 601, 620, 640, 660, 680, 700, 725, 750,
    *POTASSIUM_NM, 786, 810, 840, 870, 900,
], dtype=float)  # fmt: skip
CENTRES_NM = (EDGES_NM[1:] + EDGES_NM[:-1]) / 2
_UNLIT_BELOW_NM = 375.0
"""A flame gives next to nothing here, so what is read is the dark level."""
_FEWEST_UNLIT = 20


class Look(NamedTuple):
    levels: Array
    """The mean of each band, in counts above the dark level."""
    noise: float
    """The scatter of one pixel, in counts."""


class Bands:
    def __init__(self, wavelengths_nm: Array) -> None:
        self._wavelengths_nm = wavelengths_nm
        inner = wavelengths_nm[1:-1]
        self._covered = len(inner) > 0 and inner[0] < EDGES_NM[0] and EDGES_NM[-1] < inner[-1]
        self._pixels = np.arange(len(inner), dtype=float)
        self._edges = np.interp(EDGES_NM, inner, self._pixels) - 0.5 if self._covered else EDGES_NM
        self._widths = np.diff(self._edges)
        self._unlit = int(np.searchsorted(inner, _UNLIT_BELOW_NM))

    def fits(self, wavelengths_nm: Array) -> bool:
        mine = self._wavelengths_nm
        return wavelengths_nm is mine or np.array_equal(wavelengths_nm, mine)

    def look(self, counts: NDArray[np.float32]) -> Look | None:
        """None if the instrument does not span every band."""
        if not self._covered or len(counts) != len(self._wavelengths_nm):
            return None
        left, middle, right = counts[:-2], counts[1:-1], counts[2:]
        # The median of three removes hot pixels and spikes, and spares the lines, which are wider.
        clean = np.maximum(np.minimum(left, middle), np.minimum(np.maximum(left, middle), right))
        running = clean.cumsum(dtype=np.float64)
        at_edges = np.interp(self._edges, self._pixels, running)
        levels = (at_edges[1:] - at_edges[:-1]) / self._widths
        if self._unlit >= _FEWEST_UNLIT:
            levels -= running[self._unlit - 1] / self._unlit
        # In white noise, two such medians with no pixel in common differ by 0.75 σ on average.
        return Look(levels, float(np.abs(clean[3:] - clean[:-3]).sum()) / len(clean) / 0.75)
