"""Fitting the end-blow kinetics to pairs of measurements, and filling in between them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from meltgate_plugins.flame.bands import Array
from meltgate_plugins.flame.beliefs import CARBON, QUANTITIES, TEMPERATURE, Z90, Quantity
from meltgate_plugins.flame.kinetics import Kinetics
from meltgate_plugins.flame.process import OXYGEN, PLAN
from meltgate_plugins.flame.training.examples import LATE_S, MOST_PROBES, Example

WIRED_SHARE = 0.9
"""A signal counts as wired if it is there in this share of the rows."""
_FEWEST_PAIRS = 8
_LAST_SHARE, _SUBLANCE_SHARE = 0.3, 0.17
"""Of a blow: the part in which probes count, and the part that usually follows a sublance."""
_USUAL_MISS = {TEMPERATURE: 8.0, CARBON: 0.2}


class _Pair(NamedTuple):
    before: float
    after: float
    progress: float
    melted_kg: float


def fit_kinetics(examples: Sequence[Example]) -> Kinetics:
    kinetics = _textbook(examples)
    pairs = {q: [p for e in examples for p in _pairs(e, q, kinetics)] for q in QUANTITIES}
    if min(map(len, pairs.values())) < _FEWEST_PAIRS:
        return kinetics
    reach = float(np.median([pair.progress for pair in pairs[CARBON]]))
    kinetics = kinetics.model_copy(update={"fitted": True, "reach": reach})
    for quantity, names in (
        (TEMPERATURE, ("warming_k", "chill_k_per_kg")),
        (CARBON, ("rate_pct", "knee_pct", "floor_pct", "coolant_progress_per_kg")),
    ):
        kinetics = _fitted(kinetics, quantity, names, pairs[quantity])
    return kinetics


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
    """With the plant's own length of blow, and what its operators do about the plan."""
    wired = np.isfinite(np.concatenate([e.column(OXYGEN) for e in examples])).mean() >= WIRED_SHARE
    clock = "oxygen_nm3" if wired else "blown_s"
    ends = np.array([e.column(clock)[e.first_stop] for e in examples])
    end = max(float(np.nanmedian(ends)), 1.0)
    end_sd = max(_spread(ends - end), 0.01 * end)
    past_plan = ends - [e.column(PLAN)[e.first_stop] for e in examples]
    planned = wired and np.isfinite(past_plan).sum() >= _FEWEST_PAIRS
    usually_past = float(np.nanmedian(past_plan)) if planned else 0.0
    late_kg = [np.ptp(e.column("melted_coolant_kg")[e.to_go_s <= LATE_S]) for e in examples]
    return Kinetics(
        clock=clock,
        fitted=False,
        rate_pct=5 / end,
        knee_pct=0.25,
        floor_pct=0.015,
        coolant_progress_per_kg=1.5e-5 * end,
        warming_k=450 / end,
        chill_k_per_kg=0.02,
        reach=0.15 * end,
        scatter={quantity.name: 2 * miss for quantity, miss in _USUAL_MISS.items()},
        usual_end=end,
        usual_end_sd=end_sd,
        past_plan=usually_past,
        past_plan_sd=max(_spread(past_plan - usually_past), 0.01 * end) if planned else end_sd,
        late_coolant_kg=float(np.sqrt(np.mean(np.nan_to_num(late_kg) ** 2))),
    )


def _pairs(example: Example, quantity: Quantity, kinetics: Kinetics) -> list[_Pair]:
    """From the last part of the blow. Where every frame has a label, two stand for them."""
    progress, melted_kg = example.column(kinetics.clock), example.column("melted_coolant_kg")
    rows = example.labelled(quantity)
    dense = len(rows) > MOST_PROBES
    rows = rows[progress[rows] >= (1 - (_SUBLANCE_SHARE if dense else _LAST_SHARE)) * progress[-1]]
    rows = rows[[0, -1]] if dense and len(rows) else rows
    level = {row: quantity.level(example.labels[quantity.name][row]) for row in rows}
    return [
        _Pair(
            level[a],
            level[b],
            progress[b] - progress[a],
            np.nan_to_num(melted_kg[b] - melted_kg[a]),
        )
        for a, b in itertools.combinations(rows, 2)
        if progress[b] > progress[a]
    ]


def _fitted(
    prior: Kinetics, quantity: Quantity, names: Sequence[str], pairs: Sequence[_Pair]
) -> Kinetics:
    """Each coefficient is the textbook's times a factor held near 1, so none changes sign."""

    def scaled(log_factors: Array) -> Kinetics:
        factors = zip(names, np.exp(log_factors).tolist(), strict=True)
        return prior.model_copy(update={name: getattr(prior, name) * by for name, by in factors})

    def misses(kinetics: Kinetics) -> Array:
        return np.array([
            kinetics.after(quantity, pair.before, pair.progress, pair.melted_kg) - pair.after
            for pair in pairs
        ])  # fmt: skip

    def residuals(log_factors: Array) -> Array:
        return np.append(misses(scaled(log_factors)) / _USUAL_MISS[quantity], 2 * log_factors)

    best = scaled(least_squares(residuals, np.zeros(len(names)), loss="soft_l1", bounds=(-2, 2)).x)
    # The misses include the probes' own noise, so this errs on the wide side.
    scatter = max(_spread(misses(best)), _USUAL_MISS[quantity] / 4)
    return best.model_copy(update={"scatter": best.scatter | {quantity.name: scatter}})


def _spread(deviations: Array) -> float:
    """The standard deviation whose 90% interval holds 90%, however wild the rest."""
    return float(np.nanquantile(np.abs(deviations), 0.9)) / Z90
