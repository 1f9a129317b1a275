"""What the model says of a heat at its station, and what every kind of stay has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from meltgate.api import GOOD, Cause, Verdict, worst
from meltgate_plugins.bath import checks
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Belief, Quantity, clip
from meltgate_plugins.bath.history import INSTANT_S, Dip, History, Values
from meltgate_plugins.bath.memory import Memory, Outcome
from meltgate_plugins.bath.monitor import Lesson
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import Answer, Question, usual
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.units import Amounts, Steel

WATERFALL = ("Start", "Heating", "Additions", "Losses", "Corrections", "ToCome")
SPACINGS = ("spacing of arrivals", "spacing before that")
GRACE_MIN = 5.0
"""A final probe follows the end of the work within this time, so its forecast allows for it."""
_CONFLICT_MARGINS = 1.5
_OF_INPUTS = (Cause.BAD_INPUT, Cause.OUTSIDE_TRAINING, Cause.MISSING_INPUT)
"""With such an input a balance says nothing, and the input itself is the reason to give."""


class Setting(NamedTuple):
    """What the rest of a heat's journey says of one of its stays."""

    steel: Steel = Steel(0.0)
    """Its mass is 0 if that is not known."""
    verdict: Verdict = GOOD
    """On the readings that `steel` rests on."""
    planned_min: Belief | None = None
    """The length of the stay, if a tag or a setting gives it."""
    aim_carbon_pct: Belief | None = None


class Plan(NamedTuple):
    """The rest of a stay, but for its levers."""

    minutes: Belief
    amounts: Amounts
    """The totals at its end."""
    unknown: float = 0.0
    """The share of the stay's additions that is only assumed."""


class Effect(NamedTuple):
    """What a lever can still do."""

    k_per_unit: float
    """Negative for what cools."""
    room: float
    """How much more of it may be given."""
    verdict: Verdict = GOOD

    @property
    def reach_k(self) -> float:
        return self.k_per_unit * self.room

    def amount_for(self, change_k: float) -> float:
        return clip(change_k / self.k_per_unit, 0.0, self.room) + 0.0


class Blown(NamedTuple):
    """What only a converter has. Carbon is on its logarithmic scale."""

    carbon: Belief
    end_carbon: Belief
    oxygen_to_carbon: Belief
    """Below 0 once the carbon is past its aim."""
    settled: Belief
    """The temperature at the oxygen blown so far, once all coolant has melted."""
    warming: Belief
    """K for each Nm³."""
    measured: bool
    """The blow is over, and a final probe has been taken since."""


class Forecast(NamedTuple):
    now: Belief
    end: Belief
    no_action: Belief
    plan: Plan
    levers: Mapping[str, Effect]
    waterfall: tuple[float, ...] = ()
    """The terms of `WATERFALL` but the last two, which are what is left to `now` and to `end`."""
    finished: bool = False
    blown: Blown | None = None
    tundish: Belief | None = None
    cooling_k_per_min: float = 0.0
    """What a later departure would cost."""
    unweighed: Verdict = GOOD
    """The verdict on `no_action`, but for the scrap not being weighed yet."""


class Example(NamedTuple):
    """One sensor's questions about a stay that is over, each with what came true."""

    sensor: str
    asked: list[tuple[Question, float | None]]


class Forecaster(ABC):
    """Estimates one stay. It keeps nothing that could not be worked out again."""

    def __init__(self, history: History, memory: Memory, settings: BathSettings, by_order: bool):
        self.history, self.memory, self.model = history, memory, memory.model
        self.settings, self.setting = settings, Setting()
        self.by_order = by_order or memory.model.own.details.records.by_order
        self.key = history.trace.key

    @abstractmethod
    def forecast(self, time: float, arrival: Belief | None = None) -> Forecast:
        """From all that was known at `time`. `arrival` is what earlier stations expected."""

    @abstractmethod
    def leaving(self, time: float, arrival: Belief | None = None) -> Belief:
        """The steel's temperature, if it left at `time`."""

    @abstractmethod
    def decisions(self) -> list[float]:
        """The times at which someone had to decide, before the result was known."""

    @abstractmethod
    def in_hindsight(self, time: float) -> dict[str, tuple[Belief, float]]:
        """By lever: the advice at a decision, had the target been the result and the plan what
        really followed; and the amount really used from then on.
        """

    @abstractmethod
    def examples(self) -> Iterator[Example]:
        """What the stay can teach, in service and in training alike."""

    @abstractmethod
    def outcome(self) -> tuple[Outcome, bool]:
        """How it went, and whether its inputs are sound enough to learn from."""

    @abstractmethod
    def missed_k(self) -> float:
        """The last probe less what the balance alone made of the heat."""

    @abstractmethod
    def disagreement_k(self) -> float | None:
        """The end point's network less the balance, with final totals and no probe between."""

    def result(self, quantity: Quantity = TEMPERATURE) -> Dip | None:
        """The probe that labels the end point: the first final one, before any reblow."""
        trace, stay = self.history.trace, self.history.stay
        dips = trace.dips if quantity is TEMPERATURE else trace.samples
        found = next((dip for dip in dips if dip.final), None)
        if (
            found is None
            and self.by_order
            and not (stay.patchy or self.history.gap_since(dips[-1].time if dips else 0))
        ):
            found = dips[-1] if len(dips) > (not self.model.unit.blows) else None
        return found if found and found.verdict.good and stay.phase != "aborted" else None

    def learn(self) -> None:
        """Teach the memory, once the heat has left or a late result has come."""
        outcome, sound = self.outcome()
        lessons: dict[str, Lesson | None] = {}
        for name, asked in self.examples():
            if name in self.model.sensors:
                answers = [(self.ask(name, question), result) for question, result in asked]
                lessons[name] = self.model.sensors[name].lesson(answers, sound) if asked else None
        self.memory.teach(self.key, lessons)
        self.memory.note(self.key, outcome)

    def ask(self, sensor: str, question: Question) -> Answer:
        return self.memory.ask(sensor, question, self.key)

    def row(self, time: float, sensor: str = "", final: bool = False) -> Values:
        """The stay as a row of a heat table, read as that sensor's training records were."""
        time = max(time, self.history.stay.began)
        row, trace = self.history.values(time), self.history.trace
        for quantity, dips in zip(QUANTITIES, (trace.dips, trace.samples), strict=True):
            taken = [dip for dip in dips if dip.time <= time and not dip.final]
            later = [dip.value for dip in dips if dip.time > time and not dip.final]
            for signal in (f"start_{quantity.name}", f"probe_{quantity.name}"):
                reading = self.history.stay.values.get(signal)
                if own := [dip.value for dip in taken if dip.signal == signal]:
                    row[signal] = own[-1]
                elif reading and reading.value is not None and reading.time <= time + INSTANT_S:
                    # It is no dip: it is impossible, or came in a table's row with no time.
                    row |= {} if reading.value in later else {signal: reading.value}
        if (
            trace.dips
            and trace.dips[0].time <= time
            and not (self.model.unit.blows or trace.dips[0].final)
        ):
            row.setdefault("start_temperature_c", trace.dips[0].value)
        for name, minutes in zip(SPACINGS, trace.recent.spacings_min, strict=False):
            row[name] = math.log(clip(minutes, 10, 600))
        details = self.model.sources.get(sensor, self.model.own).details
        records = details.records
        for signal in records.zero_means_missing:
            if row.get(signal) == 0:
                del row[signal]
        if final and not self.history.stay.joined:
            row = dict.fromkeys(records.empty_means_zero, 0.0) | row
        if records.vessel:
            row.setdefault(records.vessel, self.model.station)
        return row

    def checked(self, sensor: str, row: Values, final: bool = False) -> Belief:
        """An end-point sensor's answer, no better than its inputs."""
        encoding, limits = (
            self.model.sensors[sensor].encoding,
            self.model.sources[sensor].details.limits,
        )
        assert encoding is not None
        names = [encoding.reads.get(name) or name for name in encoding.typical]
        verdict = worst(
            checks.of_readings(self.history.stay, {*names, *encoding.labels}),
            checks.of_values(limits, row, encoding.typical, final),
            *(
                Rule.MISSING(signal=name)
                for name in encoding.labels
                if not row.get(name) and name in limits and not limits[name].optional
            ),
        )
        belief = self.ask(sensor, Question(row)).belief
        return Belief(belief.mean, belief.variance, worst(verdict, belief.verdict))

    def judged(self, sensor: str, question: Question) -> Answer:
        """A balance's answer, no better than its network's inputs. A missing one only widens it."""
        answer, encoding = self.ask(sensor, question), self.model.sensors[sensor].encoding
        if encoding is None:
            return answer
        row, limits = question.row, self.model.own.details.limits
        belief = answer.belief.given(
            checks.of_readings(self.history.stay, {*encoding.typical, *encoding.labels}),
            checks.of_values(limits, row, row.keys() & encoding.typical.keys(), False),
        )
        return answer._replace(belief=belief)

    def end_point_examples(self, rows: list[Values], final_row: Values) -> Iterator[Example]:
        """`rows` are those at the decisions."""
        for quantity in QUANTITIES:
            dip = self.result(quantity)
            result = quantity.level(dip.value) if dip else None
            yield Example(quantity.final, [(Question(final_row), result)])
            yield Example(usual(quantity.final), [(Question(row), result) for row in rows])

    def agreed(self, network: Belief, balance: Belief) -> Belief:
        """The end point by its network, as far as the balance allows once totals are final."""
        limits = self.model.sources[TEMPERATURE.final].details.agreement_k
        if limits is None or balance.verdict.bad or network.verdict.cause in _OF_INPUTS:
            return network
        apart_k = network.mean - balance.mean
        limit_k = limits[apart_k > 0]
        return network if abs(apart_k) <= limit_k else self._in_conflict(network, balance, limit_k)

    def within_reach(
        self, usual_end: Belief, no_action: Belief, reach_k: tuple[float, float]
    ) -> Belief:
        """The usual end point, as far as the heat can still get there."""
        if no_action.verdict.bad or not self.model.balanced:
            return usual_end
        short_k = usual_end.mean - clip(usual_end.mean, *(no_action.mean + k for k in reach_k))
        if not short_k:
            return usual_end
        both = usual_end.after(0.0, no_action.variance)
        moved = usual_end.after(-short_k * usual_end.variance / both.variance)
        if abs(short_k) <= (limit_k := _CONFLICT_MARGINS * both.margin):
            return moved
        nearest = no_action._replace(mean=usual_end.mean - short_k)
        return self._in_conflict(
            moved, nearest, limit_k * no_action.variance / both.variance
        ).covering(usual_end)

    def _in_conflict(self, network: Belief, balance: Belief, limit_k: float) -> Belief:
        """Uncertain, in an interval that covers both. The balance counts more as they part."""
        apart_k, own = network.mean - balance.mean, self.model.balance
        signals = " and ".join(
            [
                *(s for s in own.levers if s in own.usual),
                "the fluxes" if own.unit.blows else "the time",
            ]
        )
        side = "colder" if apart_k > 0 else "warmer"
        doubt = Rule.UNLIKE_TRAINING(signals=signals, apart_k=abs(apart_k), side=side)
        # A balance that is much the rougher of the two says little of where the heat really is.
        trust = min(2 * network.variance / max(balance.variance, 1.0), 1.0)
        between = network.after(-apart_k * (trust * (1 - limit_k / abs(apart_k))) ** 2, 0.0, doubt)
        return between.covering(network).covering(balance)

    def planned(
        self, time: float, so_far: Amounts, minutes: float, share: float
    ) -> dict[str, float]:
        """The totals after `minutes` more, the last `share` of the stay, if nobody steers it."""
        balance, stay, totals = self.model.balance, self.history.stay, dict(so_far)
        steel = balance.steel(self.setting.steel)
        for signal in balance.to_come:
            given, usual_amount = so_far.get(signal, 0.0), balance.usual_amount(signal, steel)
            plan = self.history.level(f"planned_{signal}", time)
            plan = plan if plan > 0 and stay.verdict(f"planned_{signal}").good else 0.0
            if balance.is_timed(signal):
                even = usual_amount * minutes / balance.usual_min
                # Stirring is uneven, so what is left of a plan counts, as far as the time allows.
                totals[signal] = given + clip(plan - given if plan else even, even / 3, 1.5 * even)
            elif share and plan and not given:
                totals[signal] = plan
            else:
                totals[signal] = given + share * max((plan or usual_amount) - given, 0.0)
        return totals

    def side_missed(self, missed_k: float) -> int:
        limits = self.model.practice.missed_k
        return 0 if limits is None else (missed_k > limits[1]) - (missed_k < limits[0])
