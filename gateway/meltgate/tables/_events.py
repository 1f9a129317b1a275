"""Event logs: `time,station,heat,signal,value`, to and from readings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meltgate.api import (
    CLOCK,
    GOOD,
    HEAT,
    PHASE,
    PROBES,
    SIGNALS,
    Kind,
    Phase,
    Reading,
    as_text,
    kind_of,
)
from meltgate.tables._column import LABELS, Column
from meltgate.tables._iso import format_time
from meltgate.tables._layout import Dropped, read_grid
from meltgate.tables._names import TIME, Choices, column_name
from meltgate.tables._options import TableOptions
from meltgate.tables._table import assemble, named_columns, with_meaning
from meltgate.tables._writing import write_table

Rows = NDArray[np.intp]

EVENT_COLUMNS = (TIME, "station", HEAT, "signal", "value")
_LEAVING = (Phase.IDLE, Phase.ABORTED)


@dataclass(frozen=True)
class EventLog:
    path: Path
    readings: Sequence[Reading]
    """One a row, in time order, each naming its heat."""
    lines: Sequence[int]
    """Each reading's line in the file."""
    dropped: Sequence[Dropped]

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def stations(self) -> list[str]:
        return list(dict.fromkeys(reading.station for reading in self.readings))

    @property
    def signals(self) -> list[str]:
        return list(dict.fromkeys(r.signal for r in self.readings if r.signal != HEAT))

    def scans(self) -> Iterator[list[Reading]]:
        """A scan for each row: its reading, last, after any change of the station's heat id."""
        stations: defaultdict[str, _Presence] = defaultdict(_Presence)
        for reading in self.readings:
            ids = [
                Reading(reading.station, HEAT, heat, reading.time, heat=heat)
                for heat in stations[reading.station].ids_before(reading)
            ]
            yield [*ids, reading]


@dataclass
class _Presence:
    """Which heat a station's rows have put there."""

    heat: str = ""
    left: dict[str, float] = field(default_factory=dict)
    """When a phase ended each heat's stay."""

    def ids_before(self, reading: Reading) -> list[str]:
        """The values that the heat id must take for this row to find its stay."""
        heat = reading.heat or ""
        leaving = reading.signal == PHASE and reading.value in _LEAVING
        ids = [] if heat == self.heat or reading.signal == HEAT else [heat]
        if heat in self.left:
            late = reading.signal in PROBES or leaving or reading.time <= self.left[heat]
            if late and reading.signal != HEAT:
                return []
            del self.left[heat]
            if heat == self.heat:
                # Only a change of id opens a stay, so the heat that is back needs a gap before it.
                ids = [""] if reading.signal == HEAT else ["", heat]
        if leaving:
            self.left[heat] = reading.time
            return []
        self.heat = heat
        return ids


def read_events(path: Path | str, options: TableOptions | None = None) -> EventLog:
    """Read an event log. The options that name columns may name signals too."""
    options = options or TableOptions()
    grid = read_grid(Path(path), options)
    columns = named_columns(grid, options)
    # The signals can't be listed until the columns are renamed, so no name is checked yet.
    unchecked = TableOptions().over(options.model_dump())
    table = assemble(grid, columns, Choices(grid.path, unchecked, columns))
    time, station, heat, signal, value = map(table.column, EVENT_COLUMNS)
    rows_of = _rows_by_signal(signal)
    choices = Choices(grid.path, options, [*columns, *rows_of])
    times, stations, heats = time.times(), _objects(station.texts()), _objects(heat.texts())

    signals, kinds, values = np.full((3, len(table)), None, object)
    kept = np.zeros(len(table), bool)
    dropped = list(grid.dropped)

    def drop(rows: Rows, reason: str) -> None:
        dropped.extend(Dropped(line, reason) for line in grid.lines[rows].tolist())

    for old, rows in rows_of.items():
        name = choices.renamed(old)
        if not (name == PHASE or choices.keeps(old)):
            drop(rows, f"{old} is left out")
            continue
        part = Column(name, value.cells[rows], value.lines[rows], value.dialect)
        part = with_meaning(part, old, choices)
        kind = Kind.LEVEL if part.text and name not in SIGNALS else kind_of(name)
        found, absent = (
            (heats[rows], np.zeros(len(rows), bool)) if name == HEAT else _values(part, kind)
        )
        for column, missing in ((station, stations[rows] == ""), (time, np.isnan(times[rows]))):
            if missing.any():
                raise column.error(int(rows[missing.argmax()]), "is missing: fill it in")
        no_heat = ~absent & (heats[rows] == "") & (name != HEAT)
        drop(rows[absent], "no value")
        drop(rows[no_heat], "no heat")
        signals[rows], kinds[rows], values[rows] = _objects([name]), _objects([kind]), found
        kept[rows] = ~(absent | no_heat)
    order = np.flatnonzero(kept)[np.argsort(times[kept], kind="stable")]
    fields = [each[order].tolist() for each in (stations, signals, values, times, kinds)]
    cells = zip(*fields, repeat(GOOD), heats[order].tolist())
    # `Reading(...)` is written in Python, and would take longer than all the rest.
    readings = list(map(tuple.__new__, repeat(Reading), cells))
    _part_probes(readings, np.flatnonzero(np.diff(times[order]) == 0))
    return EventLog(grid.path, readings, grid.lines[order].tolist(), sorted(dropped))


def _objects(values: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _rows_by_signal(signal: Column) -> dict[str, Rows]:
    texts = signal.texts()
    names = {text: column_name(text) for text in dict.fromkeys(texts)}
    for text, name in names.items():
        if name in ("", CLOCK):
            raise signal.error(texts.index(text), "is not a signal's name: correct it")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()))}
    number_of = {text: numbers[name] for text, name in names.items()}
    codes = np.fromiter(map(number_of.__getitem__, texts), np.intp, len(texts))
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(numbers, groups, strict=False))


def _values(column: Column, kind: Kind) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """One signal's values, and which of them are missing."""
    may_be_text = kind is Kind.LEVEL and column.name != "arc_on"
    if column.name not in LABELS and (not may_be_text or column.is_numeric()):
        numbers = column.numbers()
        return numbers, np.isnan(numbers)
    texts = column.texts()
    if column.name == PHASE:
        texts = [text.lower() for text in texts]
        for phase in dict.fromkeys(texts):
            if phase and phase not in tuple(Phase):
                raise column.error(
                    texts.index(phase), f"is no phase: use one of {', '.join(Phase)}"
                )
    return _objects(texts), _objects(texts) == ""


def _part_probes(readings: list[Reading], tied: Rows) -> None:
    """The engine takes a probe at another's very time for its correction, so nudge it later.

    `tied` are the readings that share their time with the next.
    """
    latest: dict[tuple[str, str | None, str], float] = {}
    for at in sorted({*tied.tolist(), *(tied + 1).tolist()}):
        if (reading := readings[at]).signal in PROBES:
            key = (reading.station, reading.heat, reading.signal)
            if reading.time <= latest.get(key, -math.inf):
                readings[at] = reading._replace(time=math.nextafter(latest[key], math.inf))
            latest[key] = readings[at].time


def write_events(
    path: Path | str, readings: Iterable[Reading], *, in_time_order: bool = False
) -> None:
    """Write readings as the log that `read_events` turns back into them.

    A reading that names no heat goes to the one whose id its station last gave. Ticks, Bad
    readings and those of no heat are left out; a corrected probe appears once, a voided one never.
    Unless the readings come `in_time_order`, all are held in memory in case one is corrected.
    """
    rows = _without_implied_ids(_standing(readings, in_time_order))
    write_table(
        path,
        EVENT_COLUMNS,
        ((format_time(r.time), r.station, r.heat, r.signal, r.value) for r in rows),
    )


def _standing(readings: Iterable[Reading], in_time_order: bool) -> Iterator[Reading]:
    instant = -math.inf
    present: dict[str, str] = {}
    ended: set[str] = set()
    rows: dict[object, Reading] = {}
    for serial, reading in enumerate(readings):
        # A correction bears the time of what it corrects.
        if in_time_order and reading.time > instant:
            yield from rows.values()
            instant, rows = reading.time, {}
        station, signal, value = reading.station, reading.signal, reading.value
        correctable = signal in PROBES and reading.heat is not None
        heat = reading.heat or present.get(station, "")
        probe = (station, heat, signal, reading.time)
        key = probe if correctable or (signal in PROBES and probe not in rows) else serial
        if value is None or reading.verdict.bad:
            if correctable:
                rows.pop(key, None)
        elif signal == HEAT:
            heat = as_text(value) if value else ""
            # Clearing the id says nothing new once a phase has ended the stay.
            if heat != present.get(station, "") and (heat or station not in ended):
                rows[key] = reading._replace(value=heat, heat=heat)
                ended.discard(station)
            present[station] = heat
        elif heat:
            rows[key] = reading._replace(heat=heat)
            if signal == PHASE and heat == present.get(station):
                (ended.add if value in _LEAVING else ended.discard)(station)
    yield from rows.values()


def _without_implied_ids(readings: Iterable[Reading]) -> Iterator[Reading]:
    """A heat id needs a row only if the next row does not bring the heat at the same time."""
    for reading, following in pairwise(chain(readings, [None])):
        assert reading is not None
        implied = (
            reading.signal == HEAT
            and following is not None
            and (following.station, following.heat) == (reading.station, reading.heat)
            and following.time == reading.time
        )
        if not implied:
            yield reading
