"""The stays' values as an event log."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from meltgate.api import PROBES
from meltgate.tables import EVENT_COLUMNS, write_columns
from meltgate_plugins.ingest.extraction import known_only_later
from meltgate_plugins.ingest.history import Course
from meltgate_plugins.ingest.stays import Stays


def write_event_log(path: Path, courses: Sequence[Course], stays: Stays) -> int:
    """Returns the number of rows.

    A per-heat value, such as the grade, joins a stay's other rows at their start. One that is
    known only later stays out, or a model would learn from it too early.
    """
    timed = [course for course in courses if course.times is not None]
    logged = np.zeros(len(stays), bool)
    for course in timed:
        logged[course.stays] = True
    parts = [
        (c.signal, c.stays[kept], stays.began[c.stays[kept]], c.values[kept])
        for c in courses
        if c.times is None and not (known_only_later(c.signal) or c.signal in PROBES)
        for kept in [logged[c.stays]]
    ]
    parts += [(c.signal, c.stays, c.times, c.values) for c in timed if c.times is not None]
    parts.append(("", np.zeros(0, np.intp), np.zeros(0), np.zeros(0)))
    names, *columns = zip(*parts, strict=True)
    of, times, values = map(np.concatenate, columns)
    signals = np.repeat(np.array(names, object), [len(part[1]) for part in parts])
    order = np.lexsort((stays.began[of], times))
    of = of[order]
    cells = (times[order], stays.stations[of], stays.heats[of], signals[order], values[order])
    write_columns(path, dict(zip(EVENT_COLUMNS, cells, strict=True)))
    return len(order)
