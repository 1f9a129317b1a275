"""Serving subscriptions one at a time."""

import asyncio
import heapq
import itertools
import time


class Turns:
    """asyncua serves all subscribers in one go, and every request waits until it is done.

    Here one is served each time round the event loop: the one whose interval runs out first.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, asyncio.Event]] = []
        self._arrivals = itertools.count()

    def wake_in_turn(self, sleeper: asyncio.Event, within_s: float) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._wake_next)
        heapq.heappush(self._waiting, (time.monotonic() + within_s, next(self._arrivals), sleeper))

    def _wake_next(self) -> None:
        heapq.heappop(self._waiting)[-1].set()
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._wake_next)
