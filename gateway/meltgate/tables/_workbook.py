"""The cells of a workbook's sheet."""

import functools
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from meltgate.errors import UserError
from meltgate.tables._limits import MAX_BYTES, MAX_CELLS, check_size
from meltgate.tables._options import TableOptions

_ZIP = b"PK\x03\x04"
SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")
_FREE_CELLS, _CELLS_PER_VALUE = 1_000_000, 50
"""A sheet may span this many cells, and this many more for each that holds a value."""
_UNREADABLE = (
    CalamineError,
    zipfile.BadZipFile,
    expat.ExpatError,
    ElementTree.ParseError,
    KeyError,
    ValueError,
)


def read_sheet(
    path: Path, data: bytes, options: TableOptions
) -> tuple[int, Iterator[Sequence[object]]]:
    """The number of rows, and the rows from the sheet's first."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(_ZIP) else None
        unpacked = sum(member.file_size for member in archive.infolist()) if archive else 0
        check_size(path, unpacked, MAX_BYTES, "bytes once unpacked")
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheets = {}
            for name in _candidates(path, book, options):
                if archive and "xl/workbook.xml" in archive.namelist():
                    with archive.open(_member(archive, name)) as xml:
                        _refuse_stray_cell(path, name, xml)
                sheets[name] = book.get_sheet_by_name(name, load_merged_cells=False)
            sheet = _only_table(path, book, list(sheets.values()))
    except _UNREADABLE as error:
        raise UserError(
            f"{path} can't be read as a workbook ({error}): save it again as xlsx or CSV"
        ) from error
    if sheet.end is None:
        return 0, iter(())
    check_size(path, (sheet.end[0] + 1) * sheet.width, MAX_CELLS, "cells")
    return sheet.end[0] + 1, sheet.iter_rows(preserve_errors=True)


def _candidates(path: Path, book: CalamineWorkbook, options: TableOptions) -> list[str]:
    """The sheet asked for, or else the visible ones."""
    names = {name.casefold(): name for name in book.sheet_names}
    asked = options.sheet or (options.trained and options.trained.sheet) or ""
    if asked.casefold() in names:
        return [names[asked.casefold()]]
    if options.sheet:
        raise UserError(f"{path} has no sheet {asked!r}: it has {', '.join(book.sheet_names)}")
    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]


def _only_table(path: Path, book: CalamineWorkbook, sheets: list[CalamineSheet]) -> CalamineSheet:
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    if len(tables) != 1:
        raise UserError(f"{path} has the sheets {', '.join(book.sheet_names)}: name one by --sheet")
    return tables[0]


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    """The file in an xlsx archive that holds a sheet."""
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{name}"))
        for name in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    entries = {each.get("name"): each.attrib for each in book.iterfind(".//{*}sheet")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    (target,) = (targets[value] for key, value in entries[sheet].items() if key.endswith("}id"))
    return f"xl/{target.removeprefix('/').removeprefix('xl/')}"


def _refuse_stray_cell(path: Path, sheet: str, xml: IO[bytes]) -> None:
    """calamine allocates 32 bytes for every cell out to the farthest, and aborts if it can't."""
    row = column = values = 0
    lowest = rightmost = (0, 0)

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, values, lowest, rightmost
        tag = tag.rpartition(":")[2]
        if tag == "c" and "r" in attributes:
            letters = attributes["r"].rstrip("0123456789")
            row, column = int(attributes["r"][len(letters) :]), _column_number(letters)
        elif tag == "c":
            column += 1
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag in ("v", "is"):
            values += 1
            lowest, rightmost = max(lowest, (row, column)), max(rightmost, (column, row))

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.ParseFile(xml)
    if lowest[0] * rightmost[0] > min(MAX_CELLS, _FREE_CELLS + _CELLS_PER_VALUE * values):
        far = dict.fromkeys(f"{_letters(c)}{r}" for r, c in (lowest, rightmost[::-1]))
        raise UserError(
            f"{path}: the sheet {sheet} holds {values:,} values but reaches out to "
            f"{' and '.join(far)}: delete what lies outside the table"
        )


@functools.lru_cache(1 << 14)
def _column_number(letters: str) -> int:
    return functools.reduce(lambda number, each: 26 * number + ord(each) - 64, letters.upper(), 0)


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column > 0 else ""
