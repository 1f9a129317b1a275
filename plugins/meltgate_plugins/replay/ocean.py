"""The text that Ocean Optics' programs and its Jaz export, in any language, with or without header.

A spectrum runs down a column beside its wavelengths. In a time series it runs along a row.
"""

import itertools
import logging
import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from meltgate.api import UserError
from meltgate.tables import TableOptions, read_lines
from meltgate_plugins.replay.blow import Blow, Series
from meltgate_plugins.replay.frame_table import OPTICAL_NM, UNTIMED_PERIOD_S
from meltgate_plugins.replay.unrecorded import bare_blow

_log = logging.getLogger(__name__)
_MARKER = ">>>>>"
_EXPOSURE = re.compile(r"\((usec|msec|sec)\):\s*(\d[\d.,]*(?:E[-+]?\d+)?)", re.IGNORECASE)
_SECONDS = {"usec": 1e-6, "msec": 1e-3, "sec": 1.0}
_AXIS = re.compile(r"XAxis mode:\s*(\w[\w ]*\w)")
_LETTERS = frozenset("WDRSP")
"""Wavelength, dark, reference, sample, and the processed spectrum that the program showed."""
_PADDING = " \t\r\n,;"
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 60
_WIDEST_PIXEL_NM = 20
_EARLIEST_MS = 1e11

_Row = tuple[int, list[str]]


def is_ocean(path: Path) -> bool:
    """Whether it has the line that opens the data or, with no header, the data's own shape."""
    with path.open("rb") as file:
        # Digits are alike in every encoding, once the zero bytes of UTF-16 are gone.
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    if _MARKER in head:
        return True
    above, rows = _split_at_numbers(_rows(enumerate(head.splitlines()[:_HEAD_ROWS], 1)))
    if len(rows) < 2:
        return False
    if _has_clock(rows[1]):
        return _is_axis(rows[0][1]) and _number(_after_clock(rows[1])[1][0]) > _EARLIEST_MS
    # A table of frames may start with heat ids that rise as wavelengths do.
    framed = any(cells[0].lower() in ("heat", "time") or _is_wide(cells) for _, cells in above)
    return not framed and _is_axis([cells[0] for _, cells in rows[:8]])


def read_ocean(path: Path, options: TableOptions, start: float = 0.0) -> Blow:
    """Spectra that have no times of their own are placed from `start` on."""
    lines = list(enumerate(read_lines(path, options), 1))
    marks = [number for number, line in lines if _MARKER in line]
    bounds = [*marks, len(lines) + 1] if marks else [0, len(lines) + 1]
    first, *others = (_rows(lines[a : b - 1]) for a, b in itertools.pairwise(bounds))
    above, rows = _split_at_numbers(first)
    if above and rows and _is_damaged(above[-1], rows[0]):
        _numbers(path, above[-1], len(rows[0][1]))
    # A block of one column, such as a calibration, may follow.
    if len(rows) < 2 or any(_split_at_numbers(block)[1] for block in others):
        raise UserError(f"{path} must hold one block of spectral data: export it again")

    if _has_clock(rows[1]):
        wavelengths_nm = np.array(_numbers(path, rows[0], len(rows[0][1])))
        width = len(wavelengths_nm) + 1
        table = np.array([_numbers(path, _after_clock(row), width) for row in rows[1:]])
        times, counts = table[:, 0] / 1000, table[:, 1:]
    else:
        columns = np.array([_numbers(path, row, len(rows[0][1])) for row in rows]).T
        names = above[-1][1] if above else []
        wavelengths_nm, counts = columns[0], _spectra(path, columns, names)
        times = start + UNTIMED_PERIOD_S * np.arange(len(counts))

    header = "".join(line for _, line in lines[: rows[0][0] - 1])
    if (axis := _AXIS.search(header)) and axis[1] != "Wavelengths":
        _log.warning("%s gives %s, not wavelengths: its axis is not in nm", path, axis[1])
    exposure = _EXPOSURE.search(header)
    exposure_s = _number(exposure[2]) * _SECONDS[exposure[1].lower()] if exposure else 1.0
    return bare_blow(path, path.stem, wavelengths_nm, times, counts, exposure_s)


def _spectra(path: Path, columns: NDArray[np.float64], names: list[str]) -> Series:
    """The columns that are frames."""
    if len(names) == len(columns) and set(names) <= _LETTERS:
        if not (shown := [names.index(letter) for letter in "PS" if letter in names]):
            raise UserError(f"{path} has neither the column P nor S: export the sample's spectrum")
        return columns[shown[:1]]
    # Some exports repeat the wavelengths beside each spectrum.
    spectra: Series = columns[(columns != columns[0]).any(axis=1)]
    if not len(spectra):
        raise UserError(f"{path} holds only wavelengths: export it again")
    if len(spectra) > 1:
        _log.warning(
            "%s has %d spectra and no times: they are frames 0.5 s apart", path, len(spectra)
        )
    return spectra


def _rows(lines: Iterable[tuple[int, str]]) -> list[_Row]:
    """A comma parts cells only if the last lines have no other separator."""
    filled = [(number, text) for number, line in lines if (text := line.strip(_PADDING))]
    spaced = any(re.search(r'\d"?[\s;|]', text) for _, text in filled[-2:])
    cell = re.compile(r'[^\s;|"]+' if spaced else r'[^\s,"]+')
    return [(number, cell.findall(text) or [""]) for number, text in filled]


def _split_at_numbers(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The rows above the first that is all numbers, and the rows from there on."""
    for at, (_, cells) in enumerate(rows):
        if len(cells) > 1 and all(math.isfinite(_number(cell)) for cell in cells):
            return rows[:at], rows[at:]
    return rows, []


def _is_damaged(row: _Row, below: _Row) -> bool:
    """Whether what lies right above the numbers is more like a row of them than like a header."""
    numbers = sum(math.isfinite(_number(cell)) for cell in row[1])
    alike = len(row[1]) <= min(len(below[1]), 2 * numbers) and ":" not in "".join(row[1])
    return alike and row[0] + 1 == below[0]


def _is_axis(cells: list[str]) -> bool:
    nm = np.array([_number(cell) for cell in cells])
    steps = np.diff(nm)
    rising = len(nm) > 1 and ((steps > 0) & (steps < _WIDEST_PIXEL_NM)).all()
    return bool(rising and OPTICAL_NM[0] <= nm[0] <= OPTICAL_NM[1])


def _is_wide(header: list[str]) -> bool:
    """Whether a header names a column for each of several wavelengths or channels."""
    return sum(bool(re.match(r"(f_?)?\d{3}", name)) for name in header) > 2


def _has_clock(row: _Row) -> bool:
    return len(row[1]) > 2 and ":" in "".join(row[1][:2])


def _after_clock(row: _Row) -> _Row:
    """A time series' row starts with the time as text, in one word or two, and then in ms."""
    line, cells = row
    return line, cells[1:] if ":" in cells[0] else cells[2:]


def _number(text: str) -> float:
    """The software writes no thousands separator, so a comma is always the decimal mark."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _numbers(path: Path, row: _Row, expected: int) -> list[float]:
    line, cells = row
    if len(cells) != expected:
        raise UserError(
            f"{path}, line {line}: expected {expected} numbers and found {len(cells)}. "
            "Export the file again, or delete the line if it was cut short"
        )
    numbers = [_number(cell) for cell in cells]
    for cell, number in zip(cells, numbers, strict=True):
        if not math.isfinite(number):
            raise UserError(f"{path}, line {line}: {cell!r} is not a number. Export the file again")
    return numbers
