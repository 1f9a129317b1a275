"""Following one predicted quantity from heat to heat: its bias, its interval, and any drift.

The online correction is a Kalman filter on what has lately been missed. Its state is a bias that
fades in a heat or two, one that fades in days, a slope for each input and an offset for each
grade. The states are taken as independent, so a heat costs a few vector operations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meltgate_plugins.bath.belief import Array, clip
from meltgate_plugins.bath.encoding import Past

COVERAGE = 0.9
_BOUND = 4.0
"""The most that the correction may add or take away, in units of the noise."""
_SURPRISE = 1.5
"""An error counts for no more than this many of its standard deviations."""
_STEP = 0.08
_LEAST_STRETCH, _MOST_STRETCH, _DRIFT_STRETCH = 0.6, 10.0, 2.5
_SMOOTHING = 0.1
_LOUDEST = 4.0
"""An error counts for no more than this towards drift: it takes three to raise the flag."""
_RAISED_AT, _LOWERED_AT = 1.0, 0.6
_SLACK, _SHIFTED_AT, _MOST_SUM = 0.75, 1.8, 2.3
"""The CUSUM's, in present half-widths. Its sums are capped so that a sound result clears them."""
_DRIFT_SHIFTS = 3
"""A shift that outlasts so many results is a drift."""


class Correction(NamedTuple):
    """Each state's mean and variance, in units of the noise. Empty before the first heat."""

    means: Sequence[float] = ()
    variances: Sequence[float] = ()


class Watch(NamedTuple):
    stretch: float = 1.0
    """The interval's width, as a multiple of that at training."""
    offset: float = 0.0
    """The smoothed error before the correction, in half-widths at training."""
    drifting: bool = False
    over: float = 0.0
    under: float = 0.0
    """The CUSUM's sums, of forecasts that were too high and too low."""
    shifts: int = 0
    """The results in a row after which a sum stood above its limit."""
    age: int = 0
    """The heats since the last result."""


class Learnt(NamedTuple):
    """All that service has taught about one quantity."""

    past: Past = Past()
    correction: Correction = Correction()
    watch: Watch = Watch()


class Lesson(NamedTuple):
    """How the forecasts for one heat compare with its result."""

    result: float | None = None
    """What the network was to give."""
    grade: str = ""
    numbers: Sequence[float] = ()
    slots: Sequence[int] = ()
    """The inputs that the correction's slopes and offsets apply to."""
    missed: float = 0.0
    """The result less the uncorrected forecast, in units of the noise."""
    errors: Sequence[float] = ()
    """For each decision, the forecast less the result, in half-widths at training."""
    raw_error: float = 0.0
    """Their mean without the correction."""
    sound: bool = True
    """If not, the heat's inputs were in doubt, and it counts only towards the interval."""


class Corrector:
    def __init__(self, slopes: Sequence[bool], offsets: int, agility: float) -> None:
        """`slopes` says which numbers get one. An `agility` of 0 turns the correction off."""
        states = [(0.1, 1.5), (0.05, 60.0)]
        states += [(0.002 * free, 200.0) for free in slopes] + [(0.08, 300.0)] * offsets
        variances, memories_heats = np.transpose(states)
        self._prior, self._kept = agility * variances, np.exp(-1 / memories_heats)
        self._renewed = self._prior * (1 - self._kept**2)
        self.slopes, self._active = len(slopes), agility > 0

    def added(self, state: Correction, numbers: Array, slots: Sequence[int]) -> float:
        """What to add to a forecast, in units of the noise."""
        if not (means := state.means):
            return 0.0
        first = 2 + self.slopes
        added = means[0] + means[1] + sum([means[first + slot] for slot in slots])
        if self.slopes:
            added += float(numbers[: self.slopes] @ means[2:first])
        return clip(added, -_BOUND, _BOUND)

    def after(self, state: Correction, lesson: Lesson | None) -> Correction:
        """A heat with no lesson only lets the states fade."""
        if not self._active:
            return state
        means = np.array(state.means) if state.means else np.zeros_like(self._prior)
        variances = np.array(state.variances) if state.variances else self._prior.copy()
        if lesson:
            term, first = np.zeros_like(means), 2 + self.slopes
            term[:2], term[2:first] = 1.0, lesson.numbers
            for slot in lesson.slots:
                term[first + slot] = 1.0
            shared = variances * term
            scatter = 1 + float(shared @ term)
            gain, limit = shared / scatter, _SURPRISE * math.sqrt(scatter)
            means += gain * clip(lesson.missed - float(term @ means), -limit, limit)
            variances -= gain * shared
        kept = self._kept
        return Correction(
            (means * kept).tolist(), (variances * kept * kept + self._renewed).tolist()
        )


def watched(watch: Watch, lesson: Lesson | None) -> Watch:
    """A miss widens the interval nine times as much as a hit narrows it, so it settles where one
    forecast in ten misses.
    """
    stretch, offset, drifting, over, under, shifts, age = watch
    if not (lesson and lesson.errors):
        return watch._replace(age=age + 1)
    errors = lesson.errors
    hits = sum([abs(error) <= stretch for error in errors]) / len(errors)
    surprise = sum(errors) / len(errors) / stretch
    stretch = clip(stretch * math.exp(_STEP * (COVERAGE - hits)), _LEAST_STRETCH, _MOST_STRETCH)
    if not lesson.sound:
        return watch._replace(stretch=stretch, age=0)
    over = clip(over + surprise - _SLACK, 0.0, _MOST_SUM)
    under = clip(under - surprise - _SLACK, 0.0, _MOST_SUM)
    shifts = shifts + 1 if max(over, under) > _SHIFTED_AT else 0
    offset += _SMOOTHING * (clip(lesson.raw_error, -_LOUDEST, _LOUDEST) - offset)
    limit = _LOWERED_AT if drifting else _RAISED_AT
    drifting = abs(offset) > limit or stretch > _DRIFT_STRETCH or shifts >= _DRIFT_SHIFTS
    return Watch(stretch, offset, drifting, over, under, shifts, 0)
