"""What `ingest` used, what it left out and what it could not match, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meltgate_plugins.ingest.extract import Extract, Mask
from meltgate_plugins.ingest.stays import Stays

_MOST_LISTED = 8


def of_tables(extracts: Sequence[Extract], stays: Stays) -> Iterator[str]:
    told_of = {each.name: np.zeros(len(stays), bool) for each in extracts}
    for each in extracts:
        for series in each.series:
            told_of[each.name][stays.of_series(each, series)] = True
    tables_per_stay = np.sum(list(told_of.values()), axis=0)
    for name, found in told_of.items():
        for each in extracts:
            if each.name == name:
                yield from _of_file(each, stays)
        if len(told_of) > 1:
            alone = found & (tables_per_stay == 1)
            absent = ~found & stays.beside(found)
            yield from _heats(stays, alone, "  Heats in no other table")
            yield from _heats(stays, absent, "  Heats with nothing in this table")


def of_stays(stays: Stays) -> Iterator[str]:
    for reason, which in stays.left_out.items():
        yield from _heats(stays, which, f"Heats left out, as {reason}")


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(str, names[:_MOST_LISTED])) + more


def _of_file(each: Extract, stays: Stays) -> Iterator[str]:
    table = each.table
    yield f"[tables.{each.name}] {table.path.name}: {len(table):,} rows"
    values = defaultdict(list)
    for series in each.series:
        values[series.signal].append(series.values)
    for signal, parts in values.items():
        typical = "" if signal == each.spec.during else _typical(np.concatenate(parts))
        yield f"  {signal}: {sum(map(len, parts)):,} values{typical}"
    read = each.placing.union(*each.used.values())
    if unread := [header for name, header in table.headers.items() if name not in read]:
        yield f"  Columns not used: {listed(unread)}"
    if codes := [f"{code} ({rows:,})" for code, rows in each.other_codes.most_common()]:
        yield f"  Materials that no signal takes: {', '.join(codes[:100])}"
    skipped = {reason: [table.lines[r] for r in rows] for reason, rows in each.skipped.items()}
    for line, reason in table.dropped:
        skipped.setdefault(reason, []).append(line)
    for reason, lines in skipped.items():
        yield f"  Rows left out ({reason}): {len(lines):,}, at line {listed(lines)}"
    if not (each.spec.station or each.spec.station_column):
        rows = np.flatnonzero(each.usable)
        lost = np.delete(rows, stays.of(each, rows)[1]).tolist()
        if lost:
            heats = listed([each.heats[row] for row in lost])
            yield f"  Rows left out (their heat is at no station): {len(lost):,}, for {heats}"


def _typical(values: NDArray[Any]) -> str:
    """So that a wrong unit shows at a glance."""
    given = np.sort(values[values != 0]) if values.dtype != object else ()
    return f", typically {given[len(given) // 2]:.4g}" if len(given) else ""


def _heats(stays: Stays, which: Mask, what: str) -> Iterator[str]:
    if which.any():
        yield f"{what}: {int(which.sum()):,} ({listed(stays.heats[which].tolist())})"
