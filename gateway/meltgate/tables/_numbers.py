"""The spellings of a number."""

import re
from collections.abc import Iterable

AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1.234 and 1,234: the mark may set off decimals or thousands."""

_UNITS = {"%": "pct", "°c": "c", "℃": "c", "nm³": "nm3"}
_UNITS |= {unit: unit for unit in ("kg", "t", "kwh", "mwh", "nm3", "min", "s", "pa")}
_UNIT = re.compile(rf"(?<=\d)(?: ?(%|°c|℃)| ({'|'.join(_UNITS)}))$", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("−–－．，\u00a0\u202f\u2009’", "---.,   '")
_NEGATIVE = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")
_NUMBER = {
    mark: re.compile(
        # Groups of two are India's lakhs.
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_SWITCHES = {"true": "1", "false": "0"}
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)


def split_unit(cell: str) -> tuple[str, str]:
    """`1650 °C` as its number and its unit, spelt as at the end of a signal's name."""
    cell = cell.translate(_TYPOGRAPHY)
    if unit := _UNIT.search(cell):
        return cell[: unit.start()], _UNITS.get(unit[0].strip().lower(), unit[0])
    return cell, ""


def readings(text: str) -> dict[str, float]:
    """The number that a text spells, by each decimal mark with which it spells one."""
    text = _SWITCHES.get(text.lower(), text)
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(text.translate(_PLAIN[mark]))
        for mark, number in _NUMBER.items()
        if number.fullmatch(text)
    }


def is_number(cell: str) -> bool:
    return bool(readings(split_unit(cell.strip())[0]))


def marks_shown(found: Iterable[dict[str, float]]) -> set[str]:
    """The decimal marks of those numbers that can be read only one way."""
    return {mark for each in found if len(each) == 1 for mark in each}


def clock_seconds(text: str) -> float | None:
    """A time of day or a duration, h:mm or h:mm:ss, in seconds."""
    clock = _CLOCK.fullmatch(text)
    if clock is None:
        return None
    hours, minutes, seconds, half = clock.groups("")
    hour = int(hours)
    if half:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if half in "pP" else 0)
    return 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)
