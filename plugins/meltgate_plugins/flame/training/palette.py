"""The flame's usual spectrum early, midway and late in a blow, gathered as the blows go by."""

from collections.abc import Iterable, Iterator

import numpy as np

from meltgate.learning.network import Array
from meltgate_plugins.flame.training.trials import PERIODS
from meltgate_plugins.replay.blow import PAPER_GRID_NM, Blow

_FRAMES_A_PERIOD = 9


class Palette:
    def __init__(self) -> None:
        self.heats = 0
        self._sums = np.zeros((len(PERIODS), len(PAPER_GRID_NM)))

    def sampling(self, blows: Iterable[Blow]) -> Iterator[Blow]:
        for blow in blows:
            self.heats += 1
            periods = np.array_split(blow.counts, len(PERIODS))
            for total, frames in zip(self._sums, periods, strict=True):
                if len(frames):
                    some = frames[:: max(len(frames) // _FRAMES_A_PERIOD, 1)]
                    median = np.median(np.nan_to_num(some), axis=0)
                    total += np.interp(PAPER_GRID_NM, blow.wavelengths_nm, median)
            yield blow

    def spectra(self) -> dict[str, Array]:
        """In counts, on the paper's grid."""
        return dict(zip(PERIODS, self._sums / max(self.heats, 1), strict=True))
