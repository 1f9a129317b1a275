"""A station's one target, worked back from the tundish, and what it takes to meet it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Quality, Verdict, worst
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Belief, clip
from meltgate_plugins.bath.forecast import Forecast
from meltgate_plugins.bath.outlook import Ahead, Outlook, reach_k
from meltgate_plugins.bath.quality import Rule

_TOO_LATE = Rule.WRONG_PHASE(what="it is too late in the stage for this")


class Amount(NamedTuple):
    value: float
    low: float
    high: float
    verdict: Verdict

    @classmethod
    def none(cls, verdict: Verdict) -> "Amount":
        return cls(0.0, 0.0, 0.0, verdict)


def target(outlook: Outlook) -> Belief:
    """The end temperature at the station where the heat is.

    A converter takes the plant's own aim if there is one; a ladle station only if the superheat is
    not known. A ladle furnace ahead is counted on for its usual heating. A degasser is not:
    aluminium is dear and leaves inclusions, so it is kept for what goes wrong.
    """
    heat, ahead = outlook.heat, outlook.ahead
    settings, aim = heat.settings, heat.cast_aim_c
    own_c, verdict = heat.site.aim(heat.last.stay, "aim_temperature_c")
    by_superheat = outlook.caster is not None and aim.verdict.cause is not Cause.NO_AIM
    if own_c is not None and (
        not by_superheat or (heat.unit.blows and settings.tap_target == "aim")
    ):
        if not TEMPERATURE.possible(own_c):
            verdict = Rule.IMPOSSIBLE_AIM(signal="aim_temperature_c", value=own_c)
        return Belief(own_c, 0.0, worst(outlook.sight, verdict))
    if not by_superheat:
        return Belief.unknown(aim.verdict if outlook.caster else Rule.NO_AIM())
    needed = aim.given(outlook.sight)
    for each in reversed(ahead):
        # Whatever goes wrong beyond a station that can correct it does not blur this target.
        change = each.way.plus(each.stay if each.unit.tundish else each.stay._replace(variance=0.0))
        needed = needed._replace(variance=0.0)
        needed = needed.after(-change.mean - _counted_on_k(each), change.variance, change.verdict)
    limits = settings.limits
    span = (limits.tap_min_c, limits.tap_max_c) if heat.unit.blows else (0.0, limits.ladle_max_c)
    allowed_c = clip(needed.mean, *span)
    left_over_k = needed.mean - allowed_c + sum(map(_counted_on_k, ahead))
    reach = _missed_by(left_over_k, *_reach_k(ahead), settings.tolerance_k)
    return Belief(allowed_c, needed.variance, worst(reach, needed.verdict))


def amount(outlook: Outlook, aimed: Belief, signal: str, later_min: float = 0.0) -> Amount:
    """How much more to give; of scrap, the whole charge. `later_min` moves the departure."""
    here, tolerance_k = outlook.here, outlook.heat.settings.tolerance_k
    assert here is not None
    if (lever := here.levers.get(signal)) is None:
        return Amount.none(_TOO_LATE)
    no_action = here.no_action
    if signal == "scrap_kg" and no_action.verdict == Rule.UNWEIGHED_SCRAP():
        no_action = no_action._replace(verdict=here.unweighed)
    needed = aimed.after(
        later_min * here.cooling_k_per_min - no_action.mean, no_action.variance, no_action.verdict
    )
    if signal == "scrap_kg":
        needed = needed.after(lever.k_per_unit * here.plan.amounts[signal])
        reach = _missed_by(needed.mean, lever.reach_k, 0.0, tolerance_k)
    else:
        least_k, most_k = reach_k(here.levers)
        # What a converter lacks, oxygen can give.
        reach = _missed_by(needed.mean, least_k, math.inf if here.blown else most_k, tolerance_k)
    value = lever.amount_for(needed.mean)
    low, high = sorted(lever.amount_for(needed.mean + k) for k in (-needed.margin, needed.margin))
    return Amount(value, low, high, worst(needed.verdict, reach, lever.verdict if value else GOOD))


def oxygen_to_carbon(here: Forecast, aim: Belief) -> Amount:
    assert here.blown is not None
    if not aim.verdict.bad and not CARBON.aims[0] <= aim.mean <= CARBON.aims[1]:
        aim = aim.given(Rule.IMPOSSIBLE_AIM(signal="aim_carbon_pct", value=aim.mean))
    return _oxygen(here.blown.oxygen_to_carbon.given(aim.verdict))


def oxygen_to_temperature(here: Forecast, aimed: Belief) -> Amount:
    """It passes the oxygen to the aim carbon just when the heat would end too cold without."""
    assert here.blown is not None
    warming, on_the_way = here.blown.warming, here.blown.oxygen_to_carbon
    before = 0.0 if here.finished else max(on_the_way.mean, 0.0)
    short = aimed.after(-here.no_action.mean, here.blown.settled.variance, here.no_action.verdict)
    oxygen = Belief(before + short.mean / warming.mean, short.variance / warming.mean**2)
    return _oxygen(
        oxygen.given(short.verdict, warming.verdict, on_the_way.verdict if before else GOOD)
    )


def action(here: Forecast, aimed: Belief, aim_carbon: Belief) -> tuple[str, Verdict]:
    """After the final probe: `tap`, `reblow` or `cool`."""
    assert here.blown is not None
    if not here.blown.measured:
        return "", Rule.WRONG_PHASE(what="there has been no final probe since the oxygen stopped")
    carbon, verdict = here.blown.carbon, worst(aimed.verdict, here.now.verdict)
    high_carbon = False
    if aim_carbon.verdict.cause is not Cause.NO_AIM:
        high_carbon = CARBON.value(carbon.mean) > aim_carbon.mean + CARBON.band
        verdict = worst(verdict, aim_carbon.verdict, carbon.verdict)
    if high_carbon or here.now.mean < aimed.mean - TEMPERATURE.band:
        return "reblow", verdict
    return "cool" if here.now.mean > aimed.mean + TEMPERATURE.band else "tap", verdict


def unavoidable_miss(outlook: Outlook) -> Belief:
    """How far above (or below) its aim the steel will be cast, whatever is still done."""
    here, aim = outlook.here, outlook.heat.cast_aim_c
    miss = (here.no_action.given(outlook.sight) if here else outlook.start).after(
        -aim.mean, 0.0, aim.verdict
    )
    for each in outlook.ahead:
        miss = miss.plus(each.way).plus(each.stay)
    least_k, most_k = _reach_k(outlook.ahead)
    if here and not here.finished:
        least_k, most_k = (
            a + b for a, b in zip((least_k, most_k), reach_k(here.levers), strict=True)
        )
    return miss.after(clip(-miss.mean, least_k, most_k))


def _oxygen(needed: Belief) -> Amount:
    """Whoever reads 0 stops the blow, so a 0 that is in doubt is not served."""
    if needed.mean <= 0 and not needed.verdict.good:
        return Amount.none(needed.verdict._replace(quality=Quality.BAD))
    value, low, high = (max(needed.mean + side, 0.0) for side in (0, -needed.margin, needed.margin))
    return Amount(value, low, high, needed.verdict)


def _counted_on_k(each: Ahead) -> float:
    heats_by_arc = any(lever.coefficient == "arc" for lever in each.unit.levers)
    return each.steering_k[1] if heats_by_arc else 0.0


def _reach_k(ahead: Iterable[Ahead]) -> tuple[float, float]:
    reaches = [reach_k(each.levers) for each in ahead]
    return sum(least for least, _ in reaches), sum(most for _, most in reaches)


def _missed_by(change_k: float, least_k: float, most_k: float, tolerance_k: float) -> Verdict:
    missed_k = max(change_k - most_k, least_k - change_k)
    if missed_k <= tolerance_k + 1e-9:
        return GOOD
    return Rule.OUT_OF_REACH(missed_k=missed_k, side="cold" if change_k > most_k else "hot")
