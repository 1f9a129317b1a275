"""A heat table or an event log as the scans that a gateway would have been given."""

import base64
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from meltgate.api import (
    HEAT,
    PHASE,
    Kind,
    Phase,
    Reading,
    Scan,
    Stage,
    StationSettings,
    Stay,
    UserError,
)
from meltgate.learning.network import Array
from meltgate.tables import EventLog, Table, TableOptions, format_time, read_table
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Quantity
from meltgate_plugins.bath.encoding import spelling
from meltgate_plugins.bath.history import INSTANT_S, Values

TIME = "time"
FINALS = tuple(quantity.final for quantity in QUANTITIES)
UNDATED_START, _UNDATED_HEAT_S = 1_767_225_600.0, 2400.0
_MIX = np.uint64(0x9E3779B97F4A7C15)


class TableHeat(NamedTuple):
    id: str
    row: int
    """In the table."""
    station: str
    time: float
    """As the table has it, or NaN."""
    values: Values


@dataclass(frozen=True)
class HeatTable:
    """A table's heats, in time order and each once."""

    table: Table
    stage: Stage
    heats: Sequence[TableHeat]
    late: Set[str]
    """The inputs that are known only when the stage ends."""
    places: NDArray[np.intp]
    """Each row's place among the heats. A row that repeats another shares its place."""
    prints: tuple[NDArray[np.uint64], NDArray[np.uint64]]
    """A fingerprint of each heat's inputs, without and with its id."""

    @property
    def stations(self) -> dict[str, StationSettings]:
        return {heat.station: StationSettings(stage=self.stage) for heat in self.heats}

    @property
    def period(self) -> tuple[str, str]:
        times = [heat.time for heat in self.heats if not math.isnan(heat.time)]
        if times:
            return format_time(times[0]), format_time(times[-1])
        return self.heats[0].id, self.heats[-1].id

    def only(self, places: Iterable[int]) -> "HeatTable":
        kept = list(places)
        prints = self.prints[0][kept], self.prints[1][kept]
        return replace(self, heats=[self.heats[place] for place in kept], prints=prints)

    def scenes(self) -> Iterator[tuple[TableHeat, Scan, Scan, Scan]]:
        """For each heat: its arrival, the end of its work, and its final probes and leaving.

        Heats are numbered afresh, so that no two rows are ever taken for one heat.
        """
        at = next((h.time for h in self.heats if not math.isnan(h.time)), UNDATED_START) - 3
        for number, heat in enumerate(self.heats, 1):
            undated = math.isnan(heat.time)
            at = (
                at + _UNDATED_HEAT_S
                if undated and number > 1
                else at + 3
                if undated
                else max(at + 3, heat.time)
            )
            name, station = str(number), heat.station
            times = at, at + INSTANT_S / 2, at + 1
            scans: list[list[Reading]] = [[], [], []]
            scans[0].append(Reading(station, HEAT, name, at, heat=name))
            scans[1].append(Reading(station, PHASE, Phase.FINISHED.value, times[1], heat=name))
            for signal, value in heat.values.items():
                when = 2 if signal in FINALS else signal in self.late
                scans[when].append(
                    Reading(station, signal, value, times[when], Kind.EVENT, heat=name)
                )
            scans[2].append(Reading(station, HEAT, "", at + 2, heat=""))
            yield heat, *scans  # type: ignore[misc]

    def scans(self) -> Iterator[Scan]:
        for _, *scans in self.scenes():
            yield from scans

    def fingerprints(self) -> str:
        """Text from which `among` can tell these heats again, and nobody can read their values."""
        by_inputs, by_id = self.prints
        # Inputs alone tell a renumbered heat, but only where they differ from heat to heat.
        distinct = len(np.unique(by_inputs)) > 0.9 * len(self.heats)
        return base64.b64encode((by_inputs if distinct else by_id).astype("<u8").tobytes()).decode()

    def among(self, fingerprints: str) -> NDArray[np.bool_]:
        stored = np.frombuffer(base64.b64decode(fingerprints), "<u8")
        return np.isin(self.prints[0], stored) | np.isin(self.prints[1], stored)


def stay_print(stay: Stay) -> int:
    """Tells a logged stay again, as `HeatTable.fingerprints` does a table's heat."""
    first = stay.probes[0].value if stay.probes else None
    return zlib.crc32(f"{stay.heat} {stay.began:.0f} {first}".encode())


def heat_table(
    table: Table,
    stage: Stage,
    numbers: Collection[str],
    labels: Collection[str],
    late: Set[str],
    vessel: str | None = None,
    station: str = "",
) -> HeatTable:
    """A column that the table lacks is missing for every heat."""
    if not len(table):
        raise UserError(f"{table.path} holds no heats: give a table with a row for each")
    unknown, count = np.full(len(table), np.nan), len(table)
    inputs: dict[str, NDArray[np.generic]] = {
        n: table.numbers(n) if n in table else unknown for n in numbers
    }
    for name in labels:
        texts = table.texts(name) if name in table else [""] * count
        spelt = {text: spelling(text) for text in set(texts)}
        inputs[name] = np.array([spelt[text] for text in texts], object)
    results = {name: table.numbers(name) for name in FINALS if name in table}
    ids = np.array(
        table.texts(HEAT) if HEAT in table else [f"line {n}" for n in table.lines], object
    )
    times = table.times(TIME) if TIME in table else unknown
    # A row with no time stays behind the row above it.
    timed = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(count)))
    order = np.argsort(np.nan_to_num(times[timed], nan=-np.inf), kind="stable")
    # A heat listed twice would be forecast, the second time, from its own result.
    ordered = [inputs[name] for name in sorted(inputs)]
    whole = _digest([ids, times, *ordered, *results.values()])
    _, firsts, copies = np.unique(whole[order], return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    places = np.empty(count, np.intp)
    places[order] = np.searchsorted(kept, firsts[copies])
    rows, default = order[kept], station or f"{stage.upper()}1"
    columns = {name: column[rows].tolist() for name, column in (inputs | results).items()}
    named = vessel or (
        "station"
        if "station" in table and table.texts("station").count(table.texts("station")[0]) == count
        else None
    )
    stations = table.texts(named) if named and named in table and not station else [default] * count
    heats = [
        TableHeat(
            ids[row],
            row,
            stations[row] or default,
            float(times[row]),
            {n: v for n, v in zip(columns, values, strict=True) if v == v and v != ""},
        )
        for row, *values in zip(rows.tolist(), *columns.values(), strict=True)
    ]
    prints = _digest(ordered)[rows], _digest([ids, *ordered])[rows]
    return HeatTable(table, stage, heats, late, places, prints)


@dataclass(frozen=True)
class StationLog:
    """An event log, with what kind of station each one in it is."""

    log: EventLog
    stages: Mapping[str, Stage]

    @property
    def stations(self) -> dict[str, StationSettings]:
        named = {r.station for r in self.log.readings if r.signal == TEMPERATURE.final}
        return {
            name: StationSettings(
                stage=stage,
                probes="named" if name in named or stage == Stage.CASTER else "by_order",
            )
            for name, stage in self.stages.items()
        }

    @property
    def period(self) -> tuple[str, str]:
        return format_time(self.log.readings[0].time), format_time(self.log.readings[-1].time)

    def only(self, heats: Set[str | None]) -> "StationLog":
        kept = [place for place, reading in enumerate(self.log.readings) if reading.heat in heats]
        readings, lines = (
            [each[place] for place in kept] for each in (self.log.readings, self.log.lines)
        )
        return StationLog(replace(self.log, readings=readings, lines=lines), self.stages)  # type: ignore[arg-type]

    def scans(self) -> Iterator[list[Reading]]:
        return (scan for scan in self.log.scans() if scan[-1].station in self.stages)


def unused_rows(heats: HeatTable, quantities: Sequence[Quantity]) -> dict[str, list[int]]:
    """By reason, the lines that were left out, or whose result was."""
    table, unused = heats.table, defaultdict(list)
    for line, reason in table.dropped:
        unused[reason].append(line)
    kept = [heat.row for heat in heats.heats]
    unused["repeats an earlier row"] = np.delete(np.array(table.lines), kept).tolist()
    for quantity in quantities:
        low, high = quantity.end_span
        for heat in heats.heats:
            if not isinstance(result := heat.values.get(quantity.final), float):
                unused[f"no {quantity.final}"].append(table.lines[heat.row])
            elif not quantity.possible(result):
                failed = f"{quantity.final} is outside {low:g} to {high:g}: a failed probe"
                unused[failed].append(table.lines[heat.row])
    return {reason: lines for reason, lines in unused.items() if lines}


def is_event_log(path: Path, options: TableOptions) -> bool:
    """Options may name a log's signals, which are no columns, so none is insisted on."""
    lenient = TableOptions().over(options.model_dump() | {"keep": (), "drop": ()})
    return {"signal", "value"} <= set(read_table(path, lenient).names)


def _digest(columns: Iterable[NDArray[np.generic] | Array]) -> NDArray[np.uint64]:
    digest = np.zeros(1, np.uint64)
    for column in columns:
        if column.dtype == object:
            codes = np.array([crc32(text.encode()) for text in column], np.uint64)
        else:
            numbers = column.astype(float)
            codes = np.where(np.isnan(numbers), -np.inf, numbers + 0).view(np.uint64)
        digest = (digest ^ codes ^ (codes >> np.uint64(32))) * _MIX
        digest ^= digest >> np.uint64(29)
    return digest
