"""One heat's temperature through one stay.

Every forecast is a function of the stay's course, its backdrop and its probes in the order of
sampling. So ticks leave no trace, and a late, corrected or voided result only has to be filed.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Probe, Reading, Role, Verdict, uncertain, worst
from meltgate_plugins.tracker.backdrop import Backdrop, Outcome
from meltgate_plugins.tracker.belief import LIQUID_C, Belief
from meltgate_plugins.tracker.course import ARC_ON, Course, Series
from meltgate_plugins.tracker.features import Anchor, Moment, clip, our_row, paper_row
from meltgate_plugins.tracker.ledger import CONDITIONS
from meltgate_plugins.tracker.model import Doubts, Model

_BLIND_VARIANCE = 15.0**2
"""For what may have been done while we were not looking."""
_UNPROBED_CHANGE_K = 25.0
_FALSE_DIP_K, _FALSE_SECOND_DIP_K = 50.0, 70.0
"""A smaller fall often proves real, above all from a lone first probe, which may be wrong."""
_BIAS_CLIP_K = 8.0
_INSTANT_S = 1e-3
_LONGEST_LAPSE_S = 20.0
"""Not knowing an addition's time to within a minute moves later estimates by half a kelvin."""


class Dip(NamedTuple):
    """A temperature probe that counts."""

    time: float
    serial: int
    value_c: float
    verdict: Verdict


class Forecast(NamedTuple):
    value_c: float
    half_width_k: float
    anchor: Anchor
    moment: Moment
    belief: Belief
    doubts: Doubts
    row: list[float]
    blind: bool

    @property
    def balance_c(self) -> float:
        return self.belief.level_c + self.moment.entry.change_k

    @property
    def waited_min(self) -> float:
        return self.moment.entry.minutes - self.anchor.moment.entry.minutes


@dataclass(slots=True)
class History:
    """All that a track knows. It holds for any model, so it outlasts a promotion."""

    course: Course
    backdrop: Backdrop
    dips: list[Dip] = field(default_factory=list)
    unseen: dict[str, float] = field(default_factory=dict)
    """The signals that are Bad at present, and since when."""
    returned_c: float | None = None
    """For a heat that has been here before, what is left of its last probe then."""
    brought: dict[str, float] = field(default_factory=dict)
    """The totals of this heat's last stay here, from which the plant may be counting on."""


class Track:
    def __init__(self, history: History, model: Model) -> None:
        self.history, self.model = history, model
        self._weighed: list[tuple[Forecast, Anchor]] = []
        """For the first so many dips, what was expected of each and what was known after it."""

    def record(self, reading: Reading, value: float) -> None:
        """File a total, a switching of the arc or a condition."""
        course, dips = self.history.course, self.history.dips
        if dips and reading.time == dips[-1].time:
            # It came after the probe, though the clock is too coarse to show it.
            reading = reading._replace(time=math.nextafter(reading.time, math.inf))
        since = reading.time
        if reading.signal == ARC_ON:
            course.switch_arc(since, bool(value))
        elif reading.signal in CONDITIONS:
            course.conditions[reading.signal], since = value, 0.0
        else:
            # The balance treats a total that it lacks otherwise than one that stands at zero.
            if not self.model.fit.ledger.fitted and reading.signal not in course.totals:
                since = 0.0
            course.record_total(reading, value, dips[-1].time if dips else 0.0)
        self.reweigh_from(since)

    def lose_sight(self, until: float) -> None:
        if until not in self.history.course.blind_spots:
            self.history.course.blind_spots.append(until)
            self.reweigh_from(until)

    def lapse(self, until: float) -> None:
        if until not in self.history.course.lapses:
            self.history.course.lapses.append(until)

    def regain(self, reading: Reading, value: float, since: float, now: float) -> Reading:
        """A signal is back after being Bad. Returns its reading, dated as well as can be."""
        course, signal, ledger = self.history.course, reading.signal, self.model.fit.ledger
        if signal != ARC_ON and value == course.totals.get(signal, Series()).at(now):
            return reading
        # While the arc is in sight, it tells when the energy went in.
        if signal != ledger.energy or not course.arcs.times or ARC_ON in self.history.unseen:
            self.lapse(now)
            course.undated |= reading.time - since > _LONGEST_LAPSE_S
        elif course.arc_lit(now) is None and since < course.arc_ended(now) < reading.time:
            reading = reading._replace(time=course.arc_ended(now))
        if signal != ARC_ON:
            course.blurs.append((since, reading.time))
            self.reweigh_from(since)
        return reading

    def file(self, probe: Probe) -> None:
        dips = self.history.dips
        dips[:] = [dip for dip in dips if dip.serial != probe.serial]
        self.reweigh_from(probe.time)
        if probe.value is None or not LIQUID_C[0] <= probe.value <= LIQUID_C[1]:
            return
        # A station with one probe tag names its last probe again, as the final one.
        if probe.role is Role.FINAL and (probe.time, probe.value) in [d[::2] for d in dips]:
            return
        dips.append(Dip(probe.time, probe.serial, probe.value, probe.verdict))
        dips.sort()

    def reweigh_from(self, time: float) -> None:
        while self._weighed and self._weighed[-1][0].moment.entry.time >= time:
            self._weighed.pop()

    def forecast(self, time: float) -> Forecast:
        """From the probes sampled up to `time`."""
        return self._forecast(self._anchor(bisect_right(self.history.dips, time, key=_time)), time)

    def foresee(self, time: float) -> Forecast:
        """From the probes sampled before `time`: what a probe at that time is scored against."""
        dips = self.history.dips
        count = bisect_left(dips, time - _INSTANT_S, key=_time)
        if count < len(dips) and dips[count].time <= time:
            self._anchor(count + 1)
            return self._weighed[count][0]
        return self._forecast(self._anchor(count), time)

    def scored(self) -> list[tuple[Dip, Forecast]]:
        dips = self.history.dips
        self._anchor(len(dips))
        return [(dip, forecast) for dip, (forecast, _) in zip(dips, self._weighed, strict=True)]

    def outcome(self) -> Outcome | None:
        later = [(dip, f) for dip, f in self.scored() if f.anchor.probes and not f.blind]
        if not later:
            return None
        errors_k = [clip(dip.value_c - f.balance_c, _BIAS_CLIP_K) for dip, f in later]
        missed = sum([abs(dip.value_c - f.value_c) > f.half_width_k for dip, f in later])
        last = self._weighed[-1][1]
        probed = last.moment.entry.time
        return Outcome(probed, last.probe_c, sum(errors_k) / len(later), len(later), missed)

    def _anchor(self, count: int) -> Anchor:
        """What is known after the first `count` dips."""
        weighed, course, fit = self._weighed, self.history.course, self.model.fit
        if weighed and count:
            anchor = weighed[min(count, len(weighed)) - 1][1]
        else:
            arrival = Belief(self.history.returned_c or fit.arrival.level_c, fit.arrival.variance)
            anchor = Anchor(Moment.at(course.began - _INSTANT_S, course, fit.ledger), arrival)
        for dip in self.history.dips[len(weighed) : count]:
            forecast = self._forecast(anchor, dip.time)
            anchor = self._weigh(forecast, dip)
            weighed.append((forecast, anchor))
        return anchor

    def _forecast(self, anchor: Anchor, time: float) -> Forecast:
        course, fit = self.history.course, self.model.fit
        moment = Moment.at(time, course, fit.ledger)
        then, now = anchor.moment.entry, moment.entry
        blind = course.blind_between(then.time, time)
        gained = fit.noise.gained(then, now) + blind * _BLIND_VARIANCE
        level_c = anchor.belief.level_c
        if not anchor.probes:
            # A heat that is heated long before its first probe probably came cold.
            level_c += clip(now.change_k, _UNPROBED_CHANGE_K) - now.change_k
        belief = Belief(level_c, anchor.belief.variance + gained)
        value_c, row = belief.level_c + now.change_k, []
        if anchor.probes and fit.ledger.fitted:
            row = self._row(anchor, moment)
            value_c = self.model.temperature_c(value_c, row)
        doubts = Doubts(
            always=1.0,
            arrival=0.0 if anchor.probes else anchor.belief.variance,
            anchor=anchor.belief.variance if anchor.probes else 0.0,
            gained=gained,
            minutes_squared=(now.minutes - then.minutes) ** 2,
            one_probe=float(anchor.probes == 1),
            surprise_squared=anchor.surprises_k[0] ** 2,
        )
        half_width_k = fit.half_width_k(doubts)
        return Forecast(value_c, half_width_k, anchor, moment, belief, doubts, row, blind)

    def _row(self, anchor: Anchor, moment: Moment) -> list[float]:
        course, fit = self.history.course, self.model.fit
        if self.model.paper:
            return paper_row(anchor, moment, fit.watched)
        # Hardly anyone probes under the arc, so the network knows nothing of that time. Its
        # correction stands still until the arc ends, and the balance alone raises the temperature.
        lit = course.arc_lit(moment.entry.time)
        if lit is not None:
            moment = Moment.at(max(lit, anchor.moment.entry.time), course, fit.ledger)
        return our_row(anchor, moment, self.history.backdrop, fit.watched)

    def _weigh(self, forecast: Forecast, dip: Dip) -> Anchor:
        before, entry, noise = forecast.anchor, forecast.moment.entry, self.model.fit.noise
        surprise_k, doubt = dip.value_c - forecast.balance_c, GOOD
        if abs(surprise_k) > noise.gate_k(forecast.belief):
            odd = f"the probe of {dip.value_c:.0f} °C is {surprise_k:+.0f} K off: take another"
            doubt = uncertain(Cause.IMPLAUSIBLE, odd)
            # A probe that stops in the slag or breaks reads far too low, and never as far too high.
            false_k = _FALSE_DIP_K if before.probes > 1 else _FALSE_SECOND_DIP_K
            if surprise_k < -false_k and not before.refused:
                return before._replace(verdict=doubt, refused=True)
        level_c = dip.value_c - entry.change_k
        return Anchor(
            forecast.moment,
            noise.weigh(forecast.belief, level_c)[0],
            (level_c, *before.levels_c[:2]),
            (surprise_k if before.probes else 0.0, before.surprises_k[0]),
            before.probes + 1,
            before.first_c if before.probes else dip.value_c,
            forecast.waited_min,
            worst(dip.verdict, doubt),
        )


def _time(dip: Dip) -> float:
    return dip.time
