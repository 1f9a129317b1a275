"""What each remaining stay will do to a heat, before anyone heats or cools it on purpose."""

from collections.abc import Mapping
from math import sqrt
from typing import Any, NamedTuple

from meltgate.api import GOOD, PHASE, Cause, Stage, Verdict, uncertain, worst
from meltgate_plugins.ladle import converter
from meltgate_plugins.ladle.balance import Amounts
from meltgate_plugins.ladle.fit import HEATING, MINUTES
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.levers import Lever, converter_levers, ladle_levers
from meltgate_plugins.ladle.route import planned_min, punctuality, timing_variance
from meltgate_plugins.ladle.temperature import NO_CHANGE, Z90, Temperature

_NONE: Mapping[str, Any] = {}


class Stop(NamedTuple):
    """The rest of the present stay, or a station ahead with the way to it."""

    station: str
    stage: Stage
    minutes: float = 0.0
    stay: Temperature = NO_CHANGE
    """The change during the stay, if it has no more heating or coolant."""
    steering: Temperature = NO_CHANGE
    """The heating and the coolant that are planned or usual, with the scatter of usual practice."""
    heating_k: float = 0.0
    """The heating's part in that."""
    amounts: Amounts = _NONE
    """The totals expected at its end."""
    levers: Mapping[str, Lever] = _NONE
    due: float | None = None
    """When the ladle should arrive; None if it is there."""
    way: Temperature = NO_CHANGE

    @property
    def reach_k(self) -> tuple[float, float]:
        """The most that it can cool and heat. Scrap is instead of coolant, not on top."""
        reaches = [lever.reach_k for signal, lever in self.levers.items() if signal != "scrap_kg"]
        return min([0.0, *reaches]), max([0.0, *reaches])

    def within_reach(self, change_k: float) -> float:
        least_k, most_k = self.reach_k
        return min(max(change_k, least_k), most_k)

    def within_practice(self, change_k: float) -> float:
        """As much of a change as operators can be seen to give in the records."""
        usual_k, scatter_k = self.steering.c, Z90 * sqrt(self.steering.variance)
        return self.within_reach(min(max(change_k, usual_k - scatter_k), usual_k + scatter_k))


def rest_of_blow(heat: Heat, now: float) -> Stop:
    visit, stay = heat.last, heat.last.stay
    onward = heat.shop.balances[stay.station].onward
    # The alloys go in while tapping, so their total is not final until the ladle has gone.
    given, planned = onward.read(visit.amounts), heat.planned(visit, onward.signals)
    alloys = onward.still_to_come(given, planned, heat.steel_t.value, 0, 1)
    unknown = 0 if planned else onward.fit.steered_spread_k**2 - onward.fit.spread_k**2
    return Stop(
        stay.station,
        Stage.BOF,
        minutes=max(heat.shop.settings.times.converter_min - (now - stay.began) / 60, 0.0),
        stay=Temperature(0.0, unknown, worst(onward.inputs_verdict(stay), stay.verdict(PHASE))),
        amounts=converter.charge(heat, visit) | alloys,
        levers=converter_levers(heat, visit),
    )


def rest_of_stay(heat: Heat, now: float) -> Stop:
    visit, stay = heat.last, heat.last.stay
    own = heat.stage_balance(visit)
    whole_min, planning = planned_min(heat, f"{visit.stage}_min")
    left_min = whole_min - (now - stay.began) / 60
    verdict = worst(punctuality(heat, -left_min), stay.verdict(PHASE), own.inputs_verdict(stay))
    if not stay.finished:
        joined = uncertain(Cause.JOINED_MIDWAY, f"we did not see heat {heat.id} arrive")
        verdict = worst(verdict, planning, joined if stay.joined else GOOD)
    left_min = 0.0 if stay.finished else max(left_min, 0.0)
    given, planned = own.read(visit.amounts), heat.planned(visit, own.signals)
    return _treated(heat, stay.station, stay.began, now, left_min, given, planned, verdict)


def stay_ahead(heat: Heat, station: str, stage: Stage, began: float) -> Stop:
    if stage is Stage.CASTER:
        return Stop(station, stage)
    minutes, planning = planned_min(heat, f"{stage}_min")
    return _treated(heat, station, began, began, minutes, {}, {}, planning)


def _treated(
    heat: Heat,
    station: str,
    began: float,
    start: float,
    minutes: float,
    given: Amounts,
    planned: Amounts,
    planning: Verdict,
) -> Stop:
    """A stay's last `minutes`, from the time `start`, when its totals are `given`."""
    own, stage = heat.shop.balances[station].stage, heat.shop.site.stations[station].stage
    fit, steel_t = own.fit, heat.steel_t.value
    share = minutes / (minutes + max(start - began, 0.0) / 60) if minutes else 0.0
    amounts = own.still_to_come(given, planned, steel_t, minutes, share)
    change_k = own.change_k(heat.stay_terms(stage, amounts, began, start + 60 * minutes))
    change_k -= own.change_k(heat.stay_terms(stage, given, began, start))
    stay = Temperature(
        change_k,
        heat.variance(own, fit.steered_spread_k, minutes) + share * timing_variance(heat),
        worst(
            own.verdict(amounts | {MINUTES: minutes, "steel_t": steel_t}), heat.verdict, planning
        ),
    )
    levers, effects_k = ladle_levers(heat, stage, own, given, minutes), {}
    for signal, lever in levers.items():
        so_far = given.get(signal, 0.0)
        further = min(own.expected(signal, given, planned, steel_t, share) - so_far, lever.room)
        amounts[signal], effects_k[signal] = so_far + further, further * lever.k_per_unit
    scatter = (fit.ahead_spread_k**2 - fit.steered_spread_k**2) * share
    steering = Temperature(sum(effects_k.values()), scatter, GOOD)
    heating_k = effects_k[HEATING[stage][1]]
    return Stop(station, stage, minutes, stay, steering, heating_k, amounts, levers)
