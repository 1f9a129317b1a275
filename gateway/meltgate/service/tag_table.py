"""What every tag shows now. It lives on the event loop, beyond the reach of any plugin."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from meltgate.api import Cause, Clock, Estimate, Output, bad
from meltgate.service.health import HEALTHY

Listener = Callable[[Sequence[Estimate]], Awaitable[None]]
_STARTING = bad(Cause.STARTING, "the gateway is starting")
EXPIRED = bad(Cause.EXPIRED, "the value was not renewed in time")
_STOPPED = bad(Cause.EXPIRED, "the gateway has stopped")
_MAX_BACKLOG = 64
"""With more batches than this waiting, listeners are shown only each tag's latest change."""


class TagTable:
    def __init__(self, outputs: Mapping[str, Output], clock: Clock) -> None:
        self.outputs = outputs
        self.estimates = {tag: Estimate.none(tag, clock.now(), _STARTING) for tag in outputs}
        self._clock = clock
        self._expires: dict[str, float] = {}
        self._listeners: list[Listener] = []
        self._changes: asyncio.Queue[list[Estimate]] = asyncio.Queue()

    async def listen(self, listener: Listener) -> None:
        """Show the listener every tag now, and from then on each change."""
        self._listeners.append(listener)
        await listener(list(self.estimates.values()))

    def post(self, estimates: Iterable[Estimate], read_at: float) -> None:
        """A lifetime runs from when the inputs were read, so an engine that lags shows as such."""
        changed, now = [], time.monotonic()
        for estimate in estimates:
            tag = estimate.tag
            expires = self._expires[tag] = read_at + self.outputs[tag].lifetime_s
            if expires < now and not estimate.verdict.bad:
                estimate = Estimate.none(tag, estimate.time, EXPIRED, estimate.heat)
            old, self.estimates[tag] = self.estimates[tag], estimate
            if old[3:] != estimate[3:] or old.heat != estimate.heat:
                changed.append(estimate)
        if changed:
            self._changes.put_nowait(changed)

    def expire(self) -> None:
        now, plant_now = time.monotonic(), self._clock.now()
        lapsed = [self.estimates[tag] for tag, expires in self._expires.items() if expires < now]
        standing = [e for e in lapsed if not e.verdict.bad]
        self.post([Estimate.none(e.tag, plant_now, EXPIRED, e.heat) for e in standing], now)

    async def withdraw(self) -> None:
        """A client that keeps the last value it was sent must not be left with a Good one."""
        now = self._clock.now()
        stopped = [
            Estimate(tag, "", now, False) if tag == HEALTHY else Estimate.none(tag, now, _STOPPED)
            for tag in self.outputs
        ]
        self.estimates.update((estimate.tag, estimate) for estimate in stopped)
        for listener in self._listeners:
            await listener(stopped)

    async def publish(self) -> None:
        # Changes from before the listeners came are older than what those have been shown.
        self._changes = asyncio.Queue()
        self._changes.put_nowait(list(self.estimates.values()))
        while True:
            changed = await self._changes.get()
            if self._changes.qsize() > _MAX_BACKLOG:
                while not self._changes.empty():
                    changed += self._changes.get_nowait()
                changed = list({estimate.tag: estimate for estimate in changed}.values())
            for listener in self._listeners:
                await listener(changed)
