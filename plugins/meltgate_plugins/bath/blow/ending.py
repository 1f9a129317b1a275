"""How a blow will end, and what oxygen, scrap and coolant can still do about it."""

import math

from meltgate.api import GOOD, PHASE, Cause, Phase, Verdict, worst
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Belief, Quantity, clip
from meltgate_plugins.bath.blow.charge import LEAST_HOT_METAL_KG
from meltgate_plugins.bath.blow.state import Observed
from meltgate_plugins.bath.dynamics import FURTHEST_REACHES, Dynamics, State
from meltgate_plugins.bath.forecast import Blown, Effect, Forecast, Plan
from meltgate_plugins.bath.kinetics import Kinetics, beyond_zero
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import (
    LOSSES,
    NEXT_PROBE,
    ONWARD,
    OXYGEN_DEMAND,
    usual,
)
from meltgate_plugins.bath.units import Amounts
from meltgate_plugins.bath.units.converter import (
    OXYGEN,
    REFERENCE_BLOW,
)

_LEAST_AIM = 1.2
"""An aim must be this many times the carbon at which a blow levels off."""
_COLDEST_C, _MOST_CARBON = 1250.0, math.log(4.5)


class Ending(Observed):
    def leaving(self, time: float, arrival: Belief | None = None) -> Belief:
        tapped = min(self.history.trace.tapped or time, time)
        return self.forecast(tapped).end

    def forecast(self, time: float, arrival: Belief | None = None) -> Forecast:
        dynamics, (amounts, inputs) = self.dynamics(), self.charge(time)
        state, finals = self._state(dynamics, time), self._final_dips(time)
        if not (
            self.model.sources.keys() - {LOSSES, NEXT_PROBE, ONWARD}
            or self.model.balanced
            or state.by_flame
        ):
            inputs = worst(inputs, self.model.fitted)
        state = state._replace(settled=state.settled.given(inputs), to_go=state.to_go.given(inputs))
        finished, kinetics = self._stopped(time), dynamics.kinetics
        now = dynamics.temperature(state, time)
        carbon = dynamics.carbon(state.to_go, dynamics.unmelted_kg(time))
        if finished:
            now = end = no_action = state.settled
            carbon = end_carbon = self._final_carbon(dynamics, state, time, inputs)
        else:
            no_action = self._at_aim(dynamics, state, time, inputs)
            end, end_carbon = (self._end(q, dynamics, state, time, no_action) for q in QUANTITIES)
            now, carbon = self._in_blow(dynamics, state, time, now, carbon)
            end, end_carbon = end.given(self._health()), end_carbon.given(self._health())
        metered = GOOD if kinetics.clock == OXYGEN and OXYGEN in self.history.trace.totals else None
        metered = metered or (
            GOOD
            if OXYGEN_DEMAND in self.model.sensors and not self.history.trace.work.times
            else None
        )
        oxygen = metered or Rule.WRONG_PHASE(what=f"{OXYGEN} is not wired, or not in the model")
        blown = Blown(
            carbon,
            end_carbon,
            self._oxygen_to_carbon(dynamics, state, time, inputs).given(oxygen),
            state.settled,
            Belief(kinetics.warming_k, 0.0, worst(oxygen, self._trust(kinetics))),
            finished
            and any(
                q is TEMPERATURE and d.time >= self.history.trace.work.last_off(time)
                for q, d in finals
            ),
        )
        gone_min = (time - self.history.stay.began) / 60
        minutes = Belief(
            max(self.settings.ladle.times.converter_min - gone_min, 0.0),
            self.settings.ladle.times.spread_min**2,
        )
        levers = self._levers(time, amounts, kinetics, finished)
        waterfall = self._waterfall(amounts, dynamics, state, time, finished)
        found = Forecast(
            now, end, no_action, Plan(minutes, amounts), levers, waterfall, finished, blown
        )
        if inputs == Rule.UNWEIGHED_SCRAP():
            return found._replace(
                unweighed=self._balances(dynamics, time)[0].verdict,
                no_action=no_action._replace(verdict=worst(inputs, no_action.verdict)),
            )
        return found

    def _final_carbon(
        self, dynamics: Dynamics, state: State, time: float, inputs: Verdict
    ) -> Belief:
        """The kinetics' floor must not bend a network's answer that nothing has moved since."""
        if CARBON.final in self.model.sensors and not self._final_dips(time):
            network = self._by_final_totals(CARBON, time)
            if dynamics.to_go(network).mean == state.to_go.mean:
                return network._replace(verdict=state.to_go.verdict)
        return dynamics.carbon(state.to_go)

    def _at_aim(self, dynamics: Dynamics, state: State, time: float, inputs: Verdict) -> Belief:
        """The temperature if the blow goes on to its aim carbon, and no further."""
        warming_k, to_go = dynamics.kinetics.warming_k, state.to_go
        if not (state.observed or self._final_dips(time)):
            end, demand = self._balances(dynamics, time)
            overblown = dynamics.progress(time) - demand.mean if demand.verdict.good else 0.0
            return end.after(warming_k * max(overblown, 0.0), 0.0, inputs)
        if to_go.mean <= 0:
            return state.settled
        variance = warming_k**2 * to_go.variance + 2 * warming_k * state.covariance
        change = Belief(
            warming_k * to_go.mean, max(variance, -state.settled.variance / 2), to_go.verdict
        )
        return state.settled.plus(change).given(self._trust(dynamics.kinetics))

    def _oxygen_to_carbon(
        self, dynamics: Dynamics, state: State, time: float, inputs: Verdict
    ) -> Belief:
        kinetics = dynamics.kinetics
        if dynamics.aim_pct < _LEAST_AIM * kinetics.floor_pct:
            return Belief.unknown(Rule.CARBON_FLOOR(value=dynamics.aim_pct))
        if state.observed or self._stopped(time) or self._final_dips(time):
            far = state.to_go.mean > FURTHEST_REACHES * kinetics.reach and state.by_flame
            return state.to_go.given(self._trust(kinetics), Rule.TOO_EARLY() if far else GOOD)
        demand = self._balances(dynamics, time)[1]
        wider = max(state.to_go.variance - demand.variance, 0.0)
        return demand.after(-dynamics.progress(time), wider, inputs)

    def _end(
        self, quantity: Quantity, dynamics: Dynamics, state: State, time: float, no_action: Belief
    ) -> Belief:
        """What will probably happen: at first as usual, and in the end as the filter says."""
        kinetics, scatter = dynamics.kinetics, self._scatter(dynamics)
        past, sd = scatter.stop
        left, left_sd = beyond_zero(state.to_go.mean + past, sd)
        if quantity is TEMPERATURE:
            late = state.settled.after(
                kinetics.warming_k * left, (kinetics.warming_k * left_sd) ** 2
            )
        else:
            late = dynamics.carbon(state.to_go.after(-left, left_sd**2))
        late, name = late.given(self._trust(kinetics)), usual(quantity.final)
        if self._final_dips(time):
            return late
        if name not in self.model.sensors:
            unaided = quantity is TEMPERATURE and not state.observed
            far = Rule.TOO_EARLY() if left > FURTHEST_REACHES * kinetics.reach else GOOD
            return no_action if unaided else late.given(far)
        if self._past_plan(time) and not kinetics.fitted and quantity.final in self.model.sensors:
            return self._by_final_totals(quantity, time)
        early = self.checked(name, self.row(time, name))
        if no_action.verdict == Rule.UNWEIGHED_SCRAP() and not early.verdict.bad:
            early = early._replace(verdict=no_action.verdict)
        share = clip(left / kinetics.reach, 0.0, 1.0)
        if not (kinetics.fitted and late.verdict.quality <= early.verdict.quality):
            faulted = late.verdict.cause in (
                Rule.UNLIKELY_PROBE.cause,
                Rule.NEGATIVE.cause,
                Rule.GAP.cause,
            ) or (late.verdict.bad and late.verdict.cause is not Rule.NO_CHARGE.cause)
            return early.given(late.verdict) if faulted else early
        if state.observed:
            # Operators steer by what they see, so the filter's word counts less the more is left.
            share *= (late.variance + share * early.variance) / (
                late.variance + (1 + share) * early.variance
            )
        if not share < 1:
            return early
        if share <= 0.5 and early.verdict.cause not in (Cause.NONE, Cause.NO_SKILL):
            return late
        mean = share * early.mean + (1 - share) * late.mean
        variance = share * early.variance + (1 - share) * late.variance
        return Belief(mean, variance, early.verdict if share > 0.5 else late.verdict)

    def _past_plan(self, time: float) -> bool:
        """Whether more oxygen has been blown than was planned or, with no plan, than is usual."""
        planned = self.history.level(f"planned_{OXYGEN}", time)
        planned = planned or self.model.balance.usual.get(OXYGEN, math.inf)
        return self.history.total(OXYGEN, time) > planned

    def _in_blow(
        self, dynamics: Dynamics, state: State, time: float, now: Belief, carbon: Belief
    ) -> tuple[Belief, Belief]:
        """The kinetics are those of a blow's end. Before it, only the flame can tell the bath."""
        kinetics = dynamics.kinetics
        if not self.history.trace.work.times and not dynamics.progress(time):
            unlit = Belief.unknown(Rule.WRONG_PHASE(what="the heat is not being blown yet"))
            return unlit, unlit
        far = state.to_go.mean - FURTHEST_REACHES * kinetics.reach
        glimpse = self.flame.glimpse(self, time) if self.flame else None
        if glimpse and (far > 0 or not kinetics.fitted or carbon.verdict.bad):
            phase = self.history.stay.verdict(PHASE)
            return glimpse.temperature.given(phase), glimpse.carbon.given(phase)
        trust = GOOD if state.by_flame else self._trust(kinetics)
        if far <= 0:
            return now.given(trust), carbon.given(trust)
        now = now.after(
            max(_COLDEST_C - now.mean, 0.0), (kinetics.warming_k * far / 3) ** 2, Rule.TOO_EARLY()
        )
        return now, carbon.after(min(_MOST_CARBON - carbon.mean, 0.0), 0.2**2, Rule.TOO_EARLY())

    def _levers(
        self, time: float, amounts: Amounts, kinetics: Kinetics, finished: bool
    ) -> dict[str, Effect]:
        """Scrap's room is for the whole charge, and is there only until the blow starts."""
        limits, stay, balance = self.settings.ladle.limits, self.history.stay, self.model.balance
        steel, found = self._steel(), {}
        basis = {"hot_metal_kg": max(amounts["hot_metal_kg"], 0.0) or 900 * steel.mass_t}
        if stay.phase is not Phase.TAPPING:
            gain = balance.gain("coolant_kg", basis, steel)
            if finished or (kinetics.fitted and not self.model.balanced):
                gain = -kinetics.chill_k_per_kg if kinetics.fitted else gain
            room = max(limits.ore_kg_per_t * steel.mass_t - amounts.get("coolant_kg", 0.0), 0.0)
            found["coolant_kg"] = Effect(gain, room, self.model.lever_verdict("coolant_kg"))
        if not (finished or self.history.trace.work.times or self.history.total(OXYGEN, time)):
            room = limits.scrap_kg_per_t * amounts["hot_metal_kg"] / 1000
            found["scrap_kg"] = Effect(
                balance.gain("scrap_kg", basis, steel), room, self.model.lever_verdict("scrap_kg")
            )
        return found

    def _waterfall(
        self, amounts: Amounts, dynamics: Dynamics, state: State, time: float, finished: bool
    ) -> tuple[float, ...]:
        if amounts["hot_metal_kg"] < LEAST_HOT_METAL_KG:
            return ()
        balance, steel = self.model.balance, self._steel()
        added = {*balance.unnamed, "scrap_kg", "coolant_kg", "lime_kg"}
        bare_c = balance.change_k({**amounts, **dict.fromkeys(added, 0.0)}, 0.0, steel)
        start_c = (
            amounts.get("hot_metal_temperature_c") or REFERENCE_BLOW["hot_metal_temperature_c"]
        )
        to_come_k = 0.0 if finished else dynamics.kinetics.warming_k * max(state.to_go.mean, 0.0)
        additions_k = balance.change_k(amounts, 0.0, steel) - bare_c
        return start_c, bare_c - start_c - to_come_k, additions_k, -dynamics.stood_k(time)
