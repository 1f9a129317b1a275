"""Writing to the state folder."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    """A crash or a full disk leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def hand_back(folder: Path) -> None:
    """What a command wrote under sudo must belong to the folder's owner, who runs the service."""
    if os.geteuid() == 0 and folder.exists():
        owner = folder.stat()
        for _, folders, files, parent in os.fwalk(folder):
            for name in (*folders, *files):
                if os.stat(name, dir_fd=parent, follow_symlinks=False).st_uid != owner.st_uid:
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
