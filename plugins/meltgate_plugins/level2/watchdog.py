"""Whether the PLC is running. A server goes on calling a stopped PLC's values Good."""

import time
from collections.abc import Iterable

from meltgate.api import CLOCK, SKEW, Cause, Kind, Reading, uncertain, worst
from meltgate.shaping import Address, Sample
from meltgate_plugins.level2.link import LinkError
from meltgate_plugins.level2.samples import UNSENT, Changes

QUIET_S = 20.0
"""With no heartbeat, how long the tags are believed after one of them last changed."""
_ALIASING_S = 0.5
"""Sampled this seldom, a bit that toggles may be caught in the same state every time."""
_UNPROVEN = uncertain(
    Cause.STALE_INPUT, f"no Level-2 tag has changed for {QUIET_S:g} s, and no heartbeat is set"
)


def beats(last: Sample, new: Sample) -> bool:
    return not (last.bad or new.bad) and repr(new.raw) != repr(last.raw)


class Watchdog:
    """Follows the heartbeat on one connection."""

    def __init__(self, heartbeat: Address | None, limit_s: float, skew_s: float) -> None:
        self.heartbeat, self._skew_s = heartbeat, skew_s
        self.limit_s = max(limit_s, 3 * skew_s)
        self.proven = heartbeat is None
        """Whether there has been a beat, if one is expected."""
        self._last = UNSENT
        self._checked, self._still_s = time.monotonic(), 0.0

    @property
    def aliasing(self) -> str:
        """Why this heartbeat may seem to stop while the PLC runs; empty if it will not."""
        if self._last.width != 1 or self._skew_s < _ALIASING_S:
            return ""
        return f"a bit that is read every {self._skew_s:g} s can look constant: use a counter"

    def check(self, changes: Changes) -> float | None:
        """The stamp of the latest beat in a message. Raises once the beats have stopped."""
        if self.heartbeat is None:
            return None
        stamp, before, self._checked = None, self._checked, time.monotonic()
        # After a stall of our own, the beats that we missed are still on their way.
        self._still_s += min(self._checked - before, self.limit_s / 2)
        for node, sample in changes:
            if node == self.heartbeat.node:
                last, self._last = self._last, sample.part(self.heartbeat)
                if beats(last, self._last):
                    stamp, self._still_s, self.proven = sample.stamp, 0.0, True
        if self._still_s > self.limit_s:
            name, why = f"the heartbeat {self.heartbeat.node}", self.aliasing
            still = f"{name} has not changed for {self.limit_s:g} s: {why or 'is the PLC running?'}"
            raise LinkError(self._last.verdict(name).reason or still)
        return stamp


class QuietWatchdog:
    """With no heartbeat, only a change of some tag shows life. It outlives a connection."""

    def __init__(self) -> None:
        self._values: dict[str, Sample] = {}
        self._changed: float | None = None
        self._standing: dict[tuple[str, str], Reading] = {}
        self._quiet = False

    def check(self, samples: Iterable[tuple[str, Sample]]) -> list[Reading]:
        """The standing readings again, if life has just stopped or started showing."""
        now = time.monotonic()
        for node, sample in samples:
            if not sample.bad:
                last, self._values[node] = self._values.get(node, sample), sample
                self._changed = now if beats(last, sample) else self._changed
        self._changed = self._changed or now
        was_quiet, self._quiet = self._quiet, now - self._changed > QUIET_S
        return list(map(self._judged, self._standing.values())) if was_quiet != self._quiet else []

    def vetted(self, readings: Iterable[Reading]) -> list[Reading]:
        vetted = []
        for reading in readings:
            if reading.kind not in (Kind.EVENT, Kind.BATCHES) and reading[1] not in (CLOCK, SKEW):
                self._standing[reading.station, reading.signal] = reading
                reading = self._judged(reading)
            vetted.append(reading)
        return vetted

    def _judged(self, reading: Reading) -> Reading:
        if self._quiet:
            return reading._replace(verdict=worst(reading.verdict, _UNPROVEN))
        return reading
