"""Calibrating the 90% interval."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from meltgate.learning.network import Array
from meltgate_plugins.tracker.model import TEXTBOOK_DOUBT_WEIGHTS, Doubts

_COVERED = 0.9
_NARROWEST_K = 1.0
"""Instruments round to whole degrees."""


def fit_doubt_weights(doubts: Sequence[Doubts], errors_k: Array) -> tuple[float, ...]:
    """Quantile regression of the errors' sizes, with weights that can't be negative."""
    sources, sizes_k = np.array(doubts), np.abs(errors_k)
    start = np.log(TEXTBOOK_DOUBT_WEIGHTS)

    def loss(logs: Array) -> tuple[float, Array]:
        parts = sources * np.exp(logs)
        half_k = np.sqrt(parts.sum(axis=1))
        slope = (sizes_k <= half_k) - _COVERED
        strayed = logs - start
        pinball = slope @ (half_k - sizes_k) + strayed @ strayed / 4
        return pinball, (slope / (2 * half_k)) @ parts + strayed / 2

    bounds = np.column_stack([start - 8, start + 4])
    weights = np.exp(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
    # Probes after a heat's first are what the interval is for, so they have the last word.
    anchored = np.array([not each.arrival for each in doubts])
    ratios = (sizes_k / np.sqrt(sources @ weights))[anchored]
    weights *= np.quantile(ratios, min(_COVERED * (1 + 1 / len(ratios)), 1)) ** 2
    weights[0] = max(weights[0], _NARROWEST_K**2)
    return tuple(weights.tolist())
