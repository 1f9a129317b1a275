"""The spellings of a date and time."""

import contextlib
import functools
import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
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
_EPOCH = datetime.fromtimestamp(0, UTC)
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


def format_time(epoch_s: float) -> str:
    """ISO 8601 in UTC, to the millisecond if the second is not whole."""
    moment = datetime.fromtimestamp(round(epoch_s, 3), UTC)
    digits = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=digits).replace("+00:00", "Z")


def format_times(epochs_s: Seconds) -> list[str]:
    """As `format_time`, and empty for NaN."""
    whole = epochs_s % 1 == 0
    moments = np.where(whole, epochs_s, 0).astype(np.int64).astype("datetime64[s]")
    texts: list[str] = np.datetime_as_string(moments, timezone="UTC").tolist()
    for row in np.flatnonzero(~whole).tolist():
        texts[row] = "" if np.isnan(epochs_s[row]) else format_time(epochs_s[row])
    return texts


def parse_times(texts: Sequence[str], options: TableOptions) -> tuple[Seconds, Seconds]:
    """The earliest and the latest that each text may mean, in seconds since 1970; NaN if empty."""
    rows = np.flatnonzero(np.fromiter(map(bool, texts), bool, len(texts)))
    seconds, local = _seconds(_moments(list(filter(None, texts)), rows, options))
    first, last = np.full((2, len(texts)), np.nan)
    first[rows] = last[rows] = seconds
    rows, wall = rows[local], seconds[local]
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
    if not hint and texts and _ISO.match(texts[0]):
        with contextlib.suppress(ValueError):
            return list(map(datetime.fromisoformat, texts))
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


def _seconds(moments: list[datetime]) -> tuple[Seconds, NDArray[np.bool_]]:
    """Since 1970, and which moments state no zone. Those are counted as if in UTC."""
    local = [moment.tzinfo is None for moment in moments]
    epochs = map((_EPOCH, _EPOCH.replace(tzinfo=None)).__getitem__, local)
    spans = map(timedelta.total_seconds, map(operator.sub, moments, epochs))
    return np.fromiter(spans, np.float64, len(moments)), np.array(local, bool)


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
    iso_day = functools.cache(lambda day: _from_date(day, order).date().isoformat())

    def parse(text: str) -> datetime:
        # A day is slow to read but comes on many rows, so it is read once.
        day = text.partition(" ")[0]
        if day[-1].isdigit() and _PLAIN_CLOCK.fullmatch(clock := text[len(day) :]):
            return datetime.fromisoformat(iso_day(day) + clock)
        return _from_date(text, order)

    return parse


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
