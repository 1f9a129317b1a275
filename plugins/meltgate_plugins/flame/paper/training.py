"""The paper's chain, from BEADS to the two networks, but judged on later heats."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.learning.fitting import fit_momentum
from meltgate.learning.network import Array, Network
from meltgate_plugins.bath.belief import QUANTITIES, Quantity
from meltgate_plugins.flame.model import (
    PROCESS_COLUMNS,
    Details,
    Inputs,
    Output,
    View,
    network_name,
)
from meltgate_plugins.flame.paper.channels import PUBLISHED, Channels, lines_of
from meltgate_plugins.flame.paper.reduct import Reduct, discretise, find_reduct
from meltgate_plugins.flame.training.examples import Example, too_few
from meltgate_plugins.flame.training.fitted import Fitted, Outcome
from meltgate_plugins.flame.training.layout import columns_of, extent_of
from meltgate_plugins.replay.blow import PAPER_GRID_NM, Blow

RATES = (0.01, 0.1, 1.0, 10.0)
HIDDEN = (1, 2, 3, 4, 5, 17)
_MOMENTUM = 0.9
_FRAMES_A_HEAT = 60
_REDUCT_ROWS, _GRID_ROWS = 975, 2000
_LEVELS, _DECISION_LEVELS = 4, 3

Choice = tuple[float, int]
"""A learning rate and a number of hidden nodes."""


class Steps(NamedTuple):
    """What each step found, on the heats before those held out."""

    reduct: Reduct | None
    """None if the published channels were used."""
    examples: Sequence[Example]
    grid: dict[Quantity, dict[Choice, float]]
    """The RMSE on the validation rows."""
    shuffled: dict[Quantity, tuple[Array, Array]]
    """Measured and predicted, when frames are split at random as in the paper."""


def with_lines(example: Example, blow: Blow, most: int = _FRAMES_A_HEAT) -> Example:
    """Some of its labelled rows, with the spectrum above its baseline in place of our features."""
    labelled = np.unique(np.concatenate([example.labelled(q) for q in QUANTITIES]))
    step = max(-(-len(labelled) // most), 1)
    rows = np.union1d(labelled[::step], [len(example.frames) - 1])
    frames = list(blow.frames())
    # Single precision halves what a long record takes.
    lines: Any = lines_of(frames[number] for number in example.seen[rows]).astype(np.float32)
    lines[~example.clear[rows]] = np.nan
    return replace(example.only(rows), flame=lines)


def in_bands(examples: Sequence[Example], channels: Sequence[int]) -> list[Example]:
    bands = Channels(channels)
    return [replace(example, flame=bands.of_lines(example.flame)) for example in examples]


def train(
    examples: Sequence[Example], rng: np.random.Generator, published: bool = False
) -> tuple[Outcome, Steps]:
    most = 3 * len(examples) // 4
    reduct = None if published else search_channels(examples[:most], rng)
    channels = PUBLISHED if reduct is None else channels_of(reduct)
    examples = in_bands(examples, channels)

    grid = {q: Fitting(examples[:most], channels).search(q, rng) for q in QUANTITIES}
    choices = {q: min(errors, key=errors.__getitem__) for q, errors in grid.items()}
    judged = Fitting(examples[:most], channels).fitted(choices, rng)
    trials = judged.trials(examples[most:])
    whole = Fitting(examples, channels)
    shuffled = {q: whole.shuffled(q, choices[q], rng) for q in QUANTITIES}
    final = whole.fitted(choices, rng).calibrated(trials)
    return Outcome(final, judged, examples[most:], trials), Steps(
        reduct, examples[:most], grid, shuffled
    )


def within_3_sigma(columns: Array) -> NDArray[np.bool_]:
    """Which values lie within three of their column's standard deviations, by Bessel's formula."""
    return np.asarray(np.abs(columns - columns.mean(axis=0)) <= 3 * columns.std(axis=0, ddof=1))


def search_channels(examples: Sequence[Example], rng: np.random.Generator) -> Reduct:
    labels = np.array([np.concatenate([e.labels[q.name] for e in examples]) for q in QUANTITIES]).T
    lines = np.vstack([e.flame for e in examples])
    rows = np.flatnonzero(np.isfinite(lines[:, 0]) & np.isfinite(labels).any(axis=1))
    rows = rng.permutation(rows)[:_REDUCT_ROWS]
    # The decision is the pair of classes, where a missing label is a class of its own.
    classes = np.full((len(rows), len(QUANTITIES)), _DECISION_LEVELS)
    for values, column in zip(labels[rows].T, classes.T, strict=True):
        if (known := np.isfinite(values)).any():
            column[known] = discretise(values[known], _DECISION_LEVELS)
    return find_reduct(discretise(lines[rows], _LEVELS), classes @ [1, _DECISION_LEVELS + 1], rng)


def channels_of(reduct: Reduct) -> tuple[int, ...]:
    """Counted from 1. Labels that never vary need no channel, but a network needs one."""
    return tuple(attribute + 1 for attribute in reduct.attributes or [0])


class Fitting:
    """The heats' frames, less outliers, scaled to ±1."""

    def __init__(self, examples: Sequence[Example], channels: tuple[int, ...]) -> None:
        rows = np.vstack([np.hstack([e.flame, e.process]) for e in examples])
        kept = np.flatnonzero(np.isfinite(rows[:, 0]))
        kept = kept[within_3_sigma(rows[kept, : len(channels)]).all(axis=1)]
        self._rows = rows[kept]
        self._labels = {
            q: np.concatenate([e.labels[q.name] for e in examples])[kept] for q in QUANTITIES
        }
        for quantity, values in self._labels.items():
            if np.isfinite(values).sum() < 3:
                raise too_few(quantity)
        names = [
            *(f"{PAPER_GRID_NM[channel - 1]:.1f} nm" for channel in channels),
            *PROCESS_COLUMNS,
        ]
        self._details = Details(
            channels=channels,
            columns=tuple(
                column.model_copy(update=_to_one(column.low, column.high))
                for column in columns_of(self._rows, names, self._rows)
            ),
            views={View.FLAME: tuple(range(len(channels)))},
            outputs={
                network_name(View.FLAME, q): Output(**_to_one(np.nanmin(values), np.nanmax(values)))
                for q, values in self._labels.items()
            },
            **extent_of(examples),
        )
        self._inputs = Inputs(self._details.columns).scaled(self._rows)[:, : len(channels)]

    def search(self, quantity: Quantity, rng: np.random.Generator) -> dict[Choice, float]:
        rows = self._labelled(quantity)
        rows = rows[:: -(-len(rows) // _GRID_ROWS)]
        return {
            choice: self._fit(quantity, rows, choice, rng)[1]
            for choice in itertools.product(RATES, HIDDEN)
        }

    def fitted(self, choices: dict[Quantity, Choice], rng: np.random.Generator) -> Fitted:
        networks = {
            network_name(View.FLAME, q): self._best(q, self._labelled(q), choices[q], rng)
            for q in QUANTITIES
        }
        return Fitted(self._details, networks, self._rows)

    def shuffled(
        self, quantity: Quantity, choice: Choice, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        rows = rng.permutation(self._labelled(quantity))
        test, rest = np.split(rows, [len(rows) // 3])
        network = self._best(quantity, rest, choice, rng)
        predicted = self._output(quantity).values(network(self._inputs[test]))[:, 0]
        return self._labels[quantity][test], predicted

    def _labelled(self, quantity: Quantity) -> NDArray[np.intp]:
        return np.flatnonzero(np.isfinite(self._labels[quantity]))

    def _output(self, quantity: Quantity) -> Output:
        return self._details.outputs[network_name(View.FLAME, quantity)]

    def _best(
        self, quantity: Quantity, rows: NDArray[np.intp], choice: Choice, rng: np.random.Generator
    ) -> Network:
        """The best of three starts, since one at a high rate may diverge."""
        return min((self._fit(quantity, rows, choice, rng) for _ in range(3)), key=lambda f: f[1])[
            0
        ]

    def _fit(
        self, quantity: Quantity, rows: NDArray[np.intp], choice: Choice, rng: np.random.Generator
    ) -> tuple[Network, float]:
        """The last fifth of the rows decides when to stop. Also the RMSE on those."""
        output, (rate, hidden) = self._output(quantity), choice
        target = output.scaled(self._labels[quantity])
        fit, check = np.split(rows, [4 * len(rows) // 5])
        network = fit_momentum(
            self._inputs[fit],
            target[fit],
            hidden=hidden,
            rate=rate,
            momentum=_MOMENTUM,
            rng=rng,
            validation=(self._inputs[check], target[check]),
        )
        errors = network(self._inputs[check])[:, 0] - target[check]
        return network, output.scale * float(np.sqrt(np.mean(errors**2)))


def _to_one(low: float, high: float) -> dict[str, Any]:
    return {"centre": (low + high) / 2, "scale": (high - low) / 2 or 1.0}
