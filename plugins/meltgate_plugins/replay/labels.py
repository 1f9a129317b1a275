"""Deciding which frame, if any, a probe or a lab result describes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from meltgate.api import PHASE, PROBES, Phase, Reading
from meltgate_plugins.replay.blow import QUANTITIES, Known, Series

NEAR_S = 5.0
"""The furthest that a frame may be from the moment it is labelled with: the bath gains 1-2 K."""
AFTER_BLOW_S = 600.0
"""A probe later than this after the oxygen stopped no longer shows the end of the blow."""


def label_frames(times: Series, readings: Sequence[Known]) -> dict[str, Series]:
    """Each frame's measured values, from the probes that stand after corrections and voidings."""
    labels = {quantity: np.full(len(times), np.nan) for quantity in QUANTITIES}
    standing = {(r.signal, r.time): r for _, r in readings if r.signal in PROBES}
    phases = _phases(readings)
    # Latest first, so that of two probes after one blow the nearer is left standing.
    for probe in sorted(standing.values(), key=lambda r: -r.time):
        moment = _moment_shown(probe.time, phases)
        if moment is None or not probe.verdict.good or not isinstance(probe.value, float):
            continue
        frame = int(np.searchsorted(times, moment, side="right")) - 1
        if frame >= 0 and moment - times[frame] <= NEAR_S:
            labels[PROBES[probe.signal][1]][frame] = probe.value
    return labels


def end_of_first_blow(readings: Sequence[Known]) -> float | None:
    """When the oxygen first stopped, if that was seen and the blow was not aborted."""
    return next(iter(_stops(_phases(readings))), None)


def _phases(readings: Sequence[Known]) -> list[Reading]:
    return [r for _, r in readings if r.signal == PHASE and r.value is not None]


def _moment_shown(time: float, phases: Sequence[Reading]) -> float | None:
    """The moment of blowing whose bath a probe at this time measured."""
    before = [phase for phase in phases if phase.time <= time]
    if not before or before[-1].value == Phase.BLOWING:
        return time
    stop = next(reversed(_stops(before)), None)
    return stop if stop is not None and time - stop <= AFTER_BLOW_S else None


def _stops(phases: Sequence[Reading]) -> list[float | None]:
    """When each blow ended; None if it was aborted, or ended while the phase was out of sight."""
    return [
        new.time if old.verdict.good and new.value != Phase.ABORTED else None
        for old, new in pairwise(phases)
        if old.value == Phase.BLOWING and new.value != Phase.BLOWING
    ]
