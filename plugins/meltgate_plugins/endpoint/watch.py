"""Watching the errors: keeping the interval at 90%, and noticing a sudden shift or a drift."""

import math
from typing import NamedTuple

import numpy as np

from meltgate_plugins.endpoint.quantities import Array, Mask

COVERAGE = 0.9
_STEP = 0.08
_LEAST_STRETCH, _MOST_STRETCH = 0.6, 10.0
_SMOOTHING = 0.1
_LOUDEST = 4.0
"""An error counts for no more than this towards drift: it takes three to raise the flag."""
_RAISED_AT, _LOWERED_AT = 1.0, 0.6
_DRIFT_STRETCH = 2.5
_SLACK, _SHIFTED_AT, _MOST_SUM = 0.75, 1.8, 2.3
"""The CUSUM's, in present half-widths. Its sums are capped so that a sound result clears them."""
_DRIFT_SHIFTS = 3
"""A shift that outlasts so many results is a drift."""


class Watch(NamedTuple):
    stretch: float = 1.0
    """The interval's width, as a multiple of that at training."""
    offset: float = 0.0
    """The smoothed error of the uncorrected network, in half-widths at training."""
    drifting: bool = False
    over: float = 0.0
    under: float = 0.0
    """The CUSUM's sums, of forecasts that were too high and too low."""
    shifts: int = 0
    """The results in a row after which a sum stood above its limit."""
    age: int = 0
    """The heats since the last result."""


class Watched(NamedTuple):
    """What held for each heat before its own result came."""

    stretch: Array
    drifting: Mask
    shifted: Mask
    age: Array


def follow(errors: Array, raw_errors: Array, watch: Watch) -> tuple[Watched, Watch]:
    """Errors are in half-widths at training, with and without the correction.

    A miss widens the interval nine times as much as a hit narrows it, so it settles where one heat
    in ten misses.
    """
    stretch, offset, drifting, over, under, shifts, age = watch
    held: list[float] = []
    # `min` and `max` would be much of this loop's time, so it does without them.
    for error, raw in zip(
        errors.tolist(), raw_errors.clip(-_LOUDEST, _LOUDEST).tolist(), strict=True
    ):
        held += stretch, drifting, shifts, age
        if math.isnan(error):
            age += 1
            continue
        age, surprise = 0, error / stretch
        over, under = over + surprise - _SLACK, under - surprise - _SLACK
        over = 0.0 if over < 0 else _MOST_SUM if over > _MOST_SUM else over
        under = 0.0 if under < 0 else _MOST_SUM if under > _MOST_SUM else under
        shifts = shifts + 1 if over > _SHIFTED_AT or under > _SHIFTED_AT else 0
        stretch *= math.exp(_STEP * (COVERAGE - (abs(error) <= stretch)))
        if not _LEAST_STRETCH <= stretch <= _MOST_STRETCH:
            stretch = min(max(stretch, _LEAST_STRETCH), _MOST_STRETCH)
        offset += _SMOOTHING * (raw - offset)
        limit = _LOWERED_AT if drifting else _RAISED_AT
        drifting = abs(offset) > limit or stretch > _DRIFT_STRETCH or shifts >= _DRIFT_SHIFTS
    stretches, drifted, shifted, ages = np.array(held, float).reshape(-1, 4).T
    return (
        Watched(stretches, drifted > 0, shifted > 0, ages),
        Watch(stretch, offset, drifting, over, under, shifts, age),
    )
