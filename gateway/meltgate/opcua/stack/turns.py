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
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    async def take(self, within_s: float) -> None:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._give)
        turn = loop.create_future()
        heapq.heappush(self._waiting, (time.monotonic() + within_s, next(self._arrivals), turn))
        await turn

    def _give(self) -> None:
        *_, turn = heapq.heappop(self._waiting)
        if not turn.cancelled():
            turn.set_result(None)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._give)
