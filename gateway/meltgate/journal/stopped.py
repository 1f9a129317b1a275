"""Changing the state of a gateway that is not running."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from meltgate.journal import Journal, owning
from meltgate.settings import Settings
from meltgate.system.ownership import as_owner, user_name


@contextmanager
def in_its_place(settings: Settings) -> Iterator[tuple[Journal, str]]:
    """Hold the state folder as the gateway would. Gives its journal, and who is asking."""
    state, limits = settings.state, settings.journal
    user = user_name(os.geteuid(), os.environ.get("SUDO_USER"))
    with ExitStack() as stack:
        stack.enter_context(as_owner(state))
        stack.enter_context(owning(state))
        yield stack.enter_context(closing(Journal(state, limits.keep_days, limits.max_mb))), user
