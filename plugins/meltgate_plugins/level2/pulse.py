"""The PLC's heartbeat. A server goes on calling a stopped PLC's values Good."""

import time

from meltgate_plugins.level2.link import LinkError
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.signals import UNSENT, Sample
from meltgate_plugins.level2.subscription import Watch


class Pulse:
    def __init__(self, settings: Level2Settings) -> None:
        self.watch = Watch(settings.heartbeat) if settings.heartbeat else None
        self.proven = self.watch is None
        """Whether there has been a beat, if one is expected."""
        self._limit_s = settings.heartbeat_s
        self._last = UNSENT
        self._felt, self._still_s = time.monotonic(), 0.0

    def feel(self, samples: list[tuple[Watch, Sample]]) -> float | None:
        """The stamp of the latest beat in a message. Raises once the beats have stopped."""
        if self.watch is None:
            return None
        stamp, before, self._felt = None, self._felt, time.monotonic()
        # After a stall of our own, the beats that we missed are still on their way.
        self._still_s += min(self._felt - before, self._limit_s / 2)
        for sample in (sample for watch, sample in samples if watch == self.watch):
            last, self._last = self._last, sample
            if sample.beats_after(last):
                stamp, self._still_s, self.proven = sample.stamp, 0.0, True
        if self._still_s > self._limit_s:
            name = f"the heartbeat {self.watch.node}"
            still = f"{name} has not changed for {self._limit_s:g} s: is the PLC running?"
            raise LinkError(self._last.verdict(name).reason or still)
        return stamp
