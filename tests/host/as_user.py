"""`python as_user.py UID GID,GID… UMASK ARGUMENTS…` runs `meltgate` as that user. Start it as root.

Python and the checkout may lie below a folder that is closed to others, such as root's home. So
they are reached through descriptors that are opened first. All else is as closed as it really is.
"""

import os
import sys
from pathlib import Path

OPENED = {
    path: f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in sys.path if Path(path).exists()
}


def reachable(path):
    above = max(
        (opened for opened in OPENED if Path(path).is_relative_to(opened)), key=len, default=""
    )
    return OPENED[above] + path.removeprefix(above) if above else path


sys.path[:] = OPENED.values()
for module in list(sys.modules.values()):
    if isinstance(getattr(module, "__path__", None), list):
        module.__path__ = [reachable(path) for path in module.__path__]

uid, groups, umask, *arguments = sys.argv[1:]
gids = [int(gid) for gid in groups.split(",")]
os.setgroups(gids)
os.setgid(gids[0])
os.setuid(int(uid))
os.umask(int(umask, 8))

from meltgate.cli import main  # noqa: E402

main(arguments)
