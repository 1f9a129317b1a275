"""A station's stays as a heat table: each as it stood before its final probe.

This is what the engine's `summarise` gives, for all stays at once. A test holds the two equal.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meltgate.api import HEAT, PHASE, PROBES, Role, Stage
from meltgate.records.training_files import TARGETS, heat_header
from meltgate_plugins.ingest.extract import Mask
from meltgate_plugins.ingest.history import Course, last_of_each
from meltgate_plugins.ingest.stays import Stays

Columns = dict[str, NDArray[Any]]


def heat_table(station: str, stage: Stage, courses: Sequence[Course], stays: Stays) -> Columns:
    """The stays that have a final probe, in time order.

    Where the recipe names no final probe, a stay's first probe is its entry and its last is final.
    """
    here = stays.stations == station
    own = {c.signal: c for c in courses if c.signal != PHASE and here[c.stays].any()}
    by_order = own.keys().isdisjoint(TARGETS)
    columns: Columns = {}
    cutoffs = np.full(len(stays), np.inf)
    """When each stay's final probe was taken."""
    finals: dict[str, Mask] = {}
    for target in TARGETS:
        if course := own.get(target.replace("end_", "probe_") if by_order else target):
            final = _final(course, by_order, stage)
            columns[target] = _spread(course, final, len(stays))
            if course.times is not None:
                # Of a temperature and a sample, the earlier; by order, the temperature.
                held = cutoffs[course.stays]
                finals[course.signal] = final & (
                    np.isinf(held) if by_order else course.times < held
                )
                cutoffs[course.stays[finals[course.signal]]] = course.times[finals[course.signal]]
    passed = np.zeros(len(stays), bool)
    """Within the final probe's instant, whether its own signal has had its turn."""
    for signal, course in own.items():
        before = np.ones(len(course.stays), bool)
        if course.times is not None:
            final, cutoff = finals.get(signal, ~before), cutoffs[course.stays]
            tied = (course.times == cutoff) & ~passed[course.stays]
            before = ((course.times < cutoff) | tied) & ~final
            passed[course.stays[final]] = True
        latest = before & (last_of_each(course.stays) | ~np.append(before[1:], True))
        columns.setdefault(signal, _spread(course, latest, len(stays)))
        role, quantity = PROBES.get(signal, (None, ""))
        if by_order and role is Role.PROCESS and stage is not Stage.BOF:
            entry = _spread(course, before & _first(course), len(stays))
            columns.setdefault(f"start_{quantity}", entry)
    labelled = [~np.isnan(columns[target]) for target in TARGETS if target in columns]
    rows = np.flatnonzero(here & np.any([np.zeros(len(stays), bool), *labelled], axis=0))
    rows = rows[np.argsort(stays.began[rows], kind="stable")]
    columns |= {HEAT: stays.heats, "time": stays.began}
    return {name: columns[name][rows] for name in heat_header(columns)}


def _first(course: Course) -> Mask:
    return np.diff(course.stays, prepend=-1).astype(bool)


def _final(course: Course, by_order: bool, stage: Stage) -> Mask:
    """A ladle's only probe is its entry. Of several that are named final, the first counts."""
    if not by_order:
        return _first(course)
    return last_of_each(course.stays) & (~_first(course) | (stage is Stage.BOF))


def _spread(course: Course, which: Mask, count: int) -> NDArray[Any]:
    """The chosen values, each in its stay's place."""
    absent = "" if course.values.dtype == object else 0.0 if course.from_zero else np.nan
    column = np.full(count, absent, course.values.dtype)
    column[course.stays[which]] = course.values[which]
    return column
