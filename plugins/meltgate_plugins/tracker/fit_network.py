"""Fitting the network, ours or the paper's, and its errors on heats that it did not see."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import Stage
from meltgate.learning.fitting import fit_momentum, fit_robust
from meltgate.learning.network import Array, Network, mean_of
from meltgate_plugins.endpoint.paper_method import PUBLISHED
from meltgate_plugins.tracker.model import Scaling

_FOLDS, _MEMBERS, _MEMBERS_A_FOLD = 4, 16, 2
_HIDDEN, _SEEN_SHARE, _KNEE = 8, 0.7, 0.15
_BETWEEN_WEIGHT = 0.2
"""What a moment between probes counts for, beside a probe."""

Chosen = NDArray[np.bool_]


class Lessons(NamedTuple):
    rows: Array
    answers: Array
    heats: NDArray[np.intp]
    """The place of each row's heat in the order of time."""

    def joined(self, other: "Lessons") -> "Lessons":
        return Lessons._make(map(np.concatenate, zip(self, other, strict=True)))


class Fitted(NamedTuple):
    network: Network
    scaling: Scaling
    rows: Array
    """As the network takes them."""
    errors_k: Array
    """Of each row, by a network that was fitted without that row's heat."""


def fit_ours(probes: Lessons, between: Lessons | None, rng: np.random.Generator) -> Fitted:
    """An ensemble for the K that the balance missed. Each member sees only some of the inputs."""
    both = probes.joined(between) if between else probes
    probed = np.arange(len(both.rows)) < len(probes.rows)
    low, high = np.quantile(both.rows, [0.0005, 0.9995], axis=0)
    clipped = np.clip(both.rows, low, high)
    spread_k = max(1.2 * float(np.abs(probes.answers).mean()), 0.5)
    scaling = _scaling(low, high, clipped.mean(axis=0), clipped.std(axis=0), 0.0, spread_k)
    rows, target = _scaled(both, scaling)

    def ensemble(chosen: Chosen, members: int) -> Network:
        measured = chosen & probed
        weights = np.full(len(rows), _BETWEEN_WEIGHT)
        weights[measured] = _steadiness(rows[measured], target[measured], rng)
        # A prior of fixed strength: the fewer the probes, the nearer it keeps to the balance.
        decay = 14 / measured.sum()
        taught = rows[chosen], target[chosen], weights[chosen]
        return mean_of([_member(*taught, decay, rng) for _ in range(members)])

    fitted = _fit(ensemble, both, scaling)
    return fitted._replace(errors_k=fitted.errors_k[probed])


def fit_paper(probes: Lessons, stage: Stage, rng: np.random.Generator) -> Fitted:
    """Min–max scaling, and one hidden layer for the °C itself, by descent with momentum."""
    low, high = probes.rows.min(axis=0), probes.rows.max(axis=0)
    coldest, hottest = float(probes.answers.min()), float(probes.answers.max())
    answer = (hottest + coldest) / 2, max((hottest - coldest) / 2, 1.0)
    scaling = _scaling(low, high, (high + low) / 2, (high - low) / 2, *answer)
    rows, target = _scaled(probes, scaling)
    hidden, rate, momentum = (PUBLISHED[stage][key] for key in ("hidden", "rate", "momentum"))

    def descend(chosen: Chosen, _: int) -> Network:
        return fit_momentum(
            rows[chosen], target[chosen], hidden=int(hidden), rate=rate, momentum=momentum, rng=rng
        )

    return _fit(descend, probes, scaling)


def _fit(fitter: Callable[[Chosen, int], Network], lessons: Lessons, scaling: Scaling) -> Fitted:
    rows, target = _scaled(lessons, scaling)
    heats = np.unique(lessons.heats, return_inverse=True)[1]
    folds, errors = heats * _FOLDS // (heats.max() + 1), np.zeros(len(rows))
    for fold in range(_FOLDS):
        out = folds == fold
        errors[out] = fitter(~out, _MEMBERS_A_FOLD)(rows[out])[:, 0] - target[out]
    return Fitted(fitter(folds >= 0, _MEMBERS), scaling, rows, errors * scaling.answer_spread)


def _member(
    rows: Array, target: Array, weights: Array, decay: float, rng: np.random.Generator
) -> Network:
    seen = np.eye(rows.shape[1])[:, rng.random(rows.shape[1]) < _SEEN_SHARE]
    network = fit_robust(
        rows @ seen,
        target,
        hidden=_HIDDEN,
        decay=decay,
        skip_decay=10 * decay,
        knee=_KNEE,
        weights=weights,
        iterations=140,
        rng=rng,
    )
    hidden, skip = seen @ network.hidden_weights, seen @ network.skip_weights
    return replace(network, hidden_weights=hidden, skip_weights=skip)


def _steadiness(rows: Array, target: Array, rng: np.random.Generator) -> Array:
    """Weights that let the probes which are easy to foresee teach more than the erratic ones."""

    def sketch(answers: Array, knee: float) -> Array:
        decay = 120 / len(rows)
        rough = fit_robust(rows, answers, hidden=4, decay=decay, knee=knee, iterations=50, rng=rng)
        return rough(rows)[:, 0]

    weights = np.exp(-sketch(np.log(np.abs(target - sketch(target, _KNEE)) + 0.2), 1.0))
    return weights / float(weights.mean())


def _scaling(low: Array, high: Array, centre: Array, spread: Array, *answer: float) -> Scaling:
    spread = np.where(high - low > 1e-9, spread, 1.0)
    return Scaling(tuple(low), tuple(high), tuple(centre), tuple(spread), *answer)


def _scaled(lessons: Lessons, scaling: Scaling) -> tuple[Array, Array]:
    target = (lessons.answers - scaling.answer_centre) / scaling.answer_spread
    return scaling.scale(lessons.rows), target
