"""`meltgate predict`, `evaluate` and `replay` for a bundle of the bath model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from meltgate.api import HEAT, Reading, UserError, Verdict, worst
from meltgate.bundles import Bundle
from meltgate.tables import TableOptions, format_time, write_table
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.model import Part
from meltgate_plugins.bath.offline.playback import Playback
from meltgate_plugins.bath.offline.reading import absent_inputs, read_records
from meltgate_plugins.bath.offline.records import StationLog

PARTS = ("predicted", "low", "high")
TRAINED_ON = "the model was trained on this heat, so this is no test of it"


def predict(bundle: Bundle, path: Path, out: Path, options: TableOptions) -> None:
    """For a heat table, a row for each of its rows. For an event log, one for each probe."""
    records, parts = read_records(bundle, path, options)
    if isinstance(records, StationLog):
        header = [HEAT, *(f"{TEMPERATURE.name}_{part}" for part in PARTS), "quality", "reason"]
        write_table(
            out,
            header,
            ((probe.heat, *_judged(belief)) for probe, belief in _foreseen(records, parts)),
        )
        return
    part = next(iter(parts.values()))
    quantities, seen = forecast_quantities(part), records.among(part.details.trained_on).tolist()
    rows = []
    for case, trained in zip(Playback(records, parts, decides=False).run(), seen, strict=True):
        ends = [case.final[quantity] for quantity in quantities]
        figures = (cell for q, end in zip(quantities, ends, strict=True) for cell in cells(q, end))
        rows.append([case.heat, *figures, *words(worst(*(end.verdict for end in ends)), trained)])
    header = [
        HEAT,
        *(f"{q.final}_{part}" for q in quantities for part in PARTS),
        "quality",
        "reason",
    ]
    write_table(out, header, (rows[place] for place in records.places.tolist()))
    for name in absent_inputs(bundle, records.table):
        click.echo(f"Note: {name} is not in the file, so it counts as missing", err=True)
    note_trained_on(seen)


def evaluate(bundle: Bundle, records: Path, report: Path, options: TableOptions) -> str:
    # Here, so that `predict` does not wait for scipy and matplotlib to load.
    from meltgate_plugins.bath.offline.backtest import findings_of

    read, parts = read_records(bundle, records, options)
    findings = findings_of(bundle, read, Playback(read, parts).run())
    if not findings.trials:
        raise UserError(
            f"{records} holds no measured heat to score against: add the column end_temperature_c, "
            "name it with --rename, or use `meltgate predict`"
        )
    findings.write(report)
    return findings.as_text()


def write_replay(log: StationLog, parts: dict[str, Part], out: Path) -> None:
    header = ["time", "station", HEAT, "measured", *PARTS, "quality", "reason"]
    rows = (
        (format_time(p.time), p.station, p.heat, p.value, *_judged(b))
        for p, b in _foreseen(log, parts)
    )
    write_table(out, header, rows)


def forecast_quantities(part: Part) -> list[Quantity]:
    return [q for q in QUANTITIES if q.final in part.details.sensors] or [TEMPERATURE]


def cells(quantity: Quantity, belief: Belief) -> Sequence[float | None]:
    """The value and its interval, unless it is Bad."""
    values = quantity.values(belief)
    if belief.verdict.bad:
        return None, None, None
    return [round(value, 6 if quantity.logarithmic else 3) for value in values]


def words(verdict: Verdict, trained: bool = False) -> tuple[str, str]:
    return str(verdict.quality), "; ".join(filter(None, (verdict.reason, TRAINED_ON * trained)))


def note_trained_on(seen: Sequence[bool]) -> None:
    if any(seen):
        click.echo(
            f"Note: the model was trained on {sum(seen):,} of these {len(seen):,} heats; its "
            "errors on those say nothing of new heats, and their rows say so under `reason`",
            err=True,
        )


def _foreseen(log: StationLog, parts: dict[str, Part]) -> Iterator[tuple[Reading, Belief]]:
    return Playback(log, parts, decides=False).probes(log)


def _judged(belief: Belief) -> tuple[object, ...]:
    return *cells(TEMPERATURE, belief), *words(belief.verdict)
