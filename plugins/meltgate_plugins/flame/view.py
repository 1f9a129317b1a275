"""What the status page draws over a frame: its baseline and its colour."""

import numpy as np
from numpy.typing import ArrayLike

from meltgate.api import Frame
from meltgate_plugins.flame.beads import Array, beads

_OBSERVER = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
"""The CIE 1931 curves as lobes: height, centre, and width below and above it in nm (Wyman, Sloan
and Shirley, 2013)."""
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)


def baseline_and_colour(frame: Frame) -> tuple[Array, str]:
    return beads(frame.counts), colour(frame.wavelengths_nm, frame.counts)


def colour(wavelengths_nm: Array, counts: ArrayLike) -> str:
    """The hue at full brightness, as `#rrggbb`. The instrument's own response tints it."""
    light = np.asarray(counts) * np.abs(np.gradient(wavelengths_nm))
    xyz = [sum(_lobe(wavelengths_nm, *lobe) for lobe in lobes) @ light for lobes in _OBSERVER]
    linear = np.maximum(_XYZ_TO_SRGB @ xyz, 0)
    linear /= linear.max() or 1
    shown = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return "#" + bytes(round(255 * channel) for channel in shown).hex()


def _lobe(nm: Array, height: float, centre: float, below: float, above: float) -> Array:
    return height * np.exp(-0.5 * ((nm - centre) / np.where(nm < centre, below, above)) ** 2)
