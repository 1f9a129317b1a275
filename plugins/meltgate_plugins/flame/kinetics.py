"""How the bath changes over the last minutes of a blow: the classic dynamic model.

Carbon falls steadily while there is plenty, then ever more slowly towards a floor:

    dC/dP = −rate · (1 − exp(−(C − floor) / knee))

The temperature rises in step with the progress P and falls with the coolant that melts.
P is the oxygen blown or, for a plant that does not wire it, the time blown.
"""

import math
from typing import Literal

from meltgate.api import Section
from meltgate_plugins.flame.beliefs import CARBON, TEMPERATURE, Belief, Quantity
from meltgate_plugins.flame.process import Point

_ABOVE_FLOOR_PCT = 1e-4


class Kinetics(Section):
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
    past_plan: float
    """How far past the planned oxygen it usually ends."""
    past_plan_sd: float
    late_coolant_kg: float
    """The root mean square of the coolant added within `reach` of the end."""

    def progress(self, point: Point) -> float:
        return point.oxygen_nm3 if self.clock == "oxygen_nm3" else point.blown_s

    def after(self, quantity: Quantity, level: float, progress: float, melted_kg: float) -> float:
        """The level after so much more progress and coolant. Both may be negative."""
        if quantity is TEMPERATURE:
            return level + self.warming_k * progress - self.chill_k_per_kg * melted_kg
        carbon_pct = CARBON.value(level)
        burnt = self.rate_pct * (progress + self.coolant_progress_per_kg * melted_kg)
        left = self._straightened(carbon_pct) - burnt
        bend = self.knee_pct * math.log1p(math.exp(-abs(left) / self.knee_pct))
        return CARBON.level(min(self.floor_pct, carbon_pct) + max(left, 0.0) + bend)

    def carry(
        self,
        quantity: Quantity,
        belief: Belief,
        progress: float,
        melted_kg: float,
        progress_sd: float = 0.0,
    ) -> Belief:
        """The belief after so much more progress, and as much less sure as that makes it."""

        def after(off: float = 0.0, further: float = 0.0) -> float:
            return self.after(quantity, belief.mean + off, progress + further, melted_kg)

        inherited = (after(off=belief.sd) - after(off=-belief.sd)) / 2
        unknown_way = (after(further=progress_sd) - after(further=-progress_sd)) / 2
        built_up = self.scatter[quantity.name] * progress / self.reach
        # How much a coolant chills is known only roughly.
        chill = (after() - self.after(quantity, belief.mean, progress, 0.0)) / 2
        return Belief(after(), math.hypot(inherited, unknown_way, built_up, chill), belief.verdict)

    def progress_to(self, quantity: Quantity, level: float, aim: float, melted_kg: float) -> float:
        """What `after` needs to bring the level to the aim: below 0 if it is past it."""
        if quantity is TEMPERATURE:
            return (aim - level + self.chill_k_per_kg * melted_kg) / self.warming_k
        to_burn = self._straightened(CARBON.value(level)) - self._straightened(CARBON.value(aim))
        return to_burn / self.rate_pct - self.coolant_progress_per_kg * melted_kg

    def still_to_go(self, progress: float, planned_nm3: float | None) -> tuple[float, float]:
        """The mean and deviation of the progress left in a blow that has not stopped yet."""
        end, sd = self.usual_end, self.usual_end_sd
        if planned_nm3 and self.clock == "oxygen_nm3":
            end, sd = planned_nm3 + self.past_plan, self.past_plan_sd
        # A normal distribution, cut off at the present.
        z = min((progress - end) / sd, 5.0)
        hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(z / math.sqrt(2))
        return sd * (hazard - z), sd * math.sqrt(1 + z * hazard - hazard**2)

    def _straightened(self, carbon_pct: float) -> float:
        """Carbon on the scale where it falls at a constant rate."""
        excess = max(carbon_pct - self.floor_pct, _ABOVE_FLOOR_PCT)
        return excess + self.knee_pct * math.log(-math.expm1(-excess / self.knee_pct))
