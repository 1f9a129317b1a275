"""A subscription's monitored items: asking for them, and making do with what is granted."""

import asyncio
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any

from asyncua import ua

from meltgate.shaping import Sample
from meltgate_plugins.level2.link import NAMESPACES, TOO_LONG, Link, LinkError
from meltgate_plugins.level2.samples import Changes, status_of
from meltgate_plugins.level2.structures import Structures

QUEUE = 300
"""How many changes of one tag the server is asked to hold for us, as through a cut link."""
_RETRY_S = 1.0
_OVERFLOW = 0x480
_UNKNOWN = ua.StatusCodes.BadNodeIdUnknown


class MonitoredItems:
    """An item's handle is its place in the list of nodes. The first is the list of namespaces."""

    def __init__(self, nodes: Sequence[str], stamped: Set[str], uris: dict[str, str]) -> None:
        self._nodes, self._stamped, self._uris = [NAMESPACES, *nodes], stamped, uris
        self.unfiltered: set[str] = set()
        """The tags of which the server refuses to report a new timestamp."""
        self.sampling_s = 0.0
        """The longest interval at which the server samples any of the tags."""
        self._ids: dict[int, int] = {}
        """The server's id for each item that it has accepted, by handle."""
        self._queues: dict[int, int] = {}
        self._variables: dict[int, ua.NodeId] = {}
        self._vanished: list[int] = []
        self._refusals: dict[int, int] = {}
        self._refused: Changes = []
        """Refusals that have yet to be told."""

    async def attach(
        self, link: Link, subscription: int, interval_s: float, publishing_s: float
    ) -> None:
        self._link, self._subscription, self._structures = link, subscription, Structures(link)
        self._interval_s, self._publishing_s = interval_s, publishing_s
        await self._monitor_missing()

    async def retry(self) -> None:
        """Go on asking for the tags that the server lacks."""
        while True:
            await asyncio.sleep(_RETRY_S)
            vanished, self._vanished = self._vanished, []
            await self._link.in_batches(self._delete, vanished)
            await self._monitor_missing()

    async def changes(self, items: Sequence[Any], delayed: bool) -> tuple[Changes, set[str]]:
        """One message's notifications as samples, and the tags whose queues have dropped some."""
        # A queue of one sets no overflow bit, and asyncua's server never does.
        counts = Counter(item.ClientHandle for item in items)
        full = {h for h, n in counts.items() if n >= (self._queues.get(h, 1) if delayed else QUEUE)}
        values = []
        for item in items:
            handle, value = item.ClientHandle, item.Value
            status = value.StatusCode.value if value.StatusCode else 0
            if status & _OVERFLOW == _OVERFLOW:
                full.add(handle)
            if handle == 0:
                self._follow_namespaces(value)
                continue
            if status == _UNKNOWN and handle in self._ids:
                self._vanished.append(self._ids.pop(handle))
            values.append((handle, value))
        samples = await self._structures.samples((self._variables[h], v) for h, v in values)
        changes, self._refused = self._refused, []
        changes += zip((self._nodes[handle] for handle, _ in values), samples, strict=True)
        return changes, {self._nodes[handle] for handle in full}

    def _follow_namespaces(self, value: ua.DataValue) -> None:
        known, listed = self._link.namespaces, value.Value and value.Value.Value
        if isinstance(listed, list):
            if listed[: len(known)] != known:
                raise LinkError("the server has renumbered its namespaces")
            self._link.namespaces = listed

    async def _monitor_missing(self) -> None:
        wanted = []
        for handle, node in enumerate(self._nodes):
            if handle in self._ids:
                continue
            if (variable := self._link.resolve(node, self._uris)) is None:
                self._refuse(handle, _UNKNOWN)
            else:
                self._variables[handle] = variable
                wanted.append(handle)
        await self._link.in_batches(self._monitor, wanted)

    async def _monitor(self, handles: list[int]) -> list[int]:
        """With a filter for the tags whose stamps matter, and again without if that is refused."""
        filtered = {h for h in handles if self._nodes[h] in self._stamped}
        results: dict[int, Any] = {}
        try:
            results = await self._create(handles, filtered)
        except ua.UaStatusCodeError as error:
            if not filtered or error.code in TOO_LONG:
                raise
        again = [h for h in handles if h not in results or (h in filtered and h not in self._ids)]
        results |= await self._create(again, set()) if again else {}
        self.unfiltered |= {self._nodes[h] for h in filtered.intersection(again, self._ids)}
        for handle, result in results.items():
            if handle not in self._ids:
                self._refuse(handle, result.StatusCode.value)
        await self._fit_queues({h: r for h, r in results.items() if h and h in self._ids})
        return handles

    async def _create(self, handles: list[int], filtered: Set[int]) -> dict[int, Any]:
        request = ua.CreateMonitoredItemsRequest()
        request.Parameters.SubscriptionId = self._subscription
        request.Parameters.TimestampsToReturn = ua.TimestampsToReturn.Both
        request.Parameters.ItemsToCreate = [
            ua.MonitoredItemCreateRequest(
                ua.ReadValueId(self._variables[handle], ua.AttributeIds.Value),
                ua.MonitoringMode.Reporting,
                _parameters(handle, self._interval_s, QUEUE, handle in filtered),
            )
            for handle in handles
        ]
        results = (await self._link.ask(request)).Results or ()
        if len(results) != len(handles):
            raise LinkError(f"the server gave {len(results)} results for {len(handles)} tags")
        for handle, result in zip(handles, results, strict=True):
            if result.StatusCode.is_good():
                self._ids[handle] = result.MonitoredItemId
                self._queues[handle] = max(1, result.RevisedQueueSize)
                self._refusals.pop(handle, None)
        return dict(zip(handles, results, strict=True))

    async def _fit_queues(self, granted: dict[int, Any]) -> None:
        """Sample no faster than a queue can hold between two messages."""
        request = ua.ModifyMonitoredItemsRequest()
        request.Parameters.SubscriptionId = self._subscription
        request.Parameters.TimestampsToReturn = ua.TimestampsToReturn.Both
        for handle, result in granted.items():
            sampling_s, queue = result.RevisedSamplingInterval / 1000, self._queues[handle]
            self.sampling_s = max(self.sampling_s, sampling_s)
            if 1 < queue < QUEUE and sampling_s * (queue - 1) < self._publishing_s:
                filtered = self._nodes[handle] in self._stamped - self.unfiltered
                slower = _parameters(handle, self._publishing_s / (queue - 1), queue, filtered)
                modified = ua.MonitoredItemModifyRequest(self._ids[handle], slower)
                request.Parameters.ItemsToModify.append(modified)
        if request.Parameters.ItemsToModify:
            with suppress(ua.UaStatusCodeError):
                await self._link.ask(request)

    async def _delete(self, ids: list[int]) -> Any:
        request = ua.DeleteMonitoredItemsRequest()
        request.Parameters.SubscriptionId = self._subscription
        request.Parameters.MonitoredItemIds = ids
        return (await self._link.ask(request)).Results

    def _refuse(self, handle: int, status: int) -> None:
        if handle and self._refusals.get(handle) != status:
            self._refusals[handle] = status
            self._refused.append((self._nodes[handle], Sample(None, status=status_of(status))))


def _parameters(handle: int, sampling_s: float, queue: int, filtered: bool) -> Any:
    asked: Any = ua.MonitoringParameters(handle, sampling_s * 1000)
    asked.QueueSize, asked.DiscardOldest = queue, True
    if filtered:
        asked.Filter = ua.DataChangeFilter(ua.DataChangeTrigger.StatusValueTimestamp)
    return asked
