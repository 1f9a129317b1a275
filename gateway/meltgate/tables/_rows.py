"""A CSV file or a workbook's sheet as numbered rows of text."""

import csv
import io
import itertools
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from meltgate.errors import UserError
from meltgate.tables._numbers import AMBIGUOUS
from meltgate.tables._options import TableOptions

MAX_BYTES = 1 << 30
"""Of a file, and of a workbook once unpacked."""
MAX_CELLS = 100_000_000
MAX_COLUMNS = 16_384
MAX_ROWS = 10_000_000
MAX_LINE = 1_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# With more candidates, the few letters in a table are mistaken too often.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp1250"]
_CLEAR_LEAD = 0.1
"""In charset-normalizer's measure of mess. Among a few letters, a smaller lead is chance."""
# On a tie the comma loses, since it may be a decimal mark.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class Rows(NamedTuple):
    rows: Iterator[Row]
    separator: str | None
    """None for a workbook."""
    doubtful: frozenset[str] = frozenset()
    """Characters that may be garbled, since the encoding is not sure."""


def open_rows(path: Path, options: TableOptions) -> Rows:
    try:
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read() if path.is_file() else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    check_size(path, len(data), MAX_BYTES, "bytes")
    if data.startswith(_WORKBOOKS):
        return Rows(_sheet_rows(path, data, options), None)
    encoding, doubtful = _encoding(path, data, options)
    lines = _decoded(path, data, encoding)
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', sample[0], re.IGNORECASE) if sample else None
    separator = options.separator or (declared[1] if declared else _separator(sample))
    rows = _csv_rows(path, itertools.chain(sample, lines), separator)
    return Rows(itertools.islice(rows, 1 if declared else 0, None), separator, doubtful)


def check_size(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise UserError(f"{path} is too large, with over {limit:,} {what}: split it")


def _encoding(path: Path, data: bytes, options: TableOptions) -> tuple[str, frozenset[str]]:
    """The text's encoding, and the characters that one about as likely reads otherwise."""
    if options.encoding:
        return options.encoding, frozenset()
    trained = options.trained and options.trained.encoding
    likely = ["utf_8", "utf_16", trained] if trained else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=likely, threshold=math.inf)
    if not matches:
        raise UserError(f"{path} is not CSV or xlsx; if it is text, name its --encoding")
    # Matches are ranked as prose, which a table is not; and no text is valid UTF-8 by chance.
    best = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset)
    if best.bom or "utf_8" in best.could_be_from_charset:
        return best.encoding, frozenset()
    rivals = (set(str(match)) for match in matches if match.chaos < best.chaos + _CLEAR_LEAD)
    letters = frozenset(str(best))
    return best.encoding, letters - letters.intersection(*rivals)


def _decoded(path: Path, data: bytes, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
    try:
        while line := text.readline(MAX_LINE + 1):
            check_size(path, len(line), MAX_LINE, "characters in a line")
            yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding} text: name its --encoding") from error


def _separator(sample: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(sample)).splitlines()

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _csv_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: not valid CSV ({error}): look for a stray or unclosed quote"
        ) from error


def _sheet_rows(path: Path, data: bytes, options: TableOptions) -> Iterator[Row]:
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_size(path, unpacked, MAX_BYTES, "bytes once unpacked")
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheet = _sheet(book, _sheet_name(path, book, options))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} can't be read as a workbook ({error}): save it again as xlsx or CSV"
        ) from error
    if sheet.end is not None:
        check_size(path, (sheet.end[0] + 1) * sheet.width, MAX_CELLS, "cells")
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for line, cells in enumerate(rows, 1):
            yield line, [_as_text(cell) for cell in cells]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _sheet_name(path: Path, book: CalamineWorkbook, options: TableOptions) -> str:
    """The sheet asked for, or else the only visible one that holds a table."""
    names = {name.casefold(): name for name in book.sheet_names}
    asked = options.sheet or (options.trained and options.trained.sheet) or ""
    if asked.casefold() in names:
        return names[asked.casefold()]
    if options.sheet:
        raise UserError(f"{path} has no sheet {asked!r}: it has {', '.join(book.sheet_names)}")
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(shown) > 1:
        sheets = (_sheet(book, name) for name in shown)
        shown = [sheet.name for sheet in sheets if min(sheet.height, sheet.width) > 1] or shown
    if len(shown) != 1:
        raise UserError(f"{path} has the sheets {', '.join(book.sheet_names)}: name one by --sheet")
    return shown[0]


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.lstrip(" ")
    if isinstance(cell, float):
        text = f"{cell:.0f}" if cell.is_integer() else repr(cell)
        # A number cell is never in doubt, so its text must not look like thousands.
        return f"{text}0" if AMBIGUOUS.fullmatch(text) else text
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # A failed formula is missing, but not empty: it must never count as "none added".
    return "#N/A" if isinstance(cell, CellError) else str(cell)
