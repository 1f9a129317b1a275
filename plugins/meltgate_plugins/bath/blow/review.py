"""A blow that is over: how the advice would have done, and what it can teach."""

import math
from collections.abc import Iterator

from meltgate.api import worst
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Belief
from meltgate_plugins.bath.blow.charge import LEAST_HOT_METAL_KG
from meltgate_plugins.bath.blow.ending import Ending
from meltgate_plugins.bath.forecast import Example
from meltgate_plugins.bath.history import INSTANT_S, Dip
from meltgate_plugins.bath.memory import Outcome
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import (
    LOSSES,
    OXYGEN_DEMAND,
    Question,
    at_stop,
    usual,
)
from meltgate_plugins.bath.units import Amounts
from meltgate_plugins.bath.units.converter import (
    AIM_CARBON,
    OXYGEN,
)


class Blow(Ending):
    def ended(self) -> float:
        """Just before the first final probe."""
        dips = (self.result(quantity) for quantity in QUANTITIES)
        return min((dip.time - INSTANT_S for dip in dips if dip), default=math.inf)

    def decisions(self) -> list[float]:
        result = self.result()
        probes = (dip.time for dip in self.history.trace.dips if result and dip.time < result.time)
        return [self.charged(), *probes]

    def in_hindsight(self, time: float) -> dict[str, tuple[Belief, float]]:
        result, model, total = self.result(), self.model, self.history.total
        if result is None or not model.balanced:
            return {}
        ended = self.ended()
        amounts, inputs = self.charge(ended, reached=True)
        if amounts["hot_metal_kg"] < LEAST_HOT_METAL_KG:
            return {}
        dynamics = self.dynamics(amounts[AIM_CARBON])
        if any(dynamics.in_blow(time)) and model.own.details.scatter:
            # As live, the coolant counts on the oxygen to the carbon, not on what was blown.
            state = self._filtered(dynamics, time)
            later_kg = total("coolant_kg", ended) - total("coolant_kg", time)
            chill_k = later_kg * model.balance.gain("coolant_kg", amounts, self._steel())
            end = self._at_aim(dynamics, state, time, inputs).after(chill_k)
            cold_k = end._replace(mean=result.value - end.mean)
            short = {OXYGEN: state.to_go.after(-dynamics.change(time, ended)[1])}
        else:
            cold_k, short = self._by_charge_in_hindsight(amounts, ended, result.value)
        found = {}
        for signal in model.balance.levers:
            used = amounts.get(signal, 0.0) - (total(signal, time) if signal != "scrap_kg" else 0.0)
            gain = model.balance.gain(signal, amounts, self._steel())
            verdict = worst(inputs, cold_k.verdict, self.model.lever_verdict(signal))
            if signal != "scrap_kg" or time <= self.charged():
                found[signal] = (
                    Belief(used + cold_k.mean / gain, cold_k.variance / gain**2, verdict),
                    used,
                )
        if OXYGEN in short and dynamics.kinetics.clock == OXYGEN and total(OXYGEN, ended):
            used = total(OXYGEN, ended) - total(OXYGEN, time)
            found[OXYGEN] = (
                short[OXYGEN].after(used, 0.0, inputs, self.model.lever_verdict(OXYGEN)),
                used,
            )
        return found

    def examples(self) -> Iterator[Example]:
        result, sample, model = self.result(), self.result(CARBON), self.model
        ended = self.ended()
        final_row = self.row(ended, TEMPERATURE.final, final=True)
        yield from self.end_point_examples(
            [self.row(self.charged(), usual(TEMPERATURE.final))], final_row
        )
        yield from self.flame.examples(self) if self.flame else ()
        amounts = self.charge(ended, reached=True)[0]
        if amounts["hot_metal_kg"] < LEAST_HOT_METAL_KG or not model.balanced:
            return
        yield Example(LOSSES, [(self._losses_question(amounts, ended), result and result.value)])
        if model.own.details.oxygen:
            blown = self.history.total(OXYGEN, ended) if result else 0.0
            yield Example(OXYGEN_DEMAND, [(self._oxygen_question(amounts, ended), blown or None)])
        if (
            model.own.details.scatter
            and not model.training
            and self.history.trace.work.times
            and ended < math.inf
        ):
            yield from self._stop_examples(ended, result, sample)

    def outcome(self) -> tuple[Outcome, bool]:
        result, history = self.result(), self.history
        if result is None:
            return Outcome(history.stay.began), True
        ended = self.ended()
        forecast, (amounts, inputs) = (
            self.forecast(ended),
            self.charge(ended, reached=True, health=False),
        )
        assert forecast.blown is not None
        errors = {}
        for quantity, end in zip(
            QUANTITIES, (forecast.end, forecast.blown.end_carbon), strict=True
        ):
            if (dip := self.result(quantity)) and not end.verdict.bad:
                errors[quantity.final] = quantity.value(end.mean) - dip.value
        sound = inputs.good or inputs.cause is Rule.MISSING.cause
        sound &= forecast.end.verdict.cause is not Rule.UNLIKE_TRAINING.cause
        weighed_in = amounts["hot_metal_kg"] >= LEAST_HOT_METAL_KG
        missed = self.side_missed(self.missed_k()) if weighed_in else 0
        probes_c = tuple(dip.value for dip in history.trace.dips)
        return Outcome(result.time, result.value, probes_c, missed=missed, errors=errors), sound

    def missed_k(self) -> float:
        """The result less what the balance makes of the charge."""
        result = self.result()
        assert result is not None
        amounts = self.charge(self.ended(), reached=True)[0]
        return result.value - self.model.balance.change_k(amounts, 0.0, self._steel())

    def disagreement_k(self) -> float | None:
        if (result := self.result()) is None or self.charge(result.time)[0][
            "hot_metal_kg"
        ] < LEAST_HOT_METAL_KG:
            return None
        ended = self.ended()
        return (
            self._by_final_totals(TEMPERATURE, ended).mean
            - self._balances(self.dynamics(), ended)[0].mean
        )

    def _by_charge_in_hindsight(
        self, amounts: Amounts, ended: float, result_c: float
    ) -> tuple[Belief, dict[str, Belief]]:
        """How much warmer the heat ended than expected, and the oxygen that it was short of."""
        end = self.judged(LOSSES, self._losses_question(amounts, ended)).belief
        warmer = Belief(result_c - end.mean, end.variance, end.verdict)
        if OXYGEN_DEMAND not in self.model.sensors:
            return warmer, {}
        demand = self.judged(OXYGEN_DEMAND, self._oxygen_question(amounts, ended)).belief
        return warmer, {OXYGEN: demand.after(-self.history.total(OXYGEN, ended))}

    def _stop_examples(
        self, ended: float, result: Dip | None, sample: Dip | None
    ) -> Iterator[Example]:
        dynamics = self.dynamics()
        states = {
            s.by_flame: s for s in (self.weighed_state(dynamics, ended, f) for f in (False, True))
        }
        for by_flame, state in states.items():
            for quantity, dip, belief in zip(QUANTITIES, (result, sample), state[:2], strict=True):
                if dip and not belief.verdict.bad:
                    said = dynamics.said_by(quantity, dip.value, dip.time, ended)
                    question = Question({}, belief.mean, {}, belief.variance)
                    yield Example(at_stop(quantity.name, by_flame), [(question, said)])
