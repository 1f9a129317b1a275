"""Subscriptions: when a client is sent its notifications."""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.server.subscription_service import SubscriptionService
from asyncua.ua.ua_binary import struct_from_binary

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.items import MonitoredItems
from meltgate.opcua.stack.queues import Outbox

_LAST_NUMBER = 2**32 - 1
_GOOD, _NUMBER_UNKNOWN = ua.StatusCode(), ua.StatusCode(ua.StatusCodes.BadSequenceNumberUnknown)
_ID_INVALID = ua.StatusCode(ua.StatusCodes.BadSubscriptionIdInvalid)


class Subscription:
    """Sleeps until there is something to send, sends it at once, then rests for an interval.

    asyncua's wakes at every interval, and makes each change wait for the next.
    """

    interval_s: float

    def __init__(
        self,
        service: "Subscriptions",
        number: int,
        session_id: ua.NodeId,
        next_request: Callable[[int], Any],
        answer: Callable[[bytes, Any], None],
    ) -> None:
        self._service, self._next_request, self._answer = service, next_request, answer
        self.session_id, self.data = session_id, ua.CreateSubscriptionResult(number)
        self._outbox = Outbox(self.wake)
        self.items = self.monitored_item_srv = MonitoredItems(service.iserver, self._outbox)
        self._not_acknowledged_results: dict[int, bytes] = {}
        self._next_number = 1
        self._sent_at = time.monotonic()
        self._timer: asyncio.TimerHandle | None = None
        self._enabled = self._greeted = self._closed = False

    def revise(self, asked: Any, session_timeout_s: float) -> None:
        """asyncua grants any interval, and keep-alives so rare that the session would time out."""
        longest_ms, data = session_timeout_s * 1000 / 2, self.data
        interval = asked.RequestedPublishingInterval
        interval = min(interval, longest_ms) if interval > 0 else 0  # NaN is not above 0.
        data.RevisedPublishingInterval = interval = max(interval, limits.FASTEST_INTERVAL_MS)
        keep_alive = max(1, min(asked.RequestedMaxKeepAliveCount, int(longest_ms / interval)))
        data.RevisedMaxKeepAliveCount = keep_alive
        # A subscription lasts as long as a silent session would.
        data.RevisedLifetimeCount = max(3 * keep_alive, math.ceil(2 * longest_ms / interval))
        most = limits.NOTIFICATIONS_PER_PUBLISH
        self._room = min(asked.MaxNotificationsPerPublish or most, most)
        self.interval_s = interval / 1000
        self.wake()

    async def set_publishing_mode(self, enabled: bool) -> None:
        self._enabled = enabled
        self.wake()

    def wake(self) -> None:
        self._service.iserver.scheduler.ask(self)

    def serve(self) -> None:
        """Do whatever is due, and see to being woken when more will be."""
        if self._closed:
            return
        now, expires = time.monotonic(), self._after(self.data.RevisedLifetimeCount)
        if now < (due := self._due):
            self._wake_by(due)
        elif request := self._next_request(self.data.SubscriptionId):
            self._send(request)
        elif now < expires:  # The channel calls `publish_results` when the client asks.
            self._wake_by(expires)
        else:
            self._close()
            notice = encoding.timed_out(self._next_number)
            result = encoding.publish_result(self.data.SubscriptionId, (), False, notice)
            self._service.expired.append(result)

    async def publish_results(self, request: Any) -> bool:
        """Answer a Publish request that has just come, if anything is due. Says whether it did."""
        if time.monotonic() < self._due and not self._has_news:
            self.wake()
            return False
        self._send(request)
        return True

    async def flush(self) -> None:
        """Send all that waits without regard to the interval, as fast as the client asks."""
        while self._has_news:
            self._send(self._next_request(self.data.SubscriptionId))
            await asyncio.sleep(limits.FASTEST_INTERVAL_MS / 1000)

    def acknowledge(self, number: int) -> ua.StatusCode:
        return _GOOD if self._not_acknowledged_results.pop(number, None) else _NUMBER_UNKNOWN

    def republish(self, number: int) -> ua.NotificationMessage:
        if (message := self._not_acknowledged_results.get(number)) is None:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadMessageNotAvailable)
        return struct_from_binary(ua.NotificationMessage, Buffer(message))

    async def stop(self) -> None:
        self._close()

    @property
    def _has_news(self) -> bool:
        return self._enabled and bool(self._outbox)

    @property
    def _due(self) -> float:
        """When the next message should go. The first shows the client that all is well."""
        if not self._greeted:
            return self._sent_at
        return self._after(1 if self._has_news else self.data.RevisedMaxKeepAliveCount)

    def _after(self, intervals: int) -> float:
        return self._sent_at + intervals * self.interval_s

    def _send(self, request: Any) -> None:
        """Answer this request, and as many more as the news needs and the client has made."""
        while request:
            self._answer(self._next_result(len(request.results)), request)
            self._sent_at, self._greeted = time.monotonic(), True
            request = self._has_news and self._next_request(self.data.SubscriptionId)
        self._wake_by(self._after(self.data.RevisedMaxKeepAliveCount))

    def _next_result(self, acknowledgements: int) -> bytes:
        """With no news it is a keep-alive, which uses up no number."""
        kept, number = self._not_acknowledged_results, self._next_number
        if self._has_news:
            envelope = encoding.ENVELOPE_BYTES + 4 * acknowledgements
            news = self._outbox.take(self._room, self._service.largest_response - envelope)
            message = kept[number] = encoding.message(number, *news)
            self._next_number = number % _LAST_NUMBER + 1
            if len(kept) > limits.UNACKNOWLEDGED_MESSAGES:
                del kept[next(iter(kept))]
        else:
            message = encoding.message(number, [], [])
        return encoding.publish_result(self.data.SubscriptionId, kept, self._has_news, message)

    def _wake_by(self, when: float) -> None:
        """A timer that is too early is left to ring, which is cheaper than moving it each time."""
        if self._timer is not None:
            if self._timer.when() <= when:
                return
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_at(when, self._ring)

    def _ring(self) -> None:
        self._timer = None
        self.wake()

    def _close(self) -> None:
        self._closed = True
        self._service.subscriptions.pop(self.data.SubscriptionId, None)
        self.items.clear()
        if self._timer is not None:
            self._timer.cancel()


class Subscriptions(SubscriptionService):
    """One session's subscriptions."""

    session_timeout_s: float
    largest_response = sys.maxsize

    def __init__(self, shared: Any) -> None:
        super().__init__(shared.aspace, shared)
        self.expired: deque[bytes] = deque(maxlen=limits.SUBSCRIPTIONS_PER_SESSION)
        """For each that has expired, the answer to one of the client's next publish requests."""

    def publish(self, acks: Iterable[Any]) -> tuple[int, list[ua.StatusCode]]:
        """asyncua calls any sequence number Good."""
        if not self.subscriptions and not self.expired:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadNoSubscription)
        results = []
        for ack in acks:
            owner = self.subscriptions.get(ack.SubscriptionId)
            results.append(owner.acknowledge(ack.SequenceNumber) if owner else _ID_INVALID)
        return len(self.subscriptions), results

    async def create_subscription(
        self, params: Any, callback: Any, session_id: ua.NodeId, request_callback: Any
    ) -> Any:
        if len(self.subscriptions) >= limits.SUBSCRIPTIONS_PER_SESSION:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadTooManySubscriptions)
        number = next(self.iserver.subscription_ids)
        subscription = self.subscriptions[number] = Subscription(
            self, number, session_id, request_callback, callback
        )
        subscription.revise(params, self.session_timeout_s)
        await subscription.set_publishing_mode(params.PublishingEnabled)
        return subscription.data

    def modify_subscription(self, params: Any) -> Any:
        if params.SubscriptionId not in self.subscriptions:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadSubscriptionIdInvalid)
        subscription = self.subscriptions[params.SubscriptionId]
        subscription.revise(params, self.session_timeout_s)
        data = subscription.data
        return ua.ModifySubscriptionResult(
            data.RevisedPublishingInterval, data.RevisedLifetimeCount, data.RevisedMaxKeepAliveCount
        )
