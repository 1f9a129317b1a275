"""The text that Ocean Optics' SpectraSuite and OceanView export, in any of their languages."""

import logging
import math
import re
from pathlib import Path

import charset_normalizer
import numpy as np

from meltgate.api import UserError
from meltgate_plugins.replay.blow import Blow
from meltgate_plugins.replay.unrecorded import bare_blow

_log = logging.getLogger(__name__)
_MARKER = ">>>>>"
_EXPOSURE = re.compile(r"\((usec|msec|sec)\):\s*(\d[\d.,]*(?:E[-+]?\d+)?)", re.IGNORECASE)
_SECONDS = {"usec": 1e-6, "msec": 1e-3, "sec": 1.0}
_AXIS = re.compile(r"XAxis mode:\s*(\w[\w ]*\w)")

_Row = tuple[int, list[str]]


def is_ocean(path: Path) -> bool:
    """Whether the file has the line that opens the data, which is alike in every language."""
    with path.open("rb") as file:
        return _MARKER.encode() in file.read(8192).replace(b"\0", b"")


def read_ocean(path: Path, start: float = 0.0) -> Blow:
    """One spectrum, placed at the time `start`, or a time series with a frame to a row."""
    lines = str(charset_normalizer.from_path(path).best()).splitlines()
    marks = [number for number, line in enumerate(lines) if _MARKER in line]
    if not marks:
        raise UserError(f"{path} has no line with {_MARKER}: export it again, with its header")
    end = marks[1] if len(marks) > 1 else len(lines)
    header = "\n".join(lines[: marks[0]])
    rows = [(n + 1, cells) for n in range(marks[0] + 1, end) if (cells := lines[n].split())]
    if len(rows) < 2 or len(marks) > 2:
        raise UserError(f"{path} must hold one block of spectral data: export it again")

    if len(rows[0][1]) <= 2:
        wavelengths_nm, spectrum = np.array([_numbers(path, row, 2) for row in rows]).T
        times, counts = np.array([start]), spectrum[None]
    else:
        wavelengths_nm = np.array(_numbers(path, rows[0], len(rows[0][1])))
        # A row starts with the time as text, in one word or two, and then in ms since 1970.
        width = len(wavelengths_nm) + 1
        table = np.array([_numbers(path, _after_clock(row), width) for row in rows[1:]])
        times, counts = table[:, 0] / 1000, table[:, 1:]

    if (axis := _AXIS.search(header)) and axis[1] != "Wavelengths":
        _log.warning("%s gives %s, not wavelengths: its axis is not in nm", path, axis[1])
    exposure = _EXPOSURE.search(header)
    exposure_s = _number(exposure[2]) * _SECONDS[exposure[1].lower()] if exposure else 1.0
    return bare_blow(path, path.stem, wavelengths_nm, times, counts, exposure_s)


def _after_clock(row: _Row) -> _Row:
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
