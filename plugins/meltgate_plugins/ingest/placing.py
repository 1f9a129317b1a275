"""Which heat and station each row is for, and which row of a twin table belongs to it."""

import operator
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from meltgate.api import UserError, heat_key
from meltgate.tables import Table
from meltgate_plugins.ingest.extract import Extract, Labels, Mask, Numbers, Rows
from meltgate_plugins.ingest.recipe import TableSpec

_WHOLE = re.compile(r"(\d+)\.0+")
_MOST_NAMED = 10


def placed(name: str, spec: TableSpec, table: Table, every_station: Iterable[str]) -> Extract:
    """An extract with no values yet. Rows with no heat, or for another station, are skipped."""
    column = one_column(table, spec.heat)
    heats, stations = ids(table, column), Labels([spec.station or ""] * len(table))
    out = Extract(
        name, spec, table, heats, heats.respelt(heat_key), stations, np.ones(len(table), bool)
    )
    out.placing.add(column)
    out.skip(out.keys.where(operator.not_), "no heat")
    if spec.station_column:
        out.placing.add(column := one_column(table, spec.station_column))
        codes, known = ids(table, column), spec.stations or {s: s for s in every_station}
        known = {heat_key(code).casefold(): station for code, station in known.items()}
        named = {code: known.get(heat_key(code).casefold(), "") for code in codes.distinct}
        out.stations = codes.respelt(named.__getitem__)
        others = sorted(repr(code) for code, station in named.items() if not station)
        reason = f"for a station that is not listed: {', '.join(others[:_MOST_NAMED])}"
        out.skip(out.stations.where(operator.not_), reason)
    return out


class Repeats:
    """Knows a row that it has had, as when two exports overlap."""

    def __init__(self) -> None:
        self._earlier: list[tuple[Table, NDArray[np.int64]]] = []

    def among(self, table: Table, heats: Labels, times: Numbers) -> Mask:
        """Whole rows are compared only where a digest of the heat and the time agrees."""
        digests = np.array(list(map(hash, heats.distinct)), np.int64)[heats.codes]
        digests ^= times.view(np.int64)
        every = np.sort(np.concatenate([digests, *(theirs for _, theirs in self._earlier)]))
        shared = every[1:][every[1:] == every[:-1]]
        seen = {other.row(row) for other, theirs in self._earlier for row in _among(theirs, shared)}
        repeats = np.zeros(len(table), bool)
        for row in _among(digests, shared):
            repeats[row] = (cells := table.row(row)) in seen
            seen.add(cells)
        self._earlier.append((table, digests))
        return repeats


def _among(digests: NDArray[np.int64], wanted: NDArray[np.int64]) -> list[int]:
    return np.flatnonzero(np.isin(digests, wanted)).tolist() if len(wanted) else []


def pair_with_twin(out: Extract, twin: Table) -> Rows:
    """Each row's row in the twin table, or -1. A heat's rows are paired in their order."""
    column = one_column(twin, out.spec.heat)
    if twin.texts(column) == out.table.texts(one_column(out.table, out.spec.heat)):
        return np.arange(len(twin))
    ours = [out.keys[row] if use else "" for row, use in enumerate(out.usable)]
    theirs = ids(twin, column).respelt(heat_key)
    rows_of: dict[str, list[int]] = {}
    for row in range(len(twin)):
        rows_of.setdefault(theirs[row], []).append(row)
    out.unpaired = sorted(rows_of.keys() - {"", *out.keys.distinct})
    waiting = {}
    for heat, count in Counter(filter(None, ours)).items():
        rows = rows_of.get(heat, [])
        if len(rows) != count:
            rows = list({twin.row(row): row for row in rows}.values())
        waiting[heat] = iter(rows if len(rows) == count else ())
    return np.array([next(waiting[heat], -1) if heat else -1 for heat in ours], np.intp)


def columns_named(table: Table, entry: str) -> list[str]:
    if names := table.matching(entry):
        return names
    known = ", ".join(list(table.headers.values())[:60])
    raise UserError(f"{table.path} has no column {entry!r}: it has {known}")


def one_column(table: Table, entry: str) -> str:
    name, *others = columns_named(table, entry)
    if others:
        raise UserError(f"{entry!r} must name one column, but is both {name} and {others[0]}")
    return name


def ids(table: Table, column: str) -> Labels:
    """A program that keeps ids as numbers writes 5001 as 5001.0."""
    found = Labels(table.texts(column))
    if "." not in "".join(found.distinct):
        return found
    return found.respelt(lambda text: whole[1] if (whole := _WHOLE.fullmatch(text)) else text)
