"""CSV that is safe to open in a spreadsheet."""

import csv
import math
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from meltgate.errors import UserError
from meltgate.tables._texts import guard


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV, whole or not at all. None and NaN are empty cells."""
    try:
        with _replacing(Path(path)) as file:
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


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
