"""How the bath changes over the last minutes of a blow: the classic dynamic model.

Carbon falls steadily while there is plenty, then ever more slowly towards a floor:

    dC/dP = −rate · (1 − exp(−(C − floor) / knee))

The temperature rises in step with the progress P and falls with the coolant that melts.
P is the oxygen blown or, for a plant that does not wire it, the time blown.
"""

import math
from typing import Literal

from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Quantity, Record

_ABOVE_FLOOR_PCT = 1e-4
USUAL_MISS = {TEMPERATURE: 8.0, CARBON: 0.2}
"""Of a forecast from one probe to the next, on each quantity's scale."""


class Kinetics(Record):
    clock: Literal["oxygen_nm3", "blown_s"]
    """What P is."""
    fitted: bool
    """Whether enough heats had two measurements; if not, these are textbook figures."""
    rate_pct: float
    knee_pct: float
    floor_pct: float
    coolant_progress_per_kg: float
    """Ore brings oxygen of its own."""
    warming_k: float
    chill_k_per_kg: float
    reach: float
    """The usual progress between the measurements that this was fitted to."""
    scatter: dict[str, float]
    """By quantity, the error in its level that builds up over `reach`."""
    usual_end: float
    """The progress at which the first blow usually ends."""
    usual_end_sd: float

    @classmethod
    def from_textbook(
        cls, clock: Literal["oxygen_nm3", "blown_s"], end: float, end_sd: float
    ) -> "Kinetics":
        """For blows that usually end at this progress."""
        return cls(
            clock=clock,
            fitted=False,
            rate_pct=5 / end,
            knee_pct=0.25,
            floor_pct=0.015,
            coolant_progress_per_kg=1.5e-5 * end,
            warming_k=550 / end,
            chill_k_per_kg=0.016,
            reach=0.15 * end,
            scatter={quantity.name: 2 * miss for quantity, miss in USUAL_MISS.items()},
            usual_end=end,
            usual_end_sd=max(end_sd, 0.01 * end),
        )

    def after(self, quantity: Quantity, level: float, progress: float, melted_kg: float) -> float:
        """The level after so much more progress and coolant. Both may be negative."""
        if quantity is TEMPERATURE:
            return level + self.warming_k * progress - self.chill_k_per_kg * melted_kg
        carbon_pct = CARBON.value(level)
        burnt = self.rate_pct * (progress + self.coolant_progress_per_kg * melted_kg)
        left = self._straightened(carbon_pct) - burnt
        bend = self.knee_pct * math.log1p(math.exp(-abs(left) / self.knee_pct))
        return CARBON.level(min(self.floor_pct, carbon_pct) + max(left, 0.0) + bend)

    def progress_to(self, carbon_pct: float, aim_pct: float) -> float:
        """What brings the carbon down to the aim: below 0 if it is past it."""
        return (self._straightened(carbon_pct) - self._straightened(aim_pct)) / self.rate_pct

    def _straightened(self, carbon_pct: float) -> float:
        """Carbon on the scale where it falls at a constant rate."""
        excess = max(carbon_pct - self.floor_pct, _ABOVE_FLOOR_PCT)
        return excess + self.knee_pct * math.log(-math.expm1(-excess / self.knee_pct))


def beyond_zero(mean: float, sd: float) -> tuple[float, float]:
    """The mean and the deviation of a normal distribution that is known to lie above 0."""
    z = min(-mean / sd, 5.0)
    hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(z / math.sqrt(2))
    return sd * (hazard - z), sd * math.sqrt(max(1 + z * hazard - hazard**2, 0.0))
