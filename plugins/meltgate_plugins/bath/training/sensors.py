"""From a sensor's examples to its calibration and its network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meltgate.learning.network import Array, Network
from meltgate_plugins.bath.belief import CARBON, Z90, Quantity
from meltgate_plugins.bath.monitor import Learnt
from meltgate_plugins.bath.sensors import ALWAYS, Calibration, Question, SoftSensor
from meltgate_plugins.bath.training import paper
from meltgate_plugins.bath.training.intervals import doubts_of_blanks, fit_doubts, half_width
from meltgate_plugins.bath.training.networks import (
    MEMBERS,
    Asked,
    Settings,
    Task,
    Trainer,
    Validation,
    columns_of,
)

_SEARCHED_ROWS, _FITTED_ROWS = 6000, 20_000
"""Settings are chosen, and networks fitted, on no more than so many of the latest questions."""
_LARGEST_CORRECTION_K = 25.0


class Trained(NamedTuple):
    calibration: Calibration
    network: Network | None = None
    rows: Array = np.empty((0, 0))
    """As the network takes them, to measure what quantisation costs."""


def train_sensor(
    task: Task,
    heats: Sequence[Asked],
    facts: Sequence[str],
    settings: Settings | None,
    between: Sequence[tuple[Question, float]] = (),
) -> Trained:
    """`facts` are the inputs that may be missing. With no `settings`, they are searched for."""
    validation = Validation(
        task, _latest(heats, _SEARCHED_ROWS), (0.75,) if settings or task.course else (0.5, 0.75)
    )
    settings = settings or validation.best_settings()
    fit = Trainer(task, _latest(heats, _FITTED_ROWS), between).fit(settings, MEMBERS)
    spread = fit.encoding.target.spread
    calibration = Calibration(
        encoding=fit.encoding,
        doubts={},
        noise=fit.noise * spread,
        agility=settings["agility"],
        sloped=not task.course,
        signs={name: sign for name, sign in task.signs.items() if name in fit.encoding.numbers},
        slopes=dict(task.slopes),
        bound=_LARGEST_CORRECTION_K if between else None,
        settings=settings,
    )
    sensor, folds = SoftSensor("", calibration), validation.errors(settings)
    doubts = [
        sensor.doubts(question, encoded, Learnt(past))
        for rows, _ in folds
        for question, encoded, past in zip(rows.questions, rows.encoded, rows.pasts, strict=True)
    ]
    errors = np.concatenate([errors for _, errors in folds])
    blanks = doubts_of_blanks(
        fit, [n for n in facts if n in (*task.numbers, *task.labels)], half_width(errors)
    )
    return Trained(
        calibration.but(doubts=fit_doubts(doubts, errors, blanks)), fit.network, fit.rows.inputs
    )


def calibrate_balance(heats: Sequence[Asked]) -> Trained:
    """For a sensor with no network, whose answer is a balance's own."""
    asked = [
        (q, q.base - result)
        for each in _latest(heats, _FITTED_ROWS)
        for q, result in each
        if result is not None
    ]
    errors = np.array([error for _, error in asked])
    known = np.array([Z90**2 * question.variance for question, _ in asked])
    doubts = [
        dict(question.doubts) if "way" in question.doubts else {ALWAYS: 1.0, **question.doubts}
        for question, _ in asked
    ]
    noise = max(1.5 * float(np.median(np.abs(errors))), 0.5)
    return Trained(
        Calibration(doubts=fit_doubts(doubts, errors, known=known), noise=noise, agility=0.3)
    )


def train_as_published(
    stage: str,
    quantity: Quantity,
    names: Sequence[str],
    heats: Sequence[Asked],
    settings: Settings | None,
    seed: int,
) -> Trained:
    """With no `settings`, the hidden layer's size is searched for as the paper does."""
    asked = [(q, r) for each in _latest(heats, _SEARCHED_ROWS) for q, r in each if r is not None]
    rows, levels = columns_of([q for q, _ in asked], names), np.array([level for _, level in asked])
    results, cut = np.exp(levels) if quantity.logarithmic else levels, 3 * len(rows) // 4
    settings = settings or paper.searched(stage, names, rows, results, quantity.band, seed)
    tried = paper.answers(*paper.fit(names, rows[:cut], results[:cut], settings, seed), rows[cut:])
    errors = np.array([quantity.level(value) for value in tried.tolist()]) - levels[cut:]
    encoding, network = paper.fit(names, rows, results, settings, seed)
    calibration = Calibration(
        encoding=encoding,
        doubts={ALWAYS: half_width(errors) ** 2},
        absolute=True,
        logs=quantity is CARBON,
        settings=settings,
    )
    return Trained(calibration, network, paper.scaled(encoding, rows))


def _latest(heats: Sequence[Asked], rows: int) -> Sequence[Asked]:
    counts = np.cumsum([len(asked) for asked in reversed(heats)])
    return heats[len(heats) - int(np.searchsorted(counts, rows, "right")) :]
