"""Writing files whole or not at all, and for the right owner."""

import errno
import fcntl
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

_DRAFTS = f".{'[0-9a-f]' * 16}.partial"


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[Path]:
    """Gives an empty draft for this process to fill, which then takes the place of `path`.

    A kill, a power cut or a full disk leaves the old file or the new one. With no `mode`, the new
    file has the old one's.
    """
    name = _draft_name(path.parent)
    with ExitStack() as stack:
        stack.callback(name.unlink, missing_ok=True)
        descriptor = _open_draft(name, 0o666 if mode is None else 0o600)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        draft = Path(f"/proc/self/fd/{descriptor}")
        yield draft
        if mode is not None or path.exists():
            with suppress(PermissionError):  # FAT and Windows shares have no modes.
                os.fchmod(descriptor, path.stat().st_mode if mode is None else mode)
        os.fsync(descriptor)
        if not name.exists():
            # Only when given a descriptor does Python ask the kernel to follow the link.
            os.link(draft, name, src_dir_fd=descriptor)
        name.replace(path)
    sync(path.parent)


def write_whole(path: Path, content: bytes, mode: int | None = None) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(content)


@contextmanager
def scratch_database(folder: Path) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """An empty database on the folder's disk, and a path by which this process can read its bytes.

    It has no name in the folder, so it is gone when the process is, however that ends.
    """
    name = _draft_name(folder)
    with ExitStack() as stack:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        stack.callback(os.close, descriptor)
        try:
            address = f"{name.absolute().as_uri()}?mode=rw"
            db = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
        finally:
            name.unlink(missing_ok=True)
        yield db, Path(f"/proc/self/fd/{descriptor}")


def sync(path: Path) -> None:
    """Wait until the disk holds a file's content, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_name(folder: Path) -> Path:
    """A new name. Drafts that killed processes left are deleted: a live one holds its lock."""
    for left in folder.glob(_DRAFTS):
        with suppress(OSError), left.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            left.unlink()
    return folder / f".{secrets.token_hex(8)}.partial"


def _open_draft(name: Path, mode: int) -> int:
    """Nameless until it is whole, except on the file systems that can't do that, such as NFS."""
    try:
        return os.open(name.parent, os.O_RDWR | os.O_TMPFILE, mode)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
