"""Each step of the paper's chain, as it went on this data."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.stats import jarque_bera, kurtosis, skew

from meltgate.learning import scores
from meltgate.learning.network import Array
from meltgate.learning.report import Report, amount, error_unit
from meltgate_plugins.bath.belief import QUANTITIES, Quantity
from meltgate_plugins.flame.beads import beads
from meltgate_plugins.flame.model import View
from meltgate_plugins.flame.paper import plots
from meltgate_plugins.flame.paper.mic import mic
from meltgate_plugins.flame.paper.training import HIDDEN, RATES, Steps, within_3_sigma
from meltgate_plugins.flame.training.fitted import Outcome
from meltgate_plugins.flame.training.palette import Palette
from meltgate_plugins.replay.blow import PAPER_GRID_NM

_MIC_ROWS = 400


def add_steps(page: Report, outcome: Outcome, steps: Steps, palette: Palette) -> None:
    details = outcome.final.details
    names = [column.name for column in details.columns[: len(details.channels)]]
    page.heading("BEADS and the rough-set reduct")
    late = palette.spectra()["late"]
    with page.figure("The usual late spectrum, and the channels chosen.", wide=True) as axes:
        plots.draw_baseline(axes, PAPER_GRID_NM, late, beads(late))
        for channel in details.channels:
            axes.axvline(PAPER_GRID_NM[channel - 1], color="black", linewidth=0.5, alpha=0.4)
    listed = ", ".join(map(str, details.channels))
    if steps.reduct is None:
        page.text(f"The published channels were used: {listed}.")
    else:
        page.text(f"Channels {listed} give a dependency degree of {steps.reduct.dependency:.3f}.")
        with page.figure("The genetic algorithm's best subset.") as axes:
            axes.plot(range(1, len(steps.reduct.fitness) + 1), steps.reduct.fitness)
            axes.set(xlabel="Generation", ylabel="Fitness")

    columns = np.vstack(
        [
            np.column_stack([e.flame, *(e.labels[q.name] for q in QUANTITIES)])
            for e in steps.examples
        ]
    )
    _add_statistics(
        page, columns[np.isfinite(columns[:, 0])], [*names, *(q.word for q in QUANTITIES)]
    )
    for quantity in QUANTITIES:
        _add_network(page, quantity, outcome, steps, names)


def _add_statistics(page: Report, columns: Array, names: Sequence[str]) -> None:
    page.heading("Jarque–Bera, 3σ and MIC")
    rows = []
    for name, column in zip(names, columns.T, strict=True):
        values = column[np.isfinite(column)]
        if len(values) > 2 and np.ptp(values):
            test = jarque_bera(values)
            figures = (values.mean(), values.std(ddof=1), skew(values), kurtosis(values), *test)
            rows.append([name, *(f"{f:.4g}" for f in figures), (~within_3_sigma(values)).sum()])
    header = ["", "Mean", "σ", "Skewness", "Excess kurtosis", "Jarque–Bera", "p", "Beyond 3σ"]
    caption = "A p below 0.05 means not normal. Frames with a band beyond 3σ are not fitted to."
    page.table(header, rows, caption)
    with page.figure("Histograms, with the 3σ limits.") as axes:
        plots.draw_histograms(axes, columns, names)
    shares = np.eye(len(names))
    for a, b in itertools.combinations(range(len(names)), 2):
        pairs = columns[np.isfinite(columns[:, a] + columns[:, b])][:, [a, b]]
        pairs = pairs[:: len(pairs) // _MIC_ROWS + 1]
        shares[a, b] = shares[b, a] = mic(*pairs.T) if len(pairs) else np.nan
    with page.figure("The maximal information coefficient, in hundredths.") as axes:
        plots.draw_matrix(axes, shares, names)


def _add_network(
    page: Report, quantity: Quantity, outcome: Outcome, steps: Steps, names: Sequence[str]
) -> None:
    page.heading(f"The {quantity.word.lower()} network")
    grid, unit = steps.grid[quantity], quantity.unit
    page.table(
        ["Learning rate", *(f"{hidden} hidden" for hidden in HIDDEN)],
        [[f"{rate:g}", *(f"{grid[rate, hidden]:.3g}" for hidden in HIDDEN)] for rate in RATES],
        f"The grid search: RMSE on validation frames, in {error_unit(unit)}. The least is used.",
    )
    measured, predicted = steps.shuffled[quantity]
    page.scores(
        {"Shuffled frames": scores.score(measured, predicted, unit)},
        unit,
        "The paper's own split, over the whole blow. It tests on heats that it was fitted to, "
        "so it says nothing of the next heat.",
    )
    judged = outcome.judged
    rows = np.vstack([judged.rows_of(example) for example in outcome.held_out])
    labels = np.concatenate([example.labels[quantity.name] for example in outcome.held_out])
    if (known := np.isfinite(labels + rows[:, 0])).any():
        predict = partial(judged.predict, View.FLAME, quantity)
        impacts = zip(names, scores.impacts(predict, rows[known], labels[known]), strict=False)
        page.table(
            ["Band", "MIV", "RMSE"],
            [(name, amount(miv, unit), amount(rmse, unit)) for name, (miv, rmse) in impacts],
            "The mean impact of moving each band by ±10%, and the RMSE when it is moved.",
        )
