"""The converter's off-gas analyser, which reads late and with errors."""

import math
from collections import deque

from meltgate_plugins.simulator.heats import Heat

_SHARE_DEAD_TIME = 0.75
"""Of the lag, this much is the way along the sampling line. The rest is mixing in the cell."""


class Analyser:
    def __init__(self, heat: Heat) -> None:
        dice, lag_s = heat.dice("off-gas"), heat.design.analyser_lag_s
        self._dead_s, self._mixing_s = _SHARE_DEAD_TIME * lag_s, (1 - _SHARE_DEAD_TIME) * lag_s
        self._co_gain = dice.gauss(1, 0.02) + 0.04 * heat.drift("CO calibration")
        self._co2_gain = dice.gauss(1, 0.02) + 0.04 * heat.drift("CO2 calibration")
        self._noise, self._scatter = dice.gauss, heat.design.analyser_scatter
        self._line: deque[tuple[float, float, float]]
        """The gas on its way: when it was drawn, its CO and its CO₂."""
        self.flush()

    def flush(self) -> None:
        """While the lance is out, the line fills with air."""
        self._line = deque([(-self._dead_s, 0.0, 0.0), (0.0, 0.0, 0.0)])

    def draw(self, seconds: float, co_pct: float, co2_pct: float) -> None:
        """Take in the gas of the next `seconds`."""
        time, co, co2 = self._line[-1]
        mixed = 1 - math.exp(-seconds / self._mixing_s)
        self._line.append(
            (time + seconds, co + mixed * (co_pct - co), co2 + mixed * (co2_pct - co2))
        )

    def read_pct(self) -> tuple[float, float]:
        """The CO and CO₂ shown now."""
        line = self._line
        drawn = line[-1][0] - self._dead_s
        while line[1][0] < drawn:
            line.popleft()
        (early, co, co2), (late, next_co, next_co2) = line[0], line[1]
        share = (drawn - early) / (late - early)
        co, co2 = co + share * (next_co - co), co2 + share * (next_co2 - co2)
        return (
            round(co * self._noise(self._co_gain, self._scatter), 1),
            round(co2 * self._noise(self._co2_gain, self._scatter), 1),
        )
