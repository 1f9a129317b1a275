"""One column's cells as numbers, texts or times."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from meltgate.api import HEAT, PHASE, SIGNALS
from meltgate.errors import UserError
from meltgate.tables._clock_change import Seconds, by_row_order
from meltgate.tables._layout import Cells, Grid
from meltgate.tables._names import TIME, column_name, wildcard
from meltgate.tables._numbers import AMBIGUOUS, clock_seconds, marks_shown, readings, split_unit
from meltgate.tables._options import TableOptions
from meltgate.tables._texts import are_bare, unguard
from meltgate.tables._times import BadTime, in_zone, iso_seconds, text_seconds

LABELS = (HEAT, PHASE, "grade", "planned_route")
"""Text even where they look like numbers: heat 007, grade 1.4301."""

_PLAIN = re.compile(r"[-+0-9eE.,\n]*")
_SECONDS_IN = {"s": 1, "min": 60, "h": 3600}
_SAMPLE_CELLS = 20_000


class BadCell(UserError):
    """A cell that can't be read as what its column holds."""

    def __init__(self, message: str, line: int = 0, column: str = "") -> None:
        super().__init__(message)
        self.line, self.column = line, column


@dataclass(frozen=True)
class Dialect:
    """How one file spells its values."""

    grid: Grid
    options: TableOptions

    @property
    def is_workbook(self) -> bool:
        """If so, number cells come with a point, which says nothing of how text was typed."""
        return self.grid.separator is None

    @cached_property
    def decimal(self) -> str | None:
        """The mark for a column whose own numbers leave it open."""
        grid = self.grid
        shown = set()
        if not self.is_workbook:
            amounts = [n for n, name in enumerate(grid.header) if column_name(name) not in LABELS]
            sample = grid.cells[:: 1 + grid.cells.size // _SAMPLE_CELLS, amounts]
            shown = marks_shown(readings(cell.strip()) for cell in set(sample.ravel().tolist()))
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def missing(self) -> list[re.Pattern[str]]:
        return [wildcard(word) for word in self.options.missing]


@dataclass(frozen=True)
class Column:
    """Nothing is parsed until it is asked for, so a column that nobody uses can't be at fault."""

    name: str
    cells: Cells
    lines: NDArray[np.int64]
    dialect: Dialect
    text: bool = False
    zero_means_missing: bool = False
    empty_means_zero: bool = False
    repeats: bool = False
    """An earlier column has the same header."""
    header: str = ""

    def texts(self) -> list[str]:
        cells: list[str] = self.cells.tolist()
        if not self.dialect.missing and are_bare(cells):
            return cells
        texts = {cell: self._text(cell) for cell in set(cells)}
        return list(map(texts.__getitem__, cells))

    def is_numeric(self) -> bool:
        if self.text or self.name in (*LABELS, TIME):
            return False
        measured = self.name in SIGNALS and SIGNALS[self.name].unit
        if measured or self._plain is not None:
            return True
        # Distinct values would let a few words outvote a column of zeros, so count the cells.
        texts = [text for text in self.texts() if text]
        numeric = {
            text: bool(readings(split_unit(text)[0])) or clock_seconds(text) is not None
            for text in set(texts)
        }
        return 2 * sum(numeric[text] for text in texts) >= len(texts)

    def numbers(self) -> NDArray[np.float64]:
        values = (self._spelt if self._plain is None else self._plain).copy()
        if (infinite := np.isinf(values)).any():
            raise self.error(int(infinite.argmax()), "is too large: correct it")
        if self.zero_means_missing:
            values[values == 0] = np.nan
        if self.empty_means_zero:
            values[self.blanks()] = 0.0
        return values

    def blanks(self) -> NDArray[np.bool_]:
        """The cells with nothing in them. A word for "missing", such as `#N/A`, is something."""
        return np.asarray(~self.cells.astype(bool) | np.strings.isspace(self.cells))

    def times(self) -> Seconds:
        """In the hour that comes twice when the clocks go back, the rows' order decides."""
        times, last = self.earliest_and_latest()
        known = ~np.isnan(times)
        times[known] = by_row_order(times[known], last[known])
        return times

    def earliest_and_latest(self) -> tuple[Seconds, Seconds]:
        """The two instants that each time may mean. They differ in the hour that comes twice."""
        rows, both = self.cells.astype(bool), np.full((2, len(self.cells)), np.nan)
        filled = (
            self if rows.all() else replace(self, cells=self.cells[rows], lines=self.lines[rows])
        )
        options = self.dialect.options
        hinted = options.date_format or (options.trained and options.trained.date_format)
        quick = None if hinted or options.missing else iso_seconds(filled.cells)
        try:
            both[:, rows] = in_zone(*(quick or text_seconds(filled.texts(), options)), options)
        except BadTime as fault:
            raise filled.error(fault.row, fault.complaint) from None
        return both[0], both[1]

    def error(self, row: int, complaint: str) -> BadCell:
        line, shown = int(self.lines[row]), str(self.cells[row]).strip()[:60]
        where = f"{self.dialect.grid.path}, line {line}"
        return BadCell(f"{where}: {self.name} {shown!r} {complaint}", line, self.name)

    def _text(self, cell: str) -> str:
        text = unguard(cell)
        return "" if any(word.fullmatch(text) for word in self.dialect.missing) else text

    @cached_property
    def _plain(self) -> NDArray[np.float64] | None:
        """The quick way, for the usual column: bare numbers with one evident decimal mark."""
        spelt = np.array(self.texts(), object) if self.dialect.missing else self.cells
        filled = spelt.astype(bool)
        cells: list[str] = (spelt if filled.all() else spelt[filled]).tolist()
        joined = "\n".join(cells)
        if not _PLAIN.fullmatch(joined):
            return None
        mark = "," if "," in joined else "."
        if mark in joined:
            evident = any(mark in cell and not AMBIGUOUS.fullmatch(cell) for cell in cells)
            if self._decimal({mark} if evident else set(), joined) != mark:
                return None
        if mark == ",":
            cells = joined.replace(",", ".").split("\n")
        values = np.full(len(spelt), np.nan)
        try:
            values[filled] = np.fromiter(map(float, cells), np.float64)
        except ValueError:
            return None
        return values

    @cached_property
    def _spelt(self) -> NDArray[np.float64]:
        texts = self.texts()
        parts = {text: split_unit(text) for text in dict.fromkeys(texts) if text}
        found = {text: readings(number) for text, (number, _) in parts.items()}
        shown = marks_shown(found.values())
        if self.dialect.is_workbook:
            shown.discard(".")
        mark = self._decimal(shown, "".join(parts))
        values = {"": math.nan}
        clocks = not any(found.values())
        for text, (_, unit) in parts.items():
            try:
                self._check_unit(unit)
                values[text] = self._clock(text) if clocks else self._choose(found[text], mark)
            except ValueError as fault:
                raise self.error(texts.index(text), str(fault)) from None
        return np.array([values[text] for text in texts], np.float64)

    def _decimal(self, shown: set[str], spelling: str) -> str | None:
        """By the option, the column's own evidence, the rest of the file's, or what is usual."""
        if self.dialect.options.decimal:
            return self.dialect.options.decimal
        if shown:
            return min(shown) if len(shown) == 1 else None
        # Commas between cells go with decimal points.
        by_custom = "." if self.dialect.grid.separator == "," and "," not in spelling else None
        trained = self.dialect.options.trained or TableOptions()
        return self.dialect.decimal or by_custom or trained.decimal

    def _choose(self, found: dict[str, float], mark: str | None) -> float:
        if not found:
            raise self._stray()
        if mark in found:
            return found[mark]
        if mark is not None and not self.dialect.is_workbook:
            raise ValueError(
                f"is no number with the decimal mark {mark!r}: correct it or --decimal"
            )
        low, high = min(found.values()), max(found.values())
        if low != high:
            raise ValueError(f"may be {low:g} or {high:g}: give --decimal . or --decimal ,")
        return low

    def _clock(self, text: str) -> float:
        """In the unit that ends the column's name, or else in minutes."""
        seconds, unit = clock_seconds(text), self.name.rpartition("_")[2]
        if seconds is None or (self.name in SIGNALS and unit not in _SECONDS_IN):
            raise self._stray()
        if unit in _SECONDS_IN and text.count(":") == 1:
            raise ValueError("may be h:mm or m:ss: write it as h:mm:ss, or as a number")
        return seconds / _SECONDS_IN.get(unit, 60)

    def _check_unit(self, unit: str) -> None:
        if unit and not self.name.endswith(f"_{unit}"):
            raise ValueError(
                f"has a unit that the column's name lacks: remove it, or --rename the column to "
                f"end in _{unit}"
            )

    def _stray(self) -> ValueError:
        return ValueError(
            "is not a number: correct it, name it with --missing if it means no value, "
            f"or give --text {self.name} or --drop {self.name}"
        )
