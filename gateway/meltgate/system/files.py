"""Writing files whole, and for the right owner."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[Path]:
    """Gives an empty draft to fill. A crash or a full disk leaves the old file or the new one.

    With no `mode`, the new file has the old one's.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.partial")
    draft.touch(0o666 if mode is None else mode, exist_ok=False)
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        if mode is None and path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, mode: int | None = None) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(content)


def hand_back(folder: Path) -> None:
    """What a command wrote under sudo must belong to the folder's owner, who runs the service."""
    if os.geteuid() == 0 and folder.exists():
        owner = folder.stat()
        for _, folders, files, parent in os.fwalk(folder):
            for name in (*folders, *files):
                if os.stat(name, dir_fd=parent, follow_symlinks=False).st_uid != owner.st_uid:
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
