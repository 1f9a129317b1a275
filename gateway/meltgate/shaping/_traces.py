"""A dip thermocouple's live signal, of which only the plateau is the bath's temperature."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Reading, Verdict, uncertain, worst
from meltgate.shaping._channel import Channel
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._signals import Signal

_IMMERSED_C = 1100.0, 1765.0
"""Below this the thermocouple is in air. Above, it has burnt out: types R and S end at 1768 °C."""
_HELD_S = 4.0
"""A plateau this long is told at once, since some instruments hold it until the next dip."""
_AGREE_K = 10.0
_MOST_POINTS = 1000


class _Plateau(NamedTuple):
    value: float
    began: float
    lasted_s: float


@dataclass
class TraceState:
    last: Sample | None = None
    heard_s: float = 0.0
    """The source's `elapsed_s` when the signal last moved."""
    armed: bool = False
    """The thermocouple has been seen out of the bath since the last reading."""
    dip: list[tuple[float, float]] = field(default_factory=list)
    """Times and values. Each value stands until the next."""
    verdict: Verdict = GOOD
    doubted: bool = False
    """Whether the last that the engine heard of this feed was Bad."""


class TraceChannel(Channel):
    latest_suffices = False

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self.state = TraceState()

    @property
    def waiting(self) -> bool:
        return bool(self.state.dip)

    def renewal(self, time: float) -> list[Reading]:
        return [] if self.state.doubted else [self.status(time)]

    def note_gap(self, present: Instant, time: float) -> list[Reading]:
        state, now = self.state, present[self.tag.node].part(self.tag)
        moved = state.last is not None and (bool(state.dip) or not now.stands_since(state.last))
        state.armed, state.dip, state.doubted = False, [], True
        return [self.gap(time)] * moved

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        state = self.state
        if self.tag.node not in news:
            # With no change, the last value is known to stand for as long as we have listened.
            stood_s = pace.since(state.heard_s, news)
            return self._tell(state.dip[-1][0] + stood_s, pace, ended=False) if state.dip else []
        sample = state.last = news[self.tag.node].part(self.tag)
        reading, readings = self.signal.read(sample), list[Reading]()
        value = None if self.signal.is_blank(sample) else reading.value
        if not (isinstance(value, float) and _IMMERSED_C[0] < value < _IMMERSED_C[1]):
            readings += self._tell(sample.time - pace.skew_s, pace, ended=True) if state.dip else ()
            state.armed, state.verdict = True, GOOD
        elif state.armed:
            state.dip = [*state.dip[-_MOST_POINTS:], (sample.time, value)]
            state.heard_s, state.verdict = pace.elapsed_s, worst(state.verdict, reading.verdict)
            readings += self._tell(sample.time, pace, ended=False)
        if reading.verdict.bad or state.doubted:
            state.doubted = reading.verdict.bad
            readings.append(self.status(sample.time, reading.verdict if state.doubted else GOOD))
        return readings

    def _tell(self, until: float, pace: Pace, ended: bool) -> list[Reading]:
        """The dip's one reading, if it has `ended` or is being held. `until` is how far we know."""
        state, band_k = self.state, self.tag.plateau_k
        if not ended:
            since = next((t for t, v in state.dip[::-1] if abs(v - state.dip[-1][1]) > band_k), 0)
            if until - next(time for time, _ in state.dip if time > since) < self._held_s:
                return []
        plateaus = list(self._plateaus(until, pace.skew_s))
        if not (plateaus or ended):
            return []
        state.dip, state.armed = [], ended
        if not plateaus:
            return []
        # Slag on the way in, and steel freezing on the way out, are both colder than the bath.
        hottest = max(each.value for each in plateaus)
        near = [each for each in plateaus if hottest - each.value <= _AGREE_K]
        best, verdict = max(near, key=lambda each: each.lasted_s), state.verdict
        if len(near) < len(plateaus):
            why = f"{self.signal.name} levelled off at more than one temperature"
            verdict = worst(verdict, uncertain(Cause.BAD_INPUT, why))
        reading = self.status(best.began + self.tag.plateau_s, verdict)
        return [reading._replace(value=best.value)]

    @property
    def _held_s(self) -> float:
        return max(_HELD_S, self.tag.plateau_s)

    def _plateaus(self, until: float, skew_s: float) -> Iterator[_Plateau]:
        """Each longest stretch that stays within the band for long enough, latest first."""
        dip, end = self.state.dip, len(self.state.dip)
        while end:
            start, low, high = end - 1, dip[end - 1][1], dip[end - 1][1]
            while start:
                low, high = min(low, dip[start - 1][1]), max(high, dip[start - 1][1])
                if high - low > self.tag.plateau_k:
                    break
                start -= 1
            # A value is known to have stood only until the sample before the one that changed it.
            left = max(dip[end - 1][0], until if end == len(dip) else dip[end][0] - skew_s)
            if left - dip[start][0] < self.tag.plateau_s:
                end -= 1
                continue
            yield _Plateau(_middle(dip[start:end], left), dip[start][0], left - dip[start][0])
            end = start


def _middle(points: list[tuple[float, float]], until: float) -> float:
    """The median over time, since a value that stands still is sent only once."""
    began, span_s = points[0][0], until - points[0][0]
    instants = (began + span_s * step / 20 for step in range(21))
    return statistics.median_high(
        next(value for time, value in points[::-1] if time <= instant + 1e-6)
        for instant in instants
    )
