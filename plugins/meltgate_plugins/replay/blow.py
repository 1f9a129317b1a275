"""One heat's frames, with all that was known of the heat while they were taken."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import HEAT, Cause, Frame, Reading, Scan, bad, tick

PAPER_GRID_NM = np.linspace(340.54, 923.68, 2048)
"""The flame paper's channels, which tables head `f_1` to `f_2048`."""
QUANTITIES = ("temperature_c", "carbon_pct")
UNNAMED_STATION = "BOF1"
"""The converter of a file that names none."""

_UNSEEN = bad(Cause.JOINED_MIDWAY, "the recording began during the heat")

Series = NDArray[np.float64]
_Timed = tuple[float, Scan]


class Known(NamedTuple):
    """A reading and the time `at` which it came in. A lab result comes long after its sampling."""

    at: float
    reading: Reading


def arrival(station: str, heat: str, time: float) -> Known:
    """The first of a blow's readings."""
    return Known(time, Reading(station, HEAT, heat, time, heat=heat))


@dataclass(frozen=True, eq=False)
class Blow:
    """Each array has a row for each frame, in time order. There is at least one frame."""

    station: str
    heat: str
    wavelengths_nm: Series
    times: Series
    counts: NDArray[np.float32]
    exposures_s: Series
    saturated: NDArray[np.bool_]
    readings: Sequence[Known]
    """The stay's values, phases and probes in the order they came, starting with its heat id."""
    labels: Mapping[str, Series]
    """For each of `QUANTITIES`, what was measured of the bath at each frame, or NaN."""
    truth: Mapping[str, Series] = field(default_factory=dict)
    """Like `labels`, with the true value at every frame. Only the simulator knows it."""
    simulated: bool = False
    joined: bool = False
    """The heat was under way when the readings began."""

    def frames(self) -> Iterator[Frame]:
        station, grid = self.station, self.wavelengths_nm
        rows = zip(self.times, self.counts, self.exposures_s, self.saturated, strict=True)
        return (Frame(station, float(t), grid, c, float(e), bool(s)) for t, c, e, s in rows)

    def signal(self, name: str) -> Series:
        """A signal's value as known at each frame: NaN before its first and while not Good."""
        known = [each for each in self.readings if each.reading.signal == name]
        values = [
            r.value if r.verdict.good and isinstance(r.value, float) else np.nan for _, r in known
        ]
        latest = np.searchsorted([each.at for each in known], self.times, side="right")
        return np.array([np.nan, *values])[latest]

    def scans(self) -> Iterator[Scan]:
        """The heat as the engine would have been given it. Every scan tells the time."""
        return scans_of([self])


def scans_of(blows: Iterable[Blow]) -> Iterator[Scan]:
    """The scans of blows, given in the order that they began, merged into one time order.

    Converters work side by side and results come late, so blows overlap. Only those that do are
    held in memory.
    """
    waiting: list[tuple[float, int, Scan, Iterator[_Timed]]] = []

    def queue(number: int, stream: Iterator[_Timed]) -> None:
        if head := next(stream, None):
            heapq.heappush(waiting, (head[0], number, head[1], stream))

    def release(until: float) -> Iterator[Scan]:
        while waiting and waiting[0][0] <= until:
            time, number, scan, stream = heapq.heappop(waiting)
            yield [tick(time), *scan]
            queue(number, stream)

    for number, blow in enumerate(blows):
        yield from release(blow.readings[0].at)
        frames = ((frame.time, [frame]) for frame in blow.frames())
        queue(number, heapq.merge(_reading_scans(blow), frames, key=itemgetter(0)))
    yield from release(np.inf)


def _reading_scans(blow: Blow) -> list[_Timed]:
    """Each reading names its heat, since it has been credited to that heat once already."""
    scans: list[_Timed] = []
    if blow.joined:
        began = blow.readings[0].at
        scans.append((began, [Reading(blow.station, HEAT, None, began, verdict=_UNSEEN)]))
    for at, group in itertools.groupby(blow.readings, key=itemgetter(0)):
        scan = []
        for _, reading in group:
            # The engine takes an id that follows a Bad one, and names no heat, as joined midway.
            heat = None if blow.joined and reading.signal == HEAT else blow.heat
            scan.append(reading._replace(station=blow.station, heat=heat))
        scans.append((at, scan))
    return scans
