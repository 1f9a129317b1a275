"""The spellings of a date and time."""

import contextlib
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from meltgate.tables._clock_change import Seconds, clocks_put_back, instants
from meltgate.tables._numbers import clock_seconds
from meltgate.tables._options import TableOptions

_MONTHS = {
    name: month
    for month, names in enumerate(
        (
            "jan ene gen янв",
            "feb fév fev фев",
            "mar mär mrz мар",
            "apr abr avr апр",
            "may mai mag май мая",
            "jun giu juin июн",
            "jul lug juil июл",
            "aug ago aoû авг",
            "sep set сен",
            "oct okt ott out окт",
            "nov ноя",
            "dec dez dic déc дек",
        ),
        1,
    )
    for name in names.split()
}
_LOCAL = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[^\W\d]+)(?:st|nd|rd|th)?(?P<mark>[-/. 年]) ?"
    r"(?P<b>\d{1,2}|[^\W\d]+)(?:st|nd|rd|th)?[-/., 月]{1,2}(?P<c>\d{1,4})[日.]?"
    r"(?:(?:,? |t| at )(?P<clock>\d\d?:[\d:.,]+(?: ?[ap]\.?m\.?)?))?"
    r" ?(?P<utc>z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")
_ISO = re.compile(r"\d{4}-")
_PLAIN_CLOCK = re.compile(r" (?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?")
_EPOCHS = datetime.fromtimestamp(0, UTC), datetime.fromisoformat("1970-01-01")
"""For moments with a zone, and without."""
_EXCEL_EPOCH = datetime.fromisoformat("1899-12-30")
_EXCEL_DAYS = (30_000, 80_000)
"""1982 to 2119."""
_MILLISECONDS_FROM = 1e11
_UNREADABLE = "is no date and time: correct it, or give a --date-format such as '%d.%m.%Y %H:%M'"
_BACKWARDS = (
    "is before the time next to it, as when the clocks go back an hour: give the plant's "
    "--timezone, such as Europe/Berlin, or UTC if its clocks never change"
)


class BadTime(Exception):
    def __init__(self, row: int, complaint: str) -> None:
        self.row, self.complaint = row, complaint


class _Doubt(Exception):
    """A value that could be read, were more known."""


def iso_seconds(cells: NDArray[Any]) -> tuple[Seconds, NDArray[np.bool_]] | None:
    """As `text_seconds` and much faster, if all are like `2024-03-14 13:05:00`, or end in Z."""
    if not len(cells) or not 19 <= np.strings.str_len(cells).max() <= 20:
        return None
    try:
        spelt = cells.astype("S20")
        letters = spelt.view(np.uint8).reshape(-1, 20)
        marks, zones = letters[:, [4, 7, 13, 16]], letters[:, 19]
        regular = (marks == list(b"--::")).all() and ((zones == 0) | (zones == ord("Z"))).all()
        if not regular or letters[:, 0].min() < ord("1") or letters[:, 18].min() < ord("0"):
            return None
        return spelt.astype("S19").astype("datetime64[s]").astype(np.float64), zones == 0
    except ValueError:
        return None


def text_seconds(texts: Sequence[str], options: TableOptions) -> tuple[Seconds, NDArray[np.bool_]]:
    """Since 1970 and NaN if empty, and which texts state no zone. Those count as if in UTC."""
    rows = np.flatnonzero(np.fromiter(map(bool, texts), bool, len(texts)))
    seconds, local = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    seconds[rows], local[rows] = _seconds(_moments(list(filter(None, texts)), rows, options))
    return seconds, local


def in_zone(
    seconds: Seconds, local: NDArray[np.bool_], options: TableOptions
) -> tuple[Seconds, Seconds]:
    """The earliest and the latest instant that each time may mean."""
    first, last = seconds.copy(), seconds.copy()
    rows, wall = np.flatnonzero(local), seconds[local]
    if options.timezone is None:
        if (at := clocks_put_back(wall)) is not None:
            raise BadTime(int(rows[at]), _BACKWARDS)
    elif options.timezone != "UTC":
        first[rows], last[rows] = instants(wall, ZoneInfo(options.timezone))
        if (skipped := last < first).any():
            never = (
                f"never came in {options.timezone}, as the clocks went forward: check --timezone"
            )
            raise BadTime(int(skipped.argmax()), never)
    return first, last


def _moments(texts: list[str], rows: NDArray[np.intp], options: TableOptions) -> list[datetime]:
    hint = options.date_format or (options.trained and options.trained.date_format)
    if texts and hint in (None, "day-first", "month-first"):
        with contextlib.suppress(ValueError, OverflowError, _Doubt):
            iso = texts if _ISO.match(texts[0]) else _as_iso(texts, options)
            return list(map(datetime.fromisoformat, iso))
    moments: list[datetime] = []
    try:
        moments.extend(map(_parser(texts, options), texts))
    except _Doubt as doubt:
        raise BadTime(int(rows[len(moments)]), str(doubt)) from None
    except (ValueError, OverflowError, OSError, re.error):
        undated = clock_seconds(texts[len(moments)]) is not None
        no_date = "has no date: add a `date` column, or --drop this one"
        raise BadTime(int(rows[len(moments)]), no_date if undated else _UNREADABLE) from None
    return moments


def _as_iso(texts: list[str], options: TableOptions) -> Iterable[str]:
    """The quick way for the usual column, of a day and a plain clock time: read each day once."""
    days = [text.partition(" ")[0] for text in texts]
    clocks = list(map(str.removeprefix, texts, days))
    if not all(map(_PLAIN_CLOCK.fullmatch, set(clocks))):
        raise ValueError
    parse = _parser(distinct := [f"{day} 0:00" for day in dict.fromkeys(days)], options)
    iso = {day.partition(" ")[0]: parse(day).date().isoformat() for day in distinct}
    return map(operator.add, map(iso.__getitem__, days), clocks)


def _seconds(moments: list[datetime]) -> tuple[Seconds, NDArray[np.bool_]]:
    local = [moment.tzinfo is None for moment in moments]
    spans = map(operator.sub, moments, map(_EPOCHS.__getitem__, local))
    return np.fromiter(map(timedelta.total_seconds, spans), np.float64), np.array(local, bool)


def _parser(texts: Sequence[str], options: TableOptions) -> Callable[[str], datetime]:
    """One way to read the whole column, so that its plain dates settle its doubtful ones."""
    given = options.date_format
    hint = given or (options.trained and options.trained.date_format) or ""
    if "%" in hint and (given or all(_fits(text, hint) for text in texts[:1])):
        return lambda text: _by_pattern(text, hint)
    if given in ("excel", "seconds"):
        return _from_days if given == "excel" else _from_seconds
    if all(_NUMBER.fullmatch(text) for text in texts):
        if all(_COMPACT.fullmatch(text) for text in texts):
            return lambda text: datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
        if hint != "seconds" and all(_EXCEL_DAYS[0] < _number(t) < _EXCEL_DAYS[1] for t in texts):
            return _from_days if hint == "excel" else _refuse_days
        return _from_seconds
    order = given or _order_shown(texts) or hint
    return lambda text: _from_date(text, order)


def _by_pattern(text: str, pattern: str) -> datetime:
    return datetime.strptime(text, pattern)  # noqa: DTZ007 (the zone is applied later)


def _fits(text: str, pattern: str) -> bool:
    try:
        _by_pattern(text, pattern)
    except ValueError:
        return False
    return True


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _from_seconds(text: str) -> datetime:
    number = _number(text)
    return datetime.fromtimestamp(number / 1000 if number > _MILLISECONDS_FROM else number, UTC)


def _from_days(text: str) -> datetime:
    # Days are saved with too few digits to carry fractions of a second.
    return _EXCEL_EPOCH + timedelta(seconds=round(86_400 * _number(text)))


def _refuse_days(text: str) -> datetime:
    raise _Doubt("may count a spreadsheet's days or seconds: give --date-format excel or seconds")


def _order_shown(texts: Sequence[str]) -> str | None:
    """Whether the day or the month comes first, by the first date that can be only one."""
    for text in texts:
        if date := re.match(r"(\d\d?)[-/ ](\d\d?)[-/ ]", text):
            first, second = int(date[1]), int(date[2])
            if max(first, second) > 12:
                return "day-first" if first > 12 else "month-first"
    return None


def _from_date(text: str, order: str) -> datetime:
    if text[:4].isdigit():
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    parts = _LOCAL.fullmatch(" ".join(text.lower().split()))
    seconds = clock_seconds(parts["clock"] or "0:00") if parts else None
    if parts is None or seconds is None or seconds > 86_400:
        raise ValueError(text)
    year, month, day = _year_month_day(parts, order)
    if len(year) == 2:
        year = f"19{year}" if int(year) >= 80 else f"20{year}"
    zone = parts["offset"] or ("Z" if parts["utc"] else "")
    midnight = datetime.fromisoformat(f"{year}-{_month(month):02}-{int(day):02}T00:00{zone}")
    return midnight + timedelta(seconds=seconds)


def _year_month_day(parts: re.Match[str], order: str) -> tuple[str, str, str]:
    a, b, c = parts["a"], parts["b"], parts["c"]
    if not a.isdigit():
        return c, a, b
    if len(a) == 4:
        return a, b, c
    if not b.isdigit():
        return c, b, a
    if parts["mark"] == "-" and len(c) == 2:
        raise _Doubt(
            "may start or end with its year: give a --date-format such as '%y-%m-%d %H:%M'"
        )
    if order == "month-first":
        return c, a, b
    # Nobody who writes dates with dots puts the month first.
    if order == "day-first" or parts["mark"] == "." or int(a) == int(b):
        return c, b, a
    raise _Doubt("may start with the day or the month: give --date-format day-first or month-first")


def _month(text: str) -> int:
    return _MONTHS.get(text[:4]) or _MONTHS.get(text[:3]) or int(text)
