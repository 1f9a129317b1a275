"""Fitting a balance's coefficients, within their physical bounds."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

import numpy as np
from scipy.optimize import lsq_linear

from meltgate.learning.network import Array
from meltgate_plugins.bath.units import Coefficient, Terms

_FEWEST_USES = 10


def fit_coefficients(
    steps: Sequence[tuple[Terms, float]],
    table: Mapping[str, Coefficient],
    fixed: Mapping[str, float] = {},
    steered: Collection[str] = (),
) -> dict[str, float]:
    """Each step has its terms and the change that was measured.

    Operators steer by what they see and the records lack, so for a whole stay plain regression gets
    the effect of a `steered` lever wrong. It is then taken from within what the records allow.
    """
    names = list(table)
    quantities = np.array([[terms.get(name, 0.0) for name in names] for terms, _ in steps])
    changes = np.array([change for _, change in steps])
    known = dict(fixed)
    for name in steered:
        place = names.index(name)
        known.setdefault(name, _bracketed(quantities, changes, place, table[name]))
    free = [place for place, name in enumerate(names) if name not in known]
    rest = changes - quantities @ [known.get(name, 0.0) for name in names]
    fitted = _least_absolute(quantities[:, free], rest, [table[names[place]] for place in free])
    return {name: known.get(name, 0.0) for name in names} | dict(
        zip(np.array(names)[free].tolist(), fitted.tolist(), strict=True)
    )


def unnamed_prior(amounts: Array, heats: bool) -> Coefficient:
    """With no unit to go by, bound what the usual amount between two probes can do."""
    dose = float(np.median(np.abs(amounts[amounts != 0]))) if amounts.any() else inf
    if dose == inf:
        return Coefficient(0, -1e-9, 1e-9)
    if heats:
        return Coefficient(
            15 / dose, 1 / dose, 400 / dose, meaning="Heating, in the plant's own unit"
        )
    return Coefficient(-1 / dose, -20 / dose, 6 / dose, meaning="An addition with no known name")


def _least_absolute(quantities: Array, changes: Array, priors: Sequence[Coefficient]) -> Array:
    """Reweighted least squares. What the records can't tell apart stays near the textbook."""
    usual, low, high = np.array([prior[:3] for prior in priors], dtype=float).T
    sigma = (high - low) / 8
    design, missed = quantities * sigma, changes - quantities @ usual
    bounds = ((low - usual) / sigma, (high - usual) / sigma)
    shifts = np.zeros(len(priors))
    for _ in range(20):
        left = missed - design @ shifts
        scatter = max(float(np.median(np.abs(left))), 1.0)
        weights = 1 / (scatter * np.hypot(left, scatter / 2))
        root = np.linalg.cholesky((design.T * weights) @ design + np.eye(len(priors)))
        target = np.linalg.solve(root, (design.T * weights) @ missed)
        shifts = lsq_linear(root.T, target, bounds, method="bvls").x
    fitted: Array = np.clip(usual + sigma * shifts, low, high)
    return fitted


def _bracketed(quantities: Array, changes: Array, place: int, prior: Coefficient) -> float:
    """A lever's effect lies between the slope of the change on it, and the reverse slope.

    Between those two, and within its bounds, it is as near the textbook as the textbook is sure.
    """
    others = np.column_stack([np.delete(quantities, place, axis=1), np.ones(len(changes))])
    both = np.column_stack([quantities[:, place], changes])
    if np.count_nonzero(both[:, 0] - np.median(both[:, 0])) < _FEWEST_USES:
        return prior.textbook
    kept = np.ones(len(changes), bool)
    for _ in range(3):
        left = both - others @ np.linalg.lstsq(others[kept], both[kept], rcond=None)[0]
        # A false dip may stand out only once the lever's own effect is taken away.
        slope = left[kept, 0] @ left[kept, 1] / (left[kept, 0] @ left[kept, 0] or 1.0)
        sizes = np.abs(np.column_stack([left, left[:, 1] - slope * left[:, 0]]))
        kept = (sizes <= 2 * np.quantile(sizes, 0.95, axis=0)).all(axis=1)
    (lever, shared), (_, change) = np.cov(left[kept].T)
    if shared <= 0:
        return prior.textbook
    low, high = np.clip([shared / lever, change / shared], prior.low, prior.high)
    if not prior.unit:
        return float(np.sqrt(low * high))
    values = np.linspace(low, high, 50)
    nearness = np.exp(-0.5 * ((values - prior.textbook) * 4 / (prior.high - prior.low)) ** 2)
    return float(values @ nearness / nearness.sum())
