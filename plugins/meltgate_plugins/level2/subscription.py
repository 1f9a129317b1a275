"""Tags' changes, a whole message at a time, and no faster than they are taken."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from asyncua import ua

from meltgate.shaping import Shaper
from meltgate_plugins.level2.items import MonitoredItems
from meltgate_plugins.level2.link import LIFETIME_S, TOO_LONG, Link, LinkError
from meltgate_plugins.level2.samples import Changes
from meltgate_plugins.level2.settings import Level2Settings

_KEEP_ALIVE_S = 0.25
_PARTS = 6
_AWAY_S = 2.0
_TOO_MANY_REQUESTS = ua.StatusCodes.BadTooManyPublishRequests


class Message(NamedTuple):
    sent: float
    """By the server's clock. Every change that it had seen by then has come."""
    changes: Changes
    overflowed: set[str]
    """The tags whose queues have dropped some changes."""
    delayed: bool = False
    """It holds more than one publishing interval, because we were not there to take it."""
    published: bool = True
    """False if the server has only answered a question, to show that the link lives."""


class Subscription:
    link: Link

    def __init__(self, shaper: Shaper, settings: Level2Settings, uris: dict[str, str]) -> None:
        self._settings = settings
        heartbeat = [settings.heartbeat.node] if settings.heartbeat else []
        self.nodes = list(dict.fromkeys([*shaper.nodes, *heartbeat]))
        self.items = MonitoredItems(self.nodes, shaper.stamped, uris)
        self._id = 0
        self._publishing_s = self._keep_alive_s = 0.0
        self._requests: deque[tuple[asyncio.Task[Any], list[Any]]] = deque()
        """Publish requests at the server, each with the acknowledgements that it bears."""
        self._handled: list[ua.SubscriptionAcknowledgement] = []
        self._received: list[ua.MonitoredItemNotification] = []
        self._expected: int | None = None
        """The number of the next message."""
        self._sent = 0.0
        self._taken = time.monotonic()

    @property
    def skew_s(self) -> float:
        """How far apart tags that changed together may be seen, at the pace that was granted."""
        return max(self._publishing_s, self.items.sampling_s)

    @asynccontextmanager
    async def opened(
        self, link: Link, watch: Callable[[Link], Coroutine[Any, Any, None]]
    ) -> AsyncIterator[None]:
        """On a resumed session it is still there, and has gone on collecting.

        `watch` runs meanwhile, and what it raises comes out of `receive`.
        """
        self.link = link
        self._acks_in_doubt = link.resumed
        """Some went into the cut link, and the server would keep their messages for ever."""
        if not link.resumed:
            await self._create()
        await self.items.attach(link, self._id, self._settings.interval_s, self._publishing_s)
        self._published = time.monotonic()
        self._beside = [asyncio.create_task(each) for each in (self.items.retry(), watch(link))]
        try:
            yield
        finally:
            for task in (tasks := [*self._beside, *(task for task, _ in self._requests)]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._requests.clear()

    async def receive(self) -> Message:
        """The next changes, or none if the server only shows life. Refused tags come as Bad."""
        for task in filter(asyncio.Task.done, self._beside):
            task.result()
        away = time.monotonic() - self._taken > _AWAY_S + self._publishing_s
        delayed = away or self._acks_in_doubt
        if (response := await self._publish(patient=self._acks_in_doubt)) is None:
            return await self._ask_for_life()
        while True:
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
            response = await self._publish(patient=True)
        changes, overflowed = await self.items.changes(self._received, delayed)
        self._received, self._sent, self._taken = [], _sent(response), time.monotonic()
        return Message(self._sent, changes, overflowed, delayed)

    async def _publish(self, patient: bool = False) -> Any:
        """The next response; or None, unless `patient`, if the server may be silent for long."""
        timeout_s, limits = self._settings.timeout_s, self.link.limits
        slow = self._keep_alive_s > timeout_s / 2
        # Waiting in parts keeps a stall of our own from passing for the server's silence.
        parts = _PARTS + slow * math.ceil(2 * self._keep_alive_s / timeout_s * _PARTS)
        for part in range(parts):
            while len(self._requests) < limits.publish_requests:
                request, acks, self._handled = ua.PublishRequest(), self._handled, []
                request.Parameters.SubscriptionAcknowledgements = acks
                self._requests.append((asyncio.create_task(self.link.ask(request, 0)), acks))
            await asyncio.wait([self._requests[0][0]], timeout=timeout_s / _PARTS)
            if self._requests[0][0].done() and (response := self._answer()):
                self._published = time.monotonic()
                return response
            overdue = time.monotonic() - self._published > timeout_s + 2 * self._keep_alive_s
            if slow and part >= 1 and not (patient or overdue):
                return None
        raise TimeoutError

    def _answer(self) -> Any:
        """The oldest request's response, or None if it has only to be sent again."""
        (task, acks), limits = self._requests.popleft(), self.link.limits
        try:
            return task.result()
        except ua.UaStatusCodeError as error:
            if error.code in TOO_LONG and limits.per_reply > 1:
                limits.per_reply = max(1, min(limits.per_reply, len(self.nodes)) // 4)
                raise LinkError("a reply was too long, so shorter ones are asked for") from None
            if error.code == _TOO_MANY_REQUESTS:
                limits.publish_requests = 1
            elif error.code != ua.StatusCodes.BadTimeout:
                raise
        self._handled += acks
        return None

    async def _ask_for_life(self) -> Message:
        """Some servers will not send keep-alives as often as `timeout_s` needs."""
        request = ua.ReadRequest()
        state = ua.NodeId(ua.ObjectIds.Server_ServerStatus_State)
        request.Parameters.NodesToRead = [ua.ReadValueId(state, ua.AttributeIds.Value)]
        response = await self.link.ask(request, self._settings.timeout_s * 2 / 3)
        # A change that the server had seen two intervals ago would have been published by now.
        answered = response.ResponseHeader.Timestamp.timestamp()
        self._sent, self._taken = max(self._sent, answered - 2 * self.skew_s), time.monotonic()
        return Message(self._sent, [], set(), published=False)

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

    async def _create(self) -> None:
        asked_ms = self._settings.interval_s * 1000
        create = ua.CreateSubscriptionRequest()
        create.Parameters.PublishingEnabled = True
        granted = await self._pace(create, asked_ms)
        self._id = granted.SubscriptionId
        if granted.RevisedPublishingInterval != asked_ms:
            # Keep-alives and the lifetime are counted in intervals.
            modify = ua.ModifySubscriptionRequest()
            modify.Parameters.SubscriptionId = self._id
            with suppress(ua.UaStatusCodeError):
                granted = await self._pace(modify, granted.RevisedPublishingInterval)
        self._publishing_s = granted.RevisedPublishingInterval / 1000
        self._keep_alive_s = self._publishing_s * granted.RevisedMaxKeepAliveCount

    async def _pace(self, request: Any, interval_ms: float) -> Any:
        per_s = 1000 / max(interval_ms, 1)
        request.Parameters.RequestedPublishingInterval = interval_ms
        request.Parameters.RequestedMaxKeepAliveCount = max(1, int(_KEEP_ALIVE_S * per_s))
        request.Parameters.RequestedLifetimeCount = math.ceil(LIFETIME_S * per_s)
        request.Parameters.MaxNotificationsPerPublish = self.link.limits.per_reply
        return (await self.link.ask(request)).Parameters


def _sent(response: Any) -> float:
    """node-opcua, for one, leaves the message's own time null."""
    stamps = response.Parameters.NotificationMessage.PublishTime, response.ResponseHeader.Timestamp
    return next((stamp.timestamp() for stamp in stamps if stamp.year > 1601), time.time())
