"""Values with their uncertainty, and how two of them make one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Estimate, Verdict, uncertain, worst

Z90 = 1.645
"""Half of a 90% interval, in standard deviations."""
_CONFLICT_SD = 4.0
_LEAST_PCT = 0.005


@dataclass(frozen=True, slots=True, eq=False)
class Quantity:
    """One of the two things that a blow must get right."""

    name: str
    word: str
    unit: str
    span: tuple[float, float]
    aims: tuple[float, float]
    """An aim outside these is a typing error."""
    logarithmic: bool

    def level(self, value: float) -> float:
        """The value on the scale where its errors are about normal."""
        return math.log(max(value, _LEAST_PCT)) if self.logarithmic else value

    def value(self, level: float) -> float:
        return math.exp(min(level, 10.0)) if self.logarithmic else level


TEMPERATURE = Quantity("temperature_c", "Temperature", "°C", (1100, 1850), (1500, 1800), False)
CARBON = Quantity("carbon_pct", "Carbon", "%", (0, 5.5), (0.01, 1.5), True)
QUANTITIES = (TEMPERATURE, CARBON)


class Belief(NamedTuple):
    """A normal distribution over a quantity's level."""

    mean: float
    sd: float
    verdict: Verdict = GOOD

    @classmethod
    def of(cls, estimate: Estimate, quantity: Quantity) -> "Belief | None":
        value, low, high = estimate.number, estimate.low, estimate.high
        if value is None or low is None or high is None or high <= low:
            return None
        sd = (quantity.level(high) - quantity.level(low)) / (2 * Z90)
        return cls(quantity.level(value), sd, estimate.verdict) if sd > 0 else None

    def values(self, quantity: Quantity) -> tuple[float, float, float]:
        """The value and its 90% interval, in the quantity's unit."""
        value, half = quantity.value, Z90 * self.sd
        return value(self.mean), value(self.mean - half), value(self.mean + half)

    def capped(self, verdict: Verdict) -> "Belief":
        return self._replace(verdict=worst(self.verdict, verdict))


def fuse(first: Belief, second: Belief, correlation: float, sources: str) -> Belief:
    """The least-variance blend of two beliefs whose errors have this correlation.

    If they are too far apart for both to be right, nothing says which is. The result is then
    Uncertain, and its interval holds both.
    """
    gap, shared = second.mean - first.mean, correlation * first.sd * second.sd
    gap_variance = first.sd**2 + second.sd**2 - 2 * shared
    weight = min(max((first.sd**2 - shared) / gap_variance, 0.0), 1.0)
    verdict = worst(first.verdict, second.verdict)
    if abs(gap) > _CONFLICT_SD * math.hypot(first.sd, second.sd):
        conflict = uncertain(Cause.IMPLAUSIBLE, f"{sources} disagree")
        sd = abs(gap) / 2 / Z90 + max(first.sd, second.sd)
        return Belief(first.mean + gap / 2, sd, worst(verdict, conflict))
    variance = first.sd**2 - 2 * weight * (first.sd**2 - shared) + weight**2 * gap_variance
    return Belief(first.mean + weight * gap, math.sqrt(variance), verdict)
