"""Choosing the exposure for a flame whose brightness can double from one frame to the next."""

from collections import deque

_MEMORY_S = 30.0
_AIM, _TOO_FULL, _TOO_EMPTY = 0.5, 0.85, 0.25
"""Shares of the detector's range, for the brightest frame in memory."""
_BEYOND_SATURATION = 1.5
"""A saturated frame hides its true height, so we assume this much."""


class AutoExposure:
    """Exposes for the brightest recent gust, not for the last frame.

    It shortens at once and lengthens only when the gusts have stayed low. Following the flicker
    would be a frame late every time, and each change costs two frames.
    """

    def __init__(self, shortest_s: float, longest_s: float) -> None:
        self._shortest_s, self._longest_s = _in_steps(shortest_s), _in_steps(longest_s)
        self.exposure_s = self._longest_s
        self._gusts: deque[tuple[float, float]] = deque()
        """The time and the fill per second of each frame that is brighter than all later ones."""

    def update(self, time_s: float, fill: float) -> bool:
        """Take note of a frame, and say whether `exposure_s` has changed."""
        rate = (_BEYOND_SATURATION if fill >= 1 else max(fill, 1e-6)) / self.exposure_s
        gusts = self._gusts
        while gusts and gusts[-1][1] <= rate:
            gusts.pop()
        gusts.append((time_s, rate))
        while gusts[0][0] < time_s - _MEMORY_S:
            gusts.popleft()
        brightest, was_s = gusts[0][1], self.exposure_s
        if not _TOO_EMPTY <= brightest * was_s <= _TOO_FULL:
            wanted_s = _in_steps(_AIM / brightest)
            self.exposure_s = min(max(wanted_s, self._shortest_s), self._longest_s)
        return self.exposure_s != was_s


def _in_steps(exposure_s: float) -> float:
    """The instrument's exposure moves in steps of 10 µs, and each frame must state its true one."""
    return round(exposure_s, 5)
