"""The one filter: the heat balance carries a belief from probe to probe, and each is weighed.

It is a Kalman filter on one number. An observation that surprises may be sound, or poorly taken,
or may show that something unrecorded has moved the bath; the three updates are averaged by their
likelihoods.
"""

from bisect import bisect_right
from dataclasses import dataclass
from math import exp, log, sqrt
from typing import NamedTuple

from meltgate.api import Verdict
from meltgate_plugins.bath.balance import Balance, Moment
from meltgate_plugins.bath.belief import Belief, clip
from meltgate_plugins.bath.history import INSTANT_S, TUNDISH_PROBE, Dip, History
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.units import Steel
from meltgate_plugins.bath.units.base import weighed

_GATE_SIGMAS, _NARROWEST_GATE_K = 5.0, 30.0
_FIRST_GATE_SIGMAS = 3.5
"""Nothing checks a stay's first probe but how heats usually arrive."""
_UNPROBED_CHANGE_K, _AGREEING_K, _FALSE_RISE_K = 25.0, 20.0, 100.0
_FALSE_DIP_K, _FALSE_SECOND_DIP_K = 50.0, 70.0
"""A smaller fall often proves real, above all from a lone first probe, which may be wrong."""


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
    """The variance that the balance gains with each minute, K of heating and K of additions."""
    per_heating_k: float = 1.0
    per_additions_k: float = 1.0

    @classmethod
    def of_sensor(cls, variance: float) -> "Noise":
        """For an observation of which only the usual scatter is known."""
        return cls(probe=variance, poor=25 * variance, poor_shift_k=0.0)

    def gained(self, then: Moment, now: Moment) -> float:
        return (
            self.per_min * (now.minutes - then.minutes)
            + self.per_heating_k * abs(now.heating_k - then.heating_k)
            + self.per_additions_k * abs(now.additions_k - then.additions_k)
        )

    def weigh(self, belief: Belief, observed: float) -> tuple[Belief, float]:
        """The belief after an observation, and the logarithm of that observation's likelihood."""
        surprise, held = observed - belief.mean, belief.variance
        cases = []
        for share, bath, probe, off in (
            (1 - self.poor_share - self.upset_share, held, self.probe, surprise),
            (self.poor_share, held, self.poor, surprise - self.poor_shift_k),
            (self.upset_share, held + 2 * self.poor, self.probe, surprise),
        ):
            spread = bath + probe
            likelihood = log(share / sqrt(spread)) - off * off / (2 * spread)
            cases.append((likelihood, bath / spread * off, bath * probe / spread))
        likeliest = max(cases)[0]
        total = moved = square = 0.0
        for likelihood, move, variance in cases:
            weight = exp(likelihood - likeliest)
            total += weight
            moved += weight * move
            square += weight * (variance + move * move)
        moved /= total
        after = Belief(
            belief.mean + moved, max(square / total - moved * moved, 1e-9), belief.verdict
        )
        return after, likeliest + log(total)


class Anchor(NamedTuple):
    """What is known of a ladle just after its latest accepted probe, or on arrival."""

    moment: Moment
    level: Belief
    """The temperature less the balance's change since the arrival, so that only probes move it."""
    levels_c: tuple[float, ...] = ()
    """The latest three probes on that scale, the newest first."""
    surprises_k: tuple[float, float] = (0.0, 0.0)
    """The latest two probes less what the balance expected."""
    probes: int = 0
    first_c: float = 0.0
    waited_min: float = 0.0
    """Since the probe before."""
    refused: bool = False
    """A later probe was not believed."""
    rivals: tuple[Belief, ...] = ()
    """While a probe is in doubt: the level by that probe alone, and the level without it."""

    @property
    def temperature_c(self) -> float:
        return self.level.mean + self.moment.change_k

    @property
    def probe_c(self) -> float:
        return self.levels_c[0] + self.moment.change_k


class Track:
    """One stay in a ladle, by one balance."""

    def __init__(
        self, history: History, balance: Balance, noise: Noise, arrival: Belief, steel: Steel
    ) -> None:
        self.history, self.balance, self.noise, self.steel = history, balance, noise, steel
        self.revision = history.revision
        self._moments: dict[float, Moment] = {}
        self._anchors = [Anchor(self.settled(history.stay.began - 2 * INSTANT_S), arrival)]

    def at(self, time: float) -> Moment:
        return self._moments.get(time) or self.balance.at(self.history, time, self.steel)

    def settled(self, time: float) -> Moment:
        """For a time that no reading will change without a new `revision` of the history."""
        moment = self._moments[time] = self.at(time)
        return moment

    def count(self, time: float) -> int:
        """How many dips had been taken by `time`."""
        return bisect_right(self.history.trace.dips, time, key=_time)

    def anchor(self, count: int) -> Anchor:
        """What is known after the first `count` dips."""
        anchors = self._anchors
        for dip in self.history.trace.dips[len(anchors) - 1 : count]:
            anchors.append(self._weigh(anchors[-1], dip))
        return anchors[count]

    def carried(self, anchor: Anchor, moment: Moment) -> Belief:
        """The ladle's temperature at a later moment."""
        change_k = moment.change_k
        if not anchor.probes:
            # A heat that is heated long before its first probe probably came cold.
            change_k = clip(change_k, -_UNPROBED_CHANGE_K, _UNPROBED_CHANGE_K)
        return anchor.level.after(change_k, self.noise.gained(anchor.moment, moment))

    def tundish_k(self, moment: Moment) -> float:
        """The tundish's temperature less the ladle's."""
        tundish = self.balance.unit.tundish
        if tundish is None:
            return 0.0
        return weighed(self.balance.coefficients, tundish(moment.amounts, moment.minutes))

    def ladle_c(self, dip: Dip) -> float:
        """What a probe says of the steel in the ladle."""
        in_tundish = dip.signal == TUNDISH_PROBE
        return dip.value - (self.tundish_k(self.settled(dip.time)) if in_tundish else 0.0)

    def _weigh(self, before: Anchor, dip: Dip) -> Anchor:
        moment, probe_c = self.settled(dip.time), self.ladle_c(dip)
        level_c, noise = probe_c - moment.change_k, self.noise
        expected = self.carried(self._upheld(before, level_c), moment)
        prior = Belief(expected.mean - moment.change_k, expected.variance, dip.verdict)
        surprise_k, rivals = level_c - prior.mean, tuple[Belief, ...]()
        level = noise.weigh(prior, level_c)[0]
        sigmas = _GATE_SIGMAS if before.probes else _FIRST_GATE_SIGMAS
        if abs(surprise_k) > max(sigmas * sqrt(prior.variance + noise.probe), _NARROWEST_GATE_K):
            doubt, rivals = unlikely(dip, surprise_k), (Belief(level_c, noise.probe), prior)
            # A probe that stops in the slag or breaks reads far too low, and seldom too high.
            false_k = _FALSE_DIP_K if before.probes > 1 else _FALSE_SECOND_DIP_K
            false = surprise_k < -false_k or (before.probes and surprise_k > _FALSE_RISE_K)
            if false and not before.rivals:
                level = before.level._replace(verdict=doubt)
                return before._replace(level=level, refused=True, rivals=(rivals[0], level))
            level = level.given(doubt)
        return Anchor(
            moment,
            level,
            (level_c, *before.levels_c[:2]),
            (surprise_k if before.probes else 0.0, before.surprises_k[0]),
            before.probes + 1,
            before.first_c if before.probes else probe_c,
            moment.minutes - before.moment.minutes,
            rivals=rivals,
        )

    def _upheld(self, before: Anchor, level_c: float) -> Anchor:
        """The probe after one that is in doubt sides with that one, or against it."""
        if not before.rivals:
            return before
        doubted, without = before.rivals
        confirms = abs(level_c - doubted.mean) < min(abs(level_c - without.mean), _AGREEING_K)
        return before._replace(level=doubted if confirms else without)


def unlikely(dip: Dip, surprise: float, unit: str = "K") -> Verdict:
    return Rule.UNLIKELY_PROBE(signal=dip.signal, value=dip.value, surprise=surprise, unit=unit)


def _time(dip: Dip) -> float:
    return dip.time
