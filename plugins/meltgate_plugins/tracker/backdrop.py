"""What a station's recent heats say about the next one."""

from collections.abc import Iterable
from typing import NamedTuple

REMEMBERED_HEATS = 20
_FADING = 0.75
"""Each heat counts this much of the one after it."""
_FEWEST_PROBES, _MOST_MISSED = 25, 0.3
"""The drift flag rises when this share of recent probes missed an interval meant to miss 10%."""


class Outcome(NamedTuple):
    """How a heat went, as of its latest probe."""

    probed: float
    last_c: float
    bias_k: float
    """The mean of its probes less the ledger's expectations, each clipped."""
    scored: int
    missed: int


class Backdrop(NamedTuple):
    """Fixed when a heat arrives, so that no probe has a say in its own prediction."""

    idle_min: float = 10.0
    """Since the last probe of an earlier heat."""
    aim_c: float | None = None
    """Where recent heats ended. Operators steer a sequence of heats to much the same aim."""
    bias_k: float = 0.0
    drifting: bool = False

    @classmethod
    def after(cls, outcomes: Iterable[Outcome], arrived: float) -> "Backdrop":
        weight = last_c = bias_k = latest = 0.0
        scored = missed = 0
        for outcome in outcomes:
            weight = _FADING * weight + 1
            last_c = _FADING * last_c + outcome.last_c
            bias_k = _FADING * bias_k + outcome.bias_k
            latest = max(latest, outcome.probed)
            scored, missed = scored + outcome.scored, missed + outcome.missed
        if not weight:
            return cls()
        drifting = scored >= _FEWEST_PROBES and missed > _MOST_MISSED * scored
        return cls((arrived - latest) / 60, last_c / weight, (1 - _FADING) * bias_k, drifting)
