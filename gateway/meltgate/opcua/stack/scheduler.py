"""The order in which subscriptions are served when many have news at once."""

import asyncio
import heapq
import random
import time
from typing import Protocol

_SLICE_S = 0.005
"""The longest that requests are kept waiting while subscriptions are served."""


class Publisher(Protocol):
    """What the scheduler needs of a subscription."""

    interval_s: float

    def serve(self) -> None: ...


class Scheduler:
    """Serves first the subscription whose interval runs out first, and equals at random."""

    def __init__(self) -> None:
        self._arrived: set[Publisher] = set()
        self._waiting: list[tuple[float, float, Publisher]] = []
        self._booked = False

    def ask(self, subscription: Publisher) -> None:
        """Serve this one once the caller has finished, so that it never sends half of a change."""
        self._arrived.add(subscription)
        self._book()

    def _book(self) -> None:
        if not self._booked:
            self._booked = True
            asyncio.get_running_loop().call_soon(self._serve)

    def _serve(self) -> None:
        self._booked, began = False, time.monotonic()
        for each in self._arrived:
            heapq.heappush(self._waiting, (began + each.interval_s, random.random(), each))
        self._arrived.clear()
        try:
            while self._waiting and time.monotonic() < began + _SLICE_S:
                heapq.heappop(self._waiting)[-1].serve()
        finally:
            if self._waiting:
                self._book()
