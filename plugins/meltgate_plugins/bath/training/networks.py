"""Fitting a soft sensor's network: robust, small, and forward in time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import PROBES, Role
from meltgate.learning.fitting import fit_robust
from meltgate.learning.network import Array, Network, mean_of
from meltgate_plugins.bath.checks import is_age
from meltgate_plugins.bath.encoding import (
    DERIVED,
    Encoded,
    Encoding,
    Label,
    Past,
    Scale,
    family,
    spelling,
)
from meltgate_plugins.bath.monitor import Correction, Corrector, Lesson
from meltgate_plugins.bath.sensors import Question

Asked = list[tuple[Question, float | None]]
"""One heat's questions, each with what came true."""
Settings = dict[str, float]

PENALTIES = (0.3, 1.0, 3.0, 10.0, 25.0, 60.0, 150.0)
"""Weight decay times the number of rows, so that a choice holds as the records grow."""
LINEAR_SHARES = (2.0, 0.2)
"""The linear path's decay, as a multiple of the hidden layer's."""
AGILITIES = (0.1, 0.3, 1.0, 3.0)
MEMBERS, TRIAL_MEMBERS = 8, 2
_HIDDEN, _MORE_HIDDEN, _MANY_ROWS = 8, 20, 2500
_COMMON_FROM_HEATS, _MOST_COMMON = 5, 40
_SHRINKAGE_HEATS = 8
_RIDGE = 5.0
_MARGIN = 0.2
"""How far past its usual range, as a share of that range, an input is followed before clipping."""
_BETWEEN_WEIGHT = 0.2
"""What a moment between probes counts for, beside a probe."""


@dataclass(frozen=True)
class Task:
    """What a network is to learn from."""

    numbers: Sequence[str]
    labels: Sequence[str] = ()
    logarithmic: bool = False
    signs: Mapping[str, int] = field(default_factory=dict)
    slopes: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    course: bool = False
    """A heat has a question at each probe."""
    remembers: bool = True
    seed: int = 0

    def wanted(self, question: Question, result: float) -> float:
        """What the network should add to the question's base."""
        known = (
            s * (v - centre)
            for n, (s, centre) in self.slopes.items()
            if isinstance(v := question.row.get(n), float)
        )
        return result - question.base - sum(known)


class Rows(NamedTuple):
    """Heats as a network takes them, in order. Questions with no result are left out."""

    inputs: Array
    target: Array
    """Scaled."""
    heats: Array
    """Each row's heat, by its place."""
    encoded: list[Encoded]
    questions: list[Question]
    pasts: list[Past]
    believed: NDArray[np.bool_]
    """False for a result that is taken for a false dip."""


class Fit(NamedTuple):
    encoding: Encoding
    network: Network
    rows: Rows
    noise: float
    """In the scaled target."""


def encode(task: Task, encoding: Encoding, heats: Sequence[Asked]) -> Rows:
    """No row depends on its own heat's result, or on any later heat."""
    past, target = Past(), encoding.target
    levels: list[float] = []
    encodeds, places, questions, pasts, believed = [], [], [], [], []
    for place, asked in enumerate(heats):
        first, grade = len(levels), past.grade or ""
        for question, result in asked:
            encoded = encoding.encode(question.row, past)
            grade = encoded.grade
            if result is not None:
                encodeds.append(encoded)
                levels.append(task.wanted(question, result))
                places.append(place)
                questions.append(question)
                pasts.append(past)
        own = levels[first:]
        past = encoding.after(
            past, grade, (math.exp(own[0]) if task.logarithmic else own[0]) if own else None
        )
        believed += [task.course or past.results[-1] is not None] * len(own)
    inputs, scaled = (
        np.array([each.inputs for each in encodeds]),
        (np.array(levels) - target.centre) / target.spread,
    )
    return Rows(inputs, scaled, np.array(places), encodeds, questions, pasts, np.array(believed))


class Trainer:
    """Fits networks of several settings to one set of heats."""

    def __init__(
        self, task: Task, heats: Sequence[Asked], between: Sequence[tuple[Question, float]] = ()
    ) -> None:
        self.task, self.encoding = task, _encoding(task, heats)
        self.rows = encode(task, self.encoding, heats)
        kept = self.rows.believed
        self._inputs, self._target = self.rows.inputs[kept], self.rows.target[kept]
        self._weights = np.ones(len(self._target))
        self._count = len(self._target)
        if between:
            extra = encode(task, self.encoding, [[each] for each in between])
            self._inputs, self._target = (
                np.vstack([self._inputs, extra.inputs]),
                np.append(self._target, extra.target),
            )
            self._weights = np.append(self._weights, np.full(len(between), _BETWEEN_WEIGHT))
        self._signs = np.zeros(self._inputs.shape[1])
        self._signs[: len(self.encoding.numbers)] = [
            task.signs.get(n, 0) for n in self.encoding.numbers
        ]

    def fit(self, settings: Settings, members: int) -> Fit:
        inputs, rng = self._inputs, np.random.default_rng(self.task.seed)
        decay = settings["penalty"] / self._count

        def member(emphasis: Array) -> Network:
            network = fit_robust(
                inputs * emphasis,
                self._target,
                hidden=_HIDDEN
                if self._count < _MANY_ROWS or not self.task.course
                else _MORE_HIDDEN,
                decay=decay,
                skip_decay=settings["linear"] * decay,
                knee=0.1 if self.task.course else 0.5,
                weights=self._weights,
                rng=rng,
                iterations=120,
                signs=self._signs,
            )
            hidden, skip = (
                w * emphasis[:, None] for w in (network.hidden_weights, network.skip_weights)
            )
            return replace(network, hidden_weights=hidden, skip_weights=skip)

        emphasis = _emphasis(member(np.ones(inputs.shape[1])), inputs, len(self.encoding.numbers))
        network = mean_of([member(emphasis) for _ in range(members)])
        missed = network(self.rows.inputs)[:, 0] - self.rows.target
        return Fit(
            self.encoding, network, self.rows, max(1.5 * float(np.median(np.abs(missed))), 0.01)
        )


def corrected_errors(task: Task, fit: Fit, rows: Rows, agility: float) -> Array:
    """The forecasts less the results, scaled, as the online correction follows the heats."""
    encoding, missed = fit.encoding, (rows.target - fit.network(rows.inputs)[:, 0]) / fit.noise
    slopes = [name not in task.signs for name in encoding.numbers] if not task.course else []
    corrector, state, added = (
        Corrector(slopes, encoding.offsets, agility),
        Correction(),
        np.zeros(len(missed)),
    )
    starts = np.flatnonzero(np.diff(rows.heats, prepend=-1)).tolist()
    for first, end in zip(starts, [*starts[1:], len(missed)], strict=True):
        inputs, slots, *_ = rows.encoded[first]
        added[first:end] = corrector.added(state, inputs, slots)
        lesson = Lesson(
            0.0, "", inputs[: corrector.slopes].tolist(), slots, float(missed[first:end].mean())
        )
        state = corrector.after(state, lesson if rows.believed[first] else None)
    return np.asarray((added - missed) * fit.noise)


class Validation:
    """Networks fitted to earlier heats, and tried on the next ones."""

    def __init__(self, task: Task, heats: Sequence[Asked], shares: Sequence[float]) -> None:
        measured = [place for place, asked in enumerate(heats) if asked and asked[0][1] is not None]
        edges = [*(measured[int(share * len(measured))] for share in shares), len(heats)]
        self._task = task
        self._trainers = [Trainer(task, heats[:first]) for first in edges[:-1]]
        self._later = [
            encode(task, trainer.encoding, heats[first:last])
            for trainer, first, last in zip(self._trainers, edges, edges[1:], strict=False)
        ]
        self._fits = cache(self._fitted)

    def errors(self, settings: Settings) -> list[tuple[Rows, Array]]:
        """For each fold, in the target's own scale."""
        fits = self._fits(settings["penalty"], settings["linear"])
        return [
            (
                rows,
                corrected_errors(self._task, fit, rows, settings["agility"])
                * fit.encoding.target.spread,
            )
            for fit, rows in zip(fits, self._later, strict=True)
        ]

    def best_settings(self) -> Settings:
        """The penalty is searched downhill from the middle of its range."""

        @cache
        def error(penalty: float, linear: float = LINEAR_SHARES[0], agility: float = 1.0) -> float:
            folds = self.errors({"penalty": penalty, "linear": linear, "agility": agility})
            return float(sum(np.abs(errors).sum() for _, errors in folds))

        place = len(PENALTIES) // 2
        for step in (1, -1):
            while 0 <= place + step < len(PENALTIES) and error(PENALTIES[place + step]) < error(
                PENALTIES[place]
            ):
                place += step
        penalty = PENALTIES[place]
        linear = min(LINEAR_SHARES, key=lambda linear: error(penalty, linear))
        return {
            "penalty": penalty,
            "linear": linear,
            "agility": min(AGILITIES, key=lambda a: error(penalty, linear, a)),
        }

    def _fitted(self, penalty: float, linear: float) -> list[Fit]:
        return [
            each.fit({"penalty": penalty, "linear": linear}, TRIAL_MEMBERS)
            for each in self._trainers
        ]


def _emphasis(scout: Network, rows: Array, numbers: int) -> Array:
    """A scale for each input that eases the decay on those that a first network leant on."""
    slopes = (1 - scout.hidden(rows) ** 2) * scout.output_weights.T @ scout.hidden_weights.T
    pull = np.sqrt(np.mean((slopes + scout.skip_weights.T) ** 2, axis=0)) + 1e-6
    emphasis: Array = np.sqrt(pull / pull[: numbers or None].mean()).clip(0.1, 3)
    return emphasis


def columns_of(questions: Sequence[Question], names: Sequence[str]) -> Array:
    """NaN where a number is missing."""
    rows = [
        [v if type(v := q.row.get(name)) is float else np.nan for name in names] for q in questions
    ]
    return np.array(rows, float).reshape(len(questions), len(names))


def _encoding(task: Task, heats: Sequence[Asked]) -> Encoding:
    known = [
        (q, task.wanted(q, result)) for asked in heats for q, result in asked if result is not None
    ]
    questions, plain = [q for q, _ in known], np.array([level for _, level in known])
    low, high = np.quantile(plain, [0.005, 0.995])
    centre, spread = float(np.median(plain)), float(plain.clip(low, high).std()) or 1.0
    limits = np.array([low, high]) + np.array([-0.25, 0.5]) * (high - low)
    scaled = (plain.clip(*limits) - centre) / spread
    limits = np.exp(limits) if task.logarithmic else limits
    columns = dict(zip(task.numbers, columns_of(questions, task.numbers).T, strict=True))
    typical = {
        n: float(np.nanquantile(c, 0.5, method="nearest")) if np.isfinite(c).any() else 0.0
        for n, c in columns.items()
    }
    filled = {
        name: np.where(np.isnan(column), typical[name], column) for name, column in columns.items()
    }
    for name, (first, combine, second) in DERIVED.items():
        if first in typical and second in typical:
            filled[name] = np.array(list(map(combine, filled[first], filled[second])))
    texts = {
        n: np.array([spelling(q.row.get(n, "")) for q in questions], object) for n in task.labels
    }
    scales = {name: _scale(name, values) for name, values in filled.items()}
    return Encoding(
        numbers=scales,
        typical=typical,
        stand_ins=_stand_ins(scales, filled, columns),
        labels={name: _label(each, scaled) for name, each in texts.items()},
        target=Scale(centre=centre, spread=spread, low=limits[0], high=limits[1]),
        logarithmic=task.logarithmic,
        remembers=task.remembers,
    )


def _stand_ins(
    scales: Mapping[str, Scale], filled: Mapping[str, Array], given: Mapping[str, Array]
) -> dict[str, tuple[float, ...]]:
    """A ridge regression for each in-process probe. A network leans on one so hard that a merely
    typical value in its place would spoil the forecast for a heat that has none.
    """
    probes = np.array([name in PROBES and PROBES[name][0] is Role.PROCESS for name in scales])
    if not probes.any():
        return {}
    numbers = np.column_stack(
        [(filled[n].clip(s.low, s.high) - s.centre) / s.spread for n, s in scales.items()]
    )
    others, found = np.column_stack([numbers * ~probes, np.ones(len(numbers))]), {}
    for place, name in enumerate(scales):
        if probes[place]:
            taken = np.isfinite(given[name])
            gram = others[taken].T @ others[taken] + _RIDGE * np.eye(others.shape[1])
            found[name] = tuple(np.linalg.solve(gram, numbers[taken, place] @ others[taken]))
    return found


def _scale(name: str, values: Array) -> Scale:
    low, high = np.quantile(values, [0.005, 0.995])
    if low == high:
        low, high = values.min(), values.max()
    clipped = values.clip(low, high)
    # A rare addition has next to no deviation, and would shout down every other input when made.
    spread = max(clipped.std(), (high - low) / 12) or 1.0
    margin = 0.0 if is_age(name) else _MARGIN * (high - low)
    return Scale(centre=clipped.mean(), spread=spread, low=low - margin, high=high + margin)


def _label(texts: Array, scaled: Array) -> Label:
    texts, scaled = texts[texts != ""], scaled[texts != ""]
    kin = np.array([family(text) for text in texts], object)
    families = _shrunk_means(kin, scaled)
    own = _shrunk_means(texts, scaled - [families[name] for name in kin])
    ranked = Counter(texts).most_common(_MOST_COMMON)
    return Label(
        common=tuple(name for name, count in ranked if count >= _COMMON_FROM_HEATS),
        effects={name: families[family(name)] + effect for name, effect in own.items()},
        families=families,
    )


def _shrunk_means(texts: Array, scaled: Array) -> dict[str, float]:
    names, places, counts = np.unique(texts, return_inverse=True, return_counts=True)
    means = np.bincount(places, scaled) / (counts + _SHRINKAGE_HEATS)
    return dict(zip(names, means.tolist(), strict=True))
