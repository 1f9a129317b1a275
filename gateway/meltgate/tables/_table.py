"""A table's columns by name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from meltgate.api import SIGNALS
from meltgate.errors import UserError
from meltgate.tables._column import Column, Dialect
from meltgate.tables._layout import Grid, read_grid
from meltgate.tables._names import ALWAYS_KEPT, TIME, Choices, column_name, name_pattern, nearest
from meltgate.tables._numbers import clock_seconds
from meltgate.tables._options import TableOptions
from meltgate.tables._texts import cell_text


class Table:
    """Columns are found however their names are cased or spaced, and parsed when asked for."""

    def __init__(self, grid: Grid, columns: Mapping[str, Column]) -> None:
        self.path = grid.path
        self.names = list(columns)
        """As `column_name` spells them, in the file's order."""
        self.lines: list[int] = grid.lines.tolist()
        """Each row's line in the file, counted from 1."""
        self.dropped = grid.dropped
        self._columns, self._cells = columns, grid.cells
        self.headers = {name: column.header or name for name, column in columns.items()}
        """Each column's name as the file spells it."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return column_name(name) in self._columns

    def matching(self, entry: str) -> list[str]:
        """The columns that a name or a pattern with * and ? stands for."""
        if entry in self._columns:
            return [entry]
        return list(filter(name_pattern(entry).fullmatch, self.names))

    def is_numeric(self, name: str) -> bool:
        """Whether it mostly holds numbers. If so, `numbers` refuses any stray word in it."""
        return self.column(name).is_numeric()

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where missing. Clock times come as minutes since midnight."""
        return self.column(name).numbers()

    def texts(self, name: str) -> list[str]:
        """Empty where missing."""
        return self.column(name).texts()

    def times(self, name: str) -> NDArray[np.float64]:
        """Seconds since 1970; NaN where missing."""
        return self.column(name).times()

    def row(self, row: int) -> tuple[str, ...]:
        """Every cell of a row, as it is spelt."""
        return tuple(self._cells[row].tolist())

    def column(self, name: str) -> Column:
        found = self._columns.get(name) or self._columns.get(column_name(name))
        if found is None:
            raise UserError(
                f"{self.path} has no column {name}: add it, or give --rename 'OLD={name}'; "
                f"{nearest(name, self.names)}"
            )
        return found


def read_table(path: Path | str, options: TableOptions | None = None) -> Table:
    """Read a CSV file or a workbook, or raise `UserError` with the line at fault and the cure."""
    options = options or TableOptions()
    return _table(read_grid(Path(path), options), options)


def table_of(
    name: str, header: Sequence[str], rows: Sequence[Sequence[object]], options: TableOptions
) -> Table:
    """A table of typed values, as a query gives them. Its lines count the rows from 1."""
    cells = np.array([cell_text(value) for row in rows for value in row], StringDType())
    lines = np.arange(1, len(rows) + 1)
    grid = Grid(Path(name), None, list(header), cells.reshape(-1, len(header)), lines, [])
    return _table(grid, options)


def _table(grid: Grid, options: TableOptions) -> Table:
    columns = named_columns(grid, options)
    choices = Choices(grid.path, options, columns)
    chosen = {
        name: with_meaning(column, name, choices)
        for name, column in columns.items()
        if choices.keeps(name)
    }
    return assemble(grid, chosen, choices)


def with_meaning(column: Column, name: str, choices: Choices) -> Column:
    """The column with what the options say of the values under that name."""
    new = choices.renamed(name)
    # Nobody adds a temperature: even under `*`, an empty one was not measured.
    measured = new in ALWAYS_KEPT or new.endswith("temperature_c")
    return replace(
        column,
        text=choices.asks("text", name),
        zero_means_missing=choices.asks("zero_means_missing", name),
        empty_means_zero=choices.asks("empty_means_zero", name) and not measured,
    )


def named_columns(grid: Grid, options: TableOptions) -> dict[str, Column]:
    """Each column under a name of its own: the second `mn` is `mn_2`, unless it is a mere copy."""
    dialect = Dialect(grid, options)
    names = [column_name(cell) for cell in grid.header]
    taken, seen = set(names), Counter[str]()
    columns: dict[str, Column] = {}
    for position, name in enumerate(names):
        cells = grid.cells[:, position]
        if not name and _is_filler(cells.tolist()):
            continue
        if name in columns and np.array_equal(cells, columns[name].cells):
            continue
        unique = stem = name or f"column_{position + 1}"
        while unique in columns or (unique != name and unique in taken):
            seen[stem] += 1
            unique = f"{stem}_{seen[stem] + 1}"
        header = grid.header[position].strip() if unique == name else ""
        columns[unique] = Column(
            unique, cells, grid.lines, dialect, repeats=name in columns, header=header
        )
    return columns


def _is_filler(cells: list[str]) -> bool:
    """Whether a column with no name is empty, or only counts the rows."""
    return not any(cells) or any(
        all(cell == str(count) for count, cell in enumerate(cells, start)) for start in (0, 1)
    )


def assemble(grid: Grid, columns: Mapping[str, Column], choices: Choices) -> Table:
    """The table of these columns, renamed."""
    renamed: dict[str, Column] = {}
    for name, column in columns.items():
        new = choices.renamed(name)
        if new in renamed:
            raise UserError(f"{grid.path} would have two columns {new}: --rename or --drop one")
        renamed[new] = replace(column, name=new)
    for name, column in renamed.items():
        stem = name.rpartition("_")[0]
        if column.repeats and stem in renamed and stem in (*SIGNALS, *ALWAYS_KEPT):
            raise UserError(
                f"{grid.path} has two different columns {stem}: --drop {name} to use the first, "
                f"or --rename {stem}=other --rename {name}={stem} to use the second"
            )
    _join_date_and_time(renamed)
    return Table(grid, renamed)


def _join_date_and_time(columns: dict[str, Column]) -> None:
    """Many exports hold the date in one column and the time of day in the next."""
    if "date" in columns and TIME in columns:
        clocks = columns[TIME].texts()
        if all(clock_seconds(clock) is not None for clock in clocks if clock):
            days = [day.removesuffix(" 00:00:00") for day in columns.pop("date").texts()]
            both = [
                day and clock and f"{day} {clock}" for day, clock in zip(days, clocks, strict=True)
            ]
            columns[TIME] = replace(columns[TIME], cells=np.array(both, columns[TIME].cells.dtype))
