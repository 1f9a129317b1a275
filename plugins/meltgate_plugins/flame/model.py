"""A flame bundle: what its card holds, and running its networks."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from meltgate.api import GOOD, Cause, Section, UserError, Verdict, uncertain, worst
from meltgate.bundles import Bundle
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, Belief, Quantity
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.flame import process
from meltgate_plugins.flame.bands import Array
from meltgate_plugins.flame.watch import Moment

PROCESS_COLUMNS = ("blown_s", *process.FEATURES)
_KNEE_PCT = 0.3
_EARLY = uncertain(Cause.OUTSIDE_TRAINING, "no heat in training was measured this early in a blow")
_NO_SKILL = uncertain(Cause.NO_SKILL, "at this point the model scored no better than guessing")


class View(StrEnum):
    """What a network is shown."""

    BOTH = "both"
    FLAME = "flame"
    LEVEL2 = "level2"


class Column(Section):
    name: str
    low: float
    high: float
    centre: float
    scale: float


class Output(Section):
    """What a network's output stands for, and how far out it was on heats it had not seen."""

    centre: float
    scale: float
    straightened: bool = False
    """Carbon is learnt on a scale that is linear at the top and logarithmic at the bottom."""
    stages: tuple[float, ...] = ()
    """Points of the blow, as the level of the carbon that the same view estimates."""
    sds: tuple[float, ...] = ()
    skilled: tuple[bool, ...] = ()

    def scaled(self, values: Array) -> Array:
        if self.straightened:
            values = _KNEE_PCT * np.log(np.expm1(values / _KNEE_PCT))
        return (values - self.centre) / self.scale

    def values(self, outputs: Array) -> Array:
        values = self.centre + self.scale * outputs
        if not self.straightened:
            return values
        return np.maximum(values, 0) + _KNEE_PCT * np.log1p(np.exp(-np.abs(values) / _KNEE_PCT))


class Details(Section):
    """`details` in the card. A row is the flame's columns, then `PROCESS_COLUMNS`."""

    version: Literal[1] = 1
    channels: tuple[int, ...] = ()
    """The paper's method: the channels, counted from 1, whose bands are the flame's columns."""
    axes: tuple[tuple[float, ...], ...] = ()
    """Ours: the flame's columns are the eye's features along each of these."""
    columns: tuple[Column, ...]
    views: dict[View, tuple[int, ...]]
    outputs: dict[str, Output]
    """By the network's name."""
    earliest_s: float
    highest_carbon_pct: float
    """The part of the blow that had measurements."""
    usual_light: float | None = None
    usual_blow_s: float
    kinetics: Kinetics | None = None
    table: dict[str, object] = {}  # noqa: RUF012


def network_name(view: View, quantity: Quantity) -> str:
    return f"{view}_{quantity.name}"


class Inputs:
    """From a row of features to what the networks take."""

    def __init__(self, columns: Sequence[Column]) -> None:
        limits = [(c.low, c.high, c.centre, c.scale) for c in columns]
        self._low, self._high, self._centre, self._scale = np.array(limits).T
        self._leeway = (self._high - self._low) / 2

    def scaled(self, rows: Array) -> Array:
        inside = np.minimum(np.maximum(rows, self._low - self._leeway), self._high + self._leeway)
        scaled: Array = (inside - self._centre) / self._scale
        return scaled

    def outside(self, row: Array) -> list[int]:
        """The columns that are beyond the training range by more than half its width."""
        beyond = np.maximum(self._low - row, row - self._high) > self._leeway
        return beyond.nonzero()[0].tolist()  # type: ignore[no-any-return]


class FlameModel:
    def __init__(self, bundle: Bundle) -> None:
        self.id = bundle.id
        self.details = details = read_details(bundle)
        self._inputs = Inputs(details.columns)
        self._runners = {name: bundle.runner(name) for name in details.outputs}
        self._views = {view: np.array(columns) for view, columns in details.views.items()}
        self._axes = np.array(details.axes)
        self._paper = None
        if details.channels:
            # Only the paper's method needs numba.
            from meltgate_plugins.flame.paper.channels import Channels

            self._paper = Channels(details.channels)

    def opinions(self, moment: Moment, spare: bool = False) -> dict[View, dict[Quantity, Belief]]:
        """From each view that has all its inputs; from Level 2 alone only if needed or `spare`."""
        row = np.concatenate([self._flame_columns(moment), moment.process])
        scaled, outside = self._inputs.scaled(row), self._inputs.outside(row)
        early = moment.blown_s < self.details.earliest_s
        found: dict[View, dict[Quantity, Belief]] = {}
        for view, columns in self._views.items():
            inputs = scaled[None, columns]
            wanted = spare or view is not View.LEVEL2 or not found
            if wanted and not math.isnan(inputs.sum()):
                strange = [column for column in outside if column in self.details.views[view]]
                found[view] = self._opinion(view, inputs, early, self._range_verdict(strange))
        return found

    def _flame_columns(self, moment: Moment) -> Array:
        if self._paper is None and moment.flame is not None:
            return np.asarray(self._axes @ moment.flame)
        if self._paper is not None and moment.frame is not None:
            return self._paper.of_frame(moment.frame)
        return np.full(len(self.details.columns) - len(PROCESS_COLUMNS), math.nan)

    def _opinion(
        self, view: View, inputs: Array, early: bool, in_range: Verdict
    ) -> dict[Quantity, Belief]:
        names = [network_name(view, quantity) for quantity in QUANTITIES]
        outputs = [self.details.outputs[name] for name in names]
        values = [
            float(output.values(self._runners[name](inputs))[0, 0])
            for name, output in zip(names, outputs, strict=True)
        ]
        stage = CARBON.level(values[-1])
        beyond = stage - CARBON.level(self.details.highest_carbon_pct)
        verdict = worst(_EARLY if early or beyond > 0 else GOOD, in_range)
        beliefs = {}
        for quantity, output, value in zip(QUANTITIES, outputs, values, strict=True):
            # Nothing measures the error there, so the interval only has to be plainly wider.
            sd = float(np.interp(stage, output.stages, output.sds))
            sd *= 1 if quantity is CARBON else 1 + 2 * max(beyond, 0.0)
            nearest = min(range(len(output.stages)), key=lambda k: abs(output.stages[k] - stage))
            skill = GOOD if output.skilled[nearest] else _NO_SKILL
            beliefs[quantity] = Belief(quantity.level(value), sd * sd, worst(verdict, skill))
        return beliefs

    def _range_verdict(self, strange: Sequence[int]) -> Verdict:
        if not strange:
            return GOOD
        name = self.details.columns[strange[0]].name
        what = name if name in PROCESS_COLUMNS else "the flame's spectrum"
        return uncertain(Cause.OUTSIDE_TRAINING, f"{what} is unlike anything seen in training")


def read_details(bundle: Bundle) -> Details:
    try:
        return Details.model_validate(_upgraded(bundle.card.details))
    except ValidationError as error:
        raise UserError(
            f"the bundle {bundle.id} is not a flame model of this version: train it again"
        ) from error


def _upgraded(details: dict[str, Any]) -> dict[str, Any]:
    """The first bundle format also kept figures on how operators end a blow."""
    if kinetics := details.get("kinetics"):
        kept = {name: kinetics[name] for name in Kinetics.model_fields if name in kinetics}
        return details | {"kinetics": kept}
    return details
