"""A stay that is over: how the advice would have done, and what it can teach."""

import math
from collections.abc import Iterator

from meltgate.api import worst
from meltgate_plugins.bath import checks
from meltgate_plugins.bath.balance import Moment
from meltgate_plugins.bath.belief import TEMPERATURE, Belief, clip
from meltgate_plugins.bath.forecast import Example, Plan
from meltgate_plugins.bath.history import INSTANT_S, Dip
from meltgate_plugins.bath.memory import Outcome
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import LOSSES, NEXT_PROBE, Question
from meltgate_plugins.bath.treatment.course import FINAL, USUAL
from meltgate_plugins.bath.treatment.ending import Ending

_BIAS_CLIP_K = 8.0


class Treatment(Ending):
    def result(self, quantity: object = TEMPERATURE) -> Dip | None:
        """A last dip that was not believed is no result."""
        found = super().result() if quantity is TEMPERATURE else None
        if found is None:
            return None
        track, count = self.track, self.history.trace.dips.index(found) + 1
        if track.anchor(count).probes > track.anchor(count - 1).probes or not self.by_order:
            return found
        return self.history.trace.dips[count - 2] if track.anchor(count).probes > 1 else None

    def decisions(self) -> list[float]:
        result, dips = self._last_probe(), self.history.trace.dips
        return [dip.time for dip in dips if result and dip.time < result.time]

    def in_hindsight(self, time: float) -> dict[str, tuple[Belief, float]]:
        track, balance, result = self.track, self.model.balance, self._last_probe()
        if result is None or result.time < time:
            return {}
        count = track.count(time)
        anchor, moment, last = track.anchor(count), track.at(time), track.at(result.time)
        inputs = self._of_inputs(anchor, moment, count, False)
        used = {
            s: self.history.total(s, result.time) - self.history.total(s, time)
            for s in balance.levers
        }
        gains = {s: balance.gain(s, moment.amounts, track.steel) for s in balance.levers}
        plan = self._real_plan(moment, last)
        limits = self.model.own.details.limits
        later = checks.of_values(limits, self.row(result.time, final=True), balance.to_come, True)
        if not anchor.probes:
            inputs = worst(inputs, self._no_probe())
            end = self._unsteered(track.carried(anchor, moment), anchor, count, moment, plan)
        else:
            end = self.judged(LOSSES, self._losses_question(anchor, count, moment, plan)).belief
        found = {}
        for signal, gain in gains.items():
            others_k = sum([gains[other] * used[other] for other in gains if other != signal])
            verdict = worst(inputs, later, end.verdict, self.model.lever_verdict(signal))
            amount = (result.value - end.mean - others_k) / gain
            found[signal] = Belief(amount, end.variance / gain**2, verdict), used[signal]
        return found

    def examples(self) -> Iterator[Example]:
        track, dips, last = self.track, self.history.trace.dips, self._last_probe()
        counts = [n for n in range(1, len(dips) + 1) if track.anchor(n).probes]
        seen = [n for n in counts if not self.history.gap_since(dips[n - 1].time)]
        foreseen = [
            (self._next_probe_question(dips[n].time, n), track.ladle_c(dips[n]))
            for n in seen
            if n < len(dips) and track.anchor(n + 1).probes > track.anchor(n).probes
        ]
        yield Example(NEXT_PROBE, list(foreseen))
        if self.model.unit.tundish:
            return
        decided = [n for n in seen if last and dips[n - 1].time < last.time]
        if not self.model.knows_course(LOSSES):
            decided = decided[:1]
        yield Example(LOSSES, [self._losses_example(n, last) for n in decided if last])
        result = self.result()
        before = [n for n in counts if not result or dips[n - 1].time < result.time]
        if not self.model.knows_course(USUAL):
            before = before[:1]
        rows = [self._usual_row(dips[n - 1].time, n) for n in before]
        if not (rows or self.model.balanced):
            rows = [self.row(self.history.stay.began + 60, USUAL)]
        ended = result.time - INSTANT_S if result else math.inf
        yield from self.end_point_examples(rows, self.row(ended, FINAL, final=True))

    def outcome(self) -> tuple[Outcome, bool]:
        track, dips, history = self.track, self.history.trace.dips, self.history
        anchors = [track.anchor(count) for count in range(len(dips) + 1)]
        last, result = anchors[-1], self.result()
        if not last.probes:
            return Outcome(history.stay.began), True
        surprises_k = [
            after.surprises_k[0]
            for before, after, dip in zip(anchors, anchors[1:], dips, strict=False)
            if after.probes > before.probes > 0 and not history.gap_since(before.moment.time)
        ]
        missed, errors, sound = 0, {}, not checks.of_gaps(history, math.inf)[0]
        if surprises_k and not self.model.unit.tundish:
            missed = self.side_missed(self.missed_k())
        if result and last.refused:
            missed = 1 if result.value > track.carried(last, track.at(result.time)).mean else -1
        if final := result or self._last_probe():
            count = track.count(final.time) - 1
            sound &= self._of_values(track.anchor(count), track.at(final.time), True).good
        if result:
            end = self.forecast(result.time, count=count).end
            errors = {} if end.verdict.bad else {FINAL: end.mean - result.value}
            sound &= end.verdict.cause is not Rule.UNLIKE_TRAINING.cause
        heater = self.model.balance.heater
        outcome = Outcome(
            last.moment.time,
            last.probe_c if last.probes > 1 or result else None,
            tuple(dip.value for dip in dips),
            bool(heater and history.total(heater, math.inf)),
            bias_k=sum([clip(k, -_BIAS_CLIP_K, _BIAS_CLIP_K) for k in surprises_k])
            / (len(surprises_k) or 1),
            missed=missed,
            errors=errors,
        )
        return outcome, sound

    def missed_k(self) -> float:
        """The last probe less what the balance makes of the first."""
        track = self.track
        last = track.anchor(len(self.history.trace.dips))
        return last.levels_c[0] - self._first().level.mean

    def disagreement_k(self) -> float | None:
        result = self.result()
        if (
            result is None
            or (anchor := self.track.anchor(count := self.track.count(result.time) - 1)).probes != 1
        ):
            return None
        moment = self.track.at(result.time)
        network = self.checked(
            FINAL, self.row(result.time - INSTANT_S, FINAL, final=True), final=True
        )
        return network.mean - self._by_filter(anchor, count, moment).mean

    def between_probes(self, count: int, share: float) -> tuple[Question, float]:
        """A moment in the wait for a dip, with its share of what the balance then missed.

        The tag is served all the time, but probes come at set points of the work. With these alone
        a network would be free to say anything in between.
        """
        before, dip = self.history.trace.dips[count - 1 : count + 1]
        missed_k = dip.value - self._next_probe_question(dip.time, count).base
        question = self._next_probe_question(before.time + share * (dip.time - before.time), count)
        waited_min = question.row["minutes"]
        assert isinstance(waited_min, float)
        return question, question.base + missed_k * 60 * waited_min / (dip.time - before.time)

    def _last_probe(self) -> Dip | None:
        """The result; failing that, the last probe that was believed, if it is not the first."""
        track, dips = self.track, self.history.trace.dips
        if result := self.result():
            return result
        for count in range(len(dips), 1, -1):
            if track.anchor(count).probes > track.anchor(count - 1).probes > 0:
                return dips[count - 1]
        return None

    def _real_plan(self, moment: Moment, last: Moment) -> Plan:
        """The time and the additions that followed, with the levers and their twins left as is."""
        later = {s: last.amounts[s] for s in self.model.balance.to_come if s in last.amounts}
        return Plan(Belief(last.minutes - moment.minutes), moment.amounts | later)

    def _losses_example(self, count: int, last: Dip) -> tuple[Question, float | None]:
        """The result, less what the levers did for it."""
        track = self.track
        anchor, end = track.anchor(count), track.at(last.time)
        moment = anchor.moment
        plan = self._real_plan(moment, end)
        steered_k = end.change_k - self._end_change_k(moment, plan)
        return self._losses_question(anchor, count, moment, plan), last.value - steered_k
