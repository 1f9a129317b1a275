"""What a station's latest heats have taught: corrections, and the instruments' health.

What is learnt is always the result of going through the heats in the order in which they left. A
late, corrected or voided result only means going through the last few again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from meltgate.api import GOOD, Verdict
from meltgate_plugins.bath.belief import Quantity
from meltgate_plugins.bath.history import Recent
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.monitor import Learnt, Lesson
from meltgate_plugins.bath.quality import MOST_UNCHECKED_HOURS, Rule
from meltgate_plugins.bath.sensors import LOSSES, Answer, Question, SoftSensor

SCORED_HEATS = 50
_REVISABLE_HEATS = 25
"""The engine credits a result to a station's last 24 stays."""
_KEPT_BUNDLES = 12
_FEWEST_SCORED = 5
_RECENT_HEATS, _FADING = 20, 0.75
"""Each heat counts this much of the one after it."""
_NEARLY_ALL = 0.97


class Outcome(NamedTuple):
    """How a stay went."""

    time: float
    """Of its last probe."""
    end_c: float | None = None
    probes_c: tuple[float, ...] = ()
    heated: bool = True
    model: str = ""
    """What follows holds for this model only."""
    bias_k: float = 0.0
    """The mean of its probes less what the balance expected, each clipped."""
    missed: int = 0
    """1 or −1 if it ended far warmer or colder than its balance."""
    errors: Mapping[str, float] = {}
    """By final probe: the last forecast before it, less the result."""


@dataclass
class Log:
    """One sensor's lessons."""

    settled: Learnt = field(default_factory=Learnt)
    """What the heats before these have taught."""
    lessons: dict[str, Lesson | None] = field(default_factory=dict)


@dataclass
class Saved:
    logs: dict[str, dict[str, Log]] = field(default_factory=dict)
    """By bundle id and sensor. Bundles that no longer serve keep theirs, for a rollback."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)


class Memory:
    def __init__(self, model: Model, saved: Saved | None = None) -> None:
        self.model, self.saved, self._id = model, saved or Saved(), model.id
        logs = self.saved.logs
        for sensor in model.sensors.values():
            logs[sensor.model] = logs.pop(sensor.model, {})
        for shelved in list(logs)[:-_KEPT_BUNDLES]:
            del logs[shelved]
        self._logs = {n: logs[s.model].setdefault(n, Log()) for n, s in model.sensors.items()}
        self._learnt = {name: [log.settled] for name, log in self._logs.items()}
        """By sensor, what the first so many lessons have taught."""
        self._verdicts: dict[str, Verdict] = {}
        self._records: dict[Quantity, tuple[float, float] | None] = {}

    def ask(self, sensor: str, question: Question, key: str) -> Answer:
        """With what was learnt before the stay `key`, which never sees its own result."""
        return self.model.sensors[sensor].ask(question, self.learnt(sensor, key))

    def learnt(self, name: str, key: str = "") -> Learnt:
        lessons, learnt = self._logs[name].lessons, self._learnt[name]
        count = list(lessons).index(key) if key in lessons else len(lessons)
        if len(learnt) <= count:
            sensor: SoftSensor = self.model.sensors[name]
            for lesson in list(lessons.values())[len(learnt) - 1 : count]:
                learnt.append(sensor.after(learnt[-1], lesson))
        return learnt[count]

    def teach(self, key: str, lessons: Mapping[str, Lesson | None]) -> None:
        """Add a stay's lessons, or put them in the place of those that it gave before."""
        for name, lesson in lessons.items():
            log, learnt = self._logs[name], self._learnt[name]
            if key in log.lessons:
                del learnt[list(log.lessons).index(key) + 1 :]
            log.lessons[key] = lesson
            if len(log.lessons) > _REVISABLE_HEATS:
                oldest, second, *_ = log.lessons
                log.settled = self.learnt(name, second)
                del log.lessons[oldest], learnt[0]

    def settle(self, name: str, learnt: Learnt) -> None:
        """Start a sensor from what was learnt elsewhere."""
        self._logs[name].settled, self._learnt[name] = learnt, [learnt]

    def note(self, key: str, outcome: Outcome) -> None:
        outcomes = self.saved.outcomes
        outcomes[key] = outcome._replace(model=self._id)
        if len(outcomes) > SCORED_HEATS:
            del outcomes[next(iter(outcomes))]
        self._verdicts.clear()
        self._records.clear()

    def recent(self, arrived: float) -> Recent:
        weight = end_c = bias_k = latest = 0.0
        for outcome in [o for o in self.saved.outcomes.values() if o.end_c][-_RECENT_HEATS:]:
            weight = _FADING * weight + 1
            end_c = _FADING * end_c + (outcome.end_c or 0.0)
            bias_k = _FADING * bias_k + outcome.bias_k * (outcome.model == self._id)
            latest = max(latest, outcome.time)
        arrivals = [arrived, *(arrival_of(key) for key in list(self.saved.outcomes)[:-3:-1])]
        spacings_min = tuple((later - earlier) / 60 for later, earlier in pairwise(arrivals))
        if not weight:
            return Recent(spacings_min=spacings_min)
        return Recent((arrived - latest) / 60, end_c / weight, (1 - _FADING) * bias_k, spacings_min)

    def verdict(self, key: str, arrived: float) -> Verdict:
        """What the stays before this one say of the station's instruments."""
        if key not in self._verdicts:
            keys, outcomes = list(self.saved.outcomes), list(self.saved.outcomes.values())
            earlier = outcomes[: keys.index(key)] if key in keys else outcomes
            self._verdicts[key] = self._of_instruments([o for o in earlier if o.probes_c], arrived)
        return self._verdicts[key]

    def stuck_c(self) -> float | None:
        """What every probe of the last two heats read, if they all read the same."""
        return _only_reading([o for o in self.saved.outcomes.values() if o.probes_c][-2:])

    def drifting(self) -> list[str]:
        """What has drifted, in words, among the sensors of the station's own stays."""
        sensors = self.model.sensors
        found = [
            s.what
            for n, s in sensors.items()
            if s.ceiling.cause is not Rule.TEXTBOOK.cause and self.learnt(n).watch.drifting
        ]
        if self._steady_miss([o for o in self.saved.outcomes.values() if o.probes_c]):
            found.append(f"the heat balance of {self.model.station}")
        return list(dict.fromkeys(found))

    def balance_verdict(self, sensor: str = LOSSES) -> Verdict:
        return self.model.sensors[sensor].verdict(self.learnt(sensor))

    def balance_bias_k(self) -> float:
        """What the latest stays have lost, or kept, beyond their balance."""
        slow = self.learnt(LOSSES).correction.means[1:2]
        return sum(slow) * self.model.sensors[LOSSES].calibration.noise

    def record(self, quantity: Quantity) -> tuple[float, float] | None:
        """The hit rate in percent and the bias of the end forecasts, once there are a few."""
        if quantity not in self._records:
            own = (o.errors for o in self.saved.outcomes.values() if o.model == self._id)
            errors = [each[quantity.final] for each in own if quantity.final in each]
            self._records[quantity] = (
                (100 * fmean(abs(error) <= quantity.band for error in errors), fmean(errors))
                if len(errors) >= _FEWEST_SCORED
                else None
            )
        return self._records[quantity]

    def _of_instruments(self, probed: list[Outcome], arrived: float) -> Verdict:
        last_two = probed[-2:]
        if len(last_two) == 2:
            if (stuck_c := _only_reading(last_two)) is not None:
                return Rule.STUCK_PROBE(value=stuck_c)
            usually = self.model.practice.heated_share >= _NEARLY_ALL
            if usually and not any(outcome.heated for outcome in last_two):
                return Rule.NO_HEATING(signal=self.model.balance.heater)
        if side := self._steady_miss(probed):
            return Rule.STEADY_MISS(side="warmer" if side > 0 else "colder")
        times = [*(outcome.time for outcome in last_two), arrived]
        if any(b - a > 3600 * MOST_UNCHECKED_HOURS for a, b in pairwise(times)):
            return Rule.STOPPAGE()
        return GOOD

    def _steady_miss(self, probed: list[Outcome]) -> int:
        """The side on which the latest two like heats in a row missed their balance, or 0."""
        sides = [o.missed for o in probed if o.model == self._id and o.end_c][::-1]
        return next((a for a, b in pairwise(sides) if a == b), 0)


def _only_reading(outcomes: list[Outcome]) -> float | None:
    readings = {c for outcome in outcomes for c in outcome.probes_c}
    return readings.pop() if len(outcomes) > 1 and len(readings) == 1 else None


def arrival_of(key: str) -> float:
    """A stay's key ends with the time at which it began."""
    return float(key.rpartition("/")[2])
