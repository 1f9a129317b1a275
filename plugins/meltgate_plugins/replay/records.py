"""A file of checksummed records that is only ever appended to, so a crash costs its end at most."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meltgate.api import UserError

MAGIC = b"meltgate frames\n"
_HEAD = struct.Struct("<cII")
"""A record's kind, and its payload's length and CRC-32. The CRC-32 of these nine bytes follows."""
_CHECK = struct.Struct("<I")
_PAYLOAD_AT = _HEAD.size + _CHECK.size


class Record(NamedTuple):
    kind: bytes
    payload: bytes

    def packed(self) -> bytes:
        head = _HEAD.pack(self.kind, len(self.payload), zlib.crc32(self.payload))
        return head + _CHECK.pack(zlib.crc32(head)) + self.payload

    @property
    def size(self) -> int:
        return _PAYLOAD_AT + len(self.payload)


def read_records(path: Path) -> Iterator[Record]:
    """Every whole record. An end that a crash has torn is passed over; other damage is refused."""
    with path.open("rb") as file:
        # A power cut can leave zeros where the last writes should have gone.
        if not MAGIC.startswith(file.read(len(MAGIC)).rstrip(b"\0")):
            raise UserError(f"{path} is not a recording of frames: move it out of the folder")
        while len(head := file.read(_PAYLOAD_AT)) == _PAYLOAD_AT:
            kind, length, crc = _HEAD.unpack_from(head)
            if _CHECK.unpack_from(head, _HEAD.size)[0] == zlib.crc32(head[: _HEAD.size]):
                payload = file.read(length)
                if len(payload) < length:
                    return  # It is torn, or is being written at this moment.
                if zlib.crc32(payload) == crc:
                    yield Record(kind, payload)
                    continue
            position = file.tell()
            if file.read().strip(b"\0"):
                # What follows may correct a probe, so the part before can't be trusted alone.
                raise UserError(
                    f"{path} is damaged before byte {position}: "
                    "restore it from a copy, or move it out of the folder"
                )


def append(path: Path, size: int, data: bytes, *, sync: bool = False) -> int:
    """Add to a file whose sound part is `size` bytes long, and return its new size.

    Whatever a crash or a full disk left beyond that part is cut off first.
    """
    with path.open("ab") as file:
        file.truncate(size)
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    return size + len(data)
