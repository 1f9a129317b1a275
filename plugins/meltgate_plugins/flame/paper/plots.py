"""The paper's kinds of plot that need more than a line or two."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

Array = NDArray[np.float64]


def draw_baseline(axes: Axes, wavelengths_nm: Array, intensity: Array, baseline: Array) -> None:
    axes.plot(wavelengths_nm, intensity, linewidth=0.8, label="Spectrum")
    axes.plot(wavelengths_nm, baseline, linewidth=1, label="BEADS baseline")
    axes.plot(wavelengths_nm, intensity - baseline, linewidth=0.8, label="What is left")
    axes.set(xlabel="Wavelength, nm", ylabel="Intensity")
    axes.legend()


def draw_histograms(axes: Axes, columns: Array, names: Sequence[str]) -> None:
    """One above another, in standard deviations from each one's mean, with the 3σ limits."""
    edges = np.linspace(-5, 5, 41)
    for place, values in enumerate(columns.T):
        known = values[np.isfinite(values)]
        counts = np.histogram(np.clip((known - known.mean()) / (known.std() or 1), -5, 5), edges)[0]
        axes.stairs(
            place + 0.9 * counts / counts.max(), edges, baseline=place, fill=True, color="C0"
        )
    for limit in (-3, 3):
        axes.axvline(limit, color="C1", linewidth=1)
    axes.set_yticks(np.arange(len(names)) + 0.3, names)
    axes.set(xlabel="Standard deviations from the mean")


def draw_matrix(axes: Axes, shares: Array, names: Sequence[str]) -> None:
    """Values from 0 to 1, with each one's first two decimals written in its cell."""
    axes.imshow(shares, vmin=0, vmax=1, cmap="Blues")
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    for (row, column), share in np.ndenumerate(shares):
        ink = "white" if share > 0.6 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=ink, size=6)
