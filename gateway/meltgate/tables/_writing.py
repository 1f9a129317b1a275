"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from meltgate.errors import UserError
from meltgate.system.files import replacing
from meltgate.tables._iso import format_times
from meltgate.tables._names import TIME
from meltgate.tables._texts import guard

_NEEDS_QUOTES = re.compile('[,"\r\n]')
_ROWS_AT_ONCE = 4096


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV, whole or not at all. None and NaN are empty cells."""
    with _writing(Path(path), header) as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """What `write_table` would write."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (header, *rows))
    return text.getvalue()


def write_columns(path: Path | str, columns: Mapping[str, NDArray[Any]]) -> None:
    """As `write_table`, many times as fast. The column `time` holds seconds since 1970."""
    with _writing(Path(path), list(columns)) as file:
        for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
            cells = [_cells(name, each[start:][:_ROWS_AT_ONCE]) for name, each in columns.items()]
            file.write("\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n")


@contextmanager
def _writing(path: Path, header: Sequence[str]) -> Iterator[TextIO]:
    try:
        with _place_for(path) as place, place.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(map(guard, header))
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"{path} can't be written: {error.strerror}") from error


def _cells(name: str, values: NDArray[Any]) -> list[str]:
    """Each distinct value is spelt once."""
    if name == TIME:
        return format_times(values)
    if values.dtype != object:
        distinct, which = np.unique(values, return_inverse=True)
        numbers = map(str.removesuffix, map(repr, distinct.tolist()), itertools.repeat(".0"))
        cells: list[str] = np.where(np.isfinite(distinct), np.fromiter(numbers, object), "")[
            which
        ].tolist()
        return cells
    given: list[Any] = values.tolist()
    spelt = {value: _quoted(_cell(value)) for value in set(given)}
    return given if list(spelt) == list(spelt.values()) else list(map(spelt.__getitem__, given))


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") if math.isfinite(value) else ""
    return "" if value is None else guard(str(value))


def _place_for(path: Path) -> AbstractContextManager[Path]:
    # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    if path.exists() and not path.is_file():
        return nullcontext(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return replacing(path)
