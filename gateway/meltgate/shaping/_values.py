"""The forms in which PLCs keep numbers, text and times."""

import math
import struct
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np

from meltgate.api import as_text

_DTL_FIELDS = ("year", "month", "day", "weekday", "hour", "minute", "second", "nanosecond")
_DTL_BYTES = struct.Struct("<H6BI")
_NEVER_BEFORE = 1991
"""An unwritten time is the first day of 1601, 1970 or 1990, according to its type."""


class Unusable(ValueError):
    """Why a value cannot be used. The message follows the tag's name: "is text, not a number"."""


def at_single_precision(value: float) -> float:
    """A 32-bit REAL as its engineer sees it: 999.9, where widening it gives 999.900024."""
    if value.is_integer() or not abs(value) < 1e38:
        return value
    return float(str(np.float32(value)))


def as_number(raw: Any) -> float:
    """A finite number. An integer stays one, so that a long one keeps its last digits."""
    if isinstance(raw, str):
        raise Unusable("is text, not a number")
    if not isinstance(raw, int | float):
        raise Unusable(_unfit(raw))
    if not math.isfinite(raw):
        raise Unusable("is not a finite number")
    return raw


def as_name(raw: Any, bits: int = 8) -> str:
    """An id or a code as text: from a number, a string, bytes, or an array of characters.

    `bits` is the width of an array's elements: 8 for CHAR and 16 for WCHAR.
    """
    if isinstance(raw, int | float):
        return as_text(as_number(raw))
    if isinstance(raw, list):
        raw = _joined(raw, bits)
    if isinstance(raw, bytes):
        # A Siemens STRING that is served as bytes starts with its capacity and its length.
        if len(raw) > 2 and raw[0] == len(raw) - 2 and raw[1] < ord(" "):
            raw = raw[2 : 2 + raw[1]]
        raw = raw.decode(errors="surrogateescape")
        if any(char < " " for char in raw.partition("\0")[0].strip()):
            raise Unusable("holds bytes that are not text")
    if not isinstance(raw, str):
        raise Unusable(_unfit(raw))
    # PLCs pad their strings, and use code pages of their own, which no journal or file would take.
    text = raw.partition("\0")[0].strip()
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _joined(characters: list[Any], bits: int) -> Any:
    if all(isinstance(each, str) and len(each) <= 1 for each in characters):
        return "".join(each or "\0" for each in characters)
    if all(type(each) is int for each in characters):
        if bits == 8:
            return bytes(each % 256 for each in characters)
        if bits == 16 and all(each == 0 or ord(" ") <= each < 0x530 for each in characters):
            return "".join(map(chr, characters))
    return characters


def as_moment(raw: Any, zone: tzinfo = UTC) -> datetime | None:
    """A DateTime, or a Siemens DT, DTL or LDT; None if it has never been written.

    `zone` is that of the PLC's clock, for the types that name none.
    """
    if isinstance(raw, list) and all(type(each) is int for each in raw):
        raw = bytes(each % 256 for each in raw)
    try:
        if isinstance(raw, datetime):
            moment = raw if raw.tzinfo else raw.replace(tzinfo=zone)
        elif type(raw) is int and (raw == 0 or raw > 10**17):  # LDT: nanoseconds since 1970.
            moment = datetime.fromtimestamp(raw / 1e9, UTC).replace(tzinfo=zone)
        else:
            year, month, day, _, hour, minute, second, nanosecond = _calendar(raw)
            if not (month or day):
                return None
            moment = datetime(year, month, day, hour, minute, second, nanosecond // 1000, zone)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Unusable("holds no date and time") from None
    return moment if moment.year >= _NEVER_BEFORE else None


def _calendar(raw: Any) -> tuple[int, ...]:
    """The fields of a DTL, from a DTL or a DT."""
    if isinstance(raw, Mapping):
        members = {name.casefold(): value for name, value in raw.items()}
        return tuple(members[name] for name in _DTL_FIELDS)
    if not isinstance(raw, bytes):
        raise TypeError
    if len(raw) == _DTL_BYTES.size:
        # OPC UA sends the year's low byte first, and the PLC's own memory its high byte.
        order = "<" if 1970 <= int.from_bytes(raw[:2], "little") <= 2262 else ">"
        return struct.unpack(order + _DTL_BYTES.format[1:], raw)
    digits = raw.hex()  # DT: two decimal digits a byte, then milliseconds and the weekday.
    if len(digits) != 16:
        raise ValueError
    year, month, day, hour, minute, second = (int(digits[i : i + 2]) for i in range(0, 12, 2))
    year += 1900 if year >= 90 else 2000
    return year, month, day, 0, hour, minute, second, int(digits[12:15]) * 10**6


def _unfit(raw: Any) -> str:
    if raw is None:
        return "has no value"
    if isinstance(raw, list):
        return "holds a list: set index"
    if isinstance(raw, Mapping):
        return "holds a structure: set field"
    return f"holds a {type(raw).__name__}"
