"""Plant time."""

import time

from meltgate.engine import REWIND_S

_SLEW = 0.01
"""The share by which plant time may run fast or slow to meet a computer clock that has stepped."""


class PlantClock:
    def __init__(self, follows_source: bool) -> None:
        self.follows_source = follows_source
        self.source_time = 0.0
        """The engine's time, which only sources move while we follow them."""
        self._anchor = time.monotonic(), time.time()

    def resume(self, plant_time: float) -> None:
        """Carry on from a recovered engine's time, which a clock set back may not have reached."""
        self.source_time = plant_time
        if 0 < plant_time - time.time() <= REWIND_S:
            self._anchor = time.monotonic(), plant_time

    def now(self) -> float:
        if self.follows_source:
            return self.source_time
        then, plant = self._anchor
        monotonic = time.monotonic()
        elapsed = monotonic - then
        error = time.time() - (plant + elapsed)
        now = plant + elapsed + max(-_SLEW * elapsed, min(_SLEW * elapsed, error))
        self._anchor = monotonic, now
        return now
