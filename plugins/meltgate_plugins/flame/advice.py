"""How much more oxygen brings the carbon, or the temperature, to its aim."""

import math

from meltgate.api import GOOD, Cause, Estimate, Quality, Verdict, bad, uncertain, worst
from meltgate_plugins.flame.bath import Bath
from meltgate_plugins.flame.beliefs import CARBON, Z90, Belief, Quantity
from meltgate_plugins.flame.process import OXYGEN

_LOWEST_AIM_OVER_FLOOR = 1.2
_NOT_ENABLED = uncertain(Cause.NOT_ENABLED, "set advice = true once an engineer has checked it")
_NO_OXYGEN = bad(Cause.NO_MODEL, f"the flame model was trained without {OXYGEN}")


def oxygen_to(
    quantity: Quantity,
    bath: Bath,
    belief: Belief,
    aim: tuple[float | None, Verdict],
    blank: Estimate,
) -> Estimate:
    """In Nm³. Whoever reads 0 stops the blow, so a 0 that is in doubt is not served."""
    (target, aim_verdict), kinetics = aim, bath.kinetics
    if target is None:
        return blank._replace(verdict=aim_verdict)
    if refusal := _refusal(quantity, bath, target):
        return blank._replace(verdict=refusal)
    goal, pending_kg = quantity.level(target), bath.process.pending_kg(bath.now)

    def needed(off: float = 0.0, past_goal: float = 0.0) -> float:
        return kinetics.progress_to(quantity, belief.mean + off, goal + past_goal, pending_kg)

    middle = needed()
    # The kinetics' own error shows at the aim, where a little carbon takes a lot of oxygen.
    strayed = Z90 * kinetics.scatter[quantity.name] * max(middle, 0.0) / kinetics.reach
    by_start = sorted(needed(off=side * Z90 * belief.sd) - middle for side in (-1, 1))
    by_way = sorted(needed(past_goal=side * strayed) - middle for side in (-1, 1))
    below, above = map(math.hypot, by_start, by_way)

    verdict = worst(
        belief.verdict, aim_verdict, bath.stay.verdict(OXYGEN), bath.reach_verdict(middle)
    )
    if middle <= 0 and not verdict.good:
        return blank._replace(verdict=verdict._replace(quality=Quality.BAD))
    value, low, high = (
        float(max(math.ceil(v), 0)) for v in (middle, middle - below, middle + above)
    )
    verdict = worst(verdict, GOOD if bath.settings.advice else _NOT_ENABLED)
    return blank._replace(value=value, low=low, high=high, verdict=verdict)


def _refusal(quantity: Quantity, bath: Bath, target: float) -> Verdict | None:
    lowest, highest = quantity.aims
    if bath.kinetics.clock != OXYGEN:
        return _NO_OXYGEN
    if not lowest <= target <= highest:
        return bad(Cause.IMPLAUSIBLE, f"{target:g} {quantity.unit} is no aim for a converter")
    if quantity is CARBON and target < _LOWEST_AIM_OVER_FLOOR * bath.kinetics.floor_pct:
        return bad(Cause.UNREACHABLE, f"no blow brings the carbon down to {target:g}%")
    return None
