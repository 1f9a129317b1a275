"""All that was read of one heat at one station, and when.

Every estimate is a function of this history, a model, and what earlier heats have taught. So ticks
leave no trace, and a late, corrected or voided result only has to be filed.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import (
    PHASE,
    WORKING,
    Kind,
    Phase,
    Probe,
    Reading,
    Role,
    Stay,
    Verdict,
    kind_of,
)
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Quantity

ARC_ON, TUNDISH_PROBE = "arc_on", "tundish_temperature_c"
ENERGIES = ("energy_kwh", "arc_energy", "heating_min")
"""The totals that can tell how much the arc gave, the best first."""
INSTANT_S = 1e-3
_WORK = (*ENERGIES, "oxygen_nm3", "blow_s", "aluminium_kg")
_FINEST_S = 5.0
"""The past of a signal that changes with every scan is kept no finer than this."""
_BLINK_S = 0.1
"""Nothing is missed in so short a time, as when a tag is first written just after the heat id."""
_LONGEST_GAP_S = 20.0
"""Not knowing an addition's time to within a minute moves later estimates by half a kelvin."""
_OVER = (Phase.FINISHED, Phase.TAPPING)
_QUANTITY = {quantity.name: quantity for quantity in QUANTITIES}

Values = dict[str, float | str]


@dataclass(slots=True)
class Series:
    """A number that changes in steps, and is 0 before the first."""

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
class Switch:
    """The arc or the oxygen: the times at which it went on, off, on and so forth."""

    times: list[float] = field(default_factory=list)
    minutes: list[float] = field(default_factory=list)
    """How long it had been on by each."""

    def set(self, time: float, on: bool) -> None:
        if on != len(self.times) % 2:
            time = max(time, self.times[-1]) if self.times else time
            self.minutes.append(self.minutes_on(time))
            self.times.append(time)

    def minutes_on(self, time: float) -> float:
        count = bisect_right(self.times, time)
        if not count:
            return 0.0
        return self.minutes[count - 1] + count % 2 * (time - self.times[count - 1]) / 60

    def on_since(self, time: float) -> float | None:
        count = bisect_right(self.times, time)
        return self.times[count - 1] if count % 2 else None

    def last_off(self, time: float) -> float:
        """When it had last gone off by `time`, or 0 if it had not."""
        count = bisect_right(self.times, time) // 2 * 2
        return self.times[count - 1] if count else 0.0


class Dip(NamedTuple):
    """A probe that liquid steel could have given."""

    time: float
    serial: int
    signal: str
    value: float
    verdict: Verdict

    @property
    def final(self) -> bool:
        return self.signal.startswith("end_")


class Gap(NamedTuple):
    """A period in which a probe or an addition may have gone unseen."""

    start: float
    end: float
    lasting: bool = False
    """What was done in it is too little known for a later probe to make up for it."""


class Recent(NamedTuple):
    """What the station's latest heats say of this one. It is fixed when the heat arrives."""

    idle_min: float = 10.0
    """Since the last probe of an earlier heat."""
    end_c: float | None = None
    """Where they ended. Operators steer a sequence of heats to much the same aim."""
    bias_k: float = 0.0
    """By how much their probes were warmer than the balance."""
    spacings_min: tuple[float, ...] = ()
    """From the last heat's arrival to this one's, and between the two before that."""


@dataclass(slots=True)
class Trace:
    """The part of a history that the engine does not keep, and that is therefore saved."""

    key: str
    recent: Recent = Recent()  # noqa: RUF009
    totals: dict[str, Series] = field(default_factory=dict)
    levels: dict[str, Series] = field(default_factory=dict)
    """Every other number: weighings, analyses, plans and aims."""
    arc: Switch = field(default_factory=Switch)
    work: Switch = field(default_factory=Switch)
    """The blow, the treatment or the cast."""
    over: Switch = field(default_factory=Switch)
    """On while the phase says that the work is over."""
    dips: list[Dip] = field(default_factory=list)
    """Of the temperature, in the order of sampling."""
    samples: list[Dip] = field(default_factory=list)
    """Of the carbon, likewise."""
    gaps: list[Gap] = field(default_factory=list)
    unseen: dict[str, float] = field(default_factory=dict)
    """The signals that are Bad at present, and since when."""
    brought: dict[str, float] = field(default_factory=dict)
    """The totals of this heat's last stay here, from which the plant may be counting on."""
    previous_c: float | None = None
    """The higher of the last two probes of the heat before: a false dip reads low."""
    forgotten: bool = False
    """Its result came before a reset, so it teaches nothing."""
    tapped: float | None = None
    left: float | None = None
    watched: float = 0.0
    """When every station that the ladle might have gone on to was last in sight."""
    unwatched_s: float = 0.0
    """The longest that they were not."""


class History:
    def __init__(self, stay: Stay, trace: Trace) -> None:
        self.stay, self.trace = stay, trace
        self.revision = 0
        """Rises when anything changes at or before the last dip, which must be weighed again."""

    @classmethod
    def from_stay(cls, stay: Stay, recent: Recent, now: float) -> "History":
        """For a stay whose course was not followed: only its last readings and probes are known."""
        history = cls(stay, Trace(stay.key, recent))
        finals = [probe for probe in stay.probes if probe.role is Role.FINAL]
        for reading in (finals[0].before if finals and stay.ended else stay.values).values():
            history.record(reading, now)
        for probe in stay.probes:
            history.file(probe)
        history.trace.gaps.append(Gap(stay.began, now))
        return history

    def record(self, reading: Reading, now: float) -> None:
        trace, (_, signal, value, time, kind, verdict, _) = self.trace, reading
        total = kind is Kind.TOTAL or (kind is Kind.EVENT and kind_of(signal) is Kind.TOTAL)
        if trace.dips and time <= trace.dips[-1].time:
            if time == trace.dips[-1].time:
                # It came after the probe, though the clock is too coarse to show it.
                time = math.nextafter(time, math.inf)
            else:
                self.revision += 1
        if verdict[0] > 1:
            if total or signal == ARC_ON:
                trace.unseen.setdefault(signal, now)
        elif signal == PHASE:
            trace.work.set(time, value in WORKING)
            trace.over.set(time, value in _OVER)
            if value == Phase.TAPPING and trace.tapped is None:
                trace.tapped = time
        elif isinstance(value, str):
            return
        elif total:
            self._count(reading, value or 0.0, time, now)
        elif signal == ARC_ON:
            self._regain(signal, time, now)
            trace.arc.set(time, bool(value))
        elif value is None:
            trace.levels.pop(signal, None)
        elif signal == TUNDISH_PROBE:
            self._insert(trace.dips, Dip(time, -1, signal, value, verdict), TEMPERATURE)
        else:
            series = trace.levels.get(signal) or trace.levels.setdefault(signal, Series())
            if not series.times or value != series.at(time):
                series.insert(time, value)
                series.thin(trace.dips[-1].time if trace.dips else 0.0)

    def file(self, probe: Probe) -> bool:
        """Take in a probe, or the correction or voiding of one. Returns whether that is news."""
        quantity = _QUANTITY[probe.quantity]
        dips = self.trace.samples if quantity is CARBON else self.trace.dips
        if any(dip.serial == probe.serial for dip in dips):
            dips[:] = [dip for dip in dips if dip.serial != probe.serial]
            self.revision += 1
        time = probe.time
        # A heat table's row arrives all at once, and tells only which probe came before the work.
        if (
            probe.role is not Role.FINAL
            and time <= self.stay.began + INSTANT_S
            and self.trace.over.times
        ):
            if probe.role is not Role.ENTRY:
                return True
            time = self.stay.began - INSTANT_S
        # A station with one probe tag names its last probe again, as the final one.
        if probe.role is Role.FINAL and any((d.time, d.value) == (time, probe.value) for d in dips):
            return False
        if probe.value is not None:
            self._insert(
                dips, Dip(time, probe.serial, probe.signal, probe.value, probe.verdict), quantity
            )
        return True

    def note_gap(self, until: float) -> None:
        if not any(gap.end == until for gap in self.trace.gaps):
            self.trace.gaps.append(Gap(until, until))

    def values(self, time: float) -> Values:
        """Every text, level and total as it stood at `time`."""
        found: Values = {s: r.value for s, r in self.stay.values.items() if type(r.value) is str}
        for signal, series in self.trace.levels.items():
            if count := bisect_right(series.times, time):
                found[signal] = series.values[count - 1]
        for signal, series in self.trace.totals.items():
            found[signal] = series.at(time)
        return found

    def total(self, signal: str, time: float) -> float:
        series = self.trace.totals.get(signal)
        return series.at(time) if series else 0.0

    def level(self, signal: str, time: float) -> float:
        """0 if there is none, as in a PLC."""
        series = self.trace.levels.get(signal)
        return series.at(time) if series else 0.0

    def minutes(self, time: float) -> float:
        """Since the arrival. A treatment's timer may know better, as in a heat table."""
        minutes = max(time - self.stay.began, 0.0) / 60
        timer = self.trace.totals.get("treatment_min")
        if timer and (read := timer.changed(time)):
            minutes += max(timer.at(time) - (read - self.stay.began) / 60, 0.0)
        return minutes

    def finished(self, time: float) -> float | None:
        """Since when no more has happened, if by `time` the phase or a final probe says so."""
        trace = self.trace
        since = trace.over.on_since(time)
        if since is None:
            final = next((d for d in reversed(trace.dips) if d.final and d.time <= time), None)
            if final is None or (trace.work.on_since(time) or 0) > final.time:
                return None
            since = final.time
        # A meter's last count may trail the end of the work.
        if any(
            self.total(s, time) > 1.005 * self.total(s, since) for s in _WORK if s in trace.totals
        ):
            if trace.over.on_since(time) is None:
                return None
            since = max(trace.totals[s].changed(time) for s in _WORK if s in trace.totals)
        return since

    def gap_since(self, time: float) -> Gap | None:
        """The worst gap that a probe at `time` has not made up for."""
        open_gaps = [gap for gap in self.trace.gaps if gap.lasting or gap.end >= time]
        return max(open_gaps, key=lambda gap: gap.lasting, default=None)

    def _insert(self, dips: list[Dip], dip: Dip, quantity: Quantity) -> None:
        if quantity.possible(dip.value):
            if dips and dip.time < dips[-1].time:
                self.revision += 1
            dips.append(dip)
            dips.sort()

    def _count(self, reading: Reading, value: float, time: float, now: float) -> None:
        trace, signal = self.trace, reading.signal
        fresh = signal not in trace.totals
        series = trace.totals[signal] = Series() if fresh else trace.totals[signal]
        if value < trace.brought.get(signal, 0.0):
            trace.brought.pop(signal, None)
        if fresh and value and (self.stay.joined or signal in trace.brought):
            trace.gaps.append(Gap(time, time))  # How much of this first value is new is not sure.
        value -= trace.brought.get(signal, 0.0)
        if signal in trace.unseen:
            time = self._regain(signal, time, now, grown=value != series.at(now))
        if reading.heat is None:
            # A tag's older value comes back when the newer one proves to be the next heat's.
            series.forget_after(time)
        if value != series.at(time):
            series.insert(time, value)
            series.thin(trace.dips[-1].time if trace.dips else 0.0)

    def _regain(self, signal: str, time: float, now: float, grown: bool = True) -> float:
        """A signal is back after being Bad. Returns the best time that can be given its change."""
        trace = self.trace
        since = trace.unseen.pop(signal, now)
        if not grown or now - since <= _BLINK_S:
            return time
        probed = any(since < dip.time < time for dip in trace.dips)
        # While the arc is in sight, it tells when the energy went in.
        if signal in ENERGIES and trace.arc.times and ARC_ON not in trace.unseen:
            off = trace.arc.last_off(now)
            time = off if trace.arc.on_since(now) is None and since < off < time else time
            if not any(since < dip.time < time for dip in trace.dips):
                self.revision += 1
                return time
        trace.gaps.append(Gap(since, now, probed or time - since > _LONGEST_GAP_S))
        return time
