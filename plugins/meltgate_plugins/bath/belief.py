"""An estimated quantity, which carries its uncertainty and its verdict along."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from meltgate.api import GOOD, Verdict

Array = NDArray[Any]

Z90 = 1.645
"""Standard deviations to either end of a 90% interval."""
_LEAST_CARBON_PCT = 0.005


class Record(BaseModel):
    """A part of a bundle's card."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed, and nothing cached from the old ones."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )


class Belief(NamedTuple):
    """A normal distribution: of a temperature, a change of one, an amount, or log carbon."""

    mean: float
    variance: float = 0.0
    verdict: Verdict = GOOD

    @classmethod
    def unknown(cls, verdict: Verdict) -> "Belief":
        return cls(0.0, 0.0, verdict)

    @property
    def margin(self) -> float:
        """Half the width of the 90% interval."""
        return Z90 * math.sqrt(self.variance)

    def after(self, change: float, variance: float = 0.0, *used: Verdict) -> "Belief":
        """Moved by a change, and no better than anything that the change rests on."""
        verdict = self.verdict
        for other in used:
            if other[0] > verdict[0]:
                verdict = other
        return Belief(self.mean + change, self.variance + variance, verdict)

    def plus(self, change: "Belief") -> "Belief":
        return self.after(*change)

    def given(self, *used: Verdict) -> "Belief":
        return self.after(0.0, 0.0, *used)

    def covering(self, other: "Belief") -> "Belief":
        """The same mean, with an interval that also holds a rival's."""
        margin = max(self.margin, abs(other.mean - self.mean) + other.margin)
        return Belief(self.mean, (margin / Z90) ** 2, self.verdict)


NO_CHANGE = Belief(0.0)


@dataclass(frozen=True, slots=True, eq=False)
class Quantity:
    """One of the two things that a heat must get right."""

    name: str
    word: str
    unit: str
    error_unit: str
    span: tuple[float, float]
    """What the bath can be at any time in a converter."""
    end_span: tuple[float, float]
    """What liquid steel can be at the end of a stage. A result outside this is a failed probe."""
    aims: tuple[float, float]
    """An aim outside these is a typing error."""
    band: float
    """A forecast within this of the result is a hit."""
    logarithmic: bool
    """Errors grow with the value, so beliefs are about its logarithm."""

    @property
    def final(self) -> str:
        """The final probe's signal, and a heat table's column."""
        return f"end_{self.name}"

    def possible(self, value: object) -> bool:
        return isinstance(value, float | int) and self.end_span[0] <= value <= self.end_span[1]

    def level(self, value: float) -> float:
        """The value on the scale where its errors are about normal."""
        return math.log(max(value, _LEAST_CARBON_PCT)) if self.logarithmic else value

    def value(self, level: float) -> float:
        return math.exp(min(level, 10.0)) if self.logarithmic else level

    def values(self, belief: Belief) -> tuple[float, float, float]:
        """The value and its 90% interval, in the quantity's unit."""
        mean, margin, value = belief.mean, belief.margin, self.value
        return value(mean), value(mean - margin), value(mean + margin)


TEMPERATURE = Quantity(
    "temperature_c", "Temperature", "°C", "K", (1100, 1850), (1450, 1800), (1450, 1800), 10, False
)
CARBON = Quantity("carbon_pct", "Carbon", "%", "%", (0, 5.5), (0.001, 4), (0.01, 1.5), 0.02, True)
QUANTITIES = (TEMPERATURE, CARBON)


def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
