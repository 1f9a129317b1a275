"""Our method: small networks on the flame's filtered spectrum, on Level 2, and on both."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from meltgate.learning.fitting import fit_robust
from meltgate.learning.network import Array, mean_of
from meltgate_plugins.bath.belief import CARBON, QUANTITIES
from meltgate_plugins.flame.model import (
    PROCESS_COLUMNS,
    Details,
    Inputs,
    Output,
    View,
    network_name,
)
from meltgate_plugins.flame.training.dynamics import WIRED_SHARE, filled, fit_kinetics
from meltgate_plugins.flame.training.examples import LATE_S, Example, too_few
from meltgate_plugins.flame.training.fitted import Fitted, Outcome
from meltgate_plugins.flame.training.layout import columns_of, extent_of

_AXES, _HIDDEN, _MEMBERS = 32, 10, 3
_DECAYS = (0.002, 0.015, 0.1)
_ROWS, _ROWS_A_HEAT = 8000, 120
_LATE_ODDS = 6


def train(examples: Sequence[Example], rng: np.random.Generator) -> Outcome:
    """Fit to the first half and tune on the third quarter; fit to those and score on the last."""
    half, most = len(examples) // 2, 3 * len(examples) // 4
    tried = {
        decay: fit(examples[:half], defaultdict(partial(float, decay)), rng, members=1)
        for decay in _DECAYS
    }
    tuning = {decay: fitted.trials(examples[half:most]) for decay, fitted in tried.items()}
    decays: dict[str, float] = defaultdict(partial(float, _DECAYS[1]))
    for name in tuning[_DECAYS[0]]:
        decays[name] = min((tuning[decay][name].cost(), decay) for decay in _DECAYS)[1]
    tuned = {name: tuning[decay][name] for name, decay in decays.items()}

    judged = fit(examples[:most], decays, rng).calibrated(tuned)
    trials = judged.trials(examples[most:])
    both = {
        name: each.joined(tuned[name]) if name in tuned else each for name, each in trials.items()
    }
    return Outcome(fit(examples, decays, rng).calibrated(both), judged, examples[most:], trials)


def fit(
    examples: Sequence[Example],
    decays: Mapping[str, float],
    rng: np.random.Generator,
    members: int = _MEMBERS,
) -> Fitted:
    """With each network's weight decay by its name. Most rows are drawn from the blows' ends."""
    late = np.concatenate([e.to_go_s <= 1.25 * LATE_S for e in examples])
    odds = np.where(late, _LATE_ODDS, 1)
    count = min(_ROWS, _ROWS_A_HEAT * len(examples), len(odds))
    chosen = rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
    flame = np.vstack([e.flame for e in examples])
    axes = _principal_axes(flame, late)
    rows = np.hstack([flame @ axes.T, np.vstack([e.process for e in examples])])
    names = [f"flame_{k + 1}" for k in range(len(axes))]
    columns = columns_of(rows, [*names, *PROCESS_COLUMNS], usual=rows[late])
    rows, late = rows[chosen], late[chosen]
    scaled, views, kinetics = Inputs(columns).scaled(rows), _views(rows), fit_kinetics(examples)

    networks, outputs = {}, {}
    for quantity in QUANTITIES:
        values = np.concatenate([filled(e, quantity, kinetics) for e in examples])[chosen]
        output = _output(values, straightened=quantity is CARBON, usual=late)
        for view, used in views.items():
            name, inputs, target = (
                network_name(view, quantity),
                scaled[:, used],
                output.scaled(values),
            )
            whole = np.isfinite(inputs.sum(axis=1) + target)
            if not whole.any():
                raise too_few(quantity)
            member = partial(
                fit_robust,
                inputs[whole],
                target[whole],
                hidden=_HIDDEN,
                decay=decays[name],
                skip_decay=decays[name] / 5,
                knee=0.3,
            )
            networks[name] = mean_of([member(rng=rng) for _ in range(members)])
            outputs[name] = output
    details = Details(
        axes=axes.tolist(),
        columns=columns,
        views=views,
        outputs=outputs,
        kinetics=kinetics,
        **extent_of(examples),
    )
    return Fitted(details, networks, rows)


def _principal_axes(flame: Array, late: NDArray[np.bool_]) -> Array:
    """Neighbouring bands move together. Along these axes, their fine differences count as much."""
    clear = np.isfinite(flame[:, 0])
    features = flame[clear & late] if (clear & late).any() else np.nan_to_num(flame)
    spread = np.maximum(features.std(axis=0), 1e-3)
    _, sizes, axes = np.linalg.svd((features - features.mean(axis=0)) / spread, full_matrices=False)
    varied = max(int((sizes > 1e-4 * sizes[0]).sum()), 1)
    return np.asarray(axes[: min(_AXES, varied)] / spread)


def _views(rows: Array) -> dict[View, tuple[int, ...]]:
    clock = rows.shape[1] - len(PROCESS_COLUMNS)
    flame = tuple(range(clock + 1))
    wired = tuple(
        column
        for column, values in enumerate(rows.T)
        if column > clock and np.isfinite(values).mean() >= WIRED_SHARE and np.nanstd(values) > 1e-9
    )
    if not wired:
        return {View.FLAME: flame}
    return {View.BOTH: flame + wired, View.FLAME: flame, View.LEVEL2: (clock, *wired)}


def _output(values: Array, straightened: bool, usual: NDArray[np.bool_]) -> Output:
    plain = Output(centre=0, scale=1, straightened=straightened).scaled(values)
    column = columns_of(plain[:, None], ["output"], plain[usual, None])[0]
    return Output(centre=column.centre, scale=column.scale, straightened=straightened)
