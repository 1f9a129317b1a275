"""Which heat and station each row is for, and which row of a twin table belongs to it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from meltgate.api import UserError, heat_key
from meltgate.tables import Table
from meltgate_plugins.ingest.extract import Extract, Mask, Numbers, Rows
from meltgate_plugins.ingest.recipe import TableSpec

_WHOLE = re.compile(r"(\d+)\.0+")
_MOST_NAMED = 10


def placed(name: str, spec: TableSpec, table: Table, stations: Iterable[str]) -> Extract:
    """An extract with no values yet. Rows with no heat, or for another station, are skipped."""
    column = one_column(table, spec.heat)
    heats, rows = ids(table, column), len(table)
    out = Extract(name, spec, table, heats, [spec.station or ""] * rows, np.ones(rows, bool))
    out.placing.add(column)
    out.skip(where(heats, lambda heat: not heat_key(heat)), "no heat")
    if spec.station_column:
        out.placing.add(column := one_column(table, spec.station_column))
        codes, known = ids(table, column), spec.stations or {s: s for s in stations}
        known = {heat_key(code).casefold(): station for code, station in known.items()}
        named = {code: known.get(heat_key(code).casefold(), "") for code in set(codes)}
        out.stations = list(map(named.__getitem__, codes))
        others = sorted(repr(code) for code, station in named.items() if not station)
        reason = f"for a station that is not listed: {', '.join(others[:_MOST_NAMED])}"
        out.skip(where(out.stations, "".__eq__), reason)
    return out


class Repeats:
    """Knows a row that it has had, as when two exports overlap."""

    def __init__(self) -> None:
        self._firsts: dict[tuple[str, float], tuple[Table, int]] = {}
        self._compared: set[tuple[str, ...]] = set()

    def among(self, table: Table, heats: list[str], times: Numbers) -> Mask:
        """Whole rows are compared only where the heat and the time agree."""
        repeats = np.zeros(len(table), bool)
        for row, key in enumerate(zip(heats, np.nan_to_num(times).tolist(), strict=True)):
            this = table, row
            if (first := self._firsts.setdefault(key, this)) is not this:
                self._compared.add(first[0].row(first[1]))
                repeats[row] = (cells := table.row(row)) in self._compared
                self._compared.add(cells)
        return repeats


def pair_with_twin(out: Extract, twin: Table) -> Rows:
    """Each row's row in the twin table, or -1. A heat's rows are paired in their order."""
    theirs = ids(twin, one_column(twin, out.spec.heat))
    if out.heats == theirs:
        return np.arange(len(theirs))
    ours = [heat_key(heat) if use else "" for heat, use in zip(out.heats, out.usable, strict=True)]
    rows_of: dict[str, list[int]] = {}
    for row, heat in enumerate(map(heat_key, theirs)):
        rows_of.setdefault(heat, []).append(row)
    out.unpaired = sorted(rows_of.keys() - {"", *map(heat_key, out.heats)})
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


def ids(table: Table, column: str) -> list[str]:
    """A program that keeps ids as numbers writes 5001 as 5001.0."""
    texts = table.texts(column)
    if "." not in "".join(texts):
        return texts
    return [whole[1] if (whole := _WHOLE.fullmatch(text)) else text for text in texts]


def where(texts: list[str], holds: Callable[[str], object]) -> Mask:
    """Which texts pass a test. Each distinct one is tested once."""
    passing = set(filter(holds, set(texts)))
    return np.fromiter(map(passing.__contains__, texts), bool, len(texts))
