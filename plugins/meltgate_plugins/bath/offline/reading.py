"""Reading later records just as a model's training records were read."""

from collections.abc import Sequence
from pathlib import Path

import click

from meltgate.api import Kind, Stage, UserError, kind_of
from meltgate.bundles import Bundle
from meltgate.tables import (
    EventLog,
    Table,
    TableOptions,
    read_events,
    read_table,
    require_heat_table,
)
from meltgate_plugins.bath.model import Part
from meltgate_plugins.bath.offline.playback import TEMPERATURE_PROBES
from meltgate_plugins.bath.offline.records import HeatTable, StationLog, heat_table, is_event_log
from meltgate_plugins.bath.offline.stages import stations_of
from meltgate_plugins.bath.units import unit_of

_MOST_NOTED_LINES = 5


def read_records(
    bundle: Bundle, path: Path, options: TableOptions, named: Sequence[str] = ()
) -> tuple[HeatTable | StationLog, dict[str, Part]]:
    """The file, and the model for each of its stations that is of the bundle's stage."""
    part = Part.of(bundle)
    options = options.over(part.details.records.table)
    if is_event_log(path, options):
        return read_log(bundle, read_events(path, options), named)
    table = _heat_table(bundle, part, read_table(path, options))
    return table, dict.fromkeys(table.stations, part)


def read_log(
    bundle: Bundle, log: EventLog, named: Sequence[str] = ()
) -> tuple[StationLog, dict[str, Part]]:
    part, stage = Part.of(bundle), Stage(bundle.card.stage)
    trained = [name for name, own in part.details.records.stations.items() if own == stage]
    stations = stations_of(
        log,
        stage,
        named
        or [name for name in trained if name in log.stations and len(trained) == len(log.stations)],
    )
    if TEMPERATURE_PROBES.isdisjoint(log.signals):
        cure = "name them with --rename OLD=probe_temperature_c"
        raise UserError(f"{log.path} has no temperature probes: {cure}")
    note_dropped(log)
    return StationLog(log, dict.fromkeys(stations, stage)), dict.fromkeys(stations, part)


def absent_inputs(bundle: Bundle, table: Table) -> list[str]:
    return [each.name for each in bundle.card.inputs if each.name not in table]


def note_dropped(records: EventLog | Table) -> None:
    """An addition whose row is left out is one that the heat balance never hears of."""
    for line, reason in records.dropped[:_MOST_NOTED_LINES]:
        click.echo(f"Note: line {line} of {records.path} was left out: {reason}", err=True)
    if len(records.dropped) > _MOST_NOTED_LINES:
        click.echo(f"Note: {len(records.dropped):,} rows left out in all", err=True)


def _heat_table(bundle: Bundle, part: Part, table: Table) -> HeatTable:
    require_heat_table(table)
    details, unit = part.details, unit_of(bundle.card.stage)
    numbers = {each.name for each in bundle.card.inputs if not isinstance(each.typical, str)}
    labels = [each.name for each in bundle.card.inputs if isinstance(each.typical, str)]
    late = {each.name for each in bundle.card.inputs if each.known == "end"}
    absent = absent_inputs(bundle, table)
    if bundle.card.kind == "endpoint" and 2 * len(absent) > len(bundle.card.inputs):
        raise UserError(
            f"{table.path} lacks most of this model's inputs ({', '.join(absent)}): give the table "
            "of the same stage, or --rename its columns"
        )
    if bundle.card.kind != "endpoint":
        needed = (
            ["hot_metal_kg", "scrap_kg"] if unit.blows else ["start_temperature_c", "treatment_min"]
        )
        for name in needed:
            table.column(name)
        own = {*needed, "steel_t", *(details.balance.counted if details.balance else ())} & set(
            table.names
        )
        late |= {name for name in own - numbers if kind_of(name) is Kind.TOTAL} | {
            n for n, limit in details.limits.items() if limit.late and kind_of(n) is Kind.TOTAL
        }
        numbers |= own
    note_dropped(table)
    return heat_table(
        table, Stage(unit.stage), sorted(numbers), labels, late, details.records.vessel
    )
