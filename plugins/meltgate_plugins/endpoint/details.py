"""What an endpoint bundle's card holds beyond the fields that every card has."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from meltgate.api import UserError
from meltgate.bundles import Card
from meltgate_plugins.endpoint.quantities import QUANTITIES, Quantity

END, START, UNPLANNED = "end", "start", "start_unplanned"
"""The occasions that are scored: all inputs final; none final; none final and no plans either."""


def baseline_network(target: str) -> str:
    return f"paper_{target}"


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Scale(_Record):
    """A number is clipped to `low`…`high` and becomes (value − centre) / spread."""

    centre: float
    spread: float
    low: float
    high: float


class Label(_Record):
    common: tuple[str, ...]
    """The labels seen often enough to have a network input each."""
    effects: dict[str, float]
    """For every label seen, the mean of the scaled target, shrunk towards its family's."""
    families: dict[str, float]
    """The same for each family, which is all there is to go on for a new grade."""


class Encoding(_Record):
    """How heats become one network's inputs, and its output a value."""

    name: str
    """The target's."""
    numbers: dict[str, Scale]
    """The numeric inputs, then the heat-balance terms made from them."""
    typical: dict[str, float]
    stand_ins: dict[str, tuple[float, ...]] = {}
    """For an in-process probe not taken: its weights on the scaled numbers, then a constant."""
    labels: dict[str, Label] = {}
    target: Scale
    """Results outside its limits are doubted as false dips."""
    logarithmic: bool = False
    remembers: bool = False
    """The network also sees how the last heats ended."""

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.name]


class Interval(_Record):
    """Parts of the 90% interval's half-width, in the scaled target. They add in quadrature."""

    base: float = 1.0
    changeover: float = 0.0
    unmeasured: float = 0.0
    """When the last heat's result is not in."""
    missing: dict[str, float] = {}
    """By input; also for a label that training never saw."""
    early: dict[str, float] = {}
    """By occasion."""


class Calibration(_Record):
    """All that one target's forecast needs besides its network."""

    encoding: Encoding
    noise: float
    """The scatter of results round the network, in the scaled target."""
    agility: float
    """How fast the online correction follows; 0 turns it off."""
    interval: Interval = Interval()
    skilled: tuple[str, ...] = ()
    """The occasions on which it beat guessing."""
    median: float = 0.0
    """Of the training results, in their unit: the naive guess."""
    settings: dict[str, float] = {}
    """What validation chose, for the record."""


class Details(_Record):
    targets: dict[str, Calibration]
    baselines: dict[str, Calibration] = {}
    """The paper's method, by target. Only reports use it."""
    optional: tuple[str, ...] = ()
    """Inputs so often missing in training that the scores allow for it."""
    least_amounts: dict[str, float] = {}
    """By input that was often 0: its least value above that."""
    zero_means_missing: tuple[str, ...] = ()
    empty_means_zero: tuple[str, ...] = ()
    table: dict[str, Any] = {}
    trained_on: str = ""
    """The training heats' fingerprints."""

    @classmethod
    def of(cls, card: Card) -> "Details":
        try:
            return cls.model_validate(card.details)
        except ValidationError as error:
            raise UserError(
                "this endpoint bundle is from another version of meltgate: train it again"
            ) from error
