"""What a spectrometer's detector makes of the light: noise, bad pixels and a ceiling."""

import numpy as np
from numpy.typing import NDArray

FULL_SCALE = 65535
DARK_COUNTS = 530.0
_READ_NOISE_COUNTS = 18.0
_COUNTS_PER_ELECTRON = 0.6
_SPIKE_SHARE = 0.0006


class Detector:
    """One instrument. Its faults are fixed by `seed`."""

    def __init__(self, seed: int, wavelengths_nm: NDArray[np.float64]) -> None:
        self._rng = rng = np.random.default_rng([seed, 0, 2])
        pixels = len(wavelengths_nm)
        self.offset_nm = float(rng.choice([0.0, 0.3, 0.9]))
        """How far the instrument reads low."""
        self.true_nm = wavelengths_nm + self.offset_nm
        """The wavelengths that really fall on its pixels."""
        self.hot_pixels = rng.choice(np.arange(pixels // 50, pixels), rng.integers(1, 3), False)
        self._sensitivity = rng.normal(1, 0.003, pixels).astype(np.float32)
        self._dark = rng.normal(DARK_COUNTS, 3, pixels).astype(np.float32)
        self._dark[self.hot_pixels] += rng.uniform(1500, 6000, len(self.hot_pixels))

    def expose(self, light: NDArray[np.float32], exposure_s: float) -> NDArray[np.float32]:
        """Counts with the dark level in them, as a linear detector with no ceiling would give."""
        rng = self._rng
        counts = light * (self._sensitivity * np.float32(exposure_s))
        noise = np.sqrt(_READ_NOISE_COUNTS**2 + _COUNTS_PER_ELECTRON * counts)
        noise *= rng.standard_normal(counts.shape, np.float32)
        counts += noise
        counts += self._dark
        spikes = rng.integers(counts.size, size=rng.poisson(_SPIKE_SHARE * counts.size))
        counts.flat[spikes] += 500 + rng.exponential(3000, len(spikes))
        return counts
