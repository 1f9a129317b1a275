"""Listening on one connection: each message also tells of the PLC's pulse and of the clocks."""

import time
from collections import defaultdict
from collections.abc import Sequence, Set

from meltgate_plugins.level2.pulse import Pulse
from meltgate_plugins.level2.signals import Sample
from meltgate_plugins.level2.subscription import Subscription, Watch
from meltgate_plugins.level2.timing import Timing

Changes = list[tuple[Watch, Sample]]


class Ear:
    def __init__(self, subscription: Subscription, pulse: Pulse, timing: Timing) -> None:
        self.subscription, self.pulse, self.timing = subscription, pulse, timing
        self.heard: dict[Watch, list[Sample]] = defaultdict(list)
        """While settling."""
        self.overflowed: set[Watch] = set()
        """The tags of which `heard` lacks some changes."""

    async def listen(self) -> tuple[Changes, Set[Watch]]:
        """The next changes, and the tags whose queues have dropped some."""
        message = await self.subscription.receive()
        changes = [(watch, Sample.of(value)) for watch, value in message.changes]
        self.timing.hear(message.sent, self.pulse.feel(changes))
        return changes, message.overflowed

    async def settle(self, watches: Sequence[Watch], timeout_s: float) -> None:
        """Until every tag's value is known, and the PLC has shown that it is running."""
        link = self.subscription.link
        if link.resumed:
            await self._drain(link.opened)
            self._keep(*await self.listen())
        deadline = time.monotonic() + (0 if link.resumed else timeout_s)
        while not self.pulse.proven or (
            len(self.heard) < len(watches) and time.monotonic() < deadline
        ):
            self._keep(*await self.listen())

    async def _drain(self, opened: float) -> None:
        """What has been waiting for us says nothing of the pulse or the clocks now."""
        sent = 0.0
        while sent < opened:
            sent, changes, overflowed = await self.subscription.receive()
            self._keep([(watch, Sample.of(value)) for watch, value in changes], overflowed)
        self.overflowed |= self.subscription.unqueued & self.heard.keys()
        self.pulse.feel([(watch, samples[-1]) for watch, samples in self.heard.items()])

    def _keep(self, changes: Changes, overflowed: Set[Watch]) -> None:
        self.overflowed |= overflowed
        for watch, sample in changes:
            self.heard[watch].append(sample)
