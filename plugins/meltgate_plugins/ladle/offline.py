"""`meltgate predict` and `meltgate evaluate` for a bundle of kind `balance`."""

import math
from pathlib import Path

from meltgate.api import (
    GOOD,
    Cause,
    Stage,
    UserError,
    Verdict,
    bad,
    origin_verdict,
    uncertain,
    worst,
)
from meltgate.bundles import Bundle
from meltgate.tables import TableOptions, read_table, write_table
from meltgate_plugins.endpoint.quantities import OTHER_UNIT
from meltgate_plugins.ladle.balance import Amounts
from meltgate_plugins.ladle.fit import COEFFICIENTS, LEVERS, Balance, fits_of, fitted_balance
from meltgate_plugins.ladle.fitting import try_fit
from meltgate_plugins.ladle.passages import Passage
from meltgate_plugins.ladle.records import heat_ids, is_event_log, read_log, table_stays
from meltgate_plugins.ladle.report import write_report
from meltgate_plugins.ladle.temperature import Temperature


def predict(bundle: Bundle, records: Path, out: Path, options: TableOptions) -> None:
    """Each heat's end temperature, from the totals in a heat table."""
    stage, details = Stage(bundle.card.stage), bundle.card.details
    own = fitted_balance(bundle, "stage", f"the {stage.upper()}", origin_verdict(bundle))
    table = read_table(records, options.over(details["table"]))
    for signal in own.signals:
        if signal not in LEVERS:
            table.column(signal)
    rows = []
    stays = table_stays(table, stage, details["steel_t"], own.signals)
    for heat, stay in zip(heat_ids(table), stays, strict=True):
        if isinstance(stay, str):
            end = Temperature.unknown(bad(Cause.BAD_INPUT, stay))
        else:
            end = own.through(stay.amounts, stay.terms).after(stay.before_c)
            end = end._replace(verdict=worst(end.verdict, _of_totals(own, stay.amounts)))
        numbers = [round(end.c + k, 1) for k in (0, -end.margin_k, end.margin_k)]
        shown = [None] * 3 if end.verdict.bad else numbers
        rows.append([heat, *shown, str(end.verdict.quality), end.verdict.reason])
    columns = [f"end_temperature_c_{column}" for column in ("predicted", "low", "high")]
    write_table(out, ["heat", *columns, "quality", "reason"], rows)


def _of_totals(own: Balance, amounts: Amounts) -> Verdict:
    """A table's totals are final, so unlike running ones they can be too small."""
    for signal in own.indispensable:
        least = own.fit.ranges[signal][0]
        if amounts.get(signal, 0.0) < least / OTHER_UNIT:
            reason = f"{signal} is missing or far below {least:g}, the least fitted: check its unit"
            return uncertain(Cause.OUTSIDE_TRAINING, reason)
    return GOOD


def evaluate(bundle: Bundle, records: Path, report: Path, options: TableOptions) -> str:
    """From an event log, the way to the next station is scored too."""
    stage, fits = Stage(bundle.card.stage), fits_of(bundle)
    trials = {
        part: try_fit(fits[part], passages, COEFFICIENTS[part][stage])
        for part, passages in _passages(bundle, records, options).items()
        if passages and part in fits
    }
    if not trials:
        raise UserError(f"{records} has no measured {stage.upper()} heat to score the balance on")
    return write_report(bundle, trials, f"the heats in {records.name}", [], report)


def _passages(bundle: Bundle, records: Path, options: TableOptions) -> dict[str, list[Passage]]:
    stage, details = Stage(bundle.card.stage), bundle.card.details
    options = options.over(details["table"])
    own = fitted_balance(bundle, "stage", "", origin_verdict(bundle))
    if is_event_log(records, options):
        named = {name: Stage(kind) for name, kind in details["stations"].items()}
        log = read_log(records, options, named, details["steel_t"]).with_fits({stage: own.fit})
        return {"stage": log.stays(stage), "onward": log.ways(stage)}
    rows = table_stays(read_table(records, options), stage, details["steel_t"], own.signals)
    return {"stage": [r for r in rows if not isinstance(r, str) and math.isfinite(r.after_c)]}
