"""Working back from the caster's superheat to a station's target, and what it takes to meet it."""

from collections.abc import Iterable
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Stage, Verdict, bad, uncertain, worst
from meltgate_plugins.ladle.converter import scrap_verdict
from meltgate_plugins.ladle.forecast import Outlook
from meltgate_plugins.ladle.stops import Stop
from meltgate_plugins.ladle.temperature import Temperature

_NOT_ENABLED = uncertain(Cause.NOT_ENABLED, "no engineer has enabled advice yet")
_TOO_LATE = bad(Cause.WRONG_PHASE, "it is too late in the stage for this")
_NO_CASTER = bad(Cause.NO_AIM, "the route has no caster, and there is no aim_temperature_c")


class Amount(NamedTuple):
    value: float
    low: float
    high: float
    verdict: Verdict


def target(outlook: Outlook) -> Temperature:
    """The end temperature, at the station where the heat is, that meets the caster's superheat.

    A ladle furnace ahead is counted on for its usual heating. A degasser is not: aluminium is dear
    and leaves inclusions, so it is kept for what goes wrong.
    """
    heat, (here, *ahead) = outlook.heat, outlook.stops
    settings, aim = heat.shop.settings, heat.caster_aim_c
    ceiling = worst(GOOD if settings.advice else _NOT_ENABLED, outlook.sight)
    if outlook.caster is None or aim.verdict.cause is Cause.NO_AIM:
        own_c, verdict = heat.shop.site.aim(heat.last.stay, "aim_temperature_c")
        if own_c is None:
            return Temperature.unknown(aim.verdict if outlook.caster else _NO_CASTER)
        needed = Temperature(own_c, 0.0, worst(ceiling, verdict))
        ahead = []
    else:
        needed = Temperature(aim.value, 0.0, worst(ceiling, aim.verdict, here.stay.verdict))
    for stop in reversed(ahead):
        # Whatever goes wrong beyond a station that can correct it does not blur this target.
        change = stop.way.plus(stop.stay._replace(variance=0.0))
        needed = needed._replace(variance=0.0)
        needed = needed.after(-change.c - _counted_on_k(stop), change.variance, change.verdict)
    limits = settings.limits
    low_c, high_c = (limits.tap_min_c, limits.tap_max_c)
    if here.stage is not Stage.BOF:
        low_c, high_c = 0.0, limits.ladle_max_c
    allowed_c = min(max(needed.c, low_c), high_c)
    left_over_k = needed.c - allowed_c + sum(map(_counted_on_k, ahead))
    reach = _within_reach(left_over_k, ahead, settings.tolerance_k)
    return Temperature(allowed_c, needed.variance, worst(reach, needed.verdict))


def amount(outlook: Outlook, aimed: Temperature, signal: str) -> Amount:
    """How much more to give at the station where the heat is; of scrap, the whole charge."""
    here = outlook.stops[0]
    if (lever := here.levers.get(signal)) is None:
        return Amount(0.0, 0.0, 0.0, _TOO_LATE)
    unsteered = outlook.start.plus(here.stay)
    needed = aimed.after(-unsteered.c, unsteered.variance, unsteered.verdict)
    change_k, tolerance_k = needed.c, outlook.heat.shop.settings.tolerance_k
    if signal == "scrap_kg":
        change_k += lever.k_per_unit * here.amounts[signal]
        reach = _missed_by(change_k, lever.reach_k, 0.0, tolerance_k)
    else:
        reach = _within_reach(change_k, [here], tolerance_k)
        if here.stage is Stage.BOF:
            reach = worst(scrap_verdict(outlook.heat.last), reach)
    value = lever.amount_for(change_k)
    low, high = sorted(lever.amount_for(change_k + k) for k in (-needed.margin_k, needed.margin_k))
    return Amount(value, low, high, worst(reach, needed.verdict, lever.verdict if value else GOOD))


def unavoidable_miss(outlook: Outlook) -> Temperature:
    """How far above (or below) its aim the ladle will reach the caster, whatever is still done."""
    aim, unsteered = outlook.heat.caster_aim_c, outlook.start
    for stop in outlook.stops:
        unsteered = unsteered.plus(stop.way).plus(stop.stay)
    finished = outlook.heat.last.stay.finished
    least_k, most_k = _reach_k(s for s in outlook.stops if s.due is not None or not finished)
    miss = unsteered.after(-aim.value, 0.0, aim.verdict)
    return miss.after(min(max(-miss.c, least_k), most_k))


def _counted_on_k(stop: Stop) -> float:
    return stop.heating_k if stop.stage is Stage.LF else 0.0


def _reach_k(stops: Iterable[Stop]) -> tuple[float, float]:
    reaches = [stop.reach_k for stop in stops]
    return sum(least for least, _ in reaches), sum(most for _, most in reaches)


def _within_reach(change_k: float, stops: Iterable[Stop], tolerance_k: float) -> Verdict:
    return _missed_by(change_k, *_reach_k(stops), tolerance_k)


def _missed_by(change_k: float, least_k: float, most_k: float, tolerance_k: float) -> Verdict:
    missed_k = max(change_k - most_k, least_k - change_k)
    if missed_k <= tolerance_k + 1e-9:
        return GOOD
    side = "cold" if change_k > most_k else "hot"
    reason = f"out of reach within the limits: the heat stays {missed_k:.0f} K too {side}"
    return uncertain(Cause.UNREACHABLE, reason)
