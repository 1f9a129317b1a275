"""What went into the converter, and what the heat and oxygen balances make of it."""

import math

from meltgate.api import GOOD, PHASE, Verdict, worst
from meltgate_plugins.bath import checks
from meltgate_plugins.bath.belief import CARBON, Belief
from meltgate_plugins.bath.dynamics import Dynamics, State
from meltgate_plugins.bath.forecast import Forecaster
from meltgate_plugins.bath.history import INSTANT_S, Values
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import (
    LOSSES,
    OXYGEN_DEMAND,
    Question,
)
from meltgate_plugins.bath.units import Amounts, Steel
from meltgate_plugins.bath.units.base import weighed
from meltgate_plugins.bath.units.converter import (
    AIM_CARBON,
    OXYGEN,
    REFERENCE_BLOW,
    USUAL_SCRAP_SHARE,
    oxygen_terms,
)

LEAST_HOT_METAL_KG = 1000.0
_USUAL_NM3_PER_T = 52.0
_PLANNED = frozenset({"hot_metal_kg", "scrap_kg", "steel_t", AIM_CARBON})
"""For these, a plan or the grade table may stand in."""
_FLUXED_BY = 0.5
"""Fluxes go in during this share of a blow."""


class Charge(Forecaster):
    def charged(self) -> float:
        """The last moment before the blow, or now if it has not begun."""
        trace, began = self.history.trace, self.history.stay.began
        oxygen = trace.totals.get(OXYGEN)
        starts = [
            *trace.work.times[:1],
            *trace.over.times[:1],
            *(oxygen.times[:1] if oxygen else ()),
        ]
        return max(min(starts, default=math.inf) - INSTANT_S, began)

    def dynamics(self, aim_pct: float | None = None) -> Dynamics:
        kinetics = self.model.kinetics
        if kinetics is None:
            end = _USUAL_NM3_PER_T * self._steel().mass_t
            kinetics = Kinetics.from_textbook("oxygen_nm3", end, 0.05 * end)
        return Dynamics(self.history, kinetics, aim_pct or self._aim_pct())

    def charge(
        self, time: float, reached: bool = False, health: bool = True
    ) -> tuple[dict[str, float], Verdict]:
        """The blow's amounts, with what has yet to be added as planned, else as usual.

        With `reached`, they are final, and the aim carbon is the carbon that was measured.
        """
        history, balance, stay = self.history, self.model.balance, self.history.stay
        given = balance.amounts(history, time)
        for signal in self.model.own.details.records.zero_means_missing:
            if given.get(signal) == 0:
                del given[signal]
        dynamics = self.dynamics()
        blown = dynamics.progress(time) / dynamics.kinetics.usual_end
        share = 0.0 if reached or self._stopped(time) else max(1 - blown / _FLUXED_BY, 0.0)
        amounts = {s: c for s, c in balance.usual.items() if s in REFERENCE_BLOW or s == "lime_kg"}
        amounts |= {
            s: v
            for s, v in self.planned(time, given, 0.0, share).items()
            if v or s not in amounts or (s in given and s not in REFERENCE_BLOW)
        }
        hot_metal_kg = history.level("hot_metal_kg", time) or history.level(
            "planned_hot_metal_kg", time
        )
        amounts["hot_metal_kg"], scrap = hot_metal_kg, GOOD
        if "scrap_kg" not in given or not (
            given["scrap_kg"] or blown or reached or self._stopped(time)
        ):
            ratio = balance.usual.get("scrap_kg", USUAL_SCRAP_SHARE) / balance.usual.get(
                "hot_metal_kg", 1.0
            )
            amounts["scrap_kg"] = history.level("planned_scrap_kg", time) or ratio * hot_metal_kg
            scrap = Rule.UNWEIGHED_SCRAP() if self.model.balanced and hot_metal_kg else GOOD
        sample = self.result(CARBON) if reached else None
        amounts[AIM_CARBON] = sample.value if sample else self._aim_pct()
        limits, names = self.model.own.details.limits, given.keys() | (balance.counted - _PLANNED)
        if not scrap.good:
            names.discard("scrap_kg")
        return amounts, worst(
            checks.of_readings(stay, {*balance.counted, PHASE, OXYGEN}),
            checks.of_oxygen(history, time),
            checks.of_values(limits, given, sorted(names), False),
            checks.of_gaps(history, math.inf),
            self._health() if health else GOOD,
            scrap,
        )

    def by_charge(self, dynamics: Dynamics, time: float) -> State:
        """The bath as the two balances have it."""
        end, demand = self._balances(dynamics, time)
        warming_k, details = dynamics.kinetics.warming_k, self.model.own.details
        to_go = demand.after(-dynamics.progress(time))
        if self._stopped(time) and OXYGEN_DEMAND not in self.model.sensors:
            # Nothing says what this charge needed, so it is taken to have been blown to its aim.
            to_go = to_go._replace(mean=0.0)
            return State(end.after(-dynamics.stood_k(time)), to_go)
        shared = details.demand_correlation * math.sqrt(end.variance * demand.variance)
        variances = (
            end.variance + warming_k**2 * demand.variance - 2 * warming_k * shared,
            demand.variance,
        )
        covariance = shared - warming_k * demand.variance
        if scatter := details.scatter:
            variances = scatter.charge
            covariance = scatter.correlation * math.sqrt(variances[0] * variances[1])
        mean_c = end.mean - warming_k * to_go.mean - dynamics.stood_k(time)
        settled = Belief(mean_c, variances[0], worst(end.verdict, demand.verdict))
        return State(settled, to_go._replace(variance=variances[1]), covariance)

    def _balances(self, dynamics: Dynamics, time: float) -> tuple[Belief, Belief]:
        """The temperature at the aim carbon, and the progress that gets there."""
        amounts, kinetics = self.charge(time)[0], dynamics.kinetics
        amounts[AIM_CARBON] = dynamics.aim_pct
        unfitted = Rule.TEXTBOOK(what=f"the oxygen balance of {self.model.station}")
        demand = Belief(kinetics.usual_end, (2 * kinetics.usual_end_sd) ** 2, unfitted)
        if amounts["hot_metal_kg"] < LEAST_HOT_METAL_KG:
            return Belief(1650.0, 100.0**2, Rule.NO_CHARGE()), demand
        if OXYGEN_DEMAND in self.model.sensors:
            demand = self.judged(OXYGEN_DEMAND, self._oxygen_question(amounts, time)).belief
        end = self.judged(LOSSES, self._losses_question(amounts, time)).belief
        if self.history.trace.work.minutes_on(time + INSTANT_S / 2) or self._stopped(time):
            return end, demand
        return end.after(0.0, self.model.practice.additions_k**2), demand

    def _losses_question(self, amounts: Amounts, time: float) -> Question:
        base_c = self.model.balance.change_k(amounts, 0.0, self._steel())
        return Question(self._plan_row(amounts, time), base_c)

    def _oxygen_question(self, amounts: Amounts, time: float) -> Question:
        coefficients = self.model.own.details.oxygen
        assert coefficients is not None
        return Question(self._plan_row(amounts, time), weighed(coefficients, oxygen_terms(amounts)))

    def _plan_row(self, amounts: Amounts, time: float) -> Values:
        """What is known at the charge, and the fluxes. The networks are given no lever."""
        row = self.row(min(time, self.charged()), LOSSES)
        row |= {f"{s} to come": amounts.get(s, 0.0) for s in self.model.balance.to_come}
        row["carbon to reach"] = CARBON.level(amounts[AIM_CARBON])
        return row

    def _stopped(self, time: float) -> bool:
        return self.history.finished(time) is not None

    def _aim_pct(self) -> float:
        aim = self.setting.aim_carbon_pct
        if aim and CARBON.aims[0] <= aim.mean <= CARBON.aims[1]:
            return aim.mean
        return self.model.balance.usual.get(AIM_CARBON, REFERENCE_BLOW[AIM_CARBON])

    def _health(self) -> Verdict:
        return self.memory.verdict(self.key, self.history.stay.began)

    def _steel(self) -> Steel:
        return self.model.balance.steel(self.setting.steel)
