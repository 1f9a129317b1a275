"""Tags' changes, a whole message at a time, and no faster than they are taken."""

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from asyncua import ua

from meltgate_plugins.level2.link import LIFETIME_S, NAMESPACES, Link, LinkError
from meltgate_plugins.level2.settings import Level2Settings

QUEUE = 300
"""How many changes of one tag the server is asked to hold for us, as through a cut link."""
_KEEP_ALIVE_S = 0.25
_RETRY_S = 1.0
_PARTS = 6
_OVERFLOW = 0x480
_UNKNOWN = ua.StatusCodes.BadNodeIdUnknown


class Watch(NamedTuple):
    node: str
    stamps: bool = False
    """A new source timestamp counts as a change."""


class Message(NamedTuple):
    sent: float
    """By the server's clock."""
    changes: list[tuple[Watch, ua.DataValue]]
    overflowed: set[Watch]


class Subscription:
    link: Link

    def __init__(
        self, watches: Sequence[Watch], settings: Level2Settings, pinned: dict[str, str]
    ) -> None:
        self._settings, self._pinned = settings, pinned
        self._watches = [Watch(NAMESPACES), *watches]
        self._id = 0
        self._items: dict[int, int] = {}
        """The server's id for each watch that it has accepted, by handle."""
        self.unqueued: set[Watch] = set()
        """The tags of which the server holds only the latest change, and sets no overflow bit."""
        self._vanished: list[int] = []
        self._refusals: dict[int, int] = {}
        self._news: list[tuple[Watch, ua.DataValue]] = []
        self._requests: deque[asyncio.Task[Any]] = deque()
        self._handled: list[ua.SubscriptionAcknowledgement] = []
        self._received: list[ua.MonitoredItemNotification] = []
        self._expected: int | None = None
        """The number of the next message."""

    @asynccontextmanager
    async def opened(self, link: Link) -> AsyncIterator[None]:
        """On a resumed session it is still there, and has gone on collecting."""
        self.link = link
        self._acks_in_doubt = link.resumed
        """Some went into the cut link, and the server would keep their messages for ever."""
        if not link.resumed:
            await self._create()
            await self._monitor_missing()
        self._retrying = asyncio.create_task(self._retry())
        try:
            yield
        finally:
            for task in (tasks := [self._retrying, *self._requests]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._requests.clear()

    async def receive(self) -> Message:
        """The next changes, or none if the server only shows life. Refused tags come as Bad."""
        while True:
            response = await self._publish()
            message = response.Parameters.NotificationMessage
            while self._skips(message):
                self._unpack(await self._republish())
            self._unpack(message)
            if self._acks_in_doubt:
                kept = response.Parameters.AvailableSequenceNumbers or ()
                owed = {*kept, *(each.SequenceNumber for each in self._handled)}
                self._handled = [ua.SubscriptionAcknowledgement(self._id, n) for n in owed]
                self._acks_in_doubt = False
            if not response.Parameters.MoreNotifications:
                break
        if self._retrying.done():
            self._retrying.result()
        changes, items, self._news, self._received = self._news, self._received, [], []
        # asyncua's server drops values without setting the overflow bit.
        counts = Counter(item.ClientHandle for item in items)
        overflowed = {self._watches[handle] for handle, count in counts.items() if count >= QUEUE}
        for item in items:
            handle, value = item.ClientHandle, item.Value
            status = value.StatusCode.value if value.StatusCode else 0
            if status & _OVERFLOW == _OVERFLOW:
                overflowed.add(self._watches[handle])
            if handle == 0:
                self._follow_namespaces(value)
                continue
            if status == _UNKNOWN and handle in self._items:
                self._vanished.append(self._items.pop(handle))
            changes.append((self._watches[handle], value))
        return Message(_sent(response), changes, overflowed)

    async def _publish(self) -> Any:
        # With a second request waiting there, a change need not wait for our next round trip.
        while len(self._requests) < 2 or self._handled:
            request = ua.PublishRequest()
            request.Parameters.SubscriptionAcknowledgements, self._handled = self._handled, []
            self._requests.append(asyncio.create_task(self.link.ask(request, timeout_s=0)))
        # Waiting in parts keeps a stall of our own from passing for the server's silence.
        for _ in range(_PARTS):
            await asyncio.wait([self._requests[0]], timeout=self._settings.timeout_s / _PARTS)
            if self._requests[0].done():
                return self._requests.popleft().result()
        raise TimeoutError

    def _skips(self, message: Any) -> bool:
        """A keep-alive should bear the next message's number, but some bear the last one's."""
        if self._expected is None or message.SequenceNumber == self._expected:
            return False
        return bool(message.NotificationData or message.SequenceNumber > self._expected)

    async def _republish(self) -> Any:
        """A message that was sent into a cut link."""
        request = ua.RepublishRequest()
        request.Parameters = ua.RepublishParameters(self._id, self._expected)
        with suppress(ua.UaStatusCodeError):
            message = (await self.link.ask(request)).NotificationMessage
            if message.NotificationData and message.SequenceNumber == self._expected:
                return message
        raise LinkError("a message from the server was lost")

    def _unpack(self, message: Any) -> None:
        if not message.NotificationData:
            return
        number = message.SequenceNumber
        self._expected = number % 0xFFFFFFFF + 1
        self._handled.append(ua.SubscriptionAcknowledgement(self._id, number))
        for data in message.NotificationData:
            if isinstance(data, ua.StatusChangeNotification):
                raise LinkError(f"the server ended the subscription with {data.Status.name}")
            self._received += data.MonitoredItems or ()

    def _follow_namespaces(self, value: ua.DataValue) -> None:
        known, listed = self.link.namespaces, value.Value and value.Value.Value
        if isinstance(listed, list):
            if listed[: len(known)] != known:
                raise LinkError("the server has renumbered its namespaces")
            self.link.namespaces = listed

    async def _create(self) -> None:
        asked_ms = self._settings.interval_s * 1000
        create = ua.CreateSubscriptionRequest()
        create.Parameters.PublishingEnabled = True
        granted = await self._pace(create, asked_ms)
        self._id = granted.SubscriptionId
        if granted.RevisedPublishingInterval != asked_ms:
            # Keep-alives are counted in intervals, so a slower server would seem to fall silent.
            modify = ua.ModifySubscriptionRequest()
            modify.Parameters.SubscriptionId = self._id
            granted = await self._pace(modify, granted.RevisedPublishingInterval)
        quiet_s = granted.RevisedPublishingInterval * granted.RevisedMaxKeepAliveCount / 1000
        if quiet_s >= self._settings.timeout_s:
            raise LinkError(f"the server shows life only every {quiet_s:g} s: raise timeout_s")

    async def _pace(self, request: Any, interval_ms: float) -> Any:
        per_s = 1000 / max(interval_ms, 1)
        request.Parameters.RequestedPublishingInterval = interval_ms
        request.Parameters.RequestedMaxKeepAliveCount = max(1, int(_KEEP_ALIVE_S * per_s))
        request.Parameters.RequestedLifetimeCount = math.ceil(LIFETIME_S * per_s)
        return (await self.link.ask(request)).Parameters

    async def _retry(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_S)
            vanished, self._vanished = self._vanished, []
            await self.link.in_batches(self._delete_items, vanished)
            await self._monitor_missing()

    async def _monitor_missing(self) -> None:
        wanted = []
        for handle, watch in enumerate(self._watches):
            if handle in self._items:
                continue
            if (node := self.link.resolve(watch.node, self._pinned)) is None:
                self._refuse(handle, _UNKNOWN)
            else:
                wanted.append(self._item(handle, node, watch.stamps))
        await self.link.in_batches(self._create_items, wanted)

    def _item(self, handle: int, node: ua.NodeId, stamps: bool) -> Any:
        item = ua.MonitoredItemCreateRequest(MonitoringMode=ua.MonitoringMode.Reporting)
        item.ItemToMonitor.NodeId, item.ItemToMonitor.AttributeId = node, ua.AttributeIds.Value
        asked: Any = item.RequestedParameters
        asked.ClientHandle, asked.QueueSize, asked.DiscardOldest = handle, QUEUE, True
        asked.SamplingInterval = self._settings.interval_s * 1000
        if stamps:
            asked.Filter = ua.DataChangeFilter(ua.DataChangeTrigger.StatusValueTimestamp)
        return item

    async def _create_items(self, items: list[Any]) -> Any:
        request = ua.CreateMonitoredItemsRequest()
        request.Parameters.SubscriptionId, request.Parameters.ItemsToCreate = self._id, items
        request.Parameters.TimestampsToReturn = ua.TimestampsToReturn.Both
        results = (await self.link.ask(request)).Results
        for item, result in zip(items, results, strict=False):
            handle = item.RequestedParameters.ClientHandle
            if result.StatusCode.is_good():
                self._items[handle] = result.MonitoredItemId
                if result.RevisedQueueSize <= 1:
                    self.unqueued.add(self._watches[handle])
                self._refusals.pop(handle, None)
            else:
                self._refuse(handle, result.StatusCode.value)
        return results

    async def _delete_items(self, ids: list[int]) -> Any:
        request = ua.DeleteMonitoredItemsRequest()
        request.Parameters.SubscriptionId, request.Parameters.MonitoredItemIds = self._id, ids
        return (await self.link.ask(request)).Results

    def _refuse(self, handle: int, status: int) -> None:
        if handle and self._refusals.get(handle) != status:
            self._refusals[handle] = status
            refusal = ua.DataValue(StatusCode=ua.StatusCode(status))
            self._news.append((self._watches[handle], refusal))


def _sent(response: Any) -> float:
    """node-opcua, for one, leaves the message's own time null."""
    stamps = response.Parameters.NotificationMessage.PublishTime, response.ResponseHeader.Timestamp
    return next((stamp.timestamp() for stamp in stamps if stamp.year > 1601), time.time())
