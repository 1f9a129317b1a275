"""A mock Level-2 OPC UA server: read-only, on loopback, and stamping simulated time."""

import asyncio
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Self

from asyncua import Server, ua

from meltgate.api import (
    CLOCK,
    HEAT,
    PHASE,
    PROBES,
    SIGNALS,
    Feed,
    Kind,
    Phase,
    Quality,
    Reading,
    Scan,
    UserError,
    as_text,
    heat_key,
    kind_of,
)

NAMESPACE = "urn:meltgate:mock-level2"
HEARTBEAT = "Heartbeat"
_BEAT_S = 0.25
_KEPT_VALUES = 3000
_UNWRITTEN = -1e30
"""What an event's tag holds until its first event: 0 could be a true value."""
_AT_FIRST = {Kind.TOTAL: 0.0, Kind.EVENT: _UNWRITTEN}
_NEVER = datetime(1601, 1, 1, tzinfo=UTC)
_STATUS = {
    Quality.GOOD: ua.StatusCodes.Good,
    Quality.UNCERTAIN: ua.StatusCodes.UncertainSensorNotAccurate,
    Quality.BAD: ua.StatusCodes.BadSensorFailure,
}
_OF_PROBES = {"trigger": 0, "heat": "", "sampled": _NEVER}
"""The tags beside each probe's value, and what they hold at first."""
_TYPES = {str: "String", int: "Int64", datetime: "DateTime"}


def scan_time(scan: Scan) -> float | None:
    """When a scan happens. A late result carries its sampling time, which is earlier."""
    return max((reading.time for reading in scan), default=None)


class MockLevel2:
    """Serves `<Station>.<signal>` for each feed, and a heartbeat. Use it with `async with`.

    `now` is the simulated time at the start, and `opening` what the tags hold by then. Port 0
    takes any free port at the first `start`, and keeps it. With `history`, each tag's latest values
    can be read by HistoryRead, also those written while the server was stopped.
    """

    room = 25
    """How many scans may be on their way: well within a subscriber's queue."""

    def __init__(
        self,
        feeds: Sequence[Feed],
        now: float,
        port: int = 0,
        opening: Scan = (),
        history: bool = False,
    ) -> None:
        self.feeds, self.now, self.port = feeds, now, port
        self.server = Server()
        self._opening, self._index = opening, 0
        self._history = self.server.iserver.history_manager.storage if history else None
        self._counter = itertools.count(1)
        self._beating: asyncio.Task[None] | None = None
        self._greeted: set[Any] = set()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @property
    def url(self) -> str:
        return f"opc.tcp://127.0.0.1:{self.port}"

    def source_settings(self) -> dict[str, Any]:
        """The `[sources.level2]` table that reads this server."""
        tags: dict[str, dict[str, Any]] = {}
        for feed in self.feeds:
            node = f"nsu={NAMESPACE};s={feed.station}.{feed.signal}"
            tag: dict[str, Any] = {"node": node}
            if feed.kind is not kind_of(feed.signal):
                tag["kind"] = feed.kind.value
            if feed.signal in PROBES:
                tag |= {part: f"{node}.{part}" for part in _OF_PROBES} | {"blank": []}
            elif feed.kind is Kind.EVENT:
                tag |= {"counts": "writes", "blank": [_UNWRITTEN]}
            tags.setdefault(feed.station, {})[feed.signal] = tag if len(tag) > 1 else node
        heartbeat = f"nsu={NAMESPACE};s={HEARTBEAT}"
        return {"url": self.url, "heartbeat": heartbeat, "interval_s": 0.02, "tags": tags}

    async def start(self) -> None:
        """Listen. After a `stop`, the tags still hold their values."""
        if not self._index:
            await self._build()
            await self.write(self._opening)
        self.server.set_endpoint(self.url)
        self.server.iserver.endpoints.clear()
        try:
            await self.server.start()
        except OSError as error:
            raise UserError(f"cannot listen on {self.url} ({error.strerror})") from None
        assert self.server.bserver is not None
        self.port = self.server.bserver.port
        self._beating = asyncio.create_task(self._keep_beating())

    async def stop(self) -> None:
        if self._beating is None:
            return
        self._beating.cancel()
        self._beating = None
        await self.server.stop()
        # asyncua would keep these, and their tasks, for clients that might come back.
        for session in list(self.server.iserver._external_sessions.values()):
            await session.close_session()

    async def write(self, scan: Scan) -> None:
        """Set the tags as one PLC scan would, and move the heartbeat's time on."""
        self.now = max(self.now, scan_time(scan) or 0.0)
        for reading in scan:
            if isinstance(reading, Reading) and reading.signal != CLOCK:
                await self._write(reading)
        await self._beat()

    async def finish(self) -> None:
        """Show whatever the last scan has left to be shown."""

    async def delivered(self, backlog: int = 0) -> None:
        """Wait until there is a subscriber, and it has taken all but `backlog` of the scans."""
        while True:
            subscribers = self._subscribers()
            if subscribers and subscribers <= self._greeted:
                if all(behind(each) <= backlog for each in subscribers):
                    return
            elif subscribers and not any(map(behind, subscribers)):
                # Until a gateway has seen a beat, it takes changes for the state it found.
                self._greeted, backlog = subscribers, 0
                await self._beat()
            await asyncio.sleep(0.003 if subscribers else 0.05)

    def _subscribers(self) -> set[Any]:
        """The subscriptions to the heartbeat, less those whose client has vanished."""
        subscriptions: Any = self.server.iserver.subscription_service.subscriptions
        return {
            each
            for each in subscriptions.values()
            if not each.pub_result_callback.__self__._transport.is_closing()
            and any(
                item.read_value_id.NodeId.Identifier == HEARTBEAT
                for item in reversed(each.monitored_item_srv._monitored_items.values())
            )
        }

    async def _build(self) -> None:
        server = self.server
        await server.init()
        server.set_server_name("meltgate mock Level-2")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        server.allow_remote_admin(False)
        server.disable_clock()  # Its task takes up to a second to stop.
        self._index = await server.register_namespace(NAMESPACE)
        await self._add(server.nodes.objects, HEARTBEAT, 0)
        folders = {
            name: await server.nodes.objects.add_folder(self._node(name), self._name(name))
            for name in dict.fromkeys(feed.station for feed in self.feeds)
        }
        await self._add_tags(folders)

    async def _add_tags(self, folders: dict[str, Any]) -> None:
        for station, signal, kind in self.feeds:
            unit = SIGNALS[signal].unit if signal in SIGNALS else ""
            name, folder = f"{station}.{signal}", folders[station]
            number = 0.0 if signal in PROBES else _AT_FIRST.get(kind)
            first = {HEAT: "", PHASE: Phase.IDLE.value}.get(signal, number)
            variable = await self._add(folder, name, first, numeric=bool(unit))
            if unit:
                units = ua.EUInformation(DisplayName=ua.LocalizedText(unit))
                node = self._node(f"{name}.EngineeringUnits")
                await variable.add_property(node, ua.QualifiedName("EngineeringUnits"), units)
            for part, value in _OF_PROBES.items() if signal in PROBES else ():
                await self._add(folder, f"{name}.{part}", value)

    async def _add(self, parent: Any, name: str, first: Any, numeric: bool = False) -> Any:
        # A plant's own signal has no unit to go by, and may turn out to be text.
        kind = _TYPES.get(type(first), "Double" if numeric else "BaseDataType")
        datatype = ua.NodeId(getattr(ua.ObjectIds, kind))
        label = self._name(name.split(".", 1)[-1])
        variable = await parent.add_variable(self._node(name), label, first, datatype=datatype)
        if self._history:
            await variable.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
            await self._history.new_historized_node(variable.nodeid, None, _KEPT_VALUES)
        unwritten = ua.StatusCodes.BadWaitingForInitialData if first is None else 0
        await self._set(name, first, self.now, unwritten)
        return variable

    async def _write(self, reading: Reading) -> None:
        name, value = f"{reading.station}.{reading.signal}", reading.value
        if isinstance(value, str) or (value and reading.signal == HEAT):
            value = str(as_text(value))
        elif value is not None:
            value = "" if reading.signal == HEAT else float(value)
        if reading.signal == HEAT and isinstance(value, str):
            value = heat_in_tag(value)
        time = reading.time if reading.heat is None else self.now
        await self._set(name, value, time, _STATUS[reading.verdict.quality])
        if reading.signal in PROBES:
            await self._set(f"{name}.heat", heat_in_tag(reading.heat or ""), time)
            await self._set(f"{name}.sampled", datetime.fromtimestamp(reading.time, UTC), time)
            await self._set(f"{name}.trigger", next(self._counter), time)

    async def _set(self, name: str, value: Any, time: float, status: int = 0) -> None:
        data = ua.DataValue(
            value if isinstance(value, ua.Variant) else ua.Variant(value),
            ua.StatusCode(status),
            SourceTimestamp=datetime.fromtimestamp(time, UTC),
            ServerTimestamp=datetime.now(UTC),
        )
        # The server's own `write_attribute_value` drops a refused value without a word.
        space = self.server.iserver.aspace
        result = await space.write_attribute_value(self._node(name), ua.AttributeIds.Value, data)
        if not result.is_good():
            raise UserError(f"the mock server cannot set {name} to {value!r}: {result.name}")
        if self._history:
            await self._history.save_node_value(self._node(name), data)

    async def _beat(self) -> None:
        await self._set(HEARTBEAT, next(self._counter), self.now)

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_S)
            # A subscriber that has stalled must not have its queue filled by idle beats.
            if all(behind(each) < self.room / 2 for each in self._subscribers()):
                await self._beat()

    def _node(self, name: str) -> ua.NodeId:
        return ua.NodeId(name, self._index)

    def _name(self, name: str) -> ua.QualifiedName:
        return ua.QualifiedName(name, self._index)


def heat_in_tag(heat: str) -> str:
    """A file may number its first heat 0, which in a tag would mean none."""
    return f"heat {heat}" if heat and not heat_key(heat) else heat


def behind(subscription: Any) -> int:
    """The scans that wait to be sent, and the messages that wait to be acknowledged."""
    queued = max(map(len, subscription._triggered_datachanges.values()), default=0)
    return queued + len(subscription._not_acknowledged_results)
