"""A bundle put to work: its forecasters, and the verdict on what they say."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from meltgate.api import GOOD, Cause, Stage, Verdict, bad, uncertain, worst
from meltgate.bundles import Bundle, Input
from meltgate_plugins.endpoint.details import END, Details
from meltgate_plugins.endpoint.forecaster import Forecaster, Forecasts
from meltgate_plugins.endpoint.heats import Heats, is_age
from meltgate_plugins.endpoint.quantities import OTHER_UNIT, QUANTITIES, Array, Mask

DRIFTING = uncertain(Cause.DRIFT, "recent results have drifted from the model: train it again")
_SHIFTED = uncertain(Cause.DRIFT, "the latest results were far from their forecasts")


class Model:
    def __init__(self, bundle: Bundle) -> None:
        self.id = bundle.id
        self.stage = Stage(bundle.card.stage)
        self.inputs = bundle.card.inputs
        self.details = Details.of(bundle.card)
        self.forecasters = {
            target: Forecaster(calibration, bundle.runner(target))
            for target, calibration in self.details.targets.items()
        }

    def as_meant(self, values: Mapping[str, float | str], final: bool) -> dict[str, float | str]:
        """The shop's values, with zeros and absences read as they were in the training table."""
        unmeasured = self.details.zero_means_missing
        meant = {name: v for name, v in values.items() if v != 0 or name not in unmeasured}
        none_added = self.details.empty_means_zero if final else ()
        return {name: 0.0 for name in none_added if name not in values} | meant

    def judge(
        self, target: str, heats: Heats, made: Forecasts, drifting: Mask, occasion: str = END
    ) -> list[Verdict]:
        """The verdict on each heat's forecast, given the inputs that it was made from."""
        quantity = QUANTITIES[target]
        impossible = bad(Cause.IMPLAUSIBLE, f"the forecast is no possible end {quantity.word}")
        faults = [(~quantity.possible(made.value), impossible)]
        faults += [fault for each in self.inputs for fault in self._faults(each, heats, occasion)]
        faults += [(drifting, DRIFTING), (made.shifted, _SHIFTED)]
        if occasion not in self.details.targets[target].skilled:
            when = "" if occasion == END else " before the totals are final"
            guess = f"this model's {quantity.word} is no better than guessing{when}"
            faults.append((np.ones(len(heats), bool), uncertain(Cause.NO_SKILL, guess)))
        verdicts = [GOOD] * len(heats)
        for rows, verdict in faults:
            for row in rows.nonzero()[0].tolist():
                verdicts[row] = worst(verdicts[row], verdict)
        return verdicts

    def _faults(
        self, described: Input, heats: Heats, occasion: str
    ) -> Sequence[tuple[Mask, Verdict]]:
        name, faults = described.name, []
        due = occasion == END or described.known == "start"
        if due and name not in self.details.optional:
            faults.append(
                (heats.missing(name), uncertain(Cause.MISSING_INPUT, f"{name} is missing"))
            )
        if described.low is not None and described.high is not None:
            far = f"{name} is far outside {described.low:g} to {described.high:g}, as in training"
            outside = far_outside(described, heats.numbers[name])
            faults.append((outside, uncertain(Cause.OUTSIDE_TRAINING, far)))
            least = self.details.least_amounts.get(name, described.low)
            usual = f"{least:g}, the least in training" if least else "the amounts in training"
            tiny = f"{name} is far below {usual}: check its unit"
            below = _in_another_unit(described, least, heats.numbers[name]) & ~outside
            faults.append((below, uncertain(Cause.OUTSIDE_TRAINING, tiny)))
        return faults


def _in_another_unit(described: Input, least: float, values: Array) -> Mask:
    """Half of a wide range's width reaches below zero, so `far_outside` lets these pass.

    `least` is the least amount above 0 in training, or 0 if the card does not say.
    """
    assert described.high is not None
    if is_age(described.name) or least < 0:
        return np.zeros(len(values), bool)
    # Unlike any amount in training, and like one of them if it is read as thousands.
    thousands = min(least / 2 or math.inf, 1.5 * described.high / 1000)
    return (values > 0) & (values < max(least / OTHER_UNIT, thousands))


def far_outside(described: Input, values: Array) -> Mask:
    """Beyond the training range by more than half its width. No age is too old."""
    assert described.low is not None and described.high is not None
    if is_age(described.name):
        return values < 0
    margin = (described.high - described.low) / 2
    return (values < described.low - margin) | (values > described.high + margin)
