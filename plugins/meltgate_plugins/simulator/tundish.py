"""The tundish: a well-mixed pool between the ladle and the moulds."""

from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.timeline import slices

_LINING_MJ_PER_K, _LINING_MW_PER_K = 5.0, 0.0055
_DRAWN_WHILE_FILLING = 0.3
"""The share of the ladle's stream that goes on to the moulds until the tundish is full."""
_LOWEST_LEVEL, _DRAINING_S = 0.4, 15 * 60.0


class Tundish:
    """It starts empty, with a lining far colder than steel, which the first ladle has to warm."""

    def __init__(self, first: Heat, ladle_c: float) -> None:
        self.temperature_c = ladle_c
        self._design = first.design
        self._lining_c = first.design.tundish_preheat_c + first.dice("preheat").gauss(0, 60)
        self._steel_t = 0.0
        self._loss_mw = first.design.tundish_loss_mw

    def cover(self, heat: Heat) -> None:
        """Each ladle gets new covering powder, and nobody records how well it is spread."""
        self._loss_mw = self._design.tundish_loss_mw * heat.dice("powder").lognormvariate(0, 0.12)

    def fill(self, seconds: float, poured_t: float, poured_c: float) -> None:
        """Mix the ladle's stream into the pool."""
        mixed_t = self._steel_t + poured_t
        self.temperature_c += (poured_c - self.temperature_c) * poured_t / mixed_t
        self._cool(seconds, mixed_t)
        self._steel_t = min(mixed_t - _DRAWN_WHILE_FILLING * poured_t, self._design.tundish_t)

    def drain(self, duration_s: float) -> None:
        """Between two ladles the strands slow down, and the pool sinks and cools."""
        full_t = self._design.tundish_t
        for seconds in slices(duration_s, 60):
            self._cool(seconds, self._steel_t)
            sunk_t = self._steel_t - full_t * seconds / _DRAINING_S
            self._steel_t = max(sunk_t, _LOWEST_LEVEL * full_t)

    def _cool(self, seconds: float, steel_t: float) -> None:
        wetted = 0.4 + 0.6 * min(1.0, steel_t / self._design.tundish_t)
        lining_mw = wetted * _LINING_MW_PER_K * (self.temperature_c - self._lining_c)
        self._lining_c += lining_mw * seconds / _LINING_MJ_PER_K
        lost_mj = (lining_mw + wetted * self._loss_mw) * seconds
        self.temperature_c -= lost_mj / (steel_t * self._design.steel_mj_per_t_k)
