"""Changing the state of a gateway that is not running."""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from meltgate.journal import Journal, owning
from meltgate.settings import Settings


@contextmanager
def in_its_place(settings: Settings) -> Iterator[tuple[Journal, str]]:
    """Hold the state folder as the gateway would. Gives its journal, and who is asking."""
    state, limits, user = settings.state, settings.journal, getpass.getuser()
    with ExitStack() as stack:
        if os.geteuid() == 0:
            user = os.environ.get("SUDO_USER", user)
            if state.exists():
                # What root wrote, the service's own user could not read or replace.
                owner = state.stat()
                stack.callback(os.setegid, os.getegid())
                stack.callback(os.seteuid, 0)
                os.setegid(owner.st_gid)
                os.seteuid(owner.st_uid)
        stack.enter_context(owning(state))
        yield stack.enter_context(closing(Journal(state, limits.keep_days, limits.max_mb))), user
