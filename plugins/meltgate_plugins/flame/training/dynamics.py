"""Fitting the end-blow kinetics to pairs of measurements, and filling in between them."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Quantity
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.training.kinetics import Pair, fitted_kinetics, spread_of
from meltgate_plugins.flame.bands import Array
from meltgate_plugins.flame.process import OXYGEN
from meltgate_plugins.flame.training.examples import MOST_PROBES, Example

WIRED_SHARE = 0.9
"""A signal counts as wired if it is there in this share of the rows."""
_LAST_SHARE, _SUBLANCE_SHARE = 0.3, 0.17
"""Of a blow: the part in which probes count, and the part that usually follows a sublance."""


def fit_kinetics(examples: Sequence[Example]) -> Kinetics:
    kinetics = _textbook(examples)
    pairs = {q: [p for e in examples for p in _pairs(e, q, kinetics)] for q in QUANTITIES}
    return fitted_kinetics(kinetics, pairs)


def filled(example: Example, quantity: Quantity, kinetics: Kinetics) -> Array:
    """A value for every row: the labels, and the kinetics' course before and between them."""
    known = example.labelled(quantity)
    values, progress = example.labels[quantity.name], example.column(kinetics.clock)
    if not 0 < len(known) <= MOST_PROBES or np.isnan(progress[known]).any():
        return values
    melted_kg = np.nan_to_num(example.column("melted_coolant_kg"))

    def course(start: int, rows: range) -> Array:
        level, steps = quantity.level(values[start]), (progress - progress[start]).tolist()
        chills = (melted_kg - melted_kg[start]).tolist()
        return np.array([kinetics.after(quantity, level, steps[r], chills[r]) for r in rows])

    levels = np.full(len(values), np.nan)
    levels[: known[0] + 1] = course(known[0], range(known[0] + 1))
    for start, end in itertools.pairwise(known):
        onward = course(start, range(start, end + 1))
        miss = quantity.level(values[end]) - onward[-1]
        levels[start : end + 1] = onward + miss * np.linspace(0, 1, len(onward))
    # The kinetics are those of the blow's end: followed back, they run past any real charge.
    lowest, highest = (1300, np.inf) if quantity is TEMPERATURE else (0, 4.5)
    return np.asarray(np.clip(np.exp(levels) if quantity.logarithmic else levels, lowest, highest))


def _textbook(examples: Sequence[Example]) -> Kinetics:
    """With the plant's own length of blow."""
    wired = np.isfinite(np.concatenate([e.column(OXYGEN) for e in examples])).mean() >= WIRED_SHARE
    clock: Literal["oxygen_nm3", "blown_s"] = "oxygen_nm3" if wired else "blown_s"
    ends = np.array([e.column(clock)[e.first_stop] for e in examples])
    end = max(float(np.nanmedian(ends)), 1.0)
    return Kinetics.from_textbook(clock, end, spread_of(ends - end))


def _pairs(example: Example, quantity: Quantity, kinetics: Kinetics) -> list[Pair]:
    """From the last part of the blow. Where every frame has a label, two stand for them."""
    progress, melted_kg = example.column(kinetics.clock), example.column("melted_coolant_kg")
    rows = example.labelled(quantity)
    dense = len(rows) > MOST_PROBES
    rows = rows[progress[rows] >= (1 - (_SUBLANCE_SHARE if dense else _LAST_SHARE)) * progress[-1]]
    rows = rows[[0, -1]] if dense and len(rows) else rows
    level = {row: quantity.level(example.labels[quantity.name][row]) for row in rows}
    return [
        Pair(
            level[a],
            level[b],
            progress[b] - progress[a],
            np.nan_to_num(melted_kg[b] - melted_kg[a]),
        )
        for a, b in itertools.combinations(rows, 2)
        if progress[b] > progress[a]
    ]
