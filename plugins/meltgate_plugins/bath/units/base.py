"""What a kind of station must say about itself.

Its heat balance is a sum of terms, each a coefficient times a quantity. The quantities are signed
as they act on the steel, and every coefficient is bounded to the side of zero that physics puts it
on. So no fit can make energy cool or scrap heat.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import exp
from typing import NamedTuple

Terms = dict[str, float]
"""Each coefficient's quantity, by the coefficient's name."""
Amounts = Mapping[str, float]
"""A stay's numbers by signal. An addition that is absent counts as none."""

USUAL_STEEL_T = 200.0
USUAL_FILLED_MIN = 25.0
PER_KG_T = "K per kg/t"


class Coefficient(NamedTuple):
    """Its textbook value for heats of about 200 t, and the bounds that a fit must keep to."""

    textbook: float
    low: float
    high: float
    unit: str = ""
    meaning: str = ""


class Steel(NamedTuple):
    """The heat and its ladle. The defaults are those of a ladle in circulation."""

    mass_t: float = USUAL_STEEL_T
    filled_min: float = USUAL_FILLED_MIN
    """How long the steel had been in the ladle when the stay or the way began."""
    empty_min: float = 60.0
    preheat_min: float = 0.0
    age_heats: float = 40.0
    lid: float = 0.0


class Lever(NamedTuple):
    """Something that an operator can give to change the temperature."""

    signals: tuple[str, ...]
    """The totals that can measure it, the best first. Each tells how much was given."""
    coefficient: str
    heats: bool
    word: str
    """Its tag is `<word>ToTarget`."""
    unit: str
    most: float
    """The top of that tag's range."""
    meaning: str
    limit: str
    """The key of `[predictors.ladle.limits]` that caps it."""
    twins: tuple[str, ...] = ()
    """Other signals that give its amount away."""


@dataclass(frozen=True)
class Unit:
    stage: str
    name: str
    place: int
    """Its rank on the way from the converter to the caster."""
    coefficients: Mapping[str, Coefficient]
    terms: Callable[[Amounts, float, Steel], Terms]
    """After so many minutes of a stay whose numbers are then these. The change between two moments
    is the difference of their terms."""
    reads: tuple[str, ...]
    """The signals that `terms` reads."""
    usual: Amounts
    """The textbook's totals for a stay, with its `minutes`."""
    spread_k: float
    """The textbook's error over a stay."""
    levers: tuple[Lever, ...] = ()
    blows: bool = False
    """It makes steel from hot metal, so `terms` gives the end temperature itself."""
    tundish: Callable[[Amounts, float], Terms] | None = None
    """For a unit that casts: how far the tundish is below the ladle."""
    additions: frozenset[str] = field(default=frozenset({"alloy", "coolant", "lime"}))
    """The coefficients of what is put into the bath."""


def lag(minutes: float, constant_min: float) -> float:
    """The share of its way that a first-order lag has gone."""
    return 1 - exp(-minutes / constant_min) if minutes > 0 else 0.0


def textbook(coefficients: Mapping[str, Coefficient]) -> dict[str, float]:
    return {name: coefficient.textbook for name, coefficient in coefficients.items()}


def weighed(coefficients: Mapping[str, float], terms: Terms) -> float:
    """The heat balance: each quantity times its coefficient."""
    return sum([coefficients[name] * quantity for name, quantity in terms.items()])
