"""What was done to a heat during its stay, and when. A late probe looks up its moment here."""

from bisect import bisect_right
from dataclasses import dataclass, field

from meltgate.api import Kind, Reading

ARC_ON = "arc_on"
_FINEST_S = 5.0
"""The past of a total that changes with every scan is kept no finer than this."""


@dataclass(slots=True)
class Series:
    """A number that starts at zero and changes in steps."""

    times: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def at(self, time: float) -> float:
        count = bisect_right(self.times, time)
        return self.values[count - 1] if count else 0.0

    def changed(self, time: float) -> float:
        """When it had last changed by `time`, or 0 if it had not."""
        count = bisect_right(self.times, time)
        return self.times[count - 1] if count else 0.0

    def insert(self, time: float, value: float) -> None:
        if value != self.at(time):
            place = bisect_right(self.times, time)
            self.times.insert(place, time)
            self.values.insert(place, value)

    def forget_after(self, time: float) -> None:
        kept = bisect_right(self.times, time)
        del self.times[kept:], self.values[kept:]

    def thin(self, probed: float) -> None:
        """Drop the last step but one if it is crowded, unless the probe at `probed` saw it."""
        times = self.times
        if len(times) > 2 and times[-1] - times[-3] < _FINEST_S and times[-2] > probed:
            del times[-2], self.values[-2]


@dataclass(slots=True)
class Course:
    began: float
    totals: dict[str, Series] = field(default_factory=dict)
    arcs: Series = field(default_factory=Series)
    """The minutes burnt, at each switching: on, off, on and so forth."""
    conditions: dict[str, float] = field(default_factory=dict)
    """What holds for the whole stay, such as the mass of steel."""
    blind_spots: list[float] = field(default_factory=list)
    """The ends of periods in which something may have been done unseen."""
    lapses: list[float] = field(default_factory=list)
    """The ends of periods of which the totals are known, but perhaps not each probe or time."""
    blurs: list[tuple[float, float]] = field(default_factory=list)
    """Periods over which a total grew unseen, so that its amount at a probe is not known."""
    undated: bool = False
    """Something was done at a time too little known for any later probe to make up for it."""

    def record_total(self, reading: Reading, value: float, probed: float) -> None:
        series = self.totals.setdefault(reading.signal, Series())
        if reading.heat is None and reading.kind is Kind.TOTAL:
            # A tag's older value comes back when the newer one proves to be the next heat's.
            series.forget_after(reading.time)
        series.insert(reading.time, value)
        series.thin(probed)

    def switch_arc(self, time: float, on: bool) -> None:
        times = self.arcs.times
        if on != len(times) % 2:
            time = max(time, times[-1]) if times else time
            self.arcs.values.append(self.arc_min(time))
            times.append(time)

    def arc_min(self, time: float) -> float:
        lit = self.arc_lit(time)
        return self.arcs.at(time) + (0.0 if lit is None else (time - lit) / 60)

    def arc_lit(self, time: float) -> float | None:
        """When the arc that burns at `time` was struck."""
        count = bisect_right(self.arcs.times, time)
        return self.arcs.times[count - 1] if count % 2 else None

    def arc_ended(self, time: float) -> float:
        """When an arc had last ended by `time`, or 0 if none had."""
        count = bisect_right(self.arcs.times, time) // 2 * 2
        return self.arcs.times[count - 1] if count else 0.0

    def signals(self) -> list[str]:
        """Those that were ever more than nothing."""
        grown = [signal for signal, series in self.totals.items() if series.times]
        return [*grown, *self.conditions, *([ARC_ON] if self.arcs.times else [])]

    def blind_between(self, start: float, end: float) -> bool:
        unseen = any(start <= time <= end for time in self.blind_spots)
        return unseen or self.blurred(start) or self.blurred(end)

    def blurred(self, time: float) -> bool:
        return any(start < time < end for start, end in self.blurs)

    def lapsed_between(self, start: float, end: float) -> bool:
        return any(start <= time <= end for time in self.lapses)
