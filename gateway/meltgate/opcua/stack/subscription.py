"""Subscriptions: when a client is sent its notifications, and in which order."""

import asyncio
import contextlib
import math
import time
from collections import deque
from typing import Any

from asyncua import ua
from asyncua.server.internal_subscription import InternalSubscription
from asyncua.server.subscription_service import SubscriptionService

from meltgate.opcua import limits
from meltgate.opcua.stack.items import Items


class Subscription(InternalSubscription):
    def __init__(self, core: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.items = self.monitored_item_srv = Items(self, core)
        self._turns, self._woken = core.turns, asyncio.Event()
        self._sent_at = time.monotonic()
        self._falls: dict[int, deque[Any]] = {}
        self._rises: dict[int, deque[Any]] = {}

    def revise(self, asked: Any, session_timeout_s: float) -> None:
        """It grants any interval, and keep-alives so rare that the session would time out."""
        longest_ms, data = session_timeout_s * 1000 / 2, self.data
        interval = asked.RequestedPublishingInterval
        interval = min(interval, longest_ms) if interval > 0 else 0  # NaN is not above 0.
        data.RevisedPublishingInterval = interval = max(interval, limits.FASTEST_INTERVAL_MS)
        keep_alive = max(1, min(asked.RequestedMaxKeepAliveCount, int(longest_ms / interval)))
        data.RevisedMaxKeepAliveCount = keep_alive
        # A subscription lasts as long as a silent session would.
        data.RevisedLifetimeCount = max(3 * keep_alive, math.ceil(2 * longest_ms / interval))
        most = limits.NOTIFICATIONS_PER_PUBLISH
        self.max_notifications_per_publish = min(asked.MaxNotificationsPerPublish or most, most)
        self.wake()

    def wake(self) -> None:
        self._turns.wake_in_turn(self._woken, self.data.RevisedPublishingInterval / 1000)

    def queue(self, item: Any, notification: Any) -> None:
        """A `.Valid` flag falls before, and rises after, all else that waits with it.

        asyncua sends item by item, and a queue of one would forget that the flag had been down.
        """
        number, waiting = item.monitored_item_id, self._triggered_datachanges
        if item.is_valid_flag:
            self._rises.pop(number, None)
            flags = self._rises if notification.Value.Value.Value else self._falls
            flags.setdefault(number, deque([notification]))
        elif number in waiting and waiting[number].maxlen == item.queue_size:
            waiting[number].append(notification)
        else:
            waiting[number] = deque([*waiting.get(number, ()), notification], item.queue_size)

    def forget(self, item: int) -> None:
        """It would still send what was queued for an item that is deleted or disabled."""
        for waiting in (self._falls, self._triggered_datachanges, self._rises):
            waiting.pop(item, None)

    async def flush(self) -> None:
        """Send all that waits without regard to the interval, as fast as the client asks."""
        while self._has_news and not self._closing:
            self._woken.clear()
            if not await self.publish_results():
                await self._woken.wait()

    @property
    def _has_news(self) -> bool:
        self.items.sift()
        waiting = self._falls or self._triggered_datachanges or self._rises
        return self._publishing_enabled and bool(waiting or self._triggered_events)

    def _silent_for(self, cycles: int) -> float:
        """Seconds by which the silence has outlasted so many intervals."""
        interval_s: float = self.data.RevisedPublishingInterval / 1000
        return time.monotonic() - self._sent_at - cycles * interval_s

    def has_published_results(self) -> bool:
        keep_alive = self._silent_for(self.data.RevisedMaxKeepAliveCount) >= 0
        return bool(self._has_news or self._startup or keep_alive)

    async def publish_results(self, requestdata: Any = None) -> bool:
        """False if the client has not asked for more. The channel calls again when it does."""
        if requestdata is not None:
            self.wake()
        self._publish_cycles_count = 0  # It would count attempts towards the lifetime.
        return bool(await super().publish_results(requestdata))

    async def _trigger_publish(self) -> None:
        self.wake()

    async def _subscription_loop(self) -> None:
        """Its own wakes at every interval, and makes a change wait for the next.

        This one sleeps until there is news and sends it at once, then rests for an interval.
        """
        data = self.data
        while self._silent_for(data.RevisedLifetimeCount) < 0:
            self._woken.clear()
            # What the client has not asked for goes when it does, with no help from here.
            unasked = self.has_published_results() and not await self.publish_results()
            cycles = data.RevisedLifetimeCount if unasked else data.RevisedMaxKeepAliveCount
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(-self._silent_for(cycles)):
                    await self._woken.wait()
            if (rest_s := -self._silent_for(1)) > 0:
                await asyncio.sleep(rest_s)
        self._closing = True
        self.delete_callback()
        self.items.delete_all_monitored_items()

    def _pop_publish_result(self) -> Any:
        self._sent_at = time.monotonic()
        result = super()._pop_publish_result()
        result.MoreNotifications = self._has_news
        return result

    def _pop_triggered_datachanges(self, result: Any, limit: int) -> int:
        items: list[Any] = []
        for waiting in (self._falls, self._triggered_datachanges, self._rises):
            items += self._pop_notifications(waiting, limit - len(items))
        if items:
            result.NotificationMessage.NotificationData.append(ua.DataChangeNotification(items))
        return len(items)


class Subscriptions(SubscriptionService):
    """Those of one session."""

    session_timeout_s: float

    def __init__(self, core: Any) -> None:
        super().__init__(core.aspace, core)

    async def create_subscription(
        self, params: Any, callback: Any, session_id: ua.NodeId, request_callback: Any
    ) -> Any:
        if len(self.subscriptions) >= limits.SUBSCRIPTIONS_PER_SESSION:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadTooManySubscriptions)
        number = next(self.iserver.subscription_ids)
        subscription = self.subscriptions[number] = Subscription(
            self.iserver,
            ua.CreateSubscriptionResult(number),
            self.aspace,
            callback,
            session_id,
            request_callback,
            delete_callback=lambda: self.subscriptions.pop(number, None),
            no_acks_limit=limits.UNACKNOWLEDGED_MESSAGES,
            max_queue_size=limits.QUEUED_VALUES,
            publishing_enabled=params.PublishingEnabled,
        )
        subscription.revise(params, self.session_timeout_s)
        await subscription.start()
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
