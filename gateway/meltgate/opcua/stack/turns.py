"""The order in which subscriptions are served when many have news at once."""

import asyncio
import heapq
import random
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meltgate.opcua.stack.subscription import Subscription

_STINT_S = 0.005
"""For how long requests are kept waiting while subscriptions are served."""


class Turns:
    """The one whose interval runs out first is served first. Equals draw lots."""

    def __init__(self) -> None:
        self._arrived: set[Subscription] = set()
        self._line: list[tuple[float, float, Subscription]] = []
        self._booked = False

    def ask(self, subscription: "Subscription") -> None:
        """Its turn comes once the caller has finished, so it never sees half of a change."""
        self._arrived.add(subscription)
        self._book()

    def _book(self) -> None:
        if not self._booked:
            self._booked = True
            asyncio.get_running_loop().call_soon(self._serve)

    def _serve(self) -> None:
        self._booked, began = False, time.monotonic()
        for each in self._arrived:
            heapq.heappush(self._line, (began + each.interval_s, random.random(), each))
        self._arrived.clear()
        try:
            while self._line and time.monotonic() < began + _STINT_S:
                heapq.heappop(self._line)[-1].serve()
        finally:
            if self._line:
                self._book()
