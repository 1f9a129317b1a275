"""CSV that is safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from meltgate.errors import UserError
from meltgate.system.files import replacing
from meltgate.tables._texts import guard


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV, whole or not at all. None and NaN are empty cells."""
    try:
        with _place_for(Path(path)) as place, place.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(guard, header))
            writer.writerows(map(_cell, row) for row in rows)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"{path} can't be written: {error.strerror}") from error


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
