"""The end forecast: Level 2's, ours, or a blend, whichever can be trusted most."""

from meltgate.api import Cause, Estimate, Verdict, standing_in
from meltgate_plugins.flame.bath import TOO_EARLY
from meltgate_plugins.flame.beliefs import Belief, Quantity, fuse

_CORRELATION = 0.6
"""Both draw on the same charge and the same sublance probe."""
_MODEL_FAULTS = (Cause.NO_MODEL, Cause.SIMULATED_MODEL, Cause.UNFITTED_MODEL, Cause.NO_SKILL)
"""These say nothing against the heat's readings, so our forecast may stand without Level 2's."""


def end_forecast(
    quantity: Quantity, level2: Estimate | None, own: Belief | Verdict, blank: Estimate
) -> Estimate:
    """`own` is our belief, or why there is none. `blank` has the tag, heat, time and model."""
    if level2 is not None and isinstance(own, Verdict):
        return _alone(level2, own)
    if level2 is None or isinstance(own, Verdict) or level2.heat not in (blank.heat, ""):
        return stated(blank, quantity, own)
    theirs, doubt = Belief.of(level2, quantity), level2.verdict
    if own.verdict.quality < doubt.quality and doubt.cause in _MODEL_FAULTS:
        return stated(blank, quantity, own)
    # A probe that contradicts the flame casts doubt on Level 2's forecast too.
    contradicted = own.verdict.cause is Cause.IMPLAUSIBLE
    if theirs is None or (own.verdict.quality > doubt.quality and not contradicted):
        return _alone(level2, own.verdict)
    blend = fuse(theirs, own, _CORRELATION, "the Level-2 model and the flame")
    return stated(blank._replace(model=f"{level2.model}+{blank.model}"), quantity, blend)


def unless_faulted(forecast: Estimate, own: Belief | Verdict, unseen: Verdict) -> Estimate:
    """Level 2's forecast is no longer Good alone if a fault has cost it the flame's help."""
    why = own if isinstance(own, Verdict) else own.verdict
    if why.reason == TOO_EARLY.reason:
        return forecast
    verdict = standing_in(standing_in(forecast.verdict, unseen), why)
    return forecast if verdict is forecast.verdict else forecast._replace(verdict=verdict)


def stated(blank: Estimate, quantity: Quantity, belief: Belief | Verdict) -> Estimate:
    if isinstance(belief, Verdict):
        return blank._replace(verdict=belief)
    value, low, high = belief.values(quantity)
    return Estimate(
        blank.tag, blank.heat, blank.time, value, low, high, belief.verdict, blank.model
    )


def _alone(level2: Estimate, why: Verdict) -> Estimate:
    """It is as good as it was, but its reason says that the flame has no part in it."""
    if not level2.verdict.good or why.cause is not Cause.NO_FLAME:
        return level2
    reason = f"Level 2 alone: {why.reason.removeprefix('Level 2 alone: ')}"
    return level2._replace(verdict=level2.verdict._replace(reason=reason))
