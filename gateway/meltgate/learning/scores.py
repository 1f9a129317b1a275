"""How good a model is, in the measures that the papers and melt shops use.

Rows in which the measured or the predicted value is NaN are left out of every score.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meltgate.learning.network import Array

BANDS = {"°C": (5.0, 10.0, 15.0, 20.0), "%": (0.01, 0.02, 0.05, 0.1)}
"""The half-widths for which hit rates are given, by the target's unit."""


def score(
    measured: ArrayLike,
    predicted: ArrayLike,
    unit: str,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
) -> dict[str, float]:
    """`count`, `mae`, `rmse`, `bias` and `within_<band>`; with intervals, `coverage` and `width`.

    Shares run from 0 to 1, and a positive bias is a prediction too high. With no row to score
    there is only `count`, so the result always fits a card.
    """
    truth = np.asarray(measured, dtype=float)
    errors = np.asarray(predicted, dtype=float) - truth
    scored = np.isfinite(errors)
    if not scored.any():
        return {"count": 0}
    errors = errors[scored]
    found = {
        "count": len(errors),
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "bias": float(errors.mean()),
        **{f"within_{band:g}": float(hits(errors, band).mean()) for band in BANDS[unit]},
    }
    if low is not None and high is not None:
        lows, highs, truth = np.asarray(low)[scored], np.asarray(high)[scored], truth[scored]
        found["coverage"] = float(np.mean((lows <= truth) & (truth <= highs)))
        found["width"] = float(np.mean(highs - lows))
    return found


def hits(errors: Array, band: float) -> NDArray[np.bool_]:
    """Which errors lie within ±band. One on the edge counts, whatever binary rounding did to it."""
    return np.abs(errors) <= band * (1 + 1e-9)


def beats(measured: ArrayLike, predicted: ArrayLike, guessed: ArrayLike) -> bool:
    """Whether the predictions are nearer than the guesses by enough to matter, and not by luck.

    The mean gain must be more than 5% of the guesses' error, and more than two standard errors.
    """
    truth = np.asarray(measured, dtype=float)
    missed = np.abs(np.asarray(guessed) - truth)
    gains = missed - np.abs(np.asarray(predicted) - truth)
    scored = np.isfinite(gains)
    if scored.sum() < 2:
        return False
    luck = 2 * gains[scored].std(ddof=1) / np.sqrt(scored.sum())
    return bool(gains[scored].mean() > max(luck, 0.05 * missed[scored].mean()))


class Impact(NamedTuple):
    miv: float
    """The mean impact value: the output with the input 10% up, less that with it 10% down."""
    rmse: float
    """The RMSE against the measured values, over both changes."""


def impacts(predict: Callable[[Array], Array], rows: Array, measured: Array) -> list[Impact]:
    """For each column of `rows`, in its own unit, what moving it by ±10% does to `predict`."""
    found = []
    for column in range(rows.shape[1]):
        step = 0.1 * (np.arange(rows.shape[1]) == column)
        up, down = predict(rows * (1 + step)), predict(rows * (1 - step))
        errors = np.concatenate([up - measured, down - measured])
        found.append(Impact(float(np.nanmean(up - down)), float(np.sqrt(np.nanmean(errors**2)))))
    return found
