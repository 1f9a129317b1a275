"""Finding the table among a file's titles, blank rows, notes, totals and footers."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from meltgate.errors import UserError
from meltgate.tables._limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from meltgate.tables._names import column_name
from meltgate.tables._numbers import is_number, readings
from meltgate.tables._options import TableOptions
from meltgate.tables._rows import Batch, open_rows
from meltgate.tables._texts import is_missing

Cells = NDArray[Any]
"""Of `StringDType`, whose packed text takes a quarter of the memory of Python's strings."""

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

_SAMPLE_ROWS = 100
_TOTAL = re.compile(
    r"\s*(?:(?:grand |sub-?)?totals?|sum|average|avg|mean|median|min(?:imum)?|max(?:imum)?|count"
    r"|summe|gesamt|mittelwert|totale|suma|somme|итого|всего|среднее|合计|总计|合計)(?:[\s:].*)?",
    re.IGNORECASE,
)


class Dropped(NamedTuple):
    """A row that was left out."""

    line: int
    reason: str


@dataclass(frozen=True)
class Grid:
    """The table proper: its header, and the cells of each row of data."""

    path: Path
    separator: str | None
    header: list[str]
    cells: Cells
    lines: NDArray[np.int64]
    dropped: list[Dropped]


def read_grid(path: Path, options: TableOptions) -> Grid:
    batches, separator, height = open_rows(path, options)
    dropped: list[Dropped] = []
    filled = _without_blanks(path, batches, dropped)
    sample: list[Row] = []
    while len(sample) < _SAMPLE_ROWS + (options.header_line or 0) and (batch := next(filled, None)):
        sample += zip(*batch, strict=True)
    at = _header_index(path, sample, options.header_line)
    dropped += [Dropped(line, "title above the header") for line, _ in sample[:at]]
    header = sample[at][1][: _extent(sample[at][1])]
    check_size(path, len(header), MAX_COLUMNS, "columns")
    check_size(path, (height - sample[at][0]) * len(header), MAX_CELLS, "cells")
    body = sample[at + 1 :]
    if len(body) > 1 and _holds_units(body[0][1], body[1][1]):
        dropped.append(Dropped(body.pop(0)[0], "units under the header"))
    first = Batch([line for line, _ in body], [cells for _, cells in body])
    cells, lines, overlong = _pack(path, itertools.chain([first], filled), len(header))
    reasons = _not_data(header, cells)
    for row, count in overlong.items():
        if row not in reasons:
            raise UserError(
                f"{path}, line {lines[row]}: {count} cells, but the header on line {sample[at][0]} "
                f"names {len(header)}: quote cells that hold the separator, name every column, "
                "or give --separator or --header-line"
            )
    if reasons:
        dropped += [Dropped(int(lines[row]), reason) for row, reason in reasons.items()]
        cells, lines = np.delete(cells, list(reasons), axis=0), np.delete(lines, list(reasons))
    return Grid(path, separator, header, cells, lines, sorted(dropped))


def _without_blanks(
    path: Path, batches: Iterator[Batch], dropped: list[Dropped]
) -> Iterator[Batch]:
    for lines, rows in batches:
        filled = list(map(any, rows))
        if not all(filled):
            dropped += [
                Dropped(n, "blank row") for n, f in zip(lines, filled, strict=True) if not f
            ]
            check_size(path, len(dropped), MAX_ROWS // 5, "blank rows")
            lines = list(itertools.compress(lines, filled))
            rows = list(itertools.compress(rows, filled))
        yield Batch(lines, rows)


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _header_index(path: Path, sample: list[Row], line: int | None) -> int:
    """The header is the first row that is nearly as full as the rows of data."""
    if line is not None:
        for at, row in enumerate(sample):
            if row[0] == line and _extent(row[1]):
                return at
        raise UserError(f"{path}, line {line} is empty: correct --header-line")
    counts = [
        0 if cells[0].startswith("# ") else sum(bool(cell.strip()) for cell in cells)
        for _, cells in sample
    ]
    if not any(counts):
        raise UserError(f"{path} is empty: it needs a header and a row for each record")
    # The very fullest rows may be faulty: two run together, or split at a stray separator.
    full = max(1, sorted(counts)[-1 - (len(counts) > 3) - len(counts) // 20])
    at = next(at for at, count in enumerate(counts) if count >= full)
    if _has_values(sample[at][1]):
        at = next(at for at, count in enumerate(counts) if 3 * count >= 2 * full)
    # A long title, or a row of group headings, lies above a fuller row of names.
    for below in range(at + 1, len(sample)):
        if counts[below] <= counts[at] or _has_values(sample[below][1]):
            break
        at = below
    if _is_data(sample[at][1]):
        raise UserError(
            f"{path}, line {sample[at][0]} holds values where the columns' names should be: add "
            "a header that names every column, or give --separator or --header-line"
        )
    return at


def _has_values(cells: list[str]) -> bool:
    return any(cell[:1].isdigit() or is_number(cell) for cell in cells)


def _is_data(cells: list[str]) -> bool:
    """Whether a row is mostly numbers, unless they run in order as wavelengths do."""
    numbers = [min(found.values()) for cell in cells if (found := readings(cell.strip()))]
    in_order = len(numbers) > 2 and sorted(numbers) in (numbers, numbers[::-1])
    return 2 * len(numbers) > sum(map(bool, cells)) and not in_order


def _holds_units(cells: list[str], below: list[str]) -> bool:
    words = [
        cell
        for cell, under in zip(cells, below, strict=False)
        if is_number(under) and not is_missing(cell.strip())
    ]
    return len(words) > 1 and not _has_values(cells)


def _pack(
    path: Path, batches: Iterable[Batch], width: int
) -> tuple[Cells, NDArray[np.int64], dict[int, int]]:
    """The rows cut or padded to one width, their lines, and the length of any that lost cells."""
    lines: list[int] = []
    overlong = {}

    def cells_of(batch: Batch) -> Iterator[str]:
        for row, cells in enumerate(batch.rows if set(map(len, batch.rows)) != {width} else ()):
            if len(cells) > width and (extent := _extent(cells)) > width:
                overlong[len(lines) + row] = extent
            cells[width:] = []
            cells += [""] * (width - len(cells))
        lines.extend(batch.lines)
        check_size(path, len(lines) * width, MAX_CELLS, "cells")
        return itertools.chain.from_iterable(batch.rows)

    packed = np.fromiter(itertools.chain.from_iterable(map(cells_of, batches)), StringDType())
    return packed.reshape(-1, width), np.array(lines, np.int64), overlong


def _not_data(header: list[str], cells: Cells) -> dict[int, str]:
    """The reason for leaving out each row that is no record."""
    if not len(cells):
        return {}
    filled = cells.astype(bool)
    counts, starts = filled.sum(axis=1), filled.argmax(axis=1)
    labels: list[str] = cells[:, 0].tolist()
    for row in np.flatnonzero(starts).tolist():
        labels[row] = cells[row, starts[row]]
    names = [column_name(cell) for cell in header]
    first_name = next((cell for cell in header if cell), "").strip().casefold()
    usual = np.sort(counts)[-1 - (len(counts) - 1) // 4]
    # Where records start with a word, `Max` on a full row may be an operator.
    starts_with_id = any("9" in _shape(label) for label in labels[:_SAMPLE_ROWS])
    reasons = {}
    for row, label in enumerate(labels):
        if "0" <= label < ":" and label != first_name:
            continue
        if _TOTAL.fullmatch(label) and (starts_with_id or counts[row] < usual):
            reasons[row] = "total or summary row"
        elif label.startswith("# "):
            reasons[row] = "note"
        elif label.strip("\ufeff ").casefold() == first_name and names == [
            column_name(cell) for cell in cells[row].tolist()
        ]:
            reasons[row] = "repeated header"

    # A record starts as the full rows do, even if it holds nothing else.
    sparse = (2 * counts <= usual) | ((counts < usual) & (counts <= 2))
    full = np.flatnonzero(~sparse)
    start = int(np.sort(starts[full])[(len(full) - 1) // 2])
    examples = full[:: 1 + len(full) // 1000].tolist() if sparse.any() else []
    shapes = {_shape(labels[row]) for row in examples if row not in reasons}

    def is_foreign(row: int) -> bool:
        return bool(starts[row] > start or _shape(labels[row]) not in shapes)

    def is_bare_total(row: int) -> bool:
        unlabelled = starts[row] > start and np.count_nonzero(starts[full] > start) == 1
        return bool(unlabelled) and all(is_number(cell) for cell in cells[row].tolist() if cell)

    for row in reversed(range(len(cells))):
        if row not in reasons:
            if not ((sparse[row] and is_foreign(row)) or is_bare_total(row)):
                break
            reasons[row] = "footer"
    for row in np.flatnonzero(sparse & (counts == 1)).tolist():
        if is_foreign(row) and not is_number(labels[row]):
            reasons.setdefault(row, "note")
    return reasons


def _shape(label: str) -> str:
    """An id's pattern: `B-1207` and `C-88` are alike, and `Page 2` is not."""
    return re.sub(r"[^\W_]+", "9" if re.search(r"\d", label) else "a", label.strip())
