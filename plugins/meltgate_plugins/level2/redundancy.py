"""Choosing between a server and its standby."""

import asyncio
from pathlib import Path

from asyncua import ua

from meltgate.api import UserError
from meltgate_plugins.level2.link import Limits, Link, LinkError, connect
from meltgate_plugins.level2.samples import sample_of
from meltgate_plugins.level2.settings import Connection, Level2Settings

_HEALTHY, _NO_DATA = 200, 1
"""Service levels, as OPC UA Part 4 defines them."""
_LOOK_S = 2.0


class Servers:
    """The one in use is kept for as long as it works: each change of server costs an outage."""

    def __init__(self, settings: Level2Settings, state: Path) -> None:
        self._servers, self._state = [(each, Limits()) for each in settings.servers()], state

    @property
    def current(self) -> tuple[Connection, Limits]:
        return self._servers[0]

    @property
    def other(self) -> Connection | None:
        return self._servers[1][0] if len(self._servers) > 1 else None

    def swap(self) -> None:
        self._servers.reverse()

    async def level_of(self, server: Connection) -> int:
        async with connect(server, self._state) as link:
            return await _service_level(link)

    async def require_data(self, link: Link) -> int:
        """A redundant server that has lost its PLCs says so. A lone one may never set its level."""
        level = await _service_level(link) if self.other else _HEALTHY
        if level <= _NO_DATA:
            raise LinkError(f"its service level is {level}, so it has no data")
        return level

    async def watch(self, link: Link) -> None:
        """Returns once the other server should be used."""
        while other := self.other:
            await asyncio.sleep(_LOOK_S)
            level = await _service_level(link)
            try:
                if level <= _NO_DATA or (level < _HEALTHY and await self.level_of(other) > level):
                    return
            except (LinkError, UserError):
                continue
        await asyncio.Future()


async def _service_level(link: Link) -> int:
    [value] = await link.read([ua.NodeId(ua.ObjectIds.Server_ServiceLevel)])
    level = sample_of(value).raw
    return level if isinstance(level, int) else _HEALTHY
