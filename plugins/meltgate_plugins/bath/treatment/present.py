"""A ladle's temperature now, and whether its inputs can be believed."""

import math

from meltgate.api import GOOD, Cause, Verdict, worst
from meltgate_plugins.bath import checks
from meltgate_plugins.bath.balance import Moment
from meltgate_plugins.bath.belief import TEMPERATURE, Belief
from meltgate_plugins.bath.filter import Anchor, unlikely
from meltgate_plugins.bath.forecast import GRACE_MIN, Plan
from meltgate_plugins.bath.history import INSTANT_S
from meltgate_plugins.bath.quality import OLDEST_PROBE_MIN, Rule
from meltgate_plugins.bath.sensors import LOSSES, NEXT_PROBE
from meltgate_plugins.bath.treatment.course import FINAL, Course

_HOTTEST_LADLE_C = 1750.0
_OF_THE_MODEL = (Cause.NO_SKILL, Cause.DRIFT)
_FALSE_DIP_K = 30.0
_SURPRISING_MARGINS = 2.5


class Present(Course):
    def leaving(self, time: float, arrival: Belief | None = None) -> Belief:
        return self._now(time, self.track.count(time), arrival)[0]

    def before_probe(self, time: float, arrival: Belief | None = None) -> Belief:
        """What stood just before a probe at this time."""
        before = self._now(time, self.track.count(time - INSTANT_S), arrival)[0]
        named = before.verdict == self._no_probe() != self._no_probe(time)
        return before._replace(verdict=self._no_probe(time)) if named else before

    def _now(
        self, time: float, count: int, arrival: Belief | None
    ) -> tuple[Belief, Verdict, Moment]:
        """The temperature, the verdict on its inputs alone, and the balance that carried it."""
        track = self.track
        anchor, moment = track.anchor(count), track.at(time)
        finished = self._finished(time, count)
        inputs = self._of_inputs(anchor, moment, count, finished is not None)
        if not anchor.probes and finished is not None and FINAL in self.model.sensors:
            now = self.checked(FINAL, self.row(time, FINAL, final=True), final=True)
            late = Rule.OLD_PROBE() if time - finished > 60 * GRACE_MIN else GOOD
            health = self.memory.verdict(self.key, self.history.stay.began)
            return (
                now.given(self._no_probe() if self.model.balanced else GOOD, late, health),
                inputs,
                moment,
            )
        if not anchor.probes:
            return (
                self._unprobed(anchor, moment, arrival, inputs),
                worst(inputs, self._no_probe()),
                moment,
            )
        if arrival and arrival.verdict.good and anchor.probes == 1:
            inputs = worst(inputs, self._against_arrival(anchor, count, arrival))
        now = self._by_filter(anchor, count, moment)
        measured = count and self.history.trace.dips[count - 1].final
        unmeasured = FINAL in self.model.sensors and not measured
        if unmeasured and finished is not None and anchor.moment.time <= finished:
            now = self._with_final_totals(now, anchor, moment, finished)
        if now.mean > _HOTTEST_LADLE_C or not TEMPERATURE.possible(now.mean):
            now = now.given(Rule.IMPOSSIBLE_END(value=now.mean))
        if now.mean > _HOTTEST_LADLE_C:
            # A meter has gone wild, so the last probe is the better guess.
            now = now._replace(mean=anchor.temperature_c).covering(now)
        return Belief(now.mean, now.variance, worst(inputs, now.verdict)), inputs, moment

    def _by_filter(self, anchor: Anchor, count: int, moment: Moment) -> Belief:
        question = self._next_probe_question(moment.time, count)
        answer = self.ask(NEXT_PROBE, question)
        now, shortest_min = answer.belief, self.model.practice.shortest_wait_min
        waited_min = question.row.get("minutes", moment.minutes - anchor.moment.minutes)
        if isinstance(waited_min, float) and waited_min < shortest_min:
            # No probe has taught the network about so short a wait: it fades in from the filter.
            now = now.after((waited_min / shortest_min - 1) * (now.mean - question.base))
        if self.model.sensors[LOSSES].encoding and not self.model.knows_course(LOSSES):
            return self._with_losses(now, anchor, count, moment)
        return now

    def _unprobed(
        self, anchor: Anchor, moment: Moment, arrival: Belief | None, inputs: Verdict
    ) -> Belief:
        track, stay = self.track, self.history.stay
        if arrival and not arrival.verdict.bad:
            gained = track.noise.gained(anchor.moment, moment)
            unseen = Rule.UNPROBED() if stay.joined else GOOD
            own = self.model.sensors[NEXT_PROBE].ceiling
            return arrival.after(moment.change_k, gained, inputs, own, unseen)
        if not (self.model.own.kind and self.model.practice.arrival_spread_k < 100):
            return Belief.unknown(worst(inputs, Rule.NEVER_MEASURED(heat=stay.heat)))
        return track.carried(anchor, moment).given(inputs, self._no_probe())

    def _no_probe(self, before: float = math.inf) -> Verdict:
        """Why no probe has been believed."""
        stay, track = self.history.stay, self.track
        for signal in ("start_temperature_c", "probe_temperature_c"):
            value = stay.number(signal)
            if value and not TEMPERATURE.possible(value) and stay.values[signal].time < before:
                return Rule.NOT_LIQUID(signal=signal, value=value)
        first = track.anchor(min(track.count(before - INSTANT_S), 1))
        return first.level.verdict if first.refused else Rule.UNPROBED()

    def _against_arrival(self, anchor: Anchor, count: int, arrival: Belief) -> Verdict:
        surprise_k = anchor.levels_c[0] - arrival.mean
        margin_k = arrival.after(0.0, self.track.noise.probe).margin
        if abs(surprise_k) > max(_SURPRISING_MARGINS * margin_k, _FALSE_DIP_K):
            return unlikely(self.history.trace.dips[count - 1], surprise_k)
        return GOOD

    def _with_losses(self, now: Belief, anchor: Anchor, count: int, moment: Moment) -> Belief:
        """A heat table shows only a whole stay's loss beyond the balance. Share it out by time."""
        plan = self._plan(moment) if self._finished(moment.time, count) is None else None
        question = self._losses_question(
            anchor, count, moment, plan or Plan(Belief(0.0), moment.amounts)
        )
        answer = self.judged(LOSSES, question)
        whole_min = (
            moment.minutes + (plan.minutes.mean if plan else 0.0) - self._first().moment.minutes
        )
        share = (moment.minutes - anchor.moment.minutes) / whole_min if whole_min > 0 else 0.0
        doubt = answer.belief.verdict if answer.belief.verdict.cause not in _OF_THE_MODEL else GOOD
        return now.after(share * (answer.belief.mean - answer.base), 0.0, doubt)

    def _with_final_totals(
        self, now: Belief, anchor: Anchor, moment: Moment, finished: float
    ) -> Belief:
        """The end point's network is one more observation, unless later probes know better."""
        row = self.row(moment.time, FINAL, final=True)
        network = self.checked(FINAL, row, final=True)
        if (stood_min := (moment.time - finished) / 60 - GRACE_MIN) > 0:
            cooled_k = moment.change_k - self.track.at(moment.time - 60 * stood_min).change_k
            network = network.after(cooled_k, (cooled_k / 3) ** 2)
        if anchor.probes > 1 and now.variance < network.variance and now.verdict.good:
            return now
        return self.agreed(network, now)

    def _of_inputs(self, anchor: Anchor, moment: Moment, count: int, final: bool) -> Verdict:
        history = self.history
        old = (moment.time - anchor.moment.time) / 60 > OLDEST_PROBE_MIN
        return worst(
            checks.of_readings(history.stay, self.model.balance.counted | {"treatment_min"}),
            checks.of_gaps(history, anchor.moment.time if anchor.probes else -math.inf),
            self._of_values(anchor, moment, final),
            anchor.level.verdict,
            self.setting.verdict,
            self.memory.verdict(self.key, history.stay.began),
            Rule.OLD_PROBE() if old else GOOD,
        )

    def _of_values(self, anchor: Anchor, moment: Moment, final: bool) -> Verdict:
        model, ignored = self.model, self.settings.tracker.ignored_totals
        mass_t, amounts = self.setting.steel.mass_t, moment.amounts
        values = {**amounts, "steel_t": mass_t} if mass_t else amounts
        weighed = model.balance.signals is None or "steel_t" not in model.balance.counted or mass_t
        return worst(
            checks.of_values(model.own.details.limits, values, values, False),
            checks.of_course(self.history, model, anchor.moment, moment, final, ignored),
            GOOD if weighed else Rule.MISSING(signal="steel_t"),
        )
