"""A ladle's temperature when it leaves, and what its levers can still do about it."""

from meltgate.api import PHASE, worst
from meltgate_plugins.bath.balance import Moment
from meltgate_plugins.bath.belief import Z90, Belief, clip
from meltgate_plugins.bath.filter import Anchor
from meltgate_plugins.bath.forecast import Effect, Forecast, Plan
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.sensors import LOSSES, NEXT_PROBE
from meltgate_plugins.bath.settings import Limits
from meltgate_plugins.bath.treatment.course import USUAL
from meltgate_plugins.bath.treatment.present import Present
from meltgate_plugins.bath.units import Amounts, Steel

_LAST_ARC_MIN = 5.0
"""A stay that is out of time can always be stretched by this much."""
_DRAINING_K_PER_MIN = 0.3
"""The doubt about how much faster a ladle cools as it empties, which no probe shows."""


class Ending(Present):
    def forecast(
        self, time: float, arrival: Belief | None = None, count: int | None = None
    ) -> Forecast:
        """From the first `count` dips, which by default are all that had been taken."""
        track, model = self.track, self.model
        count = track.count(time) if count is None else count
        now, inputs, moment = self._now(time, count, arrival)
        anchor, finished = track.anchor(count), self._finished(time, count) is not None
        waterfall = self._waterfall(anchor, moment, now)
        if model.unit.tundish:
            tundish = now.after(track.tundish_k(moment), 0.0, model.fitted)
            now = now.after(0.0, (_DRAINING_K_PER_MIN * moment.minutes) ** 2)
            return Forecast(now, now, now, Plan(Belief(0.0), moment.amounts), {}, tundish=tundish)
        plan = Plan(Belief(0.0), moment.amounts) if finished else self._plan(moment)
        levers = ladle_levers(
            model, self.settings.ladle.limits, track.steel, moment.amounts, plan.minutes.mean
        )
        if finished:
            return Forecast(now, now, now, plan, levers, waterfall, finished=True)
        phase = self.history.stay.verdict(PHASE)
        no_action = self._unsteered(now, anchor, count, moment, plan).given(phase)
        if not (anchor.probes or model.balanced):
            inputs = self.memory.verdict(self.key, self.history.stay.began)
        end = self._end(time, count, no_action, levers, plan).given(inputs, phase)
        cooling = model.practice.cooling_k_per_min
        return Forecast(now, end, no_action, plan, levers, waterfall, cooling_k_per_min=cooling)

    def _unsteered(
        self, now: Belief, anchor: Anchor, count: int, moment: Moment, plan: Plan
    ) -> Belief:
        """The end temperature if no more of any lever is given."""
        model, practice, minutes = self.model, self.model.practice, plan.minutes
        assumed = (
            minutes.variance * practice.cooling_k_per_min**2
            + plan.unknown * practice.additions_k**2
        )
        if not anchor.probes:
            change_k = self._end_change_k(moment, plan) - moment.change_k
            variance = practice.spread_k**2 * minutes.mean / model.balance.usual_min + assumed
            return now.after(change_k, variance, minutes.verdict, model.fitted)
        answer = self.judged(LOSSES, self._losses_question(anchor, count, moment, plan))
        by_balance_c = anchor.level.mean + moment.change_k
        since = anchor if model.knows_course(LOSSES) else self._first()
        whole_min = moment.minutes + minutes.mean - since.moment.minutes
        share = minutes.mean / whole_min if whole_min > 0 else 0.0
        # What the networks add at the end takes over from what they add now, as the end draws near.
        added_k = answer.belief.mean - answer.base
        if model.knows_course(LOSSES) or model.sensors[NEXT_PROBE].encoding:
            added_k -= now.mean - by_balance_c
        mean = now.mean + answer.base - by_balance_c + share * added_k
        variance = max(answer.belief.variance, now.variance) + assumed
        return Belief(mean, variance, worst(now.verdict, minutes.verdict, answer.belief.verdict))

    def _end(
        self, time: float, count: int, no_action: Belief, levers: dict[str, Effect], plan: Plan
    ) -> Belief:
        """What will probably happen."""
        if any(dip.final for dip in self.history.trace.dips[:count]):
            return no_action  # It is being treated again, which no usual heat is.
        reaches_k = [0.0, *(lever.reach_k for lever in levers.values())]
        if USUAL in self.model.sensors:
            usual_end = self.checked(USUAL, self._usual_row(time, count))
            return self.within_reach(usual_end, no_action, (min(reaches_k), max(reaches_k)))
        low_k, usual_k, high_k = (plan.unknown * k for k in self.model.practice.steering_k)
        if aim_c := self.history.level("aim_temperature_c", time):
            steered_k = clip(aim_c - no_action.mean, min(reaches_k), max(reaches_k))
            return no_action.after(steered_k, 0.0, self.history.stay.verdict("aim_temperature_c"))
        return no_action.after(usual_k, ((high_k - low_k) / 2 / Z90) ** 2)

    def _waterfall(self, anchor: Anchor, moment: Moment, now: Belief) -> tuple[float, ...]:
        balance = self.model.balance
        first = self._first() if anchor.probes else anchor
        then, weights = first.moment, balance.coefficients
        heating_k = moment.heating_k - then.heating_k
        added = ((name, q - then.terms.get(name, 0.0)) for name, q in moment.terms.items())
        additions_k = sum([weights[name] * q for name, q in added if name in balance.additions])
        change_k = moment.change_k - then.change_k
        start_c = first.first_c if anchor.probes else now.mean - change_k
        return start_c, heating_k, additions_k, change_k - heating_k - additions_k


def ladle_levers(
    model: Model, limits: Limits, steel: Steel, given: Amounts, minutes: float
) -> dict[str, Effect]:
    """By signal, with `minutes` of the stay left."""
    balance, found = model.balance, {}
    for signal, lever in balance.levers.items():
        kwh = balance.kwh(steel) if signal == balance.energy else 1.0
        room = getattr(limits, lever.limit) * steel.mass_t / kwh - given.get(signal, 0.0)
        if signal == balance.energy:
            power = max(limits.arc_kw_per_t * steel.mass_t / 60 / kwh, balance.power_per_min or 0.0)
            room = min(room, power * max(minutes, _LAST_ARC_MIN))
        found[signal] = Effect(
            balance.gain(signal, given, steel), max(room, 0.0), model.lever_verdict(signal)
        )
    return found
