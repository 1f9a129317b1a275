"""Reading rows straight from the pages of a SQLite file and its log, which stay as they are.

SQLite stops at the first bad page on its way to a row, and opens nothing without the first page.
Here each page is read by itself. The layout is that of SQLite's "Database File Format".
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from meltgate.journal._connection import PAGE_BYTES

Row = list[float | str | bytes | None]
_TABLE_LEAF = b"\x0d"
_LOG_HEADER = struct.Struct(">16x8s8x")
"""The salt, which marks the frames written since the log was last restarted."""
_FRAME_HEADER = struct.Struct(">II8s8x")
"""The page's number, the file's size if the frame ends a commit, and the salt."""
_MOST_IN_CELL = PAGE_BYTES - 35
_LEAST_IN_CELL = (PAGE_BYTES - 12) * 32 // 255 - 23
_NUMBER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)
_UNREADABLE = (ValueError, IndexError, OSError, struct.error)


class Pages:
    """The pages as of the last commit."""

    def __init__(self, file: IO[bytes], log: bytes = b"") -> None:
        self._file, self._logged = file, _committed(log)
        self._count = max([file.seek(0, io.SEEK_END) // PAGE_BYTES, *self._logged])

    def rows(self, widths: Callable[[int], bool]) -> Iterator[tuple[int, Row]]:
        """The rowid and values of each readable row whose number of columns is among `widths`."""
        free = self._free()
        for number in range(2, self._count + 1):
            with suppress(*_UNREADABLE):
                page = self._page(number)
                if page.startswith(_TABLE_LEAF) and number not in free:
                    yield from self._leaf(page, widths)

    def _leaf(self, page: bytes, widths: Callable[[int], bool]) -> Iterator[tuple[int, Row]]:
        for start in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 8):
            with suppress(*_UNREADABLE):
                size, start = _varint(page, start)
                rowid, start = _varint(page, start)
                row = _record(self._payload(page, start, size))
                if not widths(len(row)):
                    return  # All the rows of a page belong to one table.
                yield rowid, row

    def _payload(self, page: bytes, start: int, size: int) -> bytes:
        """What does not fit in its cell continues in a chain of pages."""
        held = size
        if size > _MOST_IN_CELL:
            held = _LEAST_IN_CELL + (size - _LEAST_IN_CELL) % (PAGE_BYTES - 4)
            held = held if held <= _MOST_IN_CELL else _LEAST_IN_CELL
        payload, seen = bytearray(page[start : start + held]), set()
        following = int.from_bytes(page[start + held : start + held + 4])
        while len(payload) < size:
            if following in seen:
                raise ValueError("the chain runs in a circle")
            seen.add(following)
            page = self._page(following)
            payload += page[4:]
            following = int.from_bytes(page[:4])
        return bytes(payload[:size])

    def _free(self) -> set[int]:
        """Pages that are no longer in use, which may hold rows that were since replaced."""
        free: set[int] = set()
        with suppress(*_UNREADABLE):
            header = self._page(1)
            trunk = int.from_bytes(header[32:36]) if header.startswith(b"SQLite format 3") else 0
            while trunk and trunk not in free:
                page = self._page(trunk)
                free.update([trunk], struct.unpack_from(f">{int.from_bytes(page[4:8])}I", page, 8))
                trunk = int.from_bytes(page[:4])
        return free

    def _page(self, number: int) -> bytes:
        if number in self._logged:
            return self._logged[number]
        self._file.seek((number - 1) * PAGE_BYTES)
        if len(page := self._file.read(PAGE_BYTES)) < PAGE_BYTES:
            raise ValueError("the page is beyond the end")
        return page


def _committed(log: bytes) -> dict[int, bytes]:
    committed: dict[int, bytes] = {}
    pending = {}
    frame = _FRAME_HEADER.size + PAGE_BYTES
    for start in range(_LOG_HEADER.size, len(log) - frame + 1, frame):
        number, ends_commit, salt = _FRAME_HEADER.unpack_from(log, start)
        if (salt,) != _LOG_HEADER.unpack_from(log):
            break
        pending[number] = log[start + _FRAME_HEADER.size : start + frame]
        if ends_commit:
            committed |= {n: page for n, page in pending.items() if n <= ends_commit}
            pending.clear()
    return committed


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where the next thing starts."""
    number = 0
    for place in range(start, start + 8):
        number = number << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return number, place + 1
    return number << 8 | data[start + 8], start + 9


def _record(payload: bytes) -> Row:
    header_end, place = _varint(payload, 0)
    start, row = header_end, Row()
    while place < header_end:
        kind, place = _varint(payload, place)
        size = (kind - 12) // 2 if kind >= 12 else _NUMBER_BYTES[kind]
        row.append(_value(kind, payload[start : start + size]))
        start += size
    if start != len(payload):
        raise ValueError("the values do not fill the record")
    return row


def _value(kind: int, data: bytes) -> float | str | bytes | None:
    match kind:
        case 0:
            return None
        case 7:
            return float(struct.unpack(">d", data)[0])
        case 8 | 9:
            return kind - 8
        case _ if kind < 7:
            return int.from_bytes(data, signed=True)
    return data.decode() if kind % 2 else data
