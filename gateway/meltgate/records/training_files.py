"""What the engine saw, as the heat tables and event logs that models train on."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from meltgate.api import HEAT, PHASE, Arrived, Changed, Departed, Event, Kind, Probed, Reading
from meltgate.tables import format_time, write_table

TARGETS = ("end_temperature_c", "end_carbon_pct")


def write_heats(path: Path, heats: Iterable[tuple[str, float, Mapping[str, float | str]]]) -> None:
    """A row for each heat, given as its id, the time that its stay began, and its summary."""
    rows = [{**summary, HEAT: heat, "time": format_time(began)} for heat, began, summary in heats]
    header = heat_header({name for row in rows for name in row})
    write_table(path, header, ([row.get(name) for name in header] for row in rows))


def heat_header(names: Collection[str]) -> list[str]:
    """A heat table's columns in order: the heat, its time, the inputs, and the targets last."""
    inputs = sorted(set(names) - {HEAT, "time", *TARGETS})
    return [HEAT, "time", *inputs, *(target for target in TARGETS if target in names)]


def log_rows(events: Iterable[Event]) -> Iterable[Reading]:
    """One scan's rows. They repeat the levels that a heat inherits, so each stay stands alone."""
    # An inherited level that the same scan replaces was never this heat's.
    return {
        (row.station, row.heat, row.signal, row.time if row.kind is Kind.EVENT else None): row
        for event in events
        for row in _rows(event)
    }.values()


def _rows(event: Event) -> Iterator[Reading]:
    match event:
        case Arrived(stay):
            yield Reading(stay.station, HEAT, stay.heat, stay.began)
        case Changed(stay, reading) if reading.verdict.good:
            yield reading._replace(heat=stay.heat)
        case Probed(stay, probe):
            value = probe.value if probe.verdict.good else None
            yield Reading(stay.station, probe.signal, value, probe.time, Kind.EVENT, heat=stay.heat)
        case Departed(stay) if stay.ended is not None:
            yield Reading(stay.station, PHASE, stay.phase.value, stay.ended, heat=stay.heat)
