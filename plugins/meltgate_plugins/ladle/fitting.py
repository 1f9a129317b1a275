"""Fitting a balance's coefficients to passages, within their physical bounds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from meltgate.learning.network import Array
from meltgate.learning.scores import beats, score
from meltgate_plugins.ladle.balance import Coefficient, change_k, textbook
from meltgate_plugins.ladle.fit import Fit
from meltgate_plugins.ladle.passages import Passage
from meltgate_plugins.ladle.temperature import Z90

FEWEST_PASSAGES = 40
_FEWEST_TO_A_DESTINATION = 15
_UNPLANNED = ("alloy", "lime", "argon")
_STEERING = ("arc", "aluminium", "coolant")
_MEASURED_TO = 0.2
"""The relative standard error within which a coefficient counts as measured."""


class Trial(NamedTuple):
    """How a fit did on passages that it had not seen."""

    measured_c: Array
    predicted_c: Array
    scores: dict[str, dict[str, float]]
    skilled: bool


def fit_and_try(passages: Sequence[Passage], table: Mapping[str, Coefficient]) -> tuple[Fit, Trial]:
    """Score a fit to the first three quarters of the heats on the rest; then fit to all."""
    heats = list(dict.fromkeys(passage.heat for passage in passages))
    earlier = set(heats[: 3 * len(heats) // 4])
    seen = [passage for passage in passages if passage.heat in earlier]
    unseen = [passage for passage in passages if passage.heat not in earlier]
    trial = try_fit(_fit(seen, table), unseen, table)
    fit = _fit(passages, table)
    # A plant drifts, so later heats may scatter more than those that were fitted to.
    widening = max(_spread_k(trial.measured_c - trial.predicted_c) / fit.spread_k, 1.0)
    spreads = ("spread_k", "steered_spread_k", "ahead_spread_k")
    widened = {name: widening * getattr(fit, name) for name in spreads}
    return fit.model_copy(update={**widened, "skilled": trial.skilled}), trial


def try_fit(fit: Fit, passages: Sequence[Passage], table: Mapping[str, Coefficient]) -> Trial:
    measured = np.array([passage.after_c for passage in passages])
    predicted, by_textbook = (
        np.array([passage.before_c + change_k(coefficients, passage.terms) for passage in passages])
        for coefficients in (fit.coefficients, textbook(table))
    )
    guessed, margin_k = np.full(len(passages), fit.median_c), Z90 * fit.spread_k
    scores = {
        "end": score(measured, predicted, "°C", predicted - margin_k, predicted + margin_k),
        "textbook": score(measured, by_textbook, "°C"),
        "naive": score(measured, guessed, "°C"),
    }
    return Trial(measured, predicted, scores, beats(measured, predicted, guessed))


def _fit(passages: Sequence[Passage], table: Mapping[str, Coefficient]) -> Fit:
    names = list(table)
    quantities = np.array([[passage.terms[name] for name in names] for passage in passages])
    changes_k = np.array([passage.after_c - passage.before_c for passage in passages])
    # Operators heat to make up for losses that they have probed. Over a whole stay that hides the
    # heating's effect; from one probe to the next it does not.
    steps = [s for p in passages for s in p.steps or [(p.terms, p.after_c - p.before_c)]]
    values, errors = _solve(
        np.array([[terms[name] for name in names] for terms, _ in steps]),
        np.array([step_k for _, step_k in steps]),
        list(table.values()),
    )

    def spread_without(*unknown: str) -> float:
        known = np.where(np.isin(names, unknown), quantities.mean(axis=0), quantities)
        return _spread_k(changes_k - known @ values)

    spread_k = spread_without()
    steered_k = max(spread_without(*_UNPLANNED), spread_k)
    amounts = {
        signal: np.array([p.amounts[signal] for p in passages if signal in p.amounts])
        for signal in dict.fromkeys(signal for p in passages for signal in p.amounts)
    }
    ranges = {signal: np.quantile(each, [0.005, 0.995]) for signal, each in amounts.items()}
    destinations = Counter(passage.destination for passage in passages)
    return Fit(
        coefficients=dict(zip(names, values.tolist(), strict=True)),
        usual={s: float(each.clip(*ranges[s]).mean()) for s, each in amounts.items()},
        median_c=float(np.median([passage.after_c for passage in passages])),
        spread_k=spread_k,
        steered_spread_k=steered_k,
        ahead_spread_k=max(spread_without(*_UNPLANNED, *_STEERING), steered_k),
        ranges={signal: (low, high) for signal, (low, high) in ranges.items()},
        measured=tuple(
            name
            for name, value, error in zip(names, values, errors, strict=True)
            if error < _MEASURED_TO * abs(value) and not table[name].is_at_bound(value)
        ),
        destinations=tuple(
            stage for stage, n in destinations.items() if stage and n >= _FEWEST_TO_A_DESTINATION
        ),
    )


def _solve(quantities: Array, changes_k: Array, table: list[Coefficient]) -> tuple[Array, Array]:
    """Bounded least squares, drawn towards the textbook, with Cauchy weights against false dips.

    Returns the coefficients and the standard errors that the records alone give them.
    """
    centre, low, high = np.array([coefficient[:3] for coefficient in table], dtype=float).T
    prior = np.diag(4 / (high - low))
    weights = np.full(len(changes_k), 0.1)
    for _ in range(8):
        rows = np.vstack([quantities * weights[:, None], prior])
        wanted = np.concatenate([changes_k * weights, prior @ centre])
        values = lsq_linear(rows, wanted, (low, high), method="bvls").x.clip(low, high)
        misses_k = changes_k - quantities @ values
        sigma_k = max(1.4826 * float(np.median(np.abs(misses_k))), 0.5)
        weights = 1 / np.hypot(sigma_k, misses_k / 3)
    precision = 1 / np.diag(np.linalg.inv(rows.T @ rows)) - np.diag(prior) ** 2
    return values, np.maximum(precision, 1e-12) ** -0.5


def _spread_k(misses_k: Array) -> float:
    """The standard deviation of the normal law that has the same 90% interval."""
    return max(float(np.quantile(np.abs(misses_k), 0.9)) / Z90, 0.5)
