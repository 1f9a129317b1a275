"""Fitting the network, ours or the paper's, and its errors on heats that it did not see."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import Stage
from meltgate.learning.fitting import fit_momentum, fit_robust
from meltgate.learning.network import Array, Network, mean_of
from meltgate_plugins.tracker.model import Scaling

_FOLDS, _MEMBERS, _MEMBERS_A_FOLD = 4, 16, 3
_HIDDEN, _SEEN_SHARE = 8, 0.7
_PAPER = {Stage.LF: (10, 0.2, 0.95), Stage.RH: (11, 0.15, 0.9)}
"""Hidden nodes, learning rate and momentum."""

Fitter = Callable[[Array, Array, int], Network]


class Fitted(NamedTuple):
    network: Network
    scaling: Scaling
    rows: Array
    """As the network takes them."""
    errors_k: Array
    """Of each row, by a network that was fitted without that row's heat."""


def fit_ours(
    rows: Array, missed_k: Array, heats: NDArray[np.intp], rng: np.random.Generator
) -> Fitted:
    """An ensemble for what the balance missed. Each member sees a random part of the inputs."""
    low, high = np.quantile(rows, [0.0005, 0.9995], axis=0)
    clipped = np.clip(rows, low, high)
    spread_k = max(1.2 * float(np.abs(missed_k).mean()), 0.5)
    scaling = _scaling(low, high, clipped.mean(axis=0), clipped.std(axis=0), 0.0, spread_k)

    def ensemble(scaled: Array, target: Array, members: int) -> Network:
        # A prior of fixed strength: the fewer the probes, the nearer it keeps to the balance.
        decay, weights = 18 / len(scaled), _steadiness(scaled, target, rng)
        networks = []
        for _ in range(members):
            seen = rng.random(size=scaled.shape[1:]) < _SEEN_SHARE
            network = fit_robust(
                scaled * seen,
                target,
                hidden=_HIDDEN,
                decay=decay,
                skip_decay=10 * decay,
                knee=0.15,
                weights=weights,
                iterations=80,
                rng=rng,
            )
            hidden, skip = (
                w * seen[:, None] for w in (network.hidden_weights, network.skip_weights)
            )
            networks.append(replace(network, hidden_weights=hidden, skip_weights=skip))
        return mean_of(networks)

    return _fit(ensemble, scaling, clipped, missed_k, heats)


def fit_paper(
    rows: Array, probes_c: Array, heats: NDArray[np.intp], stage: Stage, rng: np.random.Generator
) -> Fitted:
    """Min–max scaling, and one hidden layer trained by descent with momentum."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    coldest, hottest = float(probes_c.min()), float(probes_c.max())
    answer = (hottest + coldest) / 2, max((hottest - coldest) / 2, 1.0)
    scaling = _scaling(low, high, (high + low) / 2, (high - low) / 2, *answer)
    hidden, rate, momentum = _PAPER[stage]

    def descend(scaled: Array, target: Array, _: int) -> Network:
        return fit_momentum(scaled, target, hidden=hidden, rate=rate, momentum=momentum, rng=rng)

    return _fit(descend, scaling, rows, probes_c, heats)


def _fit(
    fitter: Fitter, scaling: Scaling, rows: Array, answers: Array, heats: NDArray[np.intp]
) -> Fitted:
    scaled = (rows - scaling.centre) / scaling.spread
    target = (answers - scaling.answer_centre) / scaling.answer_spread
    folds = heats * _FOLDS // (heats.max() + 1)
    errors = np.zeros(len(rows))
    for fold in np.unique(folds):
        out = folds == fold
        network = fitter(scaled[~out], target[~out], _MEMBERS_A_FOLD)
        errors[out] = network(scaled[out])[:, 0] - target[out]
    network = fitter(scaled, target, _MEMBERS)
    return Fitted(network, scaling, scaled, errors * scaling.answer_spread)


def _steadiness(scaled: Array, target: Array, rng: np.random.Generator) -> Array:
    """Weights that let the probes which are easy to foresee teach more than the erratic ones."""

    def sketch(answers: Array, knee: float) -> Array:
        decay = 120 / len(scaled)
        rough = fit_robust(
            scaled, answers, hidden=4, decay=decay, knee=knee, iterations=50, rng=rng
        )
        return rough(scaled)[:, 0]

    scatter = np.log(np.abs(target - sketch(target, 0.15)) + 0.2)
    return np.exp(-sketch(scatter, 1.0))


def _scaling(
    low: Array,
    high: Array,
    centre: Array,
    spread: Array,
    answer_centre: float,
    answer_spread: float,
) -> Scaling:
    spread = np.where(high - low > 1e-9, spread, 1.0)
    return Scaling(
        tuple(low), tuple(high), tuple(centre), tuple(spread), answer_centre, answer_spread
    )
