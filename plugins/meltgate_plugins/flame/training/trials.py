"""A network against the labels of heats that it was not fitted to, and the intervals that gives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.learning import scores
from meltgate.learning.network import Array
from meltgate_plugins.bath.belief import Z90, Quantity
from meltgate_plugins.flame.model import Output
from meltgate_plugins.flame.training.examples import LATE_S

PERIODS = ("early", "midway", "late")
_MOST_PARTS, _ROWS_A_PART = 10, 25
_LATE_WEIGHT = 5.0


class Trial(NamedTuple):
    """A row for each label."""

    heat: Array
    measured: Array
    predicted: Array
    low: Array
    high: Array
    stage: Array
    """The level of the carbon that the same view estimated."""
    blown_s: Array
    to_go_s: Array

    def where(self, chosen: NDArray[np.bool_]) -> "Trial":
        return Trial(*(column[chosen] for column in self))

    def joined(self, other: "Trial") -> "Trial":
        return Trial(*map(np.concatenate, zip(self, other, strict=True)))

    def late(self) -> "Trial":
        return self.where(self.to_go_s <= LATE_S)

    def periods(self) -> dict[str, "Trial"]:
        """The thirds of each blow."""
        third = np.minimum(3 * self.blown_s // np.maximum(self.blown_s + self.to_go_s, 1), 2)
        return {period: self.where(third == k) for k, period in enumerate(PERIODS)}

    def cost(self) -> float:
        return float(self._weights() @ np.abs(self.predicted - self.measured))

    def guesses(self) -> Array:
        """With no model: what is usually measured after about so long a blow."""
        guesses = np.empty(len(self.measured))
        for rows in self.parts(self.blown_s):
            guesses[rows] = np.median(self.measured[rows])
        return guesses

    def parts(self, by: Array) -> list[NDArray[np.intp]]:
        """The rows in rising order, in a few groups. Those at the blow's end make smaller ones."""
        count, order = min(max(len(by) // _ROWS_A_PART, 1), _MOST_PARTS), np.argsort(by)
        weight = self._weights()[order]
        part = count * (weight.cumsum() - weight) // max(weight.sum(), 1)
        return [order[part == k] for k in np.unique(part)]

    def by_heat(self, values: Array) -> Array:
        """Frames of one heat are near copies, so only their mean counts as evidence."""
        heat = np.unique(self.heat, return_inverse=True)[1]
        return np.bincount(heat, values) / np.bincount(heat)

    def score(self, quantity: Quantity) -> dict[str, float]:
        """With the intervals' coverage and width, if there are intervals."""
        interval = (self.low, self.high) if np.isfinite(self.low).any() else ()
        return scores.score(self.measured, self.predicted, quantity.unit, *interval)

    def _weights(self) -> Array:
        return np.where(self.to_go_s <= LATE_S, _LATE_WEIGHT, 1.0)


def levels(values: Array, quantity: Quantity) -> Array:
    return np.array([quantity.level(value) for value in values.tolist()])


def calibrated(output: Output, trial: Trial | None, quantity: Quantity) -> Output:
    """With the width of its interval, and whether it beats guessing, at each stage of the blow."""
    if trial is None or len(np.unique(trial.heat)) < 2:
        any_aim = quantity.level(quantity.aims[1]) - quantity.level(quantity.aims[0])
        return output.model_copy(
            update={"stages": (0.0,), "sds": (any_aim / 2,), "skilled": (False,)}
        )
    measured = levels(trial.measured, quantity)
    errors = np.abs(levels(trial.predicted, quantity) - measured)
    guessed = np.abs(levels(trial.guesses(), quantity) - measured)
    overall = scores.beats(0, trial.by_heat(errors), trial.by_heat(guessed))
    stages, sds, skilled = [], [], []
    for rows in trial.parts(trial.stage):
        # Few heats show too little of the tail: this is the conformal quantile, or beyond it.
        share = 0.9 * (1 + 1 / len(np.unique(trial.heat[rows])))
        half = float(np.quantile(errors[rows], min(share, 1))) * max(share, 1)
        stages.append(float(np.median(trial.stage[rows])))
        sds.append(max(half / Z90, 1e-3))
        skilled.append(overall and bool(errors[rows].mean() < guessed[rows].mean()))
    found = {"stages": tuple(stages), "sds": tuple(sds), "skilled": tuple(skilled)}
    return output.model_copy(update=found)
