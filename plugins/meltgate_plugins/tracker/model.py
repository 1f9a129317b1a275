"""A tracker's fitted numbers, and the network that goes with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from meltgate.api import Stage, UserError
from meltgate.bundles import Bundle, Input, Runner
from meltgate_plugins.tracker.belief import Belief, Noise
from meltgate_plugins.tracker.features import clip
from meltgate_plugins.tracker.ledger import Ledger

KIND = "tracker"
NETWORK = TARGET = "temperature_c"
PROBE = "probe_temperature_c"
STAGES = (Stage.LF, Stage.RH)
_LARGEST_CORRECTION_K = 25.0
_RARE_SHARE, _SLIGHT_K = 0.1, 3.0


class Doubts(NamedTuple):
    """Sources of error, in K². None shrinks before the next probe, so nor does the interval."""

    always: float
    arrival: float
    anchor: float
    gained: float
    minutes_squared: float
    one_probe: float
    surprise_squared: float


TEXTBOOK_DOUBT_WEIGHTS = (25.0, 2.7, 2.7, 2.7, 0.3, 10.0, 0.1)


@dataclass(frozen=True)
class Scaling:
    """How a row reaches the network, and its answer becomes K."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]
    answer_centre: float
    answer_spread: float

    def scale(self, rows: ArrayLike) -> NDArray[np.float64]:
        low, high, centre, spread = self._arrays
        scaled: NDArray[np.float64] = (np.minimum(np.maximum(rows, low), high) - centre) / spread
        return scaled

    @cached_property
    def _arrays(self) -> list[NDArray[np.float64]]:
        return [np.array(each) for each in (self.low, self.high, self.centre, self.spread)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Fit:
    """What `card.json` holds of a tracker. The defaults are the textbook's."""

    ledger: Ledger
    arrival: Belief = Belief(1590.0, 100.0**2)  # noqa: RUF009
    noise: Noise = Noise()  # noqa: RUF009
    doubt_weights: tuple[float, ...] = TEXTBOOK_DOUBT_WEIGHTS
    """The square of the 90% interval's half-width is the sum of the `Doubts`, so weighted."""
    watched: tuple[str, ...] = ()
    """The totals that are common enough for the network to be given them."""
    scaling: Scaling | None = None
    guess: tuple[float, float] = (1590.0, 100.0)
    """The median probe in °C, and how many K from it nine probes in ten lay."""
    skilled: bool = True
    revision: Literal[1] = 1
    """Of the features and terms. A network fitted to others would answer nonsense."""

    def half_width_k(self, doubts: Doubts) -> float:
        return sqrt(sum([w * doubt for w, doubt in zip(self.doubt_weights, doubts, strict=True)]))

    def as_details(self) -> Any:
        return TypeAdapter(Fit).dump_python(self, mode="json")


class Model:
    def __init__(
        self,
        fit: Fit,
        *,
        paper: bool = False,
        inputs: Sequence[Input] = (),
        runner: Runner | None = None,
        bundle_id: str = "",
    ) -> None:
        self.fit, self.paper, self.id = fit, paper, bundle_id
        self.ranges = {
            each.name: (each.low, each.high)
            for each in inputs
            if each.low is not None and each.high is not None
        }
        self._runner = runner

    @classmethod
    def from_textbook(cls, stage: Stage) -> "Model":
        return cls(Fit(Ledger.from_textbook(stage)))

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Model":
        card = bundle.card
        if card.kind != KIND:
            raise UserError(
                f"the model is of the kind {card.kind}: name one from `meltgate train tracker`"
            )
        try:
            fit = TypeAdapter(Fit).validate_python(card.details.get("fit"))
        except ValidationError as error:
            raise UserError(f"this version cannot use {bundle.id}: train it again") from error
        paper, runner = card.method == "paper", bundle.runner(NETWORK)
        return cls(fit, paper=paper, inputs=card.inputs, runner=runner, bundle_id=bundle.id)

    @cached_property
    def needed(self) -> list[str]:
        """The signals that must be wired: all but the rare, and additions of little effect."""
        ledger = self.fit.ledger
        slight = [
            signal
            for signal, (_, most) in self.ranges.items()
            if signal in ledger.coefficients and abs(ledger.coefficients[signal]) * most < _SLIGHT_K
        ]
        shares = ledger.signals or {}
        return [
            signal for signal in shares if shares[signal] > _RARE_SHARE and signal not in slight
        ]

    def temperature_c(self, balance_c: float, row: Sequence[float]) -> float:
        """The network's word on what the balance gives."""
        scaling = self.fit.scaling
        if self._runner is None or scaling is None:
            return balance_c
        answer = float(self._runner(scaling.scale(np.array([row])))[0, 0])
        answer = scaling.answer_centre + scaling.answer_spread * answer
        return answer if self.paper else balance_c + clip(answer, _LARGEST_CORRECTION_K)
