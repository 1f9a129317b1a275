"""`meltgate predict` and `meltgate evaluate` for an endpoint bundle."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from meltgate.api import HEAT, UserError, origin_verdict, worst
from meltgate.bundles import Bundle
from meltgate.tables import Table, TableOptions, read_table, write_table
from meltgate_plugins.endpoint.details import baseline_network
from meltgate_plugins.endpoint.forecaster import Forecaster
from meltgate_plugins.endpoint.heats import is_label
from meltgate_plugins.endpoint.model import Model
from meltgate_plugins.endpoint.quantities import QUANTITIES
from meltgate_plugins.endpoint.records import Records, among, read_records

_TRAINED_ON = "the model was trained on this heat, so this is no test of it"
_DIGITS = {"°C": 3, "%": 6}


def predict(bundle: Bundle, records: Path, out: Path, options: TableOptions) -> None:
    """A row for each row of the file. Its quality is the worst of its targets'."""
    model = Model(bundle)
    table, read = _read(model, records, options)
    heats = read.heats
    forecasts = {target: each.run(heats)[0] for target, each in model.forecasters.items()}
    drifting = np.any([made.drifting for made in forecasts.values()], axis=0)
    ceiling = origin_verdict(bundle)
    header, columns, judged = [HEAT], [heats.ids.tolist()], []
    for target, made in forecasts.items():
        judged.append(model.judge(target, heats, made, drifting))
        usable = np.array([not verdict.bad for verdict in judged[-1]])
        for part, values in (("predicted", made.value), ("low", made.low), ("high", made.high)):
            header.append(f"{target}_{part}")
            rounded = values.round(_DIGITS[QUANTITIES[target].unit])
            columns.append(np.where(usable, rounded, np.nan).tolist())
    verdicts = [worst(*each, ceiling) for each in zip(*judged, strict=True)]
    seen = among(heats, model.details.trained_on)
    columns.append([str(verdict.quality) for verdict in verdicts])
    columns.append(
        [
            "; ".join(filter(None, (verdict.reason, _TRAINED_ON))) if trained else verdict.reason
            for verdict, trained in zip(verdicts, seen.tolist(), strict=True)
        ]
    )
    rows = list(zip(*columns, strict=True))
    write_table(out, [*header, "quality", "reason"], (rows[n] for n in read.places.tolist()))
    notes = [
        f"{name} is not in the file, so it counts as missing" for name in _absent(model, table)
    ]
    if seen.any():
        notes.append(
            f"the model was trained on {seen.sum():,} of these {len(heats):,} heats; its errors "
            "on those say nothing of new heats, and their rows say so under `reason`"
        )
    notes += [f"line {line} was left out: {reason}" for line, reason in table.dropped[:5]]
    if len(table.dropped) > 5:
        notes.append(f"{len(table.dropped):,} lines were left out in all")
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def evaluate(bundle: Bundle, records: Path, report: Path, options: TableOptions) -> str:
    """Heats that the model was trained on are not scored, unless there are no others."""
    # Here, so that `predict` does not wait for scipy and matplotlib to load.
    from meltgate_plugins.endpoint.assessment import assess
    from meltgate_plugins.endpoint.findings import Findings, unused_rows
    from meltgate_plugins.endpoint.report import write_report

    model = Model(bundle)
    table, read = _read(model, records, options)
    heats = read.heats
    measured = {t: QUANTITIES[t].possible(results) for t, results in heats.measured.items()}
    seen = among(heats, model.details.trained_on)
    unseen = any((rows & ~seen).any() for rows in measured.values())
    scored = ~seen if unseen else seen
    assessments = []
    for target, forecaster in model.forecasters.items():
        if (measured[target] & scored).any():
            baseline = model.details.baselines.get(target)
            paper = (
                Forecaster(baseline, bundle.runner(baseline_network(target))) if baseline else None
            )
            guess = forecaster.calibration.median
            assessments.append(assess(forecaster, heats, model.inputs, guess, paper, scored))
    if not assessments:
        raise UserError(
            f"{records} holds no measured {' or '.join(measured)} to score against: add the "
            "column, name it with --rename, or use `meltgate predict`"
        )
    dropped = unused_rows(table, read)
    if unseen:
        basis = f"Scored on {records.name}, heat by heat, as the gateway would have."
        if seen.any():
            basis += f" The {seen.sum():,} heats that the model was trained on are not scored."
            dropped["trained on"] = [table.lines[row] for row in read.rows[seen]]
    else:
        basis = (
            f"Every measured heat in {records.name} was trained on, so the scores below flatter "
            "the model. Evaluate it on later heats, or read the report in its bundle."
        )
    absent = dict.fromkeys(_absent(model, table), "is not in the file, so it counts as missing")
    findings = Findings(bundle, assessments, basis, dropped, absent, unseen)
    write_report(findings, report)
    return findings.as_text()


def _read(model: Model, path: Path, options: TableOptions) -> tuple[Table, Records]:
    table = read_table(path, options.over(model.details.table))
    absent = _absent(model, table)
    if 2 * len(absent) > len(model.inputs):
        raise UserError(
            f"{path} lacks most of this model's inputs ({', '.join(absent)}): give the table "
            "of the same stage, or --rename its columns"
        )
    numbers = [each.name for each in model.inputs if not is_label(each)]
    labels = [each.name for each in model.inputs if is_label(each)]
    return table, read_records(table, numbers, labels, model.forecasters)


def _absent(model: Model, table: Table) -> Sequence[str]:
    return [each.name for each in model.inputs if each.name not in table]
