"""What a command writes into the state folder must belong to the service's user.

Its group may read it, whatever the umask of the person who ran the command.
"""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_SERVICE_UMASK = 0o027


def user_name(uid: int, sudo_user: str | None) -> str:
    """Who gave an order. Only root is believed that it acts for another."""
    try:
        return sudo_user if uid == 0 and sudo_user else pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


@contextmanager
def as_owner(folder: Path) -> Iterator[None]:
    """Create files as the service does. Root takes on the folder's owner and group meanwhile."""
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(_SERVICE_UMASK))
        if os.geteuid() == 0 and folder.exists():
            owner = folder.stat()
            stack.callback(os.setegid, os.getegid())
            stack.callback(os.seteuid, 0)
            os.setegid(owner.st_gid)
            os.seteuid(owner.st_uid)
        yield


@contextmanager
def handing_back(folder: Path) -> Iterator[None]:
    """For work that needs root's rights: what it left in the folder then goes to the owner."""
    umask = os.umask(_SERVICE_UMASK)
    try:
        yield
    finally:
        os.umask(umask)
        if os.geteuid() == 0 and folder.exists():
            _hand_back(folder)


def _hand_back(folder: Path) -> None:
    owner = folder.stat()
    for _, folders, files, parent in os.fwalk(folder.resolve()):
        for name in (*folders, *files):
            found = os.stat(name, dir_fd=parent, follow_symlinks=False)
            linked_from_elsewhere = stat.S_ISREG(found.st_mode) and found.st_nlink > 1
            if found.st_uid != owner.st_uid and not linked_from_elsewhere:
                os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
