"""The bath in the converter, once off-gas, probes, flame and networks have been weighed."""

import math
from collections.abc import Iterator
from typing import Protocol

from meltgate.api import GOOD, Cause, Verdict
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.blow.charge import Charge
from meltgate_plugins.bath.card import BlowScatter
from meltgate_plugins.bath.dynamics import Dynamics, Glimpse, State
from meltgate_plugins.bath.forecast import Example, Forecaster
from meltgate_plugins.bath.history import INSTANT_S, Dip
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.quality import OLDEST_PROBE_MIN, Rule
from meltgate_plugins.bath.sensors import (
    Question,
    at_stop,
)

_SETTLED_BY_PROBE = (Cause.OUTSIDE_TRAINING, Cause.IMPLAUSIBLE)


class Flame(Protocol):
    def glimpse(self, blow: Forecaster, time: float) -> Glimpse | None:
        """What the flame showed at a time, if it could be read."""

    def examples(self, blow: Forecaster) -> Iterator[Example]:
        """What the final probes say of its networks."""


class Observed(Charge):
    flame: Flame | None = None

    def weighed_state(self, dynamics: Dynamics, time: float, flame: bool) -> State:
        scatter = self._scatter(dynamics)
        glimpse = self.flame.glimpse(self, time) if self.flame and flame else None
        trust = self._trust(dynamics.kinetics)
        state = dynamics.observed(self.by_charge(dynamics, time), scatter, time, glimpse, trust)
        last_k, last = scatter.last
        return state._replace(
            settled=state.settled.after(0.0, last_k), to_go=state.to_go.after(0.0, last)
        )

    def _filtered(self, dynamics: Dynamics, time: float, flame: bool = True) -> State:
        """From all but the final probes, with what the latest blows' ends have taught."""
        state, scatter = self.weighed_state(dynamics, time, flame), self.model.own.details.scatter
        if scatter is None:
            return state
        settled, to_go = (
            self.ask(
                at_stop(q.name, state.by_flame), Question({}, b.mean, {}, b.variance)
            ).belief.given(b.verdict)
            for q, b in zip(QUANTITIES, state[:2], strict=True)
        )
        return state._replace(settled=settled, to_go=to_go)

    def _state(self, dynamics: Dynamics, time: float) -> State:
        finals = self._final_dips(time)
        since = finals[0][1].time - INSTANT_S if finals else time
        state = self._filtered(dynamics, since)
        if self._stopped(since) or finals:
            state = self._with_final_totals(dynamics, state, since)
        error_k, share = self.settings.flame.probe_error_k, self.settings.flame.probe_carbon_error
        for quantity, dip in finals:
            state, since = dynamics.carried(state, since, dip.time), dip.time
            variance = error_k**2
            if quantity is CARBON:
                variance = dynamics.to_go(Belief(CARBON.level(dip.value), share**2)).variance
                variance = max(variance, (0.01 * dynamics.kinetics.reach) ** 2)
            # A final probe answers for itself, whatever was doubted before it.
            place = QUANTITIES.index(quantity)
            own = (state.settled, state.to_go)[place]
            own = own._replace(verdict=GOOD) if own.verdict.cause in _SETTLED_BY_PROBE else own
            state = state._replace(covariance=0.0).with_one(place, own)
            state = dynamics.probed(state, quantity, dip, since, variance)
        state = dynamics.carried(state, since, time)
        reblown = dynamics.progress(time) > 1.005 * dynamics.progress(since)
        doubts = [self._trust(dynamics.kinetics) if reblown else GOOD]
        if self._stopped(time):
            measured = max([since if finals else 0.0, self.history.finished(time) or time])
            doubts.append(Rule.OLD_PROBE() if time - measured > 60 * OLDEST_PROBE_MIN else GOOD)
        return state._replace(
            settled=state.settled.given(*doubts), to_go=state.to_go.given(*doubts)
        )

    def _with_final_totals(self, dynamics: Dynamics, state: State, time: float) -> State:
        """The end point's networks are one more observation, unless the filter knows better."""
        if TEMPERATURE.final in self.model.sensors:
            network = self._by_final_totals(TEMPERATURE, time).after(-dynamics.stood_k(time))
            if self._prefers(network, state.settled, state.observed):
                amounts = self.charge(time)[0]
                balance = self._balances(dynamics, time)[0].after(-dynamics.stood_k(time))
                state = state._replace(
                    settled=self.agreed(network, balance) if amounts["hot_metal_kg"] else network
                )
        if CARBON.final in self.model.sensors:
            network = self._by_final_totals(CARBON, time)
            if self._prefers(network, dynamics.carbon(state.to_go), state.observed):
                state = state._replace(to_go=dynamics.to_go(network))
        return state

    def _by_final_totals(self, quantity: Quantity, time: float) -> Belief:
        return self.checked(quantity.final, self.row(time, quantity.final, final=True), final=True)

    @staticmethod
    def _prefers(network: Belief, filtered: Belief, observed: bool) -> bool:
        ranks = ((belief.verdict.quality, belief.variance) for belief in (network, filtered))
        return not observed or next(ranks) <= next(ranks)

    def _final_dips(self, time: float) -> list[tuple[Quantity, Dip]]:
        """With one tag for all probes, any that comes after the oxygen stopped may be the last."""
        trace = self.history.trace
        stopped = min([*trace.work.times[1:2], math.inf]) if self.by_order else math.inf
        found = [
            (quantity, dip)
            for quantity, dips in ((TEMPERATURE, trace.dips), (CARBON, trace.samples))
            for dip in dips
            if dip.time <= time and (dip.final or dip.time >= stopped)
        ]
        return sorted(found, key=lambda each: each[1].time)

    def _scatter(self, dynamics: Dynamics) -> BlowScatter:
        if scatter := self.model.own.details.scatter:
            return scatter
        kinetics, error_k = dynamics.kinetics, self.settings.flame.probe_error_k
        probe = error_k**2 + kinetics.scatter[TEMPERATURE.name] ** 2, (0.15 * kinetics.reach) ** 2
        return BlowScatter(
            charge=probe, probe=probe, last=(0.0, 0.0), stop=(0.0, 0.15 * kinetics.reach)
        )

    def _trust(self, kinetics: Kinetics) -> Verdict:
        return (
            GOOD
            if kinetics.fitted
            else Rule.TEXTBOOK(what=f"the end of a blow at {self.model.station}")
        )
