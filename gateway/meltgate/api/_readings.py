"""What sources give."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api._quality import GOOD, Verdict

HEAT = "heat"
PHASE = "phase"
CLOCK = "clock"
SKEW = "skew_s"
"""A source that reads a station's tags at different instants says with this how far apart."""


class Kind(StrEnum):
    """How a signal's values relate to heats."""

    LEVEL = "level"
    """Holds until it changes, from one heat to the next."""
    TOTAL = "total"
    """Grows during a heat's stay. What the last heat left in it does not count."""
    COUNTER = "counter"
    """Never reset. Predictors see its growth during the stay, as a total."""
    EVENT = "event"
    """Counts once each time it is written, for the heat then present: a probe, a weighing."""
    BATCHES = "batches"
    """Each reading is an amount that adds to its heat's total. Predictors see the total."""


class Reading(NamedTuple):
    """One value of one signal, at a plant time in seconds since 1970 (UTC).

    A reading with a Bad verdict has no value. One that names its `heat` is credited to that heat
    even after it has gone; the engine assigns the others. A late result carries its sampling
    time. A named probe at the time of an earlier one corrects it or, if Bad, voids it. One that
    names no heat voids it if it is Bad for `IMPLAUSIBLE`.
    An event with no value and a Good verdict says that its tag is sound and has nothing to tell;
    with an Uncertain one for `JOINED_MIDWAY`, that a gap may have hidden a probe. The same goes
    for batches.
    """

    station: str
    signal: str
    value: float | str | None
    time: float
    kind: Kind = Kind.LEVEL
    verdict: Verdict = GOOD
    heat: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """A reading of a spectrometer, corrected for dark level and nonlinearity.

    Frames are the only readings that the host may drop, and the journal does not hold them.
    """

    station: str
    time: float
    wavelengths_nm: NDArray[np.float64]
    counts: NDArray[np.float32]
    exposure_s: float = 1.0
    saturated: bool = False


Scan = Sequence[Reading | Frame]
"""Readings that changed together. Their order within the scan does not matter."""


class Missed(NamedTuple):
    """All that happened while a source was lost, oldest first.

    The first scan gives the feeds as they stood when it began, so it repeats no event. A feed
    whose changes can't be told is Bad from then until it is known again.
    """

    scans: Sequence[Sequence[Reading]]


def tick(time: float) -> Reading:
    """A reading that only tells the plant's time."""
    return Reading("", CLOCK, None, time)
