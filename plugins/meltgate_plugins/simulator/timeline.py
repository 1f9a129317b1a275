"""Simulated time. The shop's work runs on it at its own pace, however often it is scanned."""

import heapq
import itertools
from collections.abc import Generator
from typing import TypeVar

_Result = TypeVar("_Result")
Work = Generator[float, None, _Result]
"""A piece of work that yields each time it must wait, giving the seconds."""

LONGEST_STEP_S = 15.0
PAUSE_S = 20.0
"""Longer than any step, so that what comes before and after it never shares a scan."""


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0
        self._waiting: list[tuple[float, int, Work[None]]] = []
        self._turns = itertools.count()

    @property
    def over(self) -> bool:
        return not self._waiting

    def start(self, work: Work[None]) -> None:
        heapq.heappush(self._waiting, (self.now, next(self._turns), work))

    def run_until(self, time: float) -> None:
        waiting = self._waiting
        while waiting and waiting[0][0] <= time:
            self.now, _, work = heapq.heappop(waiting)
            if (seconds := next(work, None)) is not None:
                heapq.heappush(waiting, (self.now + seconds, next(self._turns), work))
        self.now = time


class Trace:
    """True values between two steps of the physics, which is always worked out one step ahead."""

    def __init__(self, timeline: Timeline, *values: float) -> None:
        self._timeline = timeline
        self._from = self._to = values
        self._began, self._seconds = timeline.now, 1.0

    def reach(self, seconds: float, *values: float) -> None:
        self._from, self._to = self._to, values
        self._began, self._seconds = self._timeline.now, seconds

    def present(self) -> list[float]:
        share = min(1.0, (self._timeline.now - self._began) / self._seconds)
        return [a + share * (b - a) for a, b in zip(self._from, self._to, strict=True)]


def slices(seconds: float, longest_s: float) -> list[float]:
    """Equal steps that make up a duration."""
    count = int(-(-seconds // longest_s))
    return [seconds / count] * count if count > 0 else []
