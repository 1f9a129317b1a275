"""Telling when a probe, a batch or any other event has happened: once, with all of its tags."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from meltgate.api import GOOD, Cause, Kind, Reading, Verdict, bad, heat_key, uncertain, worst
from meltgate.shaping import _triggers
from meltgate.shaping._channel import Channel
from meltgate.shaping._pairing import Pairing
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._signals import Signal
from meltgate.shaping._values import Unusable, as_moment, as_name, as_number

_KEPT_SAMPLINGS = 100
_AHEAD_S = 600.0
"""A sampling time this far in the future is in another time zone."""


@dataclass
class EventState:
    held: dict[str, Sample] = field(default_factory=dict)
    """Each tag's latest sample."""
    written: dict[str, float] = field(default_factory=dict)
    """When each tag was last written, unless an event has used that write."""
    cues: list[Sample] = field(default_factory=list)
    """The cue's last two readable values."""
    cued: float = 0.0
    """When the last event was announced."""
    pending: Pairing | None = None
    sighted: bool = False
    """Whether the cue has been readable ever since its last value."""
    doubted: bool = False
    """Whether the last that the engine heard of this feed was Bad."""
    samplings: dict[str, float] = field(default_factory=dict)


class EventChannel(Channel):
    """The cue is the tag whose change announces an event: its trigger, or else its value."""

    latest_suffices = False

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self.state, tag = EventState(), signal.tag
        beside = {"trigger": tag.trigger, "code": tag.code, "heat": tag.heat}
        beside["sampled"] = tag.sampled
        self._parts = {"value": tag} | {part: at for part, at in beside.items() if at}
        self._cue = "trigger" if tag.trigger else "value"
        self._batches = self.feed.kind is Kind.BATCHES
        self._may_crowd = not signal.is_probe or tag.heat is not None
        """Two dips are never seconds apart, but two batches or two lab results can be."""
        self.cues = {self._parts[self._cue].node}
        if tag.trigger or tag.counts == "writes":
            self.stamped = {at.node for part, at in self._parts.items() if part != "trigger"}

    @property
    def waiting(self) -> bool:
        return self.state.pending is not None

    def renewal(self, time: float) -> list[Reading]:
        return [] if self.state.doubted else [self.status(time)]

    def note_gap(self, present: Instant, time: float) -> list[Reading]:
        state, now = self.state, self._news(present)
        state.sighted, state.doubted = False, True
        if not state.held:
            return [self.gap(time)] * self._batches
        if state.pending and not state.pending.survives(now):
            state.pending = None
            return [self.gap(time)] * (self._batches or self.signal.is_probe)
        if not (self._batches or (self.signal.is_probe and not self._heat(state.held))):
            return []
        if self._cue == "trigger" and _triggers.is_count(state.held["trigger"]):
            # A count shows each event, whatever the server does to its stamp.
            moved = now["trigger"].raw != state.held["trigger"].raw
        else:
            moved = not all(now[part].stands_since(held) for part, held in state.held.items())
        state.sighted = self._batches and not state.held["trigger"].bad
        return [self.gap(time)] * moved

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        state, samples, readings = self.state, self._news(news), []
        cue = samples.get(self._cue)
        if cue and self._batches and self._may_have_missed(cue):
            readings.append(self.gap(cue.time))
        if cue and not self._is_cued(cue, named=self._heat(state.held | samples) is not None):
            cue = None
        if cue and state.pending:
            readings += self._tell(pace, next_cue=cue.time)
        for part, sample in samples.items():
            self._hold(part, sample, pace)
        if cue:
            state.pending, state.cued = self._pairing(cue, pace), cue.time
        state.sighted = not state.held[self._cue].bad
        fault = self._fault()
        if state.pending is None:
            readings += [fault] if fault else ()
        elif state.pending.is_complete(
            pace.since(state.pending.announced_s, news), self._may_crowd
        ):
            readings += self._tell(pace)
        for reading in readings:
            if reading.heat is None and (reading.value is not None or reading.verdict.bad):
                state.doubted = reading.verdict.bad
        if state.doubted and not fault and (self._batches or not state.pending):
            readings.append(self._all_clear())
            state.doubted = False
        return readings

    def _news(self, news: Instant) -> dict[str, Sample]:
        return {part: news[at.node].part(at) for part, at in self._parts.items() if at.node in news}

    def _may_have_missed(self, cue: Sample) -> bool:
        if cue.bad or not self.state.cues:
            return False
        last = self.state.cues[-1]
        return _triggers.skipped(last, cue) or not (self.state.sighted or _triggers.is_count(last))

    def _is_cued(self, cue: Sample, named: bool) -> bool:
        state = self.state
        if cue.bad or cue.raw is None:
            return False
        before, last = ([None, None, *state.cues])[-2:]
        state.cues = [*(state.cues[:-1] if last and last.equals(cue) else state.cues[-1:]), cue]
        if last is None:
            # The engine judges a plain value found on connecting, but takes any other as new.
            found = self._cue == "value" or bool(cue.raw)
            return found and not (self._batches or named)
        if self._cue == "trigger":
            return _triggers.fires(before, last, cue)
        rewritten = self.tag.counts == "writes" and cue.stamp != last.stamp
        return cue.raw != last.raw or (rewritten and state.sighted and cue.status == last.status)

    def _hold(self, part: str, sample: Sample, pace: Pace) -> None:
        state, window_s = self.state, pace.skew_s + pace.settle_s
        last, state.held[part] = state.held.get(part), sample
        # A new stamp on an equal value shows a write, unless the server stamps each of its polls.
        polled = last is not None and max(state.cued, sample.time - 2 * window_s) < last.time
        if not (polled and last is not None and sample.equals(last)):
            state.written[part] = sample.time
            if state.pending:
                state.pending.offer(part, sample, self._clears(part, sample))
        if state.pending:
            state.pending.seen_s = max(state.pending.seen_s, sample.time - state.pending.cue.time)

    def _clears(self, part: str, sample: Sample) -> bool:
        return not sample.bad and (
            not sample.raw or (part == "value" and self.signal.is_blank(sample))
        )

    def _pairing(self, cue: Sample, pace: Pace) -> Pairing:
        state, window_s = self.state, pace.skew_s + pace.settle_s
        open_s, early = {}, []
        for part, sample in state.held.items():
            age_s = cue.time - state.written.get(part, -math.inf)
            if part == self._cue or age_s <= 0:
                continue
            if age_s <= window_s and not self._clears(part, sample):
                early.append(part)
            open_s[part] = pace.skew_s if part in early and self._may_crowd else window_s
        return Pairing(cue, pace.elapsed_s, dict(state.held), open_s, early)

    def _all_clear(self) -> Reading:
        """Ends the engine's doubt, or it would take the next event for one that was sent again."""
        value = self.state.held["value"]
        alone = len(self._parts) == 1 and self.tag.only_while is None
        if alone and not self.signal.is_blank(value):
            return self.signal.read(value)  # The engine renews its verdict on the one in hand.
        return self.status(max(sample.time for sample in self.state.held.values()))

    def _fault(self) -> Reading | None:
        """A Bad reading, if any of the tags is unusable."""
        reading = self.signal.read(self.state.held["value"])
        verdict = worst(reading.verdict, self._verdict_beside(self.state.held))
        return self.status(reading.time, verdict) if verdict.bad else None

    def _verdict_beside(self, parts: Mapping[str, Sample]) -> Verdict:
        verdict = GOOD
        for part, sample in parts.items():
            if part == "value":
                continue
            name = f"the {part} tag of {self.signal.name}"
            verdict = worst(verdict, sample.verdict(name))
            try:
                if part == "sampled":
                    as_moment(sample.raw)
                elif part != "trigger":
                    as_name(sample.raw, sample.width)
                elif sample.raw is None or isinstance(sample.raw, float):
                    as_number(sample.raw)
            except Unusable as fault:
                verdict = worst(verdict, bad(Cause.BAD_INPUT, f"{name} {fault}"))
        return verdict

    def _heat(self, parts: Mapping[str, Sample]) -> str | None:
        named = parts.get("heat")
        if named is None or self._verdict_beside({"heat": named}).bad:
            return None
        heat = as_name(named.raw, named.width)
        return heat if heat_key(heat) else None

    def _tell(self, pace: Pace, next_cue: float = math.inf) -> list[Reading]:
        state = self.state
        assert state.pending is not None
        cue, parts, state.pending = state.pending.cue, state.pending.paired(next_cue), None
        state.written = {p: time for p, time in state.written.items() if time > parts[p].time}
        reading = self.signal.read(parts["value"]._replace(time=cue.time))
        beside = self._verdict_beside(parts)
        if beside.bad:
            fault = self.status(cue.time, beside)
            return [self.gap(cue.time, "could not be read"), fault] if self._batches else [fault]
        reading = reading._replace(verdict=worst(reading.verdict, beside), heat=self._heat(parts))
        if self._batches:
            return self._batch(reading, parts)
        sampled = parts.get("sampled") if reading.heat else None
        moment = as_moment(sampled.raw, self.tag.time_zone or UTC) if sampled else None
        if moment:
            reading = self._dated(reading, moment, cue, pace)
        elif cue.misdated and not reading.heat and self.signal.is_probe:
            reading = self._doubt(reading, "came with an old timestamp, so its heat is in doubt")
        if not self.signal.is_blank(parts["value"]):
            return [reading]
        withdrawn = bad(Cause.BAD_INPUT, f"{self.signal.name} was withdrawn")
        voids = moment is not None and self._cue == "trigger"
        return [reading._replace(value=None, verdict=withdrawn)] * voids

    def _batch(self, reading: Reading, parts: Mapping[str, Sample]) -> list[Reading]:
        code = parts.get("code")
        if code and not self.tag.takes(as_name(code.raw, code.width)):
            return []
        if not isinstance(reading.value, float) or self.signal.is_blank(parts["value"]):
            return [
                self.gap(reading.time, "was announced with no weight")._replace(heat=reading.heat)
            ]
        return [self._doubt(reading, "had a batch below 0") if reading.value < 0 else reading]

    def _dated(self, reading: Reading, moment: datetime, cue: Sample, pace: Pace) -> Reading:
        """A correction must get the very time that its first result got, whatever clocks did."""
        samplings, stamp = self.state.samplings, moment.timestamp()
        time = samplings.setdefault(moment.isoformat(), pace.plant_time(stamp))
        if len(samplings) > _KEPT_SAMPLINGS:
            del samplings[next(iter(samplings))]
        if stamp > (cue.stamp or cue.time) + _AHEAD_S:
            reading = self._doubt(reading, "was sampled in the future: set time_zone")
        return reading._replace(time=time)

    def _doubt(self, reading: Reading, why: str) -> Reading:
        doubt = uncertain(Cause.BAD_INPUT, f"{self.signal.name} {why}")
        return reading._replace(verdict=worst(reading.verdict, doubt))
