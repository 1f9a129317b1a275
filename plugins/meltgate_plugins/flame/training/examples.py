"""Boiling each blow down to a few hundred rows, by running it through the live code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from meltgate.api import Changed, Framed, Stage, StationSettings, UserError
from meltgate.engine import Shop
from meltgate_plugins.bath.belief import QUANTITIES, Quantity
from meltgate_plugins.flame.bands import EDGES_NM, Array
from meltgate_plugins.flame.eye import FEATURES
from meltgate_plugins.flame.model import PROCESS_COLUMNS
from meltgate_plugins.flame.watch import Moment, Watch
from meltgate_plugins.replay.blow import Blow

LATE_S = 180.0
"""The end of the blow, where the estimates matter most."""
DATED_AFTER_S = 1e8
"""Frames with no date count their time from 0."""
FEWEST_HEATS = 8
MOST_PROBES = 8
"""A heat with more labels than this has them from interpolation or a simulator."""
_ROW_EVERY_S = 3.0
_UNREAD = np.full(FEATURES, np.nan)


@dataclass(frozen=True, eq=False)
class Example:
    """One heat. Each array has a row for each of the frames that were kept."""

    heat: str
    began: float
    simulated: bool
    frames: NDArray[np.intp]
    """Which of the blow's frames they are."""
    seen: NDArray[np.intp]
    """The latest clear frame at each."""
    flame: Array
    """The eye's features, or NaN where the flame could not be read."""
    process: Array
    labels: dict[str, Array]
    first_stop: int
    """The row at which the first blow ended."""
    peak_light: float | None

    def column(self, name: str) -> Array:
        return self.process[:, PROCESS_COLUMNS.index(name)]

    def only(self, rows: NDArray[np.intp]) -> "Example":
        arrays = {
            name: getattr(self, name)[rows] for name in ("frames", "seen", "flame", "process")
        }
        labels = {name: values[rows] for name, values in self.labels.items()}
        first_stop = max(int(np.searchsorted(rows, self.first_stop, side="right")) - 1, 0)
        return replace(self, **arrays, labels=labels, first_stop=first_stop)

    def labelled(self, quantity: Quantity) -> NDArray[np.intp]:
        return np.flatnonzero(np.isfinite(self.labels[quantity.name]))

    @property
    def clear(self) -> NDArray[np.bool_]:
        return np.isfinite(self.flame[:, 0])

    @property
    def to_go_s(self) -> Array:
        """The blowing left until the last frame."""
        return np.asarray(self.column("blown_s")[-1] - self.column("blown_s"))


def example_of(blow: Blow) -> Example | None:
    """None if the blow's start was not seen, or none of its frames came while it was blowing."""
    if not blow.wavelengths_nm[1] < EDGES_NM[0] < EDGES_NM[-1] < blow.wavelengths_nm[-2]:
        raise UserError(
            f"heat {blow.heat} has wavelengths from {blow.wavelengths_nm[0]:g} to "
            f"{blow.wavelengths_nm[-1]:g} nm: give spectra that span {EDGES_NM[0]:g} to "
            f"{EDGES_NM[-1]:g} nm"
        )
    labels = {q.name: _plausible(blow.labels[q.name], q) for q in QUANTITIES}
    rows = [] if blow.joined else list(_watched(blow, _wanted(blow.times, labels.values())))
    if not rows:
        return None
    frames, seen, moments, stops, lights = zip(*rows, strict=True)
    kept = np.array(frames)
    return Example(
        blow.heat,
        float(blow.times[0]),
        blow.simulated,
        kept,
        np.array(seen),
        np.array([_UNREAD if moment.flame is None else moment.flame for moment in moments]),
        np.array([moment.process for moment in moments]),
        {name: values[kept] for name, values in labels.items()},
        stops.count(stops[0]) - 1,
        lights[-1],
    )


def usable(examples: Iterable[Example | None]) -> list[Example]:
    """Those with a label, in time order, if there are enough to learn from and to judge by."""
    found = [e for e in examples if e and any(len(e.labelled(q)) for q in QUANTITIES)]
    for quantity in QUANTITIES:
        if sum(bool(e.clear[e.labelled(quantity)].any()) for e in found) < FEWEST_HEATS:
            raise too_few(quantity)
    return sorted(found, key=lambda example: example.began)


def too_few(quantity: Quantity) -> UserError:
    return UserError(
        f"too few heats have a {quantity.name} measured while their flame could be read. Training "
        f"needs at least {FEWEST_HEATS}, early and late in the record: record more whole blows, "
        "with their phase and probes, or give a file of results with --lab"
    )


def _plausible(values: Array, quantity: Quantity) -> Array:
    low, high = quantity.span
    return np.where((low < values) & (values < high), values, np.nan)


def _wanted(times: Array, labels: Iterable[Array]) -> set[int]:
    """A frame every few seconds, the last, and each that a probe describes."""
    slots = ((times - times[0]) // _ROW_EVERY_S).astype(int)
    wanted = {*np.unique(slots, return_index=True)[1].tolist(), len(times) - 1}
    for values in labels:
        labelled = np.flatnonzero(np.isfinite(values))
        wanted.update(labelled[np.unique(slots[labelled], return_index=True)[1]].tolist())
    return wanted


def _watched(blow: Blow, wanted: set[int]) -> Iterator[tuple[int, int, Moment, int, float | None]]:
    shop = Shop({blow.station: StationSettings(stage=Stage.BOF)})
    watch, number, seen = Watch(joined=False), -1, 0
    for scan in blow.scans():
        for event in shop.apply(scan)[0]:
            if isinstance(event, Changed):
                watch.hear(event.stay, event.reading)
            elif isinstance(event, Framed):
                watch.see(event.frame)
                number += 1
                seen = number if watch.frame is event.frame else seen
                kept = number in wanted and watch.blowing
                if kept and event.stay and (moment := watch.moment(event.stay, event.frame.time)):
                    yield number, seen, moment, len(watch.stops), watch.eye.peak_light
