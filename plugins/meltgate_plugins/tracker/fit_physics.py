"""Fitting the heat balance and the probe filter to a plant's stays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf

import numpy as np
from scipy.optimize import lsq_linear, minimize

from meltgate.api import SIGNALS, Stage
from meltgate.learning.network import Array
from meltgate_plugins.ladle.balance import STAGE_COEFFICIENTS, USUAL_STEEL_T, Coefficient
from meltgate_plugins.tracker.belief import Belief, Noise
from meltgate_plugins.tracker.ledger import ENERGIES, KWH, Entry, Ledger
from meltgate_plugins.tracker.track import History

Probed = list[tuple[Entry, float]]
"""A stay's probes in °C, each with the ledger's entry at its time."""
_KNEE_K, _SCATTER_K = 1.5, 3.0
_NOISE_STAYS = 500
"""The filter has eight numbers, which the latest so many stays settle well enough."""
_NOISE_BOUNDS = {
    "probe": (0.25, 100),
    "poor_share": (0.005, 0.3),
    "poor": (100, 2500),
    "upset_share": (0.002, 0.2),
    "per_min": (0.01, 30),
    "per_heating_k": (0.01, 10),
    "per_additions_k": (0.01, 30),
}


def fit_ledger(histories: Sequence[History], stage: Stage) -> Ledger:
    """Least absolute error over the changes from probe to probe, within the physical bounds."""
    ledger = _survey(histories, stage)
    steps = [step for stay in _entries(histories, ledger) for step in pairwise(stay)]
    names = list(ledger.coefficients)
    quantities = np.array(
        [[b.terms.get(n, 0.0) - a.terms.get(n, 0.0) for n in names] for (a, _), (b, _) in steps]
    )
    changes_k = np.array([after - before for (_, before), (_, after) in steps])
    priors = [
        STAGE_COEFFICIENTS[stage].get(name) or _own_prior(column, name == ledger.energy)
        for name, column in zip(names, quantities.T, strict=True)
    ]
    fitted = _bounded_fit(quantities, changes_k, priors)
    return replace(ledger, coefficients=dict(zip(names, fitted.tolist(), strict=True)))


def fit_filter(histories: Sequence[History], ledger: Ledger) -> tuple[Belief, Noise]:
    """What heats arrive with, and the noise under which their probes are likeliest."""
    stays = _entries(histories, ledger)
    levels_c = np.array([stay[0][1] - stay[0][0].change_k for stay in stays])
    low, middle, high = np.quantile(levels_c, [0.05, 0.5, 0.95]).tolist()
    arrival = Belief(middle, max((high - low) / 3.29, 5.0) ** 2)
    stays = stays[-_NOISE_STAYS:]

    def noise_of(numbers: Array) -> Noise:
        sizes = dict(zip(_NOISE_BOUNDS, np.exp(numbers[1:]).tolist(), strict=True))
        return Noise(poor_shift_k=10 * float(numbers[0]), **sizes)

    def misfit(numbers: Array) -> float:
        noise, total = noise_of(numbers), 0.0
        for stay in stays:
            belief, then = arrival, stay[0][0]
            for entry, probe_c in stay:
                carried = Belief(belief.level_c, belief.variance + noise.gained(then, entry))
                (belief, likelihood), then = noise.weigh(carried, probe_c - entry.change_k), entry
                total -= likelihood
        return total / len(stays)

    start = [0.0, *np.log([getattr(Noise(), name) for name in _NOISE_BOUNDS])]
    bounds = [(-6, 1), *np.log(list(_NOISE_BOUNDS.values()))]
    best = minimize(misfit, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 15})
    return arrival, noise_of(best.x)


def _survey(histories: Sequence[History], stage: Stage) -> Ledger:
    """A ledger of the signals that these stays have, with its coefficients yet to be fitted."""
    courses = [history.course for history in histories]
    used = Counter(signal for course in courses for signal in course.signals())
    energy = next((signal for signal in ENERGIES if used[signal] > len(courses) / 10), None)
    powers = [
        series.values[-1] / minutes
        for course in courses
        if (series := course.totals.get(energy or "")) and series.times
        if (minutes := course.arc_min(series.times[-1]))
    ]
    masses = [mass for course in courses if (mass := course.conditions.get("steel_t", 0)) > 0]
    own = [s for s in sorted(used) if s not in SIGNALS or (s == energy and s != KWH)]
    return Ledger(
        stage,
        Ledger.from_textbook(stage).coefficients | dict.fromkeys(own, 0.0),
        {signal: used[signal] / len(courses) for signal in sorted(used)},
        energy,
        float(np.median(powers)) if powers else None,
        float(np.median(masses)) if masses else USUAL_STEEL_T,
    )


def _entries(histories: Sequence[History], ledger: Ledger) -> list[Probed]:
    return [[(ledger.entry(h.course, d.time), d.value_c) for d in h.dips] for h in histories]


def _own_prior(amounts: Array, is_energy: bool) -> Coefficient:
    """With no unit to go by, bound what the usual amount between two probes can do."""
    dose = float(np.median(np.abs(amounts[amounts != 0]))) if amounts.any() else inf
    if dose == inf:
        return Coefficient(0, -1e-9, 1e-9, "", "It never changed between two probes")
    if is_energy:
        return Coefficient(15 / dose, 1 / dose, 150 / dose, "", "Heating")
    return Coefficient(-1 / dose, -20 / dose, 6 / dose, "", "An unnamed addition")


def _bounded_fit(quantities: Array, changes_k: Array, priors: Sequence[Coefficient]) -> Array:
    """Reweighted least squares. What the records can't tell apart stays near its prior."""
    usual, low, high = np.array([prior[:3] for prior in priors], dtype=float).T
    sigma = (high - low) / 8
    design, missed_k = quantities * sigma, changes_k - quantities @ usual
    bounds = ((low - usual) / sigma, (high - usual) / sigma)
    shifts = np.zeros(len(priors))
    for _ in range(20):
        weights = 1 / (_SCATTER_K * np.hypot(missed_k - design @ shifts, _KNEE_K))
        root = np.linalg.cholesky((design.T * weights) @ design + np.eye(len(priors)))
        target = np.linalg.solve(root, (design.T * weights) @ missed_k)
        shifts = lsq_linear(root.T, target, bounds, method="bvls").x
    fitted: Array = np.clip(usual + sigma * shifts, low, high)
    return fitted
