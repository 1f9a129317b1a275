"""From one sample to one signal's reading."""

from meltgate.api import (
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
    bad,
    kind_of,
)
from meltgate.shaping._samples import Sample
from meltgate.shaping._settings import Tag
from meltgate.shaping._values import Unusable, as_name

_WORK = {Stage.BOF: Phase.BLOWING, Stage.CASTER: Phase.CASTING}
_NAMES = (HEAT, "grade", "ladle", "planned_route")
_SWITCHES = ("arc_on", "ladle_lid")
_ONLY_FOR = {
    "counts": ("event",),
    "trigger": ("event", "batches"),
    "heat": ("event", "batches"),
    "sampled": ("event",),
    "blank": ("event", "batches", "trace"),
    "code": ("batches",),
    "plateau_s": ("trace",),
    "plateau_k": ("trace",),
}


class Signal:
    """One signal of one station, and how its tag is to be read."""

    def __init__(self, station: str, stage: Stage, signal: str, tag: Tag) -> None:
        self.kind = tag.kind or kind_of(signal).value
        self.feed = Feed(station, signal, Kind.EVENT if self.kind == "trace" else Kind(self.kind))
        self.name, self.tag = f"{station} {signal}", tag
        self.is_probe = signal in PROBES
        self.is_temperature_probe = self.is_probe and PROBES[signal][1] == "temperature_c"
        if fault := self._misfit():
            raise UserError(f"the tag for {self.name}: {fault}")
        words = {"true": _WORK.get(stage, Phase.TREATING), "false": Phase.STOPPED}
        words |= {phase.value: phase for phase in Phase} | tag.phases
        self._phases = {word.casefold(): phase.value for word, phase in words.items()}
        self._takes_bit = signal not in _NAMES and not (signal in SIGNALS and SIGNALS[signal].unit)
        amount = self.feed.kind not in (Kind.LEVEL, Kind.EVENT) or tag.scaled
        self._takes_text = signal in _NAMES or not (signal in SIGNALS or amount)

    def read(self, sample: Sample) -> Reading:
        value, verdict = None, sample.verdict(self.name)
        if not verdict.bad:
            try:
                value = self._value(sample)
            except Unusable as fault:
                verdict = bad(Cause.BAD_INPUT, f"{self.name} {fault}")
        station, signal, kind = self.feed
        return Reading(station, signal, value, sample.time, kind, verdict)

    def is_blank(self, sample: Sample) -> bool:
        return self.tag.is_blank(sample.raw, self.is_probe)

    def _value(self, sample: Sample) -> float | str:
        raw, signal = sample.raw, self.feed.signal
        if signal == PHASE:
            word = str(raw) if isinstance(raw, bool) else as_name(raw, sample.width)
            if word.casefold() not in self._phases:
                raise Unusable(f"is {word[:40]!r}, which is not among the tag's phases")
            return self._phases[word.casefold()]
        if self._takes_text and isinstance(raw, str | bytes | list):
            return as_name(raw, sample.width)
        if isinstance(raw, bool) and not self._takes_bit:
            raise Unusable("is a bit, not a number")
        value = self.tag.convert(raw)
        if signal in _NAMES and abs(value) >= 2**53:
            return as_name(raw)  # As a float it would lose its last digits.
        if signal in _SWITCHES and value not in (0, 1):
            raise Unusable(f"is {value:g}, not 0 or 1: if it is a status word, set bit")
        return value

    def _misfit(self) -> str:
        tag, (_, signal, kind) = self.tag, self.feed
        for key, kinds in _ONLY_FOR.items():
            if getattr(tag, key) != Tag.model_fields[key].default and self.kind not in kinds:
                return f"{key} is only for kind = " + " or ".join(f'"{each}"' for each in kinds)
        if tag.phases and signal != PHASE:
            return "phases is only for the signal phase"
        if self.kind == "trace" and not self.is_temperature_probe:
            return "a trace is only for a temperature probe"
        if signal in (HEAT, PHASE, *PROBES) and kind is not kind_of(signal):
            return f"its kind is always {kind_of(signal)}"
        if tag.scaled and signal in (PHASE, *_NAMES):
            return "a name or a phase takes no scale or offset"
        return ""
