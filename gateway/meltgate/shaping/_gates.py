"""Tags that stations share: each counts for a station only while a selector points to it."""

from dataclasses import dataclass, field
from typing import Any

from meltgate.api import (
    GOOD,
    HEAT,
    PHASE,
    WORKING,
    Cause,
    Kind,
    Phase,
    Reading,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate.shaping._channel import Channel
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._settings import same_code
from meltgate.shaping._values import Unusable, as_name

_KEPT_SWITCHES = 16
_FLOWS = ("_on", "_kw", "_per_min")
"""The endings of levels that are 0 for a station that is not being served."""


@dataclass
class GateState:
    inner: Any
    selector: Sample | None = None
    switches: list[tuple[float, bool | None]] = field(default_factory=list)
    """Since when the tag has been this station's, has not, or (None) we cannot tell."""
    queue: list[tuple[Reading | None, float, float]] = field(default_factory=list)
    """Readings, and None for a switch, each with its time and the source's `elapsed_s`."""
    last: Reading | None = None
    """The shared tag's latest reading; of an amount, the latest usable one."""
    shown: Reading | None = None
    """Of a level or an amount: how the engine last heard that the feed stands."""
    fault: Verdict = GOOD
    """Of an amount: why its tag is Bad."""
    regained: bool = False
    """A gap has just ended."""
    mixed: bool = False
    """Of an amount: its next step may be partly another station's."""


class GatedChannel(Channel):
    """Holds each reading back until the selector's position at its time is certain."""

    latest_suffices = False
    state: GateState

    def __init__(self, inner: Channel) -> None:
        super().__init__(inner.signal)
        assert self.tag.only_while is not None
        self._inner, self._condition = inner, self.tag.only_while
        self._name = f"the only_while tag of {self.signal.name}"
        self.stamped, self.cues = inner.stamped, inner.cues | {self._condition.node}
        self.state = GateState(inner.state)

    def restore(self, state: GateState) -> None:
        self.state, self._inner.state = state, state.inner

    @property
    def waiting(self) -> bool:
        return bool(self.state.queue) or self._inner.waiting

    def renewal(self, time: float) -> list[Reading]:
        return [self.state.shown] if self.state.shown else self._inner.renewal(time)

    def note_gap(self, present: Instant, time: float) -> list[Reading]:
        state, selector = self.state, present[self._condition.node].part(self._condition)
        stood = state.selector is not None and selector.stands_since(state.selector)
        gaps = self._inner.note_gap(present, time)
        readings = [r for item, at, _ in state.queue for r in self._release(item, at, 0.0)]
        state.queue, state.regained = [], True
        if not stood:
            state.selector, state.switches, state.shown, state.mixed = None, [], None, True
        return readings + ([] if stood and self._position(time) is False else gaps)

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        state = self.state
        # On connecting, and after a gap, every feed needs its reading at once.
        found, state.regained = state.regained, False
        state.queue += [(r, r.time, pace.elapsed_s) for r in self._inner.take(news, pace)]
        if self._condition.node in news:
            selector = state.selector = news[self._condition.node].part(self._condition)
            position = self._holds(selector)
            switched = not state.switches or position is not state.switches[-1][1]
            if switched:
                state.switches = [*state.switches[-_KEPT_SWITCHES:], (selector.time, position)]
            if switched or found:
                state.queue.append((None, selector.time, pace.elapsed_s))
        seen = max((news[node].time for node in self.nodes & news.keys()), default=0.0)
        readings = []
        while state.queue:
            item, time, since_s = state.queue[0]
            if not found and max(pace.since(since_s, news), seen - time) < pace.skew_s:
                break
            del state.queue[0]
            readings += self._release(item, time, 0.0 if found else pace.skew_s)
        return readings

    def _release(self, reading: Reading | None, time: float, skew_s: float) -> list[Reading]:
        """What a reading of the shared tag, or (None) a switch, means for this station."""
        raise NotImplementedError

    def _holds(self, selector: Sample) -> bool | None:
        try:
            held = as_name(selector.raw, selector.width)
        except Unusable:
            return None
        return same_code(held, self._condition.value) if selector.status.good else None

    def _position(self, time: float) -> bool | None:
        return next((held for since, held in self.state.switches[::-1] if since <= time), None)

    def _switched_near(self, time: float, skew_s: float) -> list[float]:
        return [since for since, _ in self.state.switches[1:] if abs(since - time) <= skew_s]

    def _selector_fault(self) -> Verdict:
        """Bad, with the reason, while the selector cannot be read."""
        selector = self.state.selector
        if selector is None or self._holds(selector) is not None:
            return GOOD
        reason = selector.verdict(self._name).reason or f"{self._name} holds no number or text"
        return bad(selector.status.cause or Cause.BAD_INPUT, reason)


class GatedEvents(GatedChannel):
    """A probe or a batch is this station's if the selector pointed here when it was announced."""

    def _release(self, reading: Reading | None, time: float, skew_s: float) -> list[Reading]:
        if reading is None:
            return []
        position = self._position(time)
        only_status = reading.verdict.bad or (reading.value is None and reading.verdict.good)
        if only_status or reading.heat is not None:
            return [reading]
        if any(since != time for since in self._switched_near(time, skew_s)):
            why = f"{self.signal.name} came as the selector moved, so it may be another station's"
            return [
                reading._replace(verdict=worst(reading.verdict, uncertain(Cause.BAD_INPUT, why)))
            ]
        if position:
            return [reading]
        unplaced = [self.gap(time, "came while the selector was unknown")] * (position is None)
        return [*unplaced, self.status(time)]


class GatedAmount(GatedChannel):
    """Gives as batches the steps that a shared meter or total took for this station."""

    def __init__(self, inner: Channel) -> None:
        super().__init__(inner)
        self.feed = self.feed._replace(kind=Kind.BATCHES)

    def _release(self, reading: Reading | None, time: float, skew_s: float) -> list[Reading]:
        state, readings = self.state, []
        if reading is None:
            if state.fault.bad and self._position(time) is not None:
                state.mixed = True
                readings.append(self.gap(time, "could not be read when the selector moved"))
        elif reading.value is None:
            state.fault = reading.verdict
        else:
            readings += self._step(reading, skew_s)
            state.last, state.fault, state.mixed = reading, GOOD, False
        ours = state.switches and state.switches[-1][1] is not False
        verdict = worst(self._selector_fault(), state.fault if ours else GOOD)
        if reading is None or readings or not state.shown or state.shown.verdict != verdict:
            state.shown = self.status(time, verdict)
            readings += [state.shown] * (verdict.bad or not readings or readings[-1].value is None)
        return readings

    def _step(self, reading: Reading, skew_s: float) -> list[Reading]:
        state, time, value = self.state, reading.time, float(reading.value or 0)
        if state.last is None:
            return [self.gap(time, "was not known when the heat began")]
        last = float(state.last.value or 0)
        # What a meter shows as the selector moves was used before it moved.
        position = self._position(time - skew_s - 1e-6)
        if len(state.switches) == 1 and not state.mixed:
            position = state.switches[0][1]
        if value == last or (position is False and not state.mixed):
            return []
        if state.mixed or position is None:
            return [self.gap(time, "moved while the selector was unknown")]
        if reading.kind is Kind.COUNTER and value < last:
            return [self.gap(time, "ran backwards during the heat")]
        if reading.kind is Kind.TOTAL and self._switched_near(time, skew_s):
            return []  # The PLC has loaded the other station's total, or zeroed it.
        reset = reading.kind is Kind.TOTAL and value < last / 2
        step = value if reset else value - last
        return [reading._replace(value=step, kind=Kind.BATCHES)]


class GatedLevel(GatedChannel):
    """While another station is served there is no heat, flow or work; other levels stand."""

    def _release(self, reading: Reading | None, time: float, skew_s: float) -> list[Reading]:
        state = self.state
        if reading is not None:
            state.last = reading
            if self._switched_near(time, skew_s) or not self._position(time):
                return []
        elif (position := self._position(time)) is None:
            reading = self.status(time, worst(self._selector_fault(), self._unknown()))
        elif position:
            # By now the tag shows this station's value, though that may still be in the queue.
            newest = next((item for item, _, _ in state.queue[::-1] if item), state.last)
            reading = newest._replace(time=time) if newest else self.status(time, self._unknown())
        else:
            reading = self._unserved(time)
        state.shown = reading
        return [reading]

    def _unserved(self, time: float) -> Reading:
        signal, shown = self.feed.signal, self.state.shown
        value = shown.value if shown else None
        if signal == HEAT or signal.endswith(_FLOWS):
            return self.status(time)._replace(value="" if signal == HEAT else 0.0)
        if signal == PHASE and (value is None or value in WORKING):
            return self.status(time)._replace(value=Phase.STOPPED.value)
        return shown if shown and value is not None else self.status(time, self._unknown())

    def _unknown(self) -> Verdict:
        return bad(Cause.MISSING_INPUT, f"{self.signal.name} has not been this station's yet")


def gated(inner: Channel) -> Channel:
    if inner.feed.kind is Kind.LEVEL:
        return GatedLevel(inner)
    return GatedAmount(inner) if inner.latest_suffices else GatedEvents(inner)
