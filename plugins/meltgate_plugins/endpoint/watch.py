"""Watching the errors: keeping the interval at 90%, and raising the drift flag."""

import math
from typing import NamedTuple

import numpy as np

from meltgate_plugins.endpoint.quantities import Array, Mask

COVERAGE = 0.9
_STEP = 0.08
_STRETCHES = (0.6, 10.0)
_SMOOTHING = 0.1
_LOUDEST = 4.0
"""An error counts for no more than this towards drift: it takes three to raise the flag."""
_RAISED_AT, _LOWERED_AT = 1.0, 0.6
_DRIFT_STRETCH = 2.5


class Watch(NamedTuple):
    stretch: float = 1.0
    """The interval's width, as a multiple of that at training."""
    offset: float = 0.0
    """The smoothed error of the uncorrected network, in half-widths at training."""
    drifting: bool = False


def follow(errors: Array, raw_errors: Array, watch: Watch) -> tuple[Array, Mask, Watch]:
    """The stretch and the drift flag that held for each heat before its own result came.

    Errors are in half-widths at training, with and without the correction. A miss widens the
    interval nine times as much as a hit narrows it, so it settles where one heat in ten misses.
    """
    stretch, offset, drifting = watch
    stretches, flags = [], []
    for error, raw in zip(
        errors.tolist(), raw_errors.clip(-_LOUDEST, _LOUDEST).tolist(), strict=True
    ):
        stretches.append(stretch)
        flags.append(drifting)
        if math.isnan(error):
            continue
        stretch *= math.exp(_STEP * (COVERAGE - (abs(error) <= stretch)))
        stretch = min(max(stretch, _STRETCHES[0]), _STRETCHES[1])
        offset += _SMOOTHING * (raw - offset)
        limit = _LOWERED_AT if drifting else _RAISED_AT
        drifting = abs(offset) > limit or stretch > _DRIFT_STRETCH
    return np.array(stretches), np.array(flags), Watch(stretch, offset, drifting)
