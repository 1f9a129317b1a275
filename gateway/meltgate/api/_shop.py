"""The state of the shop, which the engine keeps and predictors only read."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api._estimates import Estimate
from meltgate.api._quality import GOOD, Cause, Verdict, bad, uncertain
from meltgate.api._readings import HEAT, Frame, Reading
from meltgate.api._signals import PROBES, Phase, Role, Stage

_UNHEARD = bad(Cause.STARTING, "no heat id has been read yet")
_PATCHY = uncertain(Cause.JOINED_MIDWAY, "the heat arrived or was probed while out of sight")


class Probe(NamedTuple):
    """A measurement of the bath. `serial` tells it from the stay's others, also once corrected."""

    serial: int
    signal: str
    value: float | None
    """None once the probe has been voided."""
    time: float
    verdict: Verdict
    before: Mapping[str, Reading]
    """For a final probe, the stay's values as they stood before it."""

    @property
    def role(self) -> Role:
        return PROBES[self.signal][0]

    @property
    def quantity(self) -> str:
        """`temperature_c` or `carbon_pct`."""
        return PROBES[self.signal][1]


@dataclass(slots=True, eq=False)
class Stay:
    """One visit of one heat to one station."""

    station: str
    heat: str
    began: float
    joined: bool = False
    """The heat was there before we were looking: what is absent from `values` is unknown."""
    gap_ended: float | None = None
    """When sight of this stay was last regained. Probes and switchings may have been missed."""
    phase: Phase = Phase.WAITING
    blows: int = 0
    """How often work has started: above 1, the heat has been reblown or treated again."""
    ended: float | None = None
    values: dict[str, Reading] = field(default_factory=dict)
    """Each signal's latest reading. One that has turned Bad keeps its last value."""
    probes: list[Probe] = field(default_factory=list)
    patchy: bool = False
    """It began, or may have been probed, during a gap. No later reading makes up for that."""
    began_as: str = ""
    """The id under which it began, if that has since been corrected."""
    doubts: dict[str, Verdict] = field(default_factory=dict)
    """Totals that cannot be trusted again during this stay. `values` bears these verdicts too."""

    @property
    def key(self) -> str:
        """Names this stay in a predictor's saved state. It never changes."""
        return f"{self.station}/{self.began_as or self.heat}/{self.began:.3f}"

    @property
    def finished(self) -> bool:
        """The work is over, so the totals are final."""
        return self.ended is not None or self.phase in (Phase.FINISHED, Phase.TAPPING)

    @property
    def sight(self) -> Verdict:
        """The best that an estimate can be if it rests on the course of this stay."""
        return _PATCHY if self.patchy else GOOD

    def number(self, signal: str) -> float | None:
        reading = self.values.get(signal)
        return reading.value if reading and isinstance(reading.value, float) else None

    def text(self, signal: str) -> str | None:
        reading = self.values.get(signal)
        return None if reading is None or reading.value is None else as_text(reading.value)

    def verdict(self, signal: str) -> Verdict:
        """The verdict on a signal's reading; Good if there is none, since none was used."""
        reading = self.values.get(signal)
        return reading.verdict if reading else GOOD

    def final(self, quantity: str) -> Probe | None:
        """The probe that labels the end point: the first final one, before any reblow."""
        signal = f"end_{quantity}"
        return next((p for p in self.probes if p.signal == signal and p.value is not None), None)


@dataclass(slots=True, eq=False)
class Station:
    name: str
    stage: Stage
    present: str = ""
    """The id of the heat here now."""
    stays: dict[str, Stay] = field(default_factory=dict)
    """Stays that have not ended, by heat: the present one, and any that it displaced."""
    gone: list[Stay] = field(default_factory=list)
    """The latest stays that have ended, kept for their late results."""
    tags: dict[str, Reading] = field(default_factory=dict)
    """Each signal's latest reading as the source gave it, whichever heat it was for."""

    @property
    def stay(self) -> Stay | None:
        return self.stays.get(self.present)

    @property
    def verdict(self) -> Verdict:
        """How sure we are which heat is here, if any."""
        return self.tags[HEAT].verdict if HEAT in self.tags else _UNHEARD


class Arrived(NamedTuple):
    """A stay has begun. A `Changed` follows for each value that it starts with."""

    stay: Stay


class Changed(NamedTuple):
    """A value, its verdict or the phase has changed. Counters come as totals."""

    stay: Stay
    reading: Reading


class Probed(NamedTuple):
    """A probe has come in, perhaps late, or corrects or voids the one that it `replaces`."""

    stay: Stay
    probe: Probe
    replaces: Probe | None = None


class Renamed(NamedTuple):
    """The heat's id was corrected during the stay, which goes on under its new `heat`."""

    stay: Stay
    former: str


class Departed(NamedTuple):
    stay: Stay


class Framed(NamedTuple):
    stay: Stay | None
    frame: Frame


class Reset(NamedTuple):
    """An operator asks that what was learnt in service at this station be forgotten."""

    station: str


Event = Arrived | Changed | Probed | Renamed | Departed | Framed | Reset


class Step(NamedTuple):
    """One scan's effect on the shop. `stations` shows the state after all of `events`."""

    now: float
    stations: Mapping[str, Station]
    events: Sequence[Event]
    due: Set[str]
    """Stations whose tags need an estimate: those that the scan touched, or all on a tick."""
    upstream: Mapping[str, Estimate]
    """The latest estimates of the predictors configured before this one."""


def as_text(value: float | str) -> str:
    """An id or a grade as text, whether the plant keeps it as text or as a number."""
    if isinstance(value, str):
        return value.strip()
    return str(int(value)) if value == int(value) else repr(value)


def heat_key(text: str) -> str:
    """What identifies a heat throughout the shop: `5001` and `00005001` have the same key.

    Each station keeps its own spelling. An id of zeros alone has the empty key, as no heat has.
    """
    text = text.strip()
    return text.lstrip("0") if text.isdecimal() else text
