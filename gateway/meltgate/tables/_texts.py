"""Text cells: the spellings of "missing", and the apostrophe that keeps text from being run."""

import re
from datetime import timedelta
from decimal import Decimal

from python_calamine import CellError

from meltgate.tables._numbers import AMBIGUOUS

_MISSING = re.compile(
    r"|[-–—−?.]+|n[/.]?a\.?|nan|nat|null|none|nil|missing|n\.d\.|n/d|\\n|<na>|\(null\)|н/д|k\.a\."
    # What spreadsheets show for a failed formula, or for a number too wide for its column.
    r"|#+|#n/a|#nv|#н/д|#[\w/]+[!?]|err:\d+",
    re.IGNORECASE,
)
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def guard(text: str) -> str:
    """The cell for a text, which a spreadsheet won't run and `unguard` reads back the same."""
    return f"'{text}" if not text.isdecimal() and _needs_guard(text) else text


def unguard(cell: str) -> str:
    """The text in a cell; empty if it is missing."""
    if cell.startswith("'") and _needs_guard(cell[1:]):
        return cell[1:]
    text = _trimmed(cell)
    # Exporters write ="007" to keep an id's zeros.
    if formula := _TEXT_FORMULA.fullmatch(text):
        return formula[1]
    return "" if is_missing(text) else text


def are_bare(cells: list[str]) -> bool:
    """Whether `unguard` would surely change none of them, as is usual for times and numbers."""
    if min(filter(None, cells), default="0") < "0" or max(cells, default="") >= ":":
        return False
    joined = "".join(cells)
    return "\u00a0" not in joined and "\0" not in joined and list(map(str.strip, cells)) == cells


def cell_text(value: object) -> str:
    """A typed value from a workbook or a database, spelt so that it can be read only one way."""
    if isinstance(value, str):
        return value.lstrip(" ")
    if isinstance(value, float | Decimal):
        number = float(value)
        text = f"{value:.0f}" if number.is_integer() else repr(number)
        # A number is never in doubt, so its text must not look like thousands.
        return f"{text}0" if AMBIGUOUS.fullmatch(text) else text
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # A failed formula is missing, but not empty: it must never count as "none added".
    return "#N/A" if isinstance(value, CellError) else "" if value is None else str(value)


def _trimmed(cell: str) -> str:
    """Fixed-width exports pad with spaces or NULs, and pasted text has no-break spaces."""
    return cell.replace("\u00a0", " ").strip().rstrip("\0 ")


def _needs_guard(text: str) -> bool:
    text = text.lstrip("'")
    if text.startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")):
        return _SIGNED_NUMBER.fullmatch(text) is None
    return text != _trimmed(text) or (text != "" and is_missing(text))
