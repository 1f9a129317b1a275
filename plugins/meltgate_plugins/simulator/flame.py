"""The light at a converter's mouth, as it reaches a spectrometer through a dirty window.

Soot and fume glow as a grey body that is hotter than the bath, since CO burns above it. Sodium and
potassium add their lines. Levels, line heights and flicker follow published statistics of ten real
heats; how the flame depends on the bath is our own assumption, as no labelled flames are public.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meltgate_plugins.simulator.converter import Bath

REFERENCE_EXPOSURE_S = 0.01
"""The exposure at which a flame of unit brightness gives the published counts."""

_C2_NM_K = 1.4388e7
_PIVOT_NM = 750.0
_USUAL_FLAME_K = 1990.0
_LEVEL = 3.3
"""Makes the median over whole blows, dim starts and dirty windows included, the published one."""
_USUAL_DECARBURISATION_PCT_PER_MIN = 0.3
# The median continuum above the dark level. The detector's response is whatever turns the usual
# flame into this. The values at 330, 480 and 1100 nm only shape the ends.
_MEDIAN_NM = (330, 400, 480, 550, 600, 700, 750, 815, 900, 1000, 1100)
_MEDIAN_COUNTS = (1, 12, 330, 1431, 3497, 7742, 9339, 10053, 8160, 2633, 300)
_SODIUM = ((589.0, 0.67), (589.6, 0.33))
_POTASSIUM = ((766.5, 1.0), (769.9, 0.8))
_LINE_SIGMA_NM = 0.9
_HEATS_BETWEEN_CLEANINGS = 24

_STEP_S = 0.025
_STEPS = 2**16
"""Noise is tabulated for 27 minutes and then repeats, so any moment can be looked up alone."""

BATH_FIELDS = (
    "blowing",
    "blow_s",
    "temperature_c",
    "decarburisation_pct_per_min",
    "offgas_co_pct",
    "offgas_co2_pct",
)
"""All that the flame knows of the bath. Carbon shows only in how fast it burns."""


def as_row(bath: Bath) -> list[float]:
    return [float(getattr(bath, name)) for name in BATH_FIELDS]


class Flame:
    """The flame of one converter's `number`th heat. The same arguments give the same light."""

    def __init__(self, seed: int, number: int, wavelengths_nm: NDArray[np.float64]) -> None:
        rng = np.random.default_rng([seed, number, 0])
        self.window_depth = _window_depth(seed, number)
        """The optical depth of the deposit on the window, at 750 nm."""
        self.flicker = rng.uniform(0.3, 0.7)
        """The scatter of log intensity round its trend."""
        self.dim_s = rng.uniform(100, 150)
        self._gain = rng.lognormal(0, 0.15)
        self._afterglow = rng.uniform(0.5, 0.9) if rng.random() < 0.25 else rng.uniform(0.1, 0.3)
        self._excess_k = rng.normal(150, 12)
        self._soot_slope = rng.normal(0, 0.04)
        self._sodium, self._potassium = rng.lognormal(0, 0.12, 2) * (0.2, 0.31)
        self._skirt_s = _skirt_spells(rng)
        self._fast = _moving_sums(rng, rows=3, width_s=1.0)
        self._slow = _moving_sums(rng, rows=3, width_s=90.0)

        log_nm = np.log(wavelengths_nm / _PIVOT_NM)
        deposit = self.window_depth * np.exp(-0.2 * log_nm)  # Coarse dust is nearly grey.
        usual = _smooth_median(wavelengths_nm) - np.log(REFERENCE_EXPOSURE_S) - deposit
        colour = -_C2_NM_K * (1 / wavelengths_nm - 1 / _PIVOT_NM)
        self._continuum = np.array([np.ones_like(usual), usual, colour, -log_nm], np.float32)
        lines = [_profile(wavelengths_nm, _SODIUM), _profile(wavelengths_nm, _POTASSIUM)]
        self._lines = np.array([np.ones_like(usual), *lines], np.float32)

    def hidden(self, blow_s: ArrayLike) -> NDArray[np.bool_]:
        """Whether the skirt is down over the mouth."""
        return np.asarray(np.searchsorted(self._skirt_s, blow_s) % 2 == 1)

    def light(self, baths: ArrayLike, times: ArrayLike) -> NDArray[np.float32]:
        """Counts a second at each wavelength, a row for each time.

        `baths` is one `as_row`, or one for each time.
        """
        moment = (np.atleast_1d(times) / _STEP_S).astype(np.int64) % _STEPS
        gust, tint, puff = self._fast[:, moment]
        swell, drift_k, drift_lines = self._slow[:, moment]
        blowing, blow_s, bath_c, rate, co_pct, co2_pct = np.asarray(baths).T
        co_share = co_pct / np.maximum(co_pct + co2_pct, 1e-9)
        vigour = np.clip(rate / _USUAL_DECARBURISATION_PCT_PER_MIN, 0, 1.5)

        # Whatever has already burnt to CO₂ has heated the gas.
        steady_k = bath_c + 273.15 + self._excess_k + 80 * (1 - co_share) + 8 * drift_k
        flame_k = steady_k + 30 * gust + 20 * tint
        ignition = 0.06 + 0.94 / (1 + np.exp((self.dim_s + 30 - blow_s) / 15))
        size = self._afterglow + (1 - self._afterglow) * vigour
        fume = np.exp(-np.clip(blow_s - 500, 0, 500) / 450)  # Slag forms and holds it back.
        sight = np.where(self.hidden(blow_s), 0.01, 1.0) * np.where(blowing, 1.0, 0.002)
        level = (
            np.log(_LEVEL * self._gain * ignition * size * fume * sight)
            - _C2_NM_K / _PIVOT_NM * (1 / steady_k - 1 / _USUAL_FLAME_K)
            + self.flicker * gust
            + 0.08 * swell
        )
        soot_slope = self._soot_slope + 0.1 * (1 - vigour)  # A thin flame is less grey.
        one = np.ones_like(level)
        continuum = [level, one, 1 / flame_k - 1 / _USUAL_FLAME_K, soot_slope * one]

        vapour = np.exp(0.2 * gust + 0.1 * puff + 0.06 * drift_lines)
        sodium = self._sodium * vapour**0.7 * (0.7 + 0.3 * co_share)
        potassium = self._potassium * vapour * (0.3 + 0.85 * co_share)

        # Wien's law, as terms of the logarithm, so that all frames take one matrix product.
        light: NDArray[np.float32] = np.exp(np.array(continuum, np.float32).T @ self._continuum)
        light *= np.array([one, sodium, potassium], np.float32).T @ self._lines
        return light


def _window_depth(seed: int, number: int) -> float:
    """Dust settles with every heat, and now and then slag splashes, until someone cleans it."""
    cleaning, since = divmod(number, _HEATS_BETWEEN_CLEANINGS)
    rng = np.random.default_rng([seed, cleaning, 1])
    dust = rng.exponential(0.02, _HEATS_BETWEEN_CLEANINGS)
    splashes = 1.5 * (rng.random(_HEATS_BETWEEN_CLEANINGS) < 0.008)
    return float((dust + splashes)[: since + 1].sum())


def _skirt_spells(rng: np.random.Generator) -> NDArray[np.float64]:
    """The seconds of the blow at which the skirt goes down and comes up again, by turns."""
    if rng.random() < 0.7:
        return np.empty(0)
    down_s = rng.uniform(150, 950)
    return np.array([down_s, down_s + rng.uniform(10, 90)])


def _moving_sums(rng: np.random.Generator, rows: int, width_s: float) -> NDArray[np.float64]:
    """Unit noise whose autocorrelation falls in a straight line, to none at `width_s`."""
    width = round(width_s / _STEP_S)
    steps = rng.standard_normal((rows, _STEPS))
    walk = np.cumsum(np.hstack([steps, steps[:, :width]]), axis=1)
    return np.asarray((walk[:, width:] - walk[:, :-width]) / np.sqrt(width))


def _smooth_median(wavelengths_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log of the median continuum, with the table's corners rounded off."""
    shifted = wavelengths_nm[:, None] + np.linspace(-20, 20, 41)
    return np.asarray(np.interp(shifted, _MEDIAN_NM, np.log(_MEDIAN_COUNTS)).mean(axis=1))


def _profile(
    wavelengths_nm: NDArray[np.float64], lines: tuple[tuple[float, float], ...]
) -> NDArray[np.float64]:
    centres_nm, heights = np.array(lines).T
    distance = (wavelengths_nm[:, None] - centres_nm) / _LINE_SIGMA_NM
    # Far from a line the value would be subnormal, which slows the product many times over.
    return np.asarray(np.where(abs(distance) < 6, np.exp(-0.5 * distance**2), 0) @ heights)
