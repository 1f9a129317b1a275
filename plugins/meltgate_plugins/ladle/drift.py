"""Noticing that a fitted balance no longer matches the plant."""

from collections.abc import Mapping

from meltgate.api import GOOD, Cause, uncertain
from meltgate_plugins.ladle.fit import Balance, Balances
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.passages import along_way, through_stay

_WEIGHT = 0.1
_CLIP = 3.0
_RAISED, _CLEARED = 1.0, 0.5
"""In spreads. With no drift, the running mean of the errors scatters by about 0.23."""


class Drift:
    """Keeps a running mean of each balance's errors, in units of its spread."""

    def __init__(self, balances: Mapping[str, Balances]) -> None:
        self._balances = balances
        self.leanings: dict[str, tuple[float, bool]] = {}
        """The mean and whether the flag is up, by balance and bundle."""

    def learn(self, heat: Heat) -> None:
        """From a journey whose last visit has just ended."""
        for passage in (through_stay(heat), along_way(heat)):
            if passage is None:
                continue
            stage, onward = self._balances[passage.station]
            own = onward if passage.destination else stage
            error_k = passage.after_c - passage.before_c - own.change_k(passage.terms)
            mean, raised = self.leanings.get(_key(own), (0.0, False))
            mean += _WEIGHT * (min(max(error_k / own.fit.spread_k, -_CLIP), _CLIP) - mean)
            self.leanings[_key(own)] = mean, abs(mean) > (_CLEARED if raised else _RAISED)
        self.flag()

    def forget(self, station: str) -> None:
        for own in self._balances.get(station, ()):
            self.leanings.pop(_key(own), None)
        self.flag()

    def flag(self) -> None:
        for own in (own for both in self._balances.values() for own in both):
            mean, raised = self.leanings.get(_key(own), (0.0, False))
            side = "hotter" if mean > 0 else "colder"
            reason = (
                f"recent heats were {side} than the balance of {own.name} expects: fit it again"
            )
            own.drift = uncertain(Cause.DRIFT, reason) if raised else GOOD


def _key(own: Balance) -> str:
    return f"{own.name}/{own.model}"
