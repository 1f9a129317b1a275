"""Weighing a probe against what the earlier ones and the heat balance say.

A Kalman filter on one number. A probe that surprises may be sound, or poorly dipped, or may show
that something unrecorded has moved the bath; the three updates are averaged by their likelihoods.
"""

from dataclasses import dataclass
from math import exp, log, sqrt
from typing import NamedTuple

from meltgate_plugins.tracker.ledger import Entry

LIQUID_C = (1450.0, 1780.0)
"""No ladle of steel is outside this range, so such a probe is false whatever else is known."""
_GATE_SIGMAS, _NARROWEST_GATE_K = 5.0, 30.0


class Belief(NamedTuple):
    """The temperature less the ledger's change, so that only probes move it. Variances are K²."""

    level_c: float
    variance: float


@dataclass(frozen=True)
class Noise:
    probe: float = 9.0
    """The variance of a sound probe."""
    poor_share: float = 0.03
    poor: float = 300.0
    """The variance of a poorly dipped probe. An unrecorded upset is given twice as much."""
    poor_shift_k: float = -5.0
    upset_share: float = 0.02
    per_min: float = 2.0
    """The variance that the ledger gains with each minute, K of heating and K of additions."""
    per_heating_k: float = 1.0
    per_additions_k: float = 1.0

    def gained(self, then: Entry, now: Entry) -> float:
        return (
            self.per_min * (now.minutes - then.minutes)
            + self.per_heating_k * abs(now.heating_k - then.heating_k)
            + self.per_additions_k * abs(now.additions_k - then.additions_k)
        )

    def gate_k(self, belief: Belief) -> float:
        """A probe further off than this leaves the estimate in doubt until the next."""
        return max(_GATE_SIGMAS * sqrt(belief.variance + self.probe), _NARROWEST_GATE_K)

    def weigh(self, belief: Belief, level_c: float) -> tuple[Belief, float]:
        """The belief after a probe, and the logarithm of the probe's likelihood."""
        surprise_k, held = level_c - belief.level_c, belief.variance
        cases = []
        for share, bath, probe, off_k in (
            (1 - self.poor_share - self.upset_share, held, self.probe, surprise_k),
            (self.poor_share, held, self.poor, surprise_k - self.poor_shift_k),
            (self.upset_share, held + 2 * self.poor, self.probe, surprise_k),
        ):
            spread = bath + probe
            likelihood = log(share / sqrt(spread)) - off_k * off_k / (2 * spread)
            cases.append((likelihood, bath / spread * off_k, bath * probe / spread))
        likeliest = max(cases)[0]
        total = moved_k = square = 0.0
        for likelihood, move_k, variance in cases:
            weight = exp(likelihood - likeliest)
            total += weight
            moved_k += weight * move_k
            square += weight * (variance + move_k * move_k)
        moved_k /= total
        after = Belief(belief.level_c + moved_k, square / total - moved_k * moved_k)
        return after, likeliest + log(total)
