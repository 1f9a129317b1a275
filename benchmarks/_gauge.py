"""Samples of a running gateway's memory and disk, and the trend in them."""

import contextlib
from pathlib import Path

import numpy as np
from benchmarks._shop import resident_mb
from scipy import stats

BLOCKS = 10


class Gauge:
    """`at` is how far a soak has come, in its own unit."""

    def __init__(self, gateway):
        self._gateway, self._pid = gateway, gateway.process.pid
        self._samples = []

    def sample(self, at):
        self._samples.append((at, resident_mb(self._pid), self._disk_mb()))

    @property
    def peak_mb(self):
        """The kernel's own figure, which misses nothing between two samples."""
        return resident_mb(self._pid, peak=True)

    def cells(self, after):
        """Mean and highest memory, the largest state folder, and the open files and threads now."""
        _, memory_mb, disk_mb = self._since(after)
        held = (len(list(Path(f"/proc/{self._pid}/{part}").iterdir())) for part in ("fd", "task"))
        figures = f"{memory_mb.mean():.1f}", f"{memory_mb.max():.1f}", f"{disk_mb.max():.1f}", *held
        return " | ".join(map(str, figures))

    def trend(self, after):
        """MB for each unit of `at`, and half the width of its 95% interval.

        Neighbouring samples are nearly equal, and taken one by one would give far too narrow an
        interval. So the line goes through the means of a few long blocks.
        """
        at, memory_mb, _ = (
            [block.mean() for block in np.array_split(row, BLOCKS)] for row in self._since(after)
        )
        line = stats.linregress(at, memory_mb)
        return line.slope, line.stderr * stats.t.ppf(0.975, BLOCKS - 2)

    def _since(self, after):
        return np.array([sample for sample in self._samples if sample[0] > after]).T

    def _disk_mb(self):
        total = 0
        for path in self._gateway.state.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total / 1e6


COLUMNS = "Mean resident, MB | Highest | State folder, MB | Open files | Threads"
