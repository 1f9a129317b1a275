"""The online correction: a Kalman filter on what the network has lately missed.

Its state is a bias that fades in a heat or two, one that fades in days, a slope for each input,
and an offset for each grade. Each fades back to nothing unless results keep it up. The states are
taken as independent, so that a heat costs a few vector operations and no matrix.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meltgate_plugins.endpoint.details import Calibration
from meltgate_plugins.endpoint.features import Features
from meltgate_plugins.endpoint.quantities import Array

BOUND = 4.0
"""The most that the correction may add or take away, in units of the noise."""
_SURPRISE = 1.5
"""An error counts for no more than this many of its standard deviations."""


class Belief(NamedTuple):
    """Each state's mean and variance, in units of the noise. Empty before the first heat."""

    means: Sequence[float] = ()
    variances: Sequence[float] = ()


def correct(
    calibration: Calibration, features: Features, network: Array, shown: Features, belief: Belief
) -> tuple[Array, Belief]:
    """What to add to the network's output for each heat, from the heats before it alone.

    The filter learns from the final `features`. It gives one row of corrections for those, and
    one for the heats as they are `shown`, perhaps before their inputs are final.
    """
    if not calibration.agility:
        return np.zeros((2, len(network))), belief
    terms, prior, kept = _terms(features)
    prior *= calibration.agility
    kept_squared = kept**2
    renewed = prior * (1 - kept_squared)
    means = np.array(belief.means) if belief.means else np.zeros_like(prior)
    variances = np.array(belief.variances) if belief.variances else prior
    residuals = (features.results - network) / calibration.noise
    held = np.empty_like(terms)
    for heat, (term, residual) in enumerate(zip(terms, residuals.tolist(), strict=True)):
        held[heat] = means
        if not math.isnan(residual):
            shared = variances * term
            scatter = 1 + float(shared.dot(term))
            limit = _SURPRISE * math.sqrt(scatter)
            gain = shared / scatter
            means += gain * min(max(residual - float(term.dot(means)), -limit), limit)
            variances -= gain * shared
        means *= kept
        variances *= kept_squared
        variances += renewed
    corrections = [(held * each).sum(axis=1) for each in (terms, _terms(shown)[0])]
    bounded = np.clip(corrections, -BOUND, BOUND) * calibration.noise
    return bounded, Belief(means.tolist(), variances.tolist())


def _terms(features: Features) -> tuple[Array, Array, Array]:
    """What each state multiplies, its variance when nothing is known, and the share kept a heat."""
    one = np.ones((len(features.rows), 1))
    states: list[tuple[Array, float, float]] = [
        (one, 0.1, 1.5),
        (one, 0.05, 60),
        (features.numbers, 0.002, 200),
        (features.groups, 0.08, 300),
    ]
    columns, variances, memories_heats = zip(*states, strict=True)
    widths = [part.shape[1] for part in columns]
    kept = np.exp(-1 / np.repeat(memories_heats, widths))
    return np.hstack(columns), np.repeat(variances, widths), kept
