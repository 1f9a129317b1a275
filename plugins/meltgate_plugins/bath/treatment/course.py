"""A ladle's stay so far and as planned, and what the networks are asked about it."""

from bisect import bisect_right

from meltgate_plugins.bath import features
from meltgate_plugins.bath.balance import Moment
from meltgate_plugins.bath.belief import TEMPERATURE, Z90, Belief
from meltgate_plugins.bath.encoding import Row
from meltgate_plugins.bath.features import Mixing
from meltgate_plugins.bath.filter import Anchor, Track
from meltgate_plugins.bath.forecast import Forecaster, Plan
from meltgate_plugins.bath.history import INSTANT_S, Values
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import LOSSES, NEXT_PROBE, Question, usual

FINAL, USUAL = TEMPERATURE.final, usual(TEMPERATURE.final)


class Course(Forecaster):
    _track: Track | None = None

    @property
    def track(self) -> Track:
        model, track = self.model, self._track
        steel = model.balance.steel(self.setting.steel)
        if track is None or track.revision != self.history.revision or track.steel != steel:
            track = Track(
                self.history, model.balance, model.noise(self.settings), model.arrival, steel
            )
            self._track = track
            self._probed: dict[int, Mixing] = {}
            self._rows: dict[int, dict[str, float]] = {}
            self._foreseen: dict[int, Question] = {}
        return track

    def _first(self) -> Anchor:
        """After the first probe that was believed."""
        track = self.track
        return next(
            a for n in range(1, len(self.history.trace.dips) + 1) if (a := track.anchor(n)).probes
        )

    def _finished(self, time: float, count: int) -> float | None:
        """A final probe that is not among the first `count` says nothing yet."""
        dips = self.history.trace.dips
        unseen = count < len(dips) and dips[count].time <= time
        return self.history.finished(
            dips[count].time - INSTANT_S / 2
            if unseen and dips[count].final and self.history.trace.over.on_since(time) is None
            else time
        )

    def _plan(self, moment: Moment) -> Plan:
        minutes, times = self._minutes_left(moment.minutes), self.settings.ladle.times
        minutes = minutes.given(self.history.stay.verdict("treatment_min"))
        if self.history.stay.joined:
            minutes = minutes.given(Rule.LASTING_GAP())
        elif (
            planned := self.setting.planned_min
        ) and moment.minutes > planned.mean + times.overdue_min:
            minutes = minutes.given(
                Rule.OVERDUE(heat=self.history.stay.heat, minutes=times.overdue_min)
            )
        share = minutes.mean / (minutes.mean + moment.minutes) if minutes.mean else 0.0
        return Plan(minutes, self.planned(moment.time, moment.amounts, minutes.mean, share), share)

    def _minutes_left(self, gone_min: float) -> Belief:
        """By the plan; else as for the stays in training that lasted at least this long."""
        times, stays_min = self.settings.ladle.times, self.model.practice.stays_min
        planned = self.setting.planned_min
        if planned is None and stays_min:
            longer = list(stays_min[bisect_right(stays_min, gone_min) :])
            longer = (
                longer
                if len(longer) > 4
                else [gone_min + m - stays_min[-6] for m in stays_min[-5:]]
            )
            middle = longer[len(longer) // 2]
            reach = sorted(abs(minutes - middle) for minutes in longer)[(9 * len(longer) - 1) // 10]
            return Belief(middle - gone_min, (reach / Z90) ** 2)
        if planned is None:
            leg = f"{self.model.unit.stage}_min"
            guess = getattr(times, leg, self.model.balance.usual_min)
            planned = Belief(guess, 0.0, Rule.GUESSED_PLAN(signal=f"planned_{leg}"))
        return Belief(max(planned.mean - gone_min, 0.0), times.spread_min**2, planned.verdict)

    def _end_change_k(self, moment: Moment, plan: Plan) -> float:
        minutes = moment.minutes + plan.minutes.mean
        return self.model.balance.change_k(plan.amounts, minutes, self.track.steel)

    def _next_probe_question(self, time: float, count: int) -> Question:
        track, dips = self.track, self.history.trace.dips
        at_dip = count < len(dips) and dips[count].time == time
        if at_dip and count in self._foreseen:
            return self._foreseen[count]
        anchor, moment = track.anchor(count), track.settled(time) if at_dip else track.at(time)
        row: Row = {}
        if self.model.knows_course(NEXT_PROBE):
            # Hardly anyone probes under the arc, so the network knows nothing of that time. What
            # it adds stands still until the arc ends, and the balance alone raises the temperature.
            lit = self.history.trace.arc.on_since(time)
            until = time if lit is None else max(lit, anchor.moment.time)
            mixing = (
                self._mixing(count + 1, time)
                if at_dip and until == time
                else Mixing.at(until, track)
            )
            probed = self._mixing(count, anchor.moment.time)
            row = features.between_probes(
                self.history.trace.recent, anchor, probed, mixing, self.model.watched
            )
        question = Question(
            row, anchor.level.mean + moment.change_k, features.doubts(track, anchor, moment)
        )
        if at_dip:
            self._foreseen[count] = question
        return question

    def _losses_question(self, anchor: Anchor, count: int, moment: Moment, plan: Plan) -> Question:
        """The network sees the plan, and neither a lever nor its twin beyond the last probe."""
        model, end_k = self.model, self._end_change_k(moment, plan)
        minutes = moment.minutes + plan.minutes.mean
        row: Values = {}
        if model.sensors[LOSSES].encoding or model.training:
            since = anchor if model.knows_course(LOSSES) else self._first()
            row = self.row(moment.time, LOSSES)
            row |= self._course(count) if model.knows_course(LOSSES) else {}
            row |= features.of_plan(since, minutes, plan.amounts, model.balance.to_come)
        ending = anchor.moment._replace(minutes=minutes)
        return Question(row, anchor.level.mean + end_k, features.doubts(self.track, anchor, ending))

    def _usual_row(self, time: float, count: int) -> Values:
        row = self.row(time, USUAL)
        if self.model.knows_course(USUAL) and self.track.anchor(count).probes:
            row |= self._course(count)
        return row

    def _course(self, count: int) -> dict[str, float]:
        """How the stay had gone by its last probe."""
        track = self.track
        if count not in self._rows:
            anchor = track.anchor(count)
            probed = self._mixing(count, anchor.moment.time)
            self._rows[count] = features.between_probes(
                self.history.trace.recent, anchor, probed, probed, self.model.watched
            )
        return self._rows[count]

    def _mixing(self, count: int, time: float) -> Mixing:
        if count not in self._probed or self._probed[count].moment.time != time:
            self._probed[count] = Mixing.at(time, self.track)
        return self._probed[count]
