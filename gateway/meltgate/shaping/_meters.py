"""Lifetime meters, which in a PLC are often integers that wrap."""

from dataclasses import dataclass

from meltgate.api import Cause, Reading, bad
from meltgate.shaping._channel import Channel
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._signals import Signal

_LAP_S = 600.0
"""In a gap longer than this, a 16-bit meter may have gone right round."""


@dataclass
class MeterState:
    raw: float | None = None
    time: float = 0.0
    carried: int = 0
    """What the wraps so far add to the raw value. If it is forgotten, the count can only fall."""
    stride: float = 0.0
    """The largest of its recent steps."""
    broken: bool = False
    """It has dropped to 0 or been long unseen, so no wrap can be vouched for."""
    lapped: bool = False
    """It may have gone right round unseen, so not even a rise can be."""


class MeterChannel(Channel):
    """Gives a count that goes on rising through each wrap, and falls if the meter was set back."""

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self.state = MeterState()

    def note_gap(self, present: Instant, time: float) -> list[Reading]:
        state, sample = self.state, present[self.tag.node].part(self.tag)
        if _span(sample) in (2**8, 2**16) and time - state.time > _LAP_S and state.raw is not None:
            state.broken = state.lapped = sample.raw != state.raw
        return []

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        if self.tag.node not in news:
            return []
        state, sample = self.state, news[self.tag.node].part(self.tag)
        reading = self.signal.read(sample)
        if reading.value is None:
            return [reading]
        raw, last, span, counts = sample.raw, state.raw, _span(sample), []
        if last is not None:
            step = raw - last
            crossed = step < 0 or last < 0 <= raw
            forward = step % span if span else step
            wrapped = crossed and not state.broken and 0 < forward <= self._reach(raw, span)
            if raw == 0 != last and not wrapped:
                # So it reads while a PLC starts up, or has lost the meter.
                state.broken, why = True, f"{self.signal.name} has dropped to 0"
                return [self.status(sample.time, bad(Cause.BAD_INPUT, why))]
            if wrapped:
                state.carried += int(forward - step)
            elif step > 0 and (state.lapped or (crossed and span)):
                # This rise cannot be counted. A fall is how the engine learns that of a meter.
                counts.append(last + state.carried - 0.5)
            if wrapped or not crossed:
                state.stride = max(forward, 0.9 * state.stride)
        state.raw, state.time, state.broken, state.lapped = raw, sample.time, False, False
        counts.append(raw + state.carried)
        return [reading._replace(value=self.tag.convert(count)) for count in counts]

    def _reach(self, raw: float, span: int) -> float:
        """The longest step that is taken for a wrap. A reset lands on 0, and a wrap seldom does."""
        return min(span / 4, max(span / (16 if raw else 256), 2 * self.state.stride))


def _span(sample: Sample) -> int:
    """How many values its type has; 0 unless it is an integer of a known width."""
    return 1 << sample.width if type(sample.raw) is int and sample.width else 0
