"""A temperature that carries its uncertainty and its verdict along."""

from math import sqrt
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Estimate, Verdict, standing_in, uncertain, worst

Z90 = 1.645
"""Standard deviations to either end of a 90% interval."""
LIQUID_C = (1450.0, 1800.0)
"""A probe outside this range did not measure liquid steel."""
LAPSE = uncertain(Cause.JOINED_MIDWAY, "the heat was out of sight for a while: take a probe")
"""The mildest doubt, which must hide no other: all that was done is known, so the balance holds."""
_DOUBT_SIGMAS = 3.3


class Temperature(NamedTuple):
    """In °C; or a change of one, in K."""

    c: float
    variance: float
    verdict: Verdict

    @classmethod
    def unknown(cls, verdict: Verdict) -> "Temperature":
        return cls(0.0, 0.0, verdict)

    @classmethod
    def of(cls, estimate: Estimate) -> "Temperature":
        """Another predictor's estimate."""
        if (c := estimate.number) is None:
            return cls.unknown(estimate.verdict)
        sigma = ((estimate.high or c) - (estimate.low or c)) / (2 * Z90)
        return cls(c, sigma * sigma, estimate.verdict)

    @property
    def margin_k(self) -> float:
        return Z90 * sqrt(self.variance)

    def after(self, change_k: float, variance: float = 0.0, *used: Verdict) -> "Temperature":
        verdict = worst(*used, LAPSE) if self.verdict == LAPSE else worst(self.verdict, *used)
        return Temperature(self.c + change_k, self.variance + variance, verdict)

    def plus(self, change: "Temperature") -> "Temperature":
        return self.after(*change)

    def given(self, *used: Verdict) -> "Temperature":
        return self.after(0.0, 0.0, *used)

    def instead_of(self, other: "Temperature") -> "Temperature":
        return self._replace(verdict=standing_in(self.verdict, other.verdict))

    def contradicts(self, other: "Temperature") -> bool:
        apart_k = abs(self.c - other.c)
        known = not (self.verdict.bad or other.verdict.bad)
        return known and apart_k > _DOUBT_SIGMAS * sqrt(self.variance + other.variance)

    def probed(self, probe: "Temperature") -> "Temperature":
        """Weigh a probe against this expectation, which counts only if it is sound.

        When the two disagree, the probe may be a false dip or the balance may have missed
        something. False dips read low, so only a lower probe is passed over; both are Uncertain.
        """
        sound = self.verdict.good or self.verdict == LAPSE
        if self.contradicts(probe):
            reason = f"a probe read {probe.c:.0f} °C where {self.c:.0f} °C was expected"
            likelier = self if sound and self.c > probe.c else probe
            return likelier._replace(verdict=uncertain(Cause.IMPLAUSIBLE, reason))
        if not sound:
            return probe.instead_of(self)
        weight = self.variance / (self.variance + probe.variance)
        c = self.c + weight * (probe.c - self.c)
        return Temperature(c, weight * probe.variance, probe.verdict)

    def estimate(self, tag: str, heat: str, time: float, model: str) -> Estimate:
        margin = self.margin_k
        return Estimate(
            tag, heat, time, self.c, self.c - margin, self.c + margin, self.verdict, model
        )


NO_CHANGE = Temperature(0.0, 0.0, GOOD)
