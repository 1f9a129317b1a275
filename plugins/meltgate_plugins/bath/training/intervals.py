"""Setting a 90% interval from errors on heats that the network had not seen."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from meltgate.learning.network import Array
from meltgate_plugins.bath.encoding import Past
from meltgate_plugins.bath.monitor import COVERAGE
from meltgate_plugins.bath.sensors import ALWAYS, UNMEASURED, without
from meltgate_plugins.bath.training.networks import Fit

_LEAST_PART = 0.2
"""Whatever is unknown adds at least this share of the usual half-width, in quadrature."""
_BLANKED_ROWS = 200


def half_width(errors: Array) -> float:
    """What nine in ten of these stay within."""
    # A new heat is as likely to take any rank among these, the highest included.
    return float(np.quantile(np.abs(errors), min(COVERAGE * (1 + 1 / len(errors)), 1.0)))


def fit_doubts(
    doubts: Sequence[Mapping[str, float]],
    errors: Array,
    fixed: Mapping[str, float] = {},
    known: Array | float = 0.0,
) -> dict[str, float]:
    """Quantile regression of the errors' sizes, with weights that can't be negative.

    `fixed` are weights that are settled already, and `known` adds to each squared half-width.
    """
    names = [
        n
        for n in dict.fromkeys(n for each in doubts for n, d in each.items() if d)
        if n not in fixed
    ]
    sources = np.array([[each.get(name, 0.0) for name in names] for each in doubts])
    known = known + np.array(
        [sum(fixed.get(n, 0.0) * d for n, d in each.items()) for each in doubts]
    )
    scale = half_width(errors) or 1.0
    sizes = np.abs(errors) / scale
    usual = np.array([column[column > 0].mean() for column in sources.T])
    start = np.log(np.where(np.array(names) == ALWAYS, 0.5, 0.5 / len(names)) / usual)

    def loss(logs: Array) -> tuple[float, Array]:
        parts = sources * np.exp(logs)
        half = np.sqrt(parts.sum(axis=1) + known / scale**2 + 1e-9)
        slope, strayed = (sizes <= half) - COVERAGE, logs - start
        return slope @ (half - sizes) + strayed @ strayed / 40, (
            slope / (2 * half)
        ) @ parts + strayed / 20

    bounds = np.column_stack([start - 6, start + 4])
    weights = np.exp(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x) * scale**2
    own = sources @ weights + 1e-12
    needed = np.quantile((errors**2 - known) / own, min(COVERAGE * (1 + 1 / len(errors)), 1.0))
    return {**fixed, **dict(zip(names, (weights * max(needed, 0.25)).tolist(), strict=True))}


def doubts_of_blanks(fit: Fit, names: Sequence[str], usual_half_width: float) -> dict[str, float]:
    """How far answers move without each of these inputs, and without the last heats' results."""
    rows, encoding = fit.rows, fit.encoding
    sample = list(zip(rows.questions, rows.pasts, strict=True))[-_BLANKED_ROWS:]
    whole = fit.network(rows.inputs[-len(sample) :])[:, 0]

    def moved(inputs: Sequence[Array]) -> float:
        changes = (fit.network(np.array(inputs))[:, 0] - whole) * encoding.target.spread
        return max(half_width(changes), _LEAST_PART * usual_half_width) ** 2

    found = {
        without(name): moved(
            [encoding.encode({**q.row, name: ""}, past).inputs for q, past in sample]
        )
        for name in names
    }
    if encoding.remembers:
        blank = [
            encoding.encode(q.row, Past(grade=past.grade, run=past.run)).inputs
            for q, past in sample
        ]
        found[UNMEASURED] = moved(blank) / 2
    return found
