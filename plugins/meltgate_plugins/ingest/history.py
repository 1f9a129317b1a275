"""Every stay's values in time order, with batches summed to running totals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import PROBES, UserError
from meltgate_plugins.ingest.extract import Extract, Numbers, Rows
from meltgate_plugins.ingest.stays import Stays

_DECIMALS = 7
"""A long running sum is exact to about this many."""


class Course(NamedTuple):
    """One signal's values, by stay and then by time."""

    signal: str
    stays: Rows
    times: Numbers | None
    """None if each stay has one value, of no known time."""
    values: NDArray[Any]
    from_zero: bool
    """It is a sum of batches, so a stay with none has had none."""


def courses(extracts: Sequence[Extract], stays: Stays) -> list[Course]:
    """Values come before probes, as in the engine, so that is their order within an instant."""
    parts: dict[tuple[str, bool, bool], list[tuple[NDArray[Any], ...]]] = defaultdict(list)
    for each in extracts:
        for signal, rows, values, times, summed in each.series:
            if times is None:
                found, places = stays.of(each, rows)
                parts[signal, False, summed].append((found, np.zeros(len(found)), values[places]))
            else:
                parts[signal, True, summed].append(
                    (stays.at(each, rows, times[0]), times[0], values)
                )
    switches = {each.spec.during for each in extracts}
    found_courses = list(_joined(parts, switches, stays))
    sound = stays.sound
    return [_only(course, sound[course.stays]) for course in found_courses]


def _joined(
    parts: dict[tuple[str, bool, bool], list[tuple[NDArray[Any], ...]]],
    switches: set[str | None],
    stays: Stays,
) -> Iterator[Course]:
    fed: set[tuple[str, str]] = set()
    for signal, timed, summed in sorted(parts, key=lambda key: (key[0] in PROBES, key)):
        of, times, values = map(np.concatenate, zip(*parts[signal, timed, summed], strict=True))
        for station in set(stays.stations[of].tolist()):
            if (station, signal) in fed:
                raise UserError(
                    f"two tables give {station} its {signal} in different ways: keep one"
                )
            fed.add((station, signal))
        order = np.lexsort((times, of))
        of, times, values = of[order], times[order], values[order]
        if summed:
            values = _running(of, values)
            stays.leave_out(of[values < 0], f"{signal} sums to less than 0")
        if signal in switches:
            values = np.minimum(values, 1)
        course = Course(signal, of, times if timed else None, values, summed and timed)
        yield course if timed else _only(course, last_of_each(of))


def last_of_each(stays: Rows) -> NDArray[np.bool_]:
    return np.diff(stays, append=-1).astype(bool)


def _running(stays: Rows, amounts: Numbers) -> Numbers:
    # In extended precision, or a year's additions would blur the last digits of one heat's.
    total = np.cumsum(amounts, dtype=np.longdouble)
    starts = np.maximum.accumulate(np.where(np.diff(stays, prepend=-1), np.arange(len(stays)), 0))
    running: Numbers = (total - (total - amounts)[starts]).astype(np.float64).round(_DECIMALS)
    return running + 0.0


def _only(course: Course, which: NDArray[np.bool_]) -> Course:
    times = None if course.times is None else course.times[which]
    return course._replace(stays=course.stays[which], times=times, values=course.values[which])
