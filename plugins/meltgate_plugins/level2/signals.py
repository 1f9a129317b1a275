"""From a tag's value and status to a signal's reading."""

import math
from datetime import datetime
from typing import Any, NamedTuple

from asyncua import ua

from meltgate.api import (
    GOOD,
    HEAT,
    PHASE,
    PROBES,
    SIGNALS,
    Cause,
    Feed,
    Kind,
    Phase,
    Reading,
    Stage,
    UserError,
    Verdict,
    as_text,
    bad,
    kind_of,
    uncertain,
)
from meltgate_plugins.level2.settings import Tag

_WORK = {Stage.BOF: Phase.BLOWING, Stage.CASTER: Phase.CASTING}
_NAMES = (HEAT, "grade", "ladle", "planned_route")
_OF_EVENTS = ("counts", "trigger", "heat", "sampled", "blank")
_OUT_OF_REACH = {
    "BadCommunicationError",
    "BadNoCommunication",
    "BadNotConnected",
    "BadWaitingForInitialData",
    "UncertainLastUsableValue",
    "UncertainNoCommunicationLastUsableValue",
}


class Sample(NamedTuple):
    """What a tag held."""

    raw: Any
    status: int
    stamp: float | None
    """By the server's clock."""
    time: float = 0.0
    """In plant time."""
    misdated: bool = False
    """Its stamp could not be true, so `time` is when it arrived."""

    @classmethod
    def of(cls, value: ua.DataValue) -> "Sample":
        variant, stamp = value.Value, value.SourceTimestamp or value.ServerTimestamp
        raw = None if variant is None else variant.Value
        if variant is not None and variant.VariantType is ua.VariantType.String:
            raw = raw if isinstance(raw, list) else _text(raw)
        status = value.StatusCode.value & 0xFFFF0000 if value.StatusCode else 0
        return cls(raw, status, stamp.timestamp() if stamp and stamp.year > 1601 else None)

    @property
    def bad(self) -> bool:
        return self.status >> 31 == 1

    @property
    def when(self) -> float:
        """Its stamp, or 0 for none."""
        return self.stamp or 0.0

    def typed_like(self, other: "Sample") -> "Sample":
        """Many historians store every number as a Double."""
        whole = isinstance(self.raw, float) and self.raw.is_integer()
        return (
            self._replace(raw=type(other.raw)(self.raw))
            if whole and isinstance(other.raw, int)
            else self
        )

    def equals(self, other: "Sample") -> bool:
        """In value and status. NaN differs even from itself, but is no change."""
        return (repr(self.raw), self.status) == (repr(other.raw), other.status)

    def beats_after(self, last: "Sample") -> bool:
        return not (last.bad or self.bad) and repr(self.raw) != repr(last.raw)

    def saved(self) -> list[Any]:
        """For JSON. A value of any other type is of no use to us, and only has to stay so."""
        raw = self.raw
        if isinstance(raw, datetime):
            raw = {"at": raw.isoformat()}
        return [raw if isinstance(raw, str | int | float | dict | None) else [], *self[1:]]

    @classmethod
    def restored(cls, saved: list[Any]) -> "Sample":
        raw = datetime.fromisoformat(saved[0]["at"]) if isinstance(saved[0], dict) else saved[0]
        return cls(raw, *saved[1:])

    @property
    def status_name(self) -> str:
        return str(ua.StatusCode(self.status).name)

    def verdict(self, name: str) -> Verdict:
        if self.status >> 30 == 0:
            return GOOD
        status = self.status_name
        cause = Cause.STALE_INPUT if status in _OUT_OF_REACH else Cause.BAD_INPUT
        fault = "is not on the server" if status == "BadNodeIdUnknown" else f"is {status}"
        return (bad if self.bad else uncertain)(cause, f"{name} {fault}")


def _text(raw: str | None) -> str:
    """PLCs pad their strings, send an empty one as null, and use code pages of their own.

    Bytes that are not UTF-8 are spelt out, since no journal or file would take them as they come.
    """
    text = (raw or "").partition("\0")[0].strip()
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


UNSENT = Sample(None, ua.StatusCodes.BadWaitingForInitialData, None)


class Signal:
    """One signal of one station, and how its tag is to be read."""

    def __init__(self, station: str, stage: Stage, signal: str, tag: Tag) -> None:
        self.feed = Feed(station, signal, tag.kind or kind_of(signal))
        self.name, self.tag = f"{station} {signal}", tag
        self._scaled = (tag.scale, tag.offset) != (1, 0)
        self._check()
        words = {"true": _WORK.get(stage, Phase.TREATING), "false": Phase.STOPPED}
        words |= {phase.value: phase for phase in Phase} | tag.phases
        self._phases = {word.casefold(): phase.value for word, phase in words.items()}
        self._takes_bit = signal not in _NAMES and not (signal in SIGNALS and SIGNALS[signal].unit)
        amount = self.feed.kind in (Kind.TOTAL, Kind.COUNTER) or self._scaled
        self._takes_text = signal in _NAMES or not (signal in SIGNALS or amount)

    def read(self, sample: Sample) -> Reading:
        value, verdict = None, sample.verdict(self.name)
        if not verdict.bad:
            try:
                value = self._value(sample.raw)
            except ValueError as fault:
                verdict = bad(Cause.BAD_INPUT, f"{self.name} {fault}")
        station, signal, kind = self.feed
        return Reading(station, signal, value, sample.time, kind, verdict)

    def _value(self, raw: Any) -> float | str:
        if not isinstance(raw, str | int | float):
            raise ValueError("has no value" if raw is None else f"holds a {type(raw).__name__}")
        if isinstance(raw, float) and not math.isfinite(raw):
            raise ValueError("is not a finite number")
        if self.feed.signal == PHASE:
            word = str(raw) if isinstance(raw, bool) else as_text(raw)
            if word.casefold() not in self._phases:
                raise ValueError(f"is {word[:40]!r}, which is not among the tag's phases")
            return self._phases[word.casefold()]
        if isinstance(raw, str):
            if not self._takes_text:
                raise ValueError("is text, not a number")
            return raw
        if isinstance(raw, bool) and not self._takes_bit:
            raise ValueError("is a bit, not a number")
        if self.feed.signal in _NAMES and abs(raw) > 2**53:
            return as_text(raw)  # As a float it would lose its last digits.
        return raw * self.tag.scale + self.tag.offset

    def _check(self) -> None:
        _, signal, kind = self.feed
        given = self.tag.model_dump(exclude_defaults=True)
        misplaced = [key for key in _OF_EVENTS if key in given and kind is not Kind.EVENT]
        if misplaced:
            fault = f'{misplaced[0]} is only for kind = "event"'
        elif self.tag.phases and signal != PHASE:
            fault = "phases is only for the signal phase"
        elif signal in (HEAT, PHASE, *PROBES) and kind is not kind_of(signal):
            fault = f"its kind is always {kind_of(signal)}"
        elif self._scaled and signal in (PHASE, *_NAMES):
            fault = "a name or a phase takes no scale or offset"
        else:
            return
        raise UserError(f"the Level-2 tag for {self.name}: {fault}")
