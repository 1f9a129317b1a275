"""Fitting one target forward in time.

Settings are chosen inside the first three quarters of the heats. A model fitted to those is scored
once on the last quarter. The model that ships is then fitted to all of them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meltgate.api import UserError
from meltgate.bundles import Input, Runner, Target
from meltgate.learning.tflite import Quantisation, export
from meltgate_plugins.endpoint import paper_method
from meltgate_plugins.endpoint.assessment import Assessment, assess
from meltgate_plugins.endpoint.columns import describe
from meltgate_plugins.endpoint.details import Calibration
from meltgate_plugins.endpoint.features import Past, encode, to_units
from meltgate_plugins.endpoint.forecaster import Forecaster
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.intervals import calibrate
from meltgate_plugins.endpoint.methods import Fit, Method, Task, split
from meltgate_plugins.endpoint.quantities import Array

_FITTED_SHARE = 0.75
_GAPPY = 0.2
_FOLD_SHARES = (0.5, 0.75)
_TRIAL_HEATS = 6000
"""Settings are chosen, and the baseline fitted, on no more than this many of the latest heats."""


class Trained(NamedTuple):
    target: Target
    calibration: Calibration
    network: bytes
    assessment: Assessment
    baseline: tuple[Calibration, bytes] | None
    """The paper's method on the same heats, for `evaluate` to compare with."""


def train_target(
    method: Method, task: Task, heats: Heats, inputs: Sequence[Input], quantisation: Quantisation
) -> Trained:
    quantity = task.quantity
    cut = split(heats, quantity, _FITTED_SHARE)
    earlier, held_out = heats[:cut], heats[cut:]
    recent = earlier[-_TRIAL_HEATS:]
    edges = [*(split(recent, quantity, share) for share in _FOLD_SHARES), len(recent)]
    folds = [(recent[:first], recent[first:last]) for first, last in pairwise(edges)]
    settings = method.choose(task, folds)
    trials = [(method.fit(task, before, settings), after) for before, after in folds]

    then = describe(earlier, [each.name for each in inputs if each.known == "end"])
    tested = calibrate(method.fit(task, earlier, settings), earlier, trials, then)
    # Scored through the interpreter, so that the scores hold what quantisation costs.
    runner = Runner(_exported(tested, earlier, quantisation)[0])
    rival = None if method is paper_method else _baseline(task, earlier)
    assessment = assess(
        Forecaster(tested.calibration, runner),
        held_out,
        then,
        _median(earlier, task),
        rival.forecaster if rival else None,
    )

    trials = [trials[-1], (tested, held_out)]
    final = calibrate(method.fit(task, heats, settings), heats, trials, inputs)
    network, added = _exported(final, heats, quantisation)
    scores = assessment.scores
    baseline = _baseline(task, heats) if rival else None
    return Trained(
        Target(name=quantity.name, unit=quantity.unit, scores=scores, quantisation_error=added),
        final.calibration.model_copy(
            update={"skilled": assessment.skilled, "median": _median(heats, task)}
        ),
        network,
        assessment,
        (baseline.calibration, _exported(baseline, heats, "residual")[0]) if baseline else None,
    )


def _baseline(task: Task, heats: Heats) -> Fit | None:
    """With its published settings. It drops any heat with a gap, so it is spared gappy inputs."""
    filled = {name: v for name, v in heats.numbers.items() if np.isnan(v).mean() < _GAPPY}
    heats = replace(heats, numbers=filled)[-_TRIAL_HEATS:]
    with suppress(UserError):
        if filled:
            return paper_method.fit(task, heats, paper_method.PUBLISHED[task.stage])
    return None


def _median(heats: Heats, task: Task) -> float:
    results = heats.measured[task.quantity.name]
    return float(np.median(results[task.quantity.possible(results)]))


def _exported(fit: Fit, heats: Heats, quantisation: Quantisation) -> tuple[bytes, float]:
    encoding = fit.calibration.encoding

    def in_units(outputs: Array) -> Array:
        return to_units(encoding, outputs)

    rows = encode(encoding, heats, Past()).rows
    return export(fit.network, rows, in_units, encoding.quantity.unit, quantisation)
