"""A temperature probe's tag with no trigger, which may be a live signal wired by mistake."""

import math
from dataclasses import dataclass, field

from meltgate.api import LIQUID_C, Cause, Reading, bad
from meltgate.shaping._events import EventChannel, EventState
from meltgate.shaping._samples import Instant, Pace
from meltgate.shaping._signals import Signal

_BRIEF_S = 1.5
"""No real result gives way to another within this time, plus the sampling interval."""
_LATCHED_S = 30.0
"""No live signal stands still in the bath for this long."""
_LONG_RUN = 8
_EDGE_K = 60.0


@dataclass
class LatchedState(EventState):
    run: list[tuple[float, float]] = field(default_factory=list)
    """The times and values of the latest results that came in quick succession."""
    cold: bool = False
    """The last value was no temperature of liquid steel, as an idle thermocouple's is not."""
    on_trial: tuple[Reading, float] | None = None
    """A value that followed a cold one, and the source's `elapsed_s` when it came."""
    live: bool = False


class LatchedProbeChannel(EventChannel):
    """Each new value is a probe, until the tag behaves like a thermocouple's trace."""

    state: LatchedState

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self.state = LatchedState()
        why = f'{signal.name} changes like a live signal: set kind = "trace"'
        self._refusal = bad(Cause.IMPLAUSIBLE, why)

    @property
    def waiting(self) -> bool:
        return self.state.on_trial is not None

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        state, brief_s, readings = self.state, _BRIEF_S + pace.skew_s, []
        last, sample = state.held.get("value"), self._news(news).get("value")
        changed = sample is not None and last is not None and not sample.equals(last)
        if state.on_trial:
            held, since_s = state.on_trial
            stood_s = sample.time - held.time if sample else pace.since(since_s, news)
            if stood_s >= brief_s:
                readings, state.on_trial = [held], None
            elif changed:
                state.on_trial, state.live = None, True
        was_live = state.live
        if changed and sample and state.run and sample.time - state.run[-1][0] > brief_s:
            state.live &= state.cold or sample.time - state.run[-1][0] < _LATCHED_S
            state.run = []
        for reading in super().take(news, pace):
            if isinstance(reading.value, float) and (changed or last is None):
                state.live |= self._shows_a_trace(reading.time, reading.value)
                cold, state.cold = state.cold, not LIQUID_C[0] < reading.value < LIQUID_C[1]
                if cold and not state.cold and not state.live:
                    state.on_trial = reading, pace.elapsed_s
                    continue
            if not (state.live or state.on_trial):
                readings.append(reading)
        if changed and sample and self.signal.is_blank(sample):
            state.run, state.cold = [], False
        if state.live and sample:
            # A Bad reading at a probe's own time voids it.
            told = [] if was_live else [time for time, _ in state.run[:-1]]
            readings += [self.status(time, self._refusal) for time in (*told, sample.time)]
        elif was_live and not state.live:
            readings.insert(0, self.status(state.cued))
        return readings

    def renewal(self, time: float) -> list[Reading]:
        return [] if self.state.live else super().renewal(time)

    def _shows_a_trace(self, time: float, value: float) -> bool:
        run = self.state.run = [*self.state.run[-_LONG_RUN:], (time, value)]
        first, second, third = [math.nan, math.nan, *(each for _, each in run)][-3:]
        levels_off = third - first > _EDGE_K and 0 < third - second < (second - first) / 2
        goes_cold = len(run) > 3 and value <= LIQUID_C[0]
        return levels_off or goes_cold or len(run) >= _LONG_RUN
