"""From a heat table to a bundle and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from meltgate.api import Stage, UserError
from meltgate.bundles import Bundle, Card, write_bundle
from meltgate.learning.tflite import Quantisation
from meltgate.tables import Table, TableOptions, read_table
from meltgate_plugins.endpoint import default_method, paper_method
from meltgate_plugins.endpoint.columns import choose_inputs, describe, known_at_end, least_amounts
from meltgate_plugins.endpoint.details import Details, baseline_network
from meltgate_plugins.endpoint.findings import Findings, unused_rows
from meltgate_plugins.endpoint.methods import Method, Task
from meltgate_plugins.endpoint.quantities import FORECAST_AT, Array, Quantity
from meltgate_plugins.endpoint.records import fingerprints, read_records
from meltgate_plugins.endpoint.report import write_report
from meltgate_plugins.endpoint.validation import train_target

FEWEST_HEATS = 50
_OFTEN_MISSING = 0.05
_METHODS: Mapping[str, Method] = {"default": default_method, "paper": paper_method}


@dataclass(frozen=True)
class Recipe:
    stage: Stage
    method: Literal["default", "paper"] = "default"
    origin: Literal["plant", "simulated"] = "plant"
    quantisation: Quantisation = "residual"
    seed: int = 0
    at_start: Sequence[str] = ()
    at_end: Sequence[str] = ()


def train(path: Path, out: Path, recipe: Recipe, options: TableOptions) -> str:
    """Write the bundle and `report.html` into `out`, and return the verdict and scores as text."""
    # Sums must not vary with the number of cores, or a seed would not settle the result.
    with threadpool_limits(1):
        bundle, findings = fit_bundle(read_table(path, options), recipe, options)
    write_bundle(bundle, out)
    write_report(findings, out / "report.html")
    return findings.as_text()


def fit_bundle(table: Table, recipe: Recipe, options: TableOptions) -> tuple[Bundle, Findings]:
    quantities, unmeasured = _quantities(table, recipe.stage)
    targets = [quantity.name for quantity in quantities]
    numbers, labels, left_out = choose_inputs(table, targets)
    if recipe.method == "paper":
        left_out |= dict.fromkeys(labels, "is text, which the paper's method does not take")
        labels = []
    records = read_records(table, numbers, labels, targets)
    heats = records.heats
    for quantity in quantities:
        _require_enough(table, quantity, heats.measured[quantity.name])
    inputs = describe(heats, known_at_end(numbers, recipe.at_start, recipe.at_end))
    method = _METHODS[recipe.method]
    trained = {
        q.name: train_target(
            method, Task(recipe.stage, q, recipe.seed), heats, inputs, recipe.quantisation
        )
        for q in quantities
    }
    baselines = {name: each.baseline for name, each in trained.items() if each.baseline}
    details = Details(
        targets={name: each.calibration for name, each in trained.items()},
        baselines={name: calibration for name, (calibration, _) in baselines.items()},
        optional=tuple(i.name for i in inputs if heats.missing(i.name).mean() >= _OFTEN_MISSING),
        least_amounts=least_amounts(heats, inputs),
        zero_means_missing=tuple(n for n in numbers if table.column(n).zero_means_missing),
        empty_means_zero=tuple(n for n in numbers if table.column(n).empty_means_zero),
        table=options.model_dump(mode="json"),
        trained_on=fingerprints(heats),
    )
    card = Card(
        kind="endpoint",
        stage=recipe.stage,
        method=recipe.method,
        origin=recipe.origin,
        heats=len(heats),
        period=records.period,
        inputs=inputs,
        targets=tuple(each.target for each in trained.values()),
        details=details.model_dump(mode="json"),
    )
    networks = {name: each.network for name, each in trained.items()}
    networks |= {baseline_network(name): network for name, (_, network) in baselines.items()}
    dropped = unused_rows(table, records)
    if recipe.method == "paper":
        for quantity in quantities:
            possible = quantity.possible(heats.measured[quantity.name])
            screened = records.rows[possible & ~paper_method.screen(heats, quantity)]
            reason = f"an input is missing or out of limits, so not fitted for {quantity.word}"
            dropped[reason] = [table.lines[row] for row in screened]
    basis = (
        f"Scored on the last quarter of {table.path.name}, heat by heat, by a model fitted "
        f"and tuned on the heats before. The bundle was then fitted to all {len(heats):,} heats."
    )
    bundle = Bundle.of(card, networks)
    assessments = [each.assessment for each in trained.values()]
    return bundle, Findings(bundle, assessments, basis, dropped, left_out | unmeasured)


def _quantities(table: Table, stage: Stage) -> tuple[list[Quantity], dict[str, str]]:
    """The stage's targets that the table holds, and why any column of them is passed over."""
    given = [quantity for quantity in FORECAST_AT[stage] if quantity.name in table]
    if not given:
        raise UserError(
            f"{table.path} has no column end_temperature_c: name the one that holds the final "
            f"probe with --temperature COLUMN. It has {', '.join(table.names[:60])}"
        )
    counts = {q: int((table.numbers(q.name) > 0).sum()) for q in given}
    enough = [q for q in given if counts[q] >= FEWEST_HEATS] or given[:1]
    few = f"holds fewer than {FEWEST_HEATS} results, so it is not forecast"
    return enough, {quantity.name: few for quantity in given if quantity not in enough}


def _require_enough(table: Table, quantity: Quantity, results: Array) -> None:
    possible = results[quantity.possible(results)]
    if len(possible) < FEWEST_HEATS:
        low, high = quantity.span
        raise UserError(
            f"{table.path} has {len(possible)} heats with {quantity.name} between {low:g} and "
            f"{high:g} {quantity.unit}, and training needs {FEWEST_HEATS}: export a longer "
            "period, or check the column and its unit"
        )
    if np.ptp(possible) == 0:
        raise UserError(
            f"{table.path}: {quantity.name} is {possible[0]:g} for every heat, so it is an aim "
            f"and no measurement: name the measured column with --{quantity.word}"
        )
