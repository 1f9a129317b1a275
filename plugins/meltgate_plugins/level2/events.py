"""Telling when a probe, or any other event, has happened: once, and with all of its tags."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from meltgate.api import GOOD, PROBES, Cause, Reading, Verdict, as_text, bad, uncertain, worst
from meltgate_plugins.level2.signals import Sample, Signal
from meltgate_plugins.level2.subscription import Watch
from meltgate_plugins.level2.timing import Timing

_KEPT_SAMPLINGS = 100


class EventTags:
    """An event's tags. It outlives a connection, so as to know what it has already told."""

    def __init__(self, signal: Signal, settle_s: float) -> None:
        tag = signal.tag
        self.name, self._signal, self._settle_s = signal.name, signal, settle_s
        stamps = tag.trigger is not None or tag.counts == "writes"
        parts = {"value": tag.node, "heat": tag.heat, "sampled": tag.sampled}
        self.watches = {part: Watch(node, stamps) for part, node in parts.items() if node}
        if tag.trigger:
            self.watches["trigger"] = Watch(tag.trigger)
        self._cue = "trigger" if tag.trigger else "value"
        is_probe = signal.feed.signal in PROBES
        self._blank = tag.blank if tag.blank is not None else (0,) * is_probe
        self._held: dict[str, Sample] = {}
        self._last_cue: Sample | None = None
        self._sighted = False
        """Whether the cue has been readable ever since `_last_cue`."""
        self._pending: Sample | None = None
        self._cue_sent = 0.0
        self._doubted = False
        """Whether the last that the engine heard of this feed was Bad."""
        self._samplings: dict[str, float] = {}

    @property
    def waiting(self) -> bool:
        return self._pending is not None

    @property
    def held(self) -> dict[Watch, Sample]:
        return {self.watches[part]: sample for part, sample in self._held.items()}

    def save(self) -> Any:
        samples = self._held | {"last": self._last_cue, "pending": self._pending}
        saved = {name: sample.saved() for name, sample in samples.items() if sample}
        return saved, self._sighted, self._doubted, self._cue_sent, dict(self._samplings)

    def restore(self, state: Any) -> None:
        saved, self._sighted, self._doubted, self._cue_sent, samplings = state
        self._held = {name: Sample.restored(sample) for name, sample in saved.items()}
        self._last_cue, self._pending = (
            self._held.pop("last", None),
            self._held.pop("pending", None),
        )
        self._samplings = dict(samplings)

    def renewal(self, time: float) -> list[Reading]:
        """Says that the feed is sound, if it is, and repeats no event."""
        station, signal, kind = self._signal.feed
        return [] if self._doubted else [Reading(station, signal, None, time, kind)]

    def lose_sight(self, present: Mapping[Watch, Sample], time: float) -> list[Reading]:
        """The host has marked the feed stale. Tells it if the gap may have hidden a probe."""
        self._sighted, self._doubted = False, True
        held, (station, signal, kind) = self.held, self._signal.feed
        if signal not in PROBES or self._part("heat"):
            return []
        if self._cue == "trigger" and self._part("trigger") not in (0, 1, None):
            # A count shows each probe, whatever the server does to its stamp.
            moved = present[self.watches["trigger"]].raw != self._part("trigger")
        else:
            moved = any(
                not s.equals(present[w]) or s.when != present[w].when for w, s in held.items()
            )
        doubt = uncertain(Cause.JOINED_MIDWAY, f"{self.name} may have been taken unseen")
        return [Reading(station, signal, None, time, kind, doubt)] if moved else []

    def take(self, samples: Mapping[Watch, Sample], timing: Timing) -> list[Reading]:
        """The readings that these simultaneous samples, or the time that has passed, complete."""
        news = {part: samples[watch] for part, watch in self.watches.items() if watch in samples}
        readings = []
        if self._pending and any(self._supersedes(*new) for new in news.items()):
            readings += self._tell(timing)
        self._held |= news
        if self._cue in news and self._is_cued(news[self._cue]):
            self._pending, self._cue_sent = news[self._cue], timing.sent
        self._sighted = not self._held[self._cue].bad
        fault = self._fault()
        if self._pending is None:
            readings += [fault] if fault else ()
        elif self._complete() or abs(timing.sent - self._cue_sent) >= self._settle_s:
            readings += self._tell(timing)
        for reading in readings:
            if reading.heat is None:
                self._doubted = reading.verdict.bad
        if self._doubted and not (fault or self._pending):
            readings.append(self._all_clear())
            self._doubted = False
        return readings

    def _all_clear(self) -> Reading:
        """Ends the engine's doubt, or it would take the next event for one that was sent again."""
        value = self._held["value"]
        reading = self._signal.read(value)
        if len(self.watches) == 1 and value.raw not in self._blank:
            return reading  # Known to the engine, which renews its verdict on the one in hand.
        return reading._replace(value=None, verdict=GOOD)

    def _is_cued(self, cue: Sample) -> bool:
        if cue.bad or cue.raw is None:
            return False
        last, self._last_cue = self._last_cue, cue
        # A falling bit, or a count set back to 0, announces nothing.
        if self._cue == "trigger" and not cue.raw:
            return False
        if last is None:
            # The engine judges a plain value found on connecting, but takes a named one as new.
            return not self._part("heat")
        by_stamp = self._cue == "value" and self._signal.tag.counts == "writes"
        rewritten = by_stamp and cue.stamp != last.stamp
        return cue.raw != last.raw or (rewritten and self._sighted and cue.status == last.status)

    def _part(self, part: str) -> Any:
        return self._held[part].raw if part in self._held else None

    def _supersedes(self, part: str, sample: Sample) -> bool:
        assert self._pending is not None
        if part == self._cue:
            return part == "value" or bool(sample.raw)
        return sample.time > self._pending.time + self._settle_s

    def _complete(self) -> bool:
        """Whether no tag can still be on its way: a server may send one PLC scan in pieces."""
        assert self._pending is not None
        cued = self._pending.stamp or math.inf
        return all(p == self._cue or s.when >= cued for p, s in self._held.items())

    def _fault(self) -> Reading | None:
        """A Bad reading, if any of the tags is unusable."""
        reading = self._signal.read(self._held["value"])
        verdict = worst(reading.verdict, self._companions_verdict())
        return reading._replace(value=None, verdict=verdict) if verdict.bad else None

    def _companions_verdict(self) -> Verdict:
        verdicts = []
        for part, sample in self._held.items():
            if part == "value":
                continue
            name = f"the {part} tag of {self._signal.name}"
            verdicts.append(sample.verdict(name))
            fits = isinstance(sample.raw, datetime if part == "sampled" else str | int | float)
            if not fits or (isinstance(sample.raw, float) and not math.isfinite(sample.raw)):
                verdicts.append(bad(Cause.BAD_INPUT, f"{name} has the wrong type"))
        return worst(*verdicts)

    def _tell(self, timing: Timing) -> list[Reading]:
        cue, self._pending = self._pending, None
        assert cue is not None
        value = self._held["value"]
        reading = self._signal.read(value._replace(time=cue.time))
        companions = self._companions_verdict()
        if companions.bad:
            return [reading._replace(value=None, verdict=companions)]
        reading = reading._replace(verdict=worst(reading.verdict, companions))
        named, sampled = self._part("heat"), self._part("sampled")
        dated = bool(named) and sampled is not None and sampled.timestamp() > 0
        if dated:
            reading = reading._replace(time=self._sampling_time(sampled, timing))
        elif cue.misdated and not named and reading.signal in PROBES:
            doubt = f"{self._signal.name} came with an old timestamp, so its heat is in doubt"
            reading = reading._replace(
                verdict=worst(reading.verdict, uncertain(Cause.BAD_INPUT, doubt))
            )
        if value.raw in self._blank:
            if not (dated and self._cue == "trigger"):
                return []
            withdrawn = bad(Cause.BAD_INPUT, f"{self._signal.name} was withdrawn")
            reading = reading._replace(value=None, verdict=withdrawn)
        return [reading._replace(heat=as_text(named)) if named else reading]

    def _sampling_time(self, sampled: datetime, timing: Timing) -> float:
        """A correction must get the very time that its first result got, whatever clocks did."""
        time = self._samplings.setdefault(sampled.isoformat(), timing.past(sampled.timestamp()))
        if len(self._samplings) > _KEPT_SAMPLINGS:
            del self._samplings[next(iter(self._samplings))]
        return time
