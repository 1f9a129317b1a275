"""The course of a blow: what the charge, the off-gas, the flame and the probes say of it.

Two numbers describe the bath at a time: its temperature once all coolant has melted, and the
progress still to go to the aim carbon. The kinetics move both by known amounts, so each sensor's
word can be carried to the present and weighed there. Losing a sensor only leaves them less sure.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Verdict
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Z90, Belief, Quantity, clip
from meltgate_plugins.bath.card import BlowScatter, Offgas
from meltgate_plugins.bath.filter import Noise, unlikely
from meltgate_plugins.bath.history import INSTANT_S, Dip, History
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.units.converter import OXYGEN, REFERENCE_BLOW

GASES = ("offgas_co_pct", "offgas_co2_pct")
FURTHEST_REACHES = 1.5
_MELTING_S = 60.0
"""Ore takes about a minute to chill the bath."""
_STANDING_K_PER_MIN, _GRACE_MIN = 1.0, 3.0
"""What a bath loses with the oxygen off, beyond the usual wait for the final probe."""
_CARRIED_ERROR = 0.25
"""The share of a change by which the kinetics may be wrong."""
_CONFLICT_SD = 4.0
_GAS_SHARES = (0.15, 0.85)
"""Only between these shares of its peak does the off-gas tell the carbon."""
_NO_OPINION = (Cause.UNFITTED_MODEL, Cause.MISSING_INPUT, Cause.NO_SKILL)
"""A belief that is doubted for one of these has nothing to weigh against a probe."""
_GAS_WINDOW_S, _PLATEAU_S = 10.0, 60.0


class Glimpse(NamedTuple):
    """The flame's word on the bath at a time. Carbon is on its logarithmic scale."""

    time: float
    temperature: Belief
    carbon: Belief


class State(NamedTuple):
    settled: Belief
    to_go: Belief
    covariance: float = 0.0
    observed: bool = False
    """More than the charge has gone into it."""
    by_flame: bool = False

    def with_one(self, place: int, new: Belief) -> "State":
        """One number has been observed, which moves the other as far as they go together."""
        old, other = self[place], self[1 - place]
        assert isinstance(old, Belief)
        assert isinstance(other, Belief)
        slope = self.covariance / old.variance if old.variance else 0.0
        shrunk = max(slope**2 * (new.variance - old.variance), -0.9 * other.variance)
        other = other.after(slope * (new.mean - old.mean), shrunk)
        pair = (new, other) if place == 0 else (other, new)
        return State(*pair, slope * new.variance, True, self.by_flame)


class Dynamics:
    """One heat's blow, by one set of kinetics."""

    def __init__(self, history: History, kinetics: Kinetics, aim_pct: float) -> None:
        self.history, self.kinetics, self.aim_pct = history, kinetics, aim_pct

    def progress(self, time: float) -> float:
        if self.kinetics.clock == OXYGEN:
            return self.history.total(OXYGEN, time)
        blown_s = 60 * self.history.trace.work.minutes_on(time)
        return blown_s or self.history.total("blow_s", time)

    def unmelted_kg(self, time: float) -> float:
        """The coolant that is in the bath but has yet to chill it."""
        series, unmelted_kg = self.history.trace.totals.get("coolant_kg"), 0.0
        if series is None or not self.history.trace.work.times:
            return 0.0
        for place in reversed(range(bisect_right(series.times, time))):
            if (age_s := time - series.times[place]) > 12 * _MELTING_S:
                break
            added_kg = series.values[place] - (series.values[place - 1] if place else 0.0)
            unmelted_kg += added_kg * math.exp(-age_s / _MELTING_S)
        return unmelted_kg

    def stood_k(self, time: float) -> float:
        """What the bath has lost by standing since the oxygen first stopped."""
        trace = self.history.trace
        stops = [*trace.work.times[1:2], *trace.over.times[:1]]
        if not stops or time <= (stopped := min(stops)):
            return 0.0
        blown_min = trace.work.minutes_on(time) - trace.work.minutes_on(stopped)
        return _STANDING_K_PER_MIN * max((time - stopped) / 60 - blown_min - _GRACE_MIN, 0.0)

    def change(self, since: float, time: float, melted: bool = True) -> tuple[float, float]:
        """What has happened between two times: to the settled temperature, and to the progress.

        Unless `melted`, the coolant that had not yet melted at the first counts too.
        """
        kinetics, total = self.kinetics, self.history.total
        progress = self.progress(time) - self.progress(since)
        coolant_kg = total("coolant_kg", time) - total("coolant_kg", since)
        coolant_kg += 0.0 if melted else self.unmelted_kg(since)
        change_k = kinetics.warming_k * progress - kinetics.chill_k_per_kg * coolant_kg
        change_k -= self.stood_k(time) - self.stood_k(since)
        return change_k, progress + kinetics.coolant_progress_per_kg * coolant_kg

    def carried(self, state: State, since: float, time: float) -> State:
        change_k, progress = self.change(since, time)
        sizes = abs(self.kinetics.warming_k * progress), abs(change_k)
        return state._replace(
            settled=state.settled.after(change_k, (_CARRIED_ERROR * max(sizes)) ** 2),
            to_go=state.to_go.after(-progress, (_CARRIED_ERROR * progress) ** 2),
        )

    def said_by(self, quantity: Quantity, value: float, taken: float, time: float) -> float:
        """What a measurement says of the settled temperature, or the progress to go, at `time`."""
        change_k, progress = self.change(taken, time, melted=False)
        if quantity is TEMPERATURE:
            return value + change_k
        return self.kinetics.progress_to(value, self.aim_pct) - progress

    def temperature(self, state: State, time: float) -> Belief:
        return state.settled.after(self.kinetics.chill_k_per_kg * self.unmelted_kg(time))

    def carbon(self, to_go: Belief, unmelted_kg: float = 0.0) -> Belief:
        """On its logarithmic scale."""
        aim, margin = CARBON.level(self.aim_pct), to_go.margin
        low, middle, high = (
            self.kinetics.after(CARBON, aim, -to_go.mean - side, -unmelted_kg)
            for side in (-margin, 0.0, margin)
        )
        return Belief(middle, ((high - low) / (2 * Z90)) ** 2, to_go.verdict)

    def to_go(self, carbon: Belief) -> Belief:
        """The reverse of `carbon`."""
        middle, low, high = (
            self.kinetics.progress_to(c, self.aim_pct) for c in CARBON.values(carbon)
        )
        return Belief(middle, ((high - low) / (2 * Z90)) ** 2, carbon.verdict)

    def gas_logit(self, time: float) -> tuple[float, float] | None:
        """How far the carbon in the off-gas has fallen from its plateau, and when that was read."""
        trace, stay = self.history.trace, self.history.stay
        lines = [trace.levels[gas] for gas in GASES if gas in trace.levels]
        if not (lines and trace.work.times) or any(stay.verdict(gas)[0] for gas in GASES):
            return None
        # An analyser that reads 0 as soon as the lance closes says nothing of the bath.
        began, *stops = trace.work.times[:2]
        read = min([time, *(stop - 1 for stop in stops)])

        def mean(until: float, span_s: float) -> float:
            return sum([line.at(until - span_s * n / 4) for line in lines for n in range(4)]) / 4

        plateau = (began + _PLATEAU_S * n for n in range(4, int((read - began) / _PLATEAU_S)))
        peak = max((mean(until, _PLATEAU_S) for until in plateau), default=0.0)
        share = mean(read, _GAS_WINDOW_S) / peak if peak > 0 else 1.0
        late = self.progress(read) > self.kinetics.usual_end - 2 * self.kinetics.reach
        if not (late and 0 < share < _GAS_SHARES[1]):
            return None
        share = max(share, _GAS_SHARES[0])
        return math.log(share / (1 - share)), read

    def by_offgas(self, fit: Offgas, time: float) -> float | None:
        if (found := self.gas_logit(time)) is None:
            return None
        to_reference = fit.offset + fit.slope * found[0] - self.change(found[1], time, False)[1]
        return to_reference + self.kinetics.progress_to(
            REFERENCE_BLOW["aim_carbon_pct"], self.aim_pct
        )

    def in_blow(self, time: float) -> Iterator[tuple[Quantity, Dip]]:
        """The probes that were taken before the oxygen stopped, and near enough to its end."""
        trace, furthest = self.history.trace, 2 * FURTHEST_REACHES * self.kinetics.reach
        stay = self.history.stay
        for quantity, dips in ((TEMPERATURE, trace.dips), (CARBON, trace.samples)):
            for dip in dips:
                blown = self.progress(dip.time)
                near = blown > self.kinetics.usual_end - furthest
                # A value that stood in the tag when the blow was joined is of unknown age.
                fresh = not stay.joined or dip.time > stay.began + INSTANT_S
                if dip.time <= time and not dip.final and near and fresh and dip.verdict.good:
                    yield quantity, dip

    def observed(
        self, state: State, scatter: BlowScatter, time: float, flame: Glimpse | None, trust: Verdict
    ) -> State:
        """`state` is by the charge. `trust` is in the kinetics, which all the rest go through."""
        if flame:
            state = self._with_flame(state, scatter, time, flame)
        if (
            not state.by_flame
            and scatter.offgas
            and (to_go := self.by_offgas(scatter.offgas, time)) is not None
        ):
            noise = Noise.of_sensor(scatter.offgas.variance)
            state = state.with_one(1, noise.weigh(state.to_go, to_go)[0])
        for quantity, dip in self.in_blow(time):
            place = int(quantity is CARBON)
            state = self.probed(state, quantity, dip, time, scatter.probe[place], trust)
        return state

    def probed(
        self,
        state: State,
        quantity: Quantity,
        dip: Dip,
        time: float,
        variance: float,
        trust: Verdict = GOOD,
    ) -> State:
        place = int(quantity is CARBON)
        prior = state.to_go if place else state.settled
        said = self.said_by(quantity, dip.value, dip.time, time)
        weighed, surprise = Noise.of_sensor(variance).weigh(prior, said)[0], said - prior.mean
        conflict, doubt = abs(surprise) > _CONFLICT_SD * math.sqrt(prior.variance + variance), GOOD
        if prior.verdict.cause in _NO_OPINION:
            weighed = Belief(said, variance)
            conflict &= not prior.verdict.bad and prior.verdict.cause is not Cause.UNFITTED_MODEL
        if conflict:
            doubt = unlikely(dip, surprise, "Nm³" if place else "K")
            weighed = weighed.covering(Belief(said, variance))
        return state.with_one(place, weighed.given(dip.verdict, doubt, trust))

    def _with_flame(self, state: State, scatter: BlowScatter, time: float, flame: Glimpse) -> State:
        """Its networks have seen the charge and the off-gas too, so it replaces them if surer."""
        change_k, progress = self.change(flame.time, time, melted=False)
        to_go = self.to_go(flame.carbon).after(-progress)
        far = clip(to_go.mean / self.kinetics.reach - 1, 0.0, math.inf)
        seen = (flame.temperature.after(change_k), to_go)
        drifts = (self.kinetics.scatter[TEMPERATURE.name], _CARRIED_ERROR * self.kinetics.reach)
        for place, (belief, drift) in enumerate(zip(seen, drifts, strict=True)):
            prior = state.to_go if place else state.settled
            own = (
                max(belief.variance - scatter.last[place], belief.variance / 4) + (far * drift) ** 2
            )
            if (belief.verdict.quality, own) < (
                prior.verdict.quality,
                prior.variance,
            ) or prior.verdict.bad:
                new = Belief(belief.mean, own, belief.verdict)
                # What the charge says of how the two go together must not move the flame's word.
                shared = 0.0 if state.by_flame else state.covariance
                state = state._replace(covariance=shared, by_flame=True).with_one(place, new)
        return state
