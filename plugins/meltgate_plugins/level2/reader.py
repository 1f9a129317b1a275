"""Reading one connection's subscription. Each message also tells of the PLC and of the clocks."""

import time
from collections import defaultdict

from meltgate.api import Clock
from meltgate.shaping import Sample
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.subscription import Message, Subscription
from meltgate_plugins.level2.timing import Timing
from meltgate_plugins.level2.watchdog import Watchdog


class SubscriptionReader:
    def __init__(self, subscription: Subscription, settings: Level2Settings, clock: Clock) -> None:
        self.subscription, self._settings = subscription, settings
        self.watchdog = Watchdog(settings.heartbeat, settings.heartbeat_s, subscription.skew_s)
        self.timing = Timing(clock, subscription.skew_s, settings.settle_s)
        self.heard: dict[str, list[Sample]] = defaultdict(list)
        """While settling."""
        self.overflowed: set[str] = set()
        """The tags of which `heard` lacks some changes."""

    async def read(self) -> Message:
        message = await self.subscription.receive()
        self.timing.skew_s = self.subscription.skew_s
        self.timing.hear(message.sent, self.watchdog.check(message.changes), message.published)
        return message

    async def settle(self) -> None:
        """Until every tag's value is known, and the PLC has shown that it is running."""
        subscription, patience_s = self.subscription, 0.0
        if subscription.link.resumed:
            await self._drain(subscription.link.opened)
            self._keep(await self.read())
        else:
            patience_s = self._settings.timeout_s + 2 * subscription.skew_s
        deadline = time.monotonic() + patience_s
        while not self.watchdog.proven or (
            len(self.heard) < len(subscription.nodes) and time.monotonic() < deadline
        ):
            self._keep(await self.read())

    async def _drain(self, opened: float) -> None:
        """What has been waiting for us says nothing of the PLC or the clocks now."""
        sent = 0.0
        while sent < opened:
            self._keep(message := await self.subscription.receive())
            sent = message.sent
        self.watchdog.check([(node, samples[-1]) for node, samples in self.heard.items()])

    def _keep(self, message: Message) -> None:
        self.overflowed |= message.overflowed
        for node, sample in message.changes:
            self.heard[node].append(sample)
