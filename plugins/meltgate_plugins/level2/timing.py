"""Putting the server's timestamps on the plant's time, though its clock is wrong or steps."""

import copy
import math
from collections import deque

from meltgate.api import Clock
from meltgate.shaping import Pace

SLACK_S = 5.0
"""How much older than the last message a change may be: servers poll their PLCs."""


class _Lag:
    """How far one clock is behind another, from stamps that reach us after a varying delay."""

    def __init__(self, tolerance_s: float, memory: int) -> None:
        self.seconds = 0.0
        self._tolerance_s = tolerance_s
        self._seen: deque[float] = deque(maxlen=memory)
        self._stamp = -math.inf

    def observe(self, stamp: float, arrival: float) -> None:
        if stamp < self._stamp:
            self._seen.clear()  # No delay explains this: the clock was set back.
        self._stamp = stamp
        self._seen.append(arrival - stamp)
        # Holding still keeps equal stamps equal, and leaves a right clock's stamps untouched.
        if abs(min(self._seen) - self.seconds) > self._tolerance_s:
            self.seconds = min(self._seen)


class Timing:
    """Messages show the server's clock, and the heartbeat the PLC's, which may stamp the tags."""

    def __init__(self, clock: Clock, skew_s: float, settle_s: float) -> None:
        self._clock, self.skew_s, self._settle_s = clock, skew_s, settle_s
        self._server, self._plc = _Lag(0.25, memory=20), _Lag(2.0, memory=3)
        self._earliest = 0.0
        self.now = 0.0
        """The plant time of the latest message."""
        self.sent = 0.0
        """When the server sent it, by its own clock."""

    @property
    def pace(self) -> Pace:
        return Pace(self.sent, self.skew_s, self._settle_s, self.past)

    def hear(self, sent: float, beat: float | None, published: bool) -> None:
        """Take a message's time, and the stamp of the last heartbeat in it."""
        self._earliest = self.sent + self._server.seconds - SLACK_S - self.skew_s
        self.sent = sent
        if self._clock.follows_source:
            self.now = beat or self.now or sent
            return
        self.now = self._clock.now()
        if published:
            self._server.observe(sent, self.now)
        if beat is not None:
            self._plc.observe(beat, sent)

    def past(self, stamp: float | None) -> float:
        """The plant time of something that may have happened long ago."""
        if stamp is None:
            return self.now
        return stamp if self._clock.follows_source else min(self.shifted(stamp), self.now)

    def shifted(self, stamp: float) -> float:
        """A stamp in plant time, even if that puts it in the future."""
        return stamp + self._plc.seconds + self._server.seconds

    def recent(self, stamp: float | None) -> float | None:
        """The plant time of a change in the latest message; None if it can't be that old."""
        time = self.past(stamp)
        return time if time >= self._earliest or self._clock.follows_source else None

    def back_to(self, stamp: float) -> "Timing":
        """As it would have been, had a message come just after this stamp."""
        then = copy.copy(self)
        then.now, then.sent, then._earliest = self.past(stamp), stamp + self._plc.seconds, 0.0
        return then
