"""Finding a plugin by its entry point."""

import functools
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from meltgate.errors import UserError


@functools.cache
def offered(group: str) -> EntryPoints:
    """Read once, since that opens a file of every installed package."""
    return entry_points(group=f"meltgate.{group}")


def installed(group: str, name: str) -> Any:
    if name not in offered(group).names:
        raise UserError(
            f"no plugin among the {group} is called {name!r}: install it, or choose from "
            + ", ".join(sorted(offered(group).names))
        )
    return offered(group)[name].load()
