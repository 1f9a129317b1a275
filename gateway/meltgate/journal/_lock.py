"""Only one process may write to a state folder."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from meltgate.api import UserError


@contextlib.contextmanager
def owning(state: Path) -> Iterator[None]:
    """The kernel lets go of the lock when its process dies, however that happens."""
    try:
        state.mkdir(mode=0o750, parents=True, exist_ok=True)
        lock = (state / "lock").open("a")
    except PermissionError:
        raise UserError(
            f"you may not write to {state}: use sudo, or start the gateway and try again"
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another gateway is using {state}: stop it, or change `state`"
            ) from None
        yield
