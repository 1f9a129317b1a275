"""The mock Level-2 server in the manner of an S7-1500's own OPC UA server."""

import asyncio
import copy
import heapq
import math
import zlib
from typing import Any

from asyncua import ua
from asyncua.common.structures104 import new_struct, new_struct_field

from meltgate.api import Reading, Scan
from meltgate_plugins.simulator.mock_server import (
    HEARTBEAT,
    NAMESPACE,
    MockLevel2,
    behind,
    scan_time,
)
from meltgate_plugins.simulator.s7_program import DTL_MEMBERS, HOLD_S, DataBlock

INTERVAL_S, QUEUE = 1.0, 10
_FLUSH_MS = 10.0
"""The interval is simulated time, which may run far ahead, so messages really go this often."""


class S7Level2(MockLevel2):
    """Reads each tag once a simulated second, each at its own instant, and queues ten changes."""

    room = QUEUE - 2

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._due: list[tuple[float, str]] = []
        self._unread: dict[tuple[float, str], tuple[Any, Any]] = {}
        self._shown: dict[str, tuple[Any, Any]] = {}
        self._encodings: dict[str, ua.NodeId] = {}
        self._blocks = {
            name: DataBlock(
                name, [f for f in self.feeds if f.station == name], self._note, self.now
            )
            for name in dict.fromkeys(feed.station for feed in self.feeds)
        }
        self._shown = {name: self._unread[stamp, name] for stamp, name in sorted(self._unread)}
        self._due, self._unread = [], {}

    def source_settings(self) -> dict[str, Any]:
        tags = {
            name: block.tags(lambda tag, name=name: f"nsu={NAMESPACE};s={name}.{tag}")  # type: ignore[misc]
            for name, block in self._blocks.items()
        }
        return {"url": self.url, "heartbeat": f"nsu={NAMESPACE};s={HEARTBEAT}", "tags": tags}

    async def write(self, scan: Scan) -> None:
        """Run the PLC's program on a scan, and show what the server has read by the scan's time."""
        for name, block in self._blocks.items():
            block.run((r for r in scan if isinstance(r, Reading) and r.station == name), self.now)
        await self._read_until(max(self.now, scan_time(scan) or 0.0))

    async def finish(self) -> None:
        await self._read_until(max([self.now, *(stamp for stamp, _ in self._due)]) + HOLD_S)

    def _note(self, name: str, value: Any, kind: Any, time: float) -> None:
        """The server sees only what a tag holds at its next instant."""
        offset_s = zlib.crc32(name.encode()) % 997 / 997 * INTERVAL_S
        stamp = (math.floor((time - offset_s) / INTERVAL_S) + 1) * INTERVAL_S + offset_s
        if (stamp, name) not in self._unread:
            heapq.heappush(self._due, (stamp, name))
        self._unread[stamp, name] = value, kind

    async def _read_until(self, time: float) -> None:
        while self._due and self._due[0][0] <= time:
            stamp, name = heapq.heappop(self._due)
            held = self._unread.pop((stamp, name))
            if held != self._shown[name]:
                await self._make_room()
                self._shown[name], self.now = held, max(self.now, stamp)
                await self._set(name, self._variant(name), stamp)
        await self._make_room()
        self.now = time
        await self._beat()

    async def _make_room(self) -> None:
        """Simulated time must not outrun a subscriber's small queues."""
        while any(behind(each) > self.room for each in self._subscribers()):
            await asyncio.sleep(0.002)

    def _variant(self, name: str) -> ua.Variant:
        value, kind = self._shown[name]
        if isinstance(kind, str):
            encoding = self._encodings[kind if kind == "DTL" else name]
            return ua.Variant(ua.ExtensionObject(encoding, value), ua.VariantType.ExtensionObject)
        return ua.Variant(value, kind)

    async def _add_tags(self, folders: dict[str, Any]) -> None:
        await self._define("DTL", DTL_MEMBERS)
        for name, block in self._blocks.items():
            await self._define(f"{name}.Plan", dict.fromkeys(block.plan, ua.VariantType.Float))
        for name in self._shown:
            await self._add(folders[name.partition(".")[0]], name, self._variant(name))
        self._revise_requests(self.server.iserver.subscription_service)

    async def _define(self, name: str, members: dict[str, Any]) -> None:
        fields = [new_struct_field(member, kind) for member, kind in members.items()]
        _, [encoding] = await new_struct(self.server, self._index, name.replace(".", "_"), fields)
        self._encodings[name] = encoding.nodeid

    def _revise_requests(self, service: Any) -> None:
        create, modify = service.create_subscription, service.modify_subscription
        monitor = service.create_monitored_items

        def hasten(asked: Any) -> None:
            asked.RequestedPublishingInterval = _FLUSH_MS
            asked.RequestedMaxKeepAliveCount = round(1000 * INTERVAL_S / _FLUSH_MS)
            asked.RequestedLifetimeCount = round(30_000 / _FLUSH_MS)

        def as_granted(result: Any) -> Any:
            result = copy.copy(result)
            result.RevisedPublishingInterval = 1000 * INTERVAL_S
            result.RevisedMaxKeepAliveCount, result.RevisedLifetimeCount = 1, 30
            return result

        async def create_subscription(asked: Any, *more: Any, **named: Any) -> Any:
            hasten(asked)
            return as_granted(await create(asked, *more, **named))

        def modify_subscription(asked: Any, *more: Any, **named: Any) -> Any:
            hasten(asked)
            return as_granted(modify(asked, *more, **named))

        async def create_monitored_items(asked: Any, *more: Any, **named: Any) -> Any:
            for item in asked.ItemsToCreate:
                item.RequestedParameters.QueueSize = min(item.RequestedParameters.QueueSize, QUEUE)
            results = await monitor(asked, *more, **named)
            for result in results:
                result.RevisedSamplingInterval = 1000 * INTERVAL_S
            return results

        service.create_subscription, service.modify_subscription = (
            create_subscription,
            modify_subscription,
        )
        service.create_monitored_items = create_monitored_items
