"""Fitting the kinetics of a blow's end to pairs of measurements."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from meltgate.learning.network import Array
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Z90, Quantity
from meltgate_plugins.bath.kinetics import USUAL_MISS, Kinetics

_FEWEST_PAIRS, _MOST_PAIRS = 8, 1500
_FITTED = {
    TEMPERATURE: {"warming_k": 1.0, "chill_k_per_kg": 1.0},
    CARBON: {"rate_pct": 0.4, "knee_pct": 0.8, "floor_pct": 0.7, "coolant_progress_per_kg": 0.3},
}
"""How far physics lets each stray from the textbook, as the logarithm of a factor."""


class Pair(NamedTuple):
    """Two levels of one blow, and what happened between them."""

    before: float
    after: float
    progress: float
    melted_kg: float


def fitted_kinetics(textbook: Kinetics, pairs: Mapping[Quantity, Sequence[Pair]]) -> Kinetics:
    if min(map(len, pairs.values())) < _FEWEST_PAIRS:
        return textbook
    reach = float(np.median([pair.progress for pair in pairs[CARBON]]))
    kinetics = textbook.but(fitted=True, reach=reach)
    for quantity, own in pairs.items():
        kinetics = _fitted(kinetics, quantity, own[-_MOST_PAIRS:])
    return kinetics


def spread_of(deviations: ArrayLike) -> float:
    """The standard deviation whose 90% interval holds 90%, however wild the rest."""
    return float(np.nanquantile(np.abs(np.asarray(deviations, float)), 0.9)) / Z90


def _fitted(prior: Kinetics, quantity: Quantity, pairs: Sequence[Pair]) -> Kinetics:
    """Each coefficient is the textbook's times a factor held near 1, so none changes sign.

    Operators add ore when a probe reads hot, and blow on when it reads high in carbon. Part of that
    reading is the probe's own error, so unless only a share is believed, both seem to do too much.
    """
    names = _FITTED[quantity]
    before, after, progress, melted_kg = np.transpose(pairs)

    def scaled(log_factors: Array) -> Kinetics:
        factors = zip(names, np.exp(log_factors).tolist(), strict=False)
        return prior.but(**{name: getattr(prior, name) * by for name, by in factors})

    def misses(kinetics: Kinetics, believed: float = 1.0) -> Array:
        if quantity is CARBON:
            levels = before.mean() + believed * (before - before.mean())
            ends = list(map(kinetics.after, repeat(CARBON), levels, progress, melted_kg))
            return np.asarray(ends - after)
        uncooled = before + kinetics.warming_k * progress
        uncooled = uncooled.mean() + believed * (uncooled - uncooled.mean())
        return np.asarray(uncooled - kinetics.chill_k_per_kg * melted_kg - after)

    def residuals(log_factors: Array) -> Array:
        missed = misses(scaled(log_factors), np.exp(-abs(log_factors[-1])))
        return np.append(missed / USUAL_MISS[quantity], 2 * log_factors)

    start, reach = np.append(np.zeros(len(names)), 0.1), np.array([*names.values(), 1.5])
    best = scaled(least_squares(residuals, start, loss="soft_l1", bounds=(-reach, reach)).x)
    # The misses include the probes' own noise, so this errs on the wide side.
    scatter = max(spread_of(misses(best)), USUAL_MISS[quantity] / 4)
    return best.but(scatter=best.scatter | {quantity.name: scatter})
