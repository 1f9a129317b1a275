"""What the latest heats' probes say of a network's bias, such as a window's slow fouling."""

from typing import Any, NamedTuple

from meltgate.api import GOOD, Cause, uncertain
from meltgate_plugins.flame.beliefs import Z90, Belief

_KEPT = 40
_FADING = 0.92
_SCEPTICISM = 8.0
"""As if so many probes had shown no bias."""
_MOST_SDS = 2.5
"""No probe counts as further out than this, which also bounds the correction."""
_DRIFT_AMONG, _DRIFT_MISSES = 12, 6
"""A 90% interval misses so often by chance once in 2,000 times."""
_DRIFT = uncertain(Cause.DRIFT, "the model has missed half of the latest probes: train it again")


class _Lesson(NamedTuple):
    stay: str
    mean: float
    sd: float
    bias_sds: float
    """The correction that was in force."""
    measured: float

    @property
    def error_sds(self) -> float:
        return (self.measured - self.mean) / self.sd


class Correction:
    """For one network. A heat's own probes are left out: they are fused with it directly."""

    def __init__(self, saved: Any = ()) -> None:
        self._lessons = {probe: _Lesson(*lesson) for probe, lesson in saved}
        self._known: dict[str, tuple[float, bool]] = {}

    def learn(self, probe: str, stay: str, believed: Belief | None, measured: float | None) -> None:
        """Add, correct or, with no `measured` level, forget the probe of this name."""
        if measured is None:
            self._lessons.pop(probe, None)
        elif probe in self._lessons:
            self._lessons[probe] = self._lessons[probe]._replace(measured=measured)
        elif believed is not None:
            lesson = _Lesson(stay, believed.mean, believed.sd, self._state(stay)[0], measured)
            self._lessons = dict([*self._lessons.items(), (probe, lesson)][-_KEPT:])
        self._known.clear()

    def applied(self, belief: Belief, stay: str) -> Belief:
        bias_sds, drifting = self._state(stay)
        corrected = belief._replace(mean=belief.mean + bias_sds * belief.sd)
        return corrected.capped(_DRIFT if drifting else GOOD)

    def save(self) -> Any:
        return list(self._lessons.items())

    def _state(self, stay: str) -> tuple[float, bool]:
        if stay not in self._known:
            lessons = [lesson for lesson in self._lessons.values() if lesson.stay != stay]
            total = weight = 0.0
            for lesson in lessons:
                total = _FADING * total + min(max(lesson.error_sds, -_MOST_SDS), _MOST_SDS)
                weight = _FADING * weight + 1
            misses = sum(abs(e.error_sds - e.bias_sds) > Z90 for e in lessons[-_DRIFT_AMONG:])
            self._known = {stay: (total / (weight + _SCEPTICISM), misses >= _DRIFT_MISSES)}
        return self._known[stay]
