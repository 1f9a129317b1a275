"""Soft sensors: a quantised network, or the balance alone, with a calibrated interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from meltgate.api import GOOD, Verdict
from meltgate_plugins.bath.belief import CARBON, Z90, Array, Belief, Record, clip
from meltgate_plugins.bath.encoding import Encoded, Encoding, Row
from meltgate_plugins.bath.monitor import Corrector, Learnt, Lesson, watched
from meltgate_plugins.bath.quality import MOST_UNCHECKED_HEATS, Rule

NEXT_PROBE, LOSSES, ONWARD, OXYGEN_DEMAND = "temperature_c", "losses", "onward", "oxygen"
"""What the balance misses by the next probe, by the stay's end, and on the way to the next station;
and what the oxygen balance misses. The end points' sensors are named after their final probes."""
ALWAYS, CHANGEOVER, UNMEASURED = "always", "changeover", "unmeasured"
_UNWATCHED, _UNWATCHED_HEATS = 1.4, 6
"""With no results, an interval grows to this multiple over so many heats."""
_NOTHING = Encoded(np.empty(0), [], "", [])


def usual(final: str) -> str:
    """The sensor that forecasts a final probe at the moments of decision."""
    return f"usual_{final}"


def at_stop(quantity: str, flame: bool) -> str:
    """The sensor that corrects and calibrates a converter's filter by how each blow ends."""
    return f"{quantity} at the stop{' with the flame' * flame}"


def without(name: str) -> str:
    """The doubt that a missing input adds."""
    return f"without {name}"


class Calibration(Record):
    """All that a soft sensor needs besides its network."""

    encoding: Encoding | None = None
    """None if it has no network, and only corrects and calibrates a balance."""
    network: str = ""
    """The name of its network, if that is not its own."""
    doubts: dict[str, float]
    """The 90% interval's half-width, squared, is the sum of a question's doubts so weighted."""
    noise: float = 1.0
    """The scatter of the results round the uncorrected answers."""
    agility: float = 0.0
    """How fast the online correction follows; 0 turns it off."""
    sloped: bool = False
    """The correction has a slope for each numeric input, but for those with a sign."""
    signs: dict[str, int] = {}  # noqa: RUF012
    """The inputs that may only raise, or only lower, the answer."""
    slopes: dict[str, tuple[float, float]] = {}  # noqa: RUF012
    """What such an input does for certain, beside the network: a slope, and its zero."""
    bound: float | None = None
    """The most that the network may add to a question's base."""
    absolute: bool = False
    """The network gives the whole answer, and the base is not used."""
    logs: bool = False
    """The network gives carbon itself, as the paper's does, and the answer is its logarithm."""
    skilled: bool = True
    settings: dict[str, float] = {}  # noqa: RUF012
    """What validation chose, for the record."""


def spread_over_stay(spread_k: float, minutes: float, blows: bool) -> dict[str, Calibration]:
    """The sensors of a bare balance, of which only the error over a usual stay is known.

    That error grows like a random walk within the usual time, and like a wrong rate beyond it.
    """
    square = (Z90 * spread_k) ** 2
    doubts = {ALWAYS: 25.0, "anchor": Z90**2, "minutes": 0.5 * square / minutes}
    doubts |= {"minutes_squared": 0.4 * square / minutes**2, "arrival": Z90**2}
    bare = Calibration(doubts={ALWAYS: square} if blows else doubts, noise=spread_k)
    return {NEXT_PROBE: bare, LOSSES: bare}


def early_from_final(
    name: str, final: Calibration, late: Sequence[str], half_width: float, skilled: bool
) -> Calibration:
    """For a network that has only ever seen final totals: they are taken as planned, or typical.

    `half_width` is what that adds to its interval.
    """
    assert final.encoding is not None
    reads = {signal: f"planned_{signal}" for signal in late if signal in final.encoding.typical}
    reads = {s: "" if s in final.encoding.stand_ins else plan for s, plan in reads.items()}
    encoding = final.encoding.reading(reads)
    doubts = final.doubts | {ALWAYS: final.doubts[ALWAYS] + half_width**2}
    changes = {"encoding": encoding, "network": name, "doubts": doubts, "skilled": skilled}
    return final.but(**changes)


class Question(NamedTuple):
    row: Row
    base: float = 0.0
    """What physics says. The network adds to it."""
    doubts: Mapping[str, float] = {}
    """Sources of error, by name. Training finds the weight of each."""
    variance: float = 0.0
    """Error that is known already."""


class Answer(NamedTuple):
    belief: Belief
    raw: float
    """Before the online correction."""
    half_width: float
    """As at training."""
    encoded: Encoded
    base: float


class SoftSensor:
    def __init__(
        self,
        what: str,
        calibration: Calibration,
        network: Callable[[Array], Array] | None = None,
        ceiling: Verdict = GOOD,
        model: str = "textbook",
    ) -> None:
        """`what` names it in a reason, and `ceiling` is the best that its answers can be."""
        self.what, self.calibration, self.ceiling, self.model = what, calibration, ceiling, model
        self.encoding, self._network = calibration.encoding, network
        numbers = self.encoding.numbers if self.encoding and calibration.sloped else ()
        self._corrector = Corrector(
            [name not in calibration.signs for name in numbers],
            self.encoding.offsets if self.encoding else 0,
            calibration.agility,
        )
        self._last: tuple[Question, Learnt, Answer] | None = None

    def ask(self, question: Question, learnt: Learnt) -> Answer:
        if self._last and self._last[1] is learnt and self._last[0] == question:
            return self._last[2]
        calibration, encoding, (past, correction, watch) = self.calibration, self.encoding, learnt
        raw = base = 0.0 if calibration.absolute else question.base
        encoded = _NOTHING
        if encoding and self._network:
            encoded = encoding.encode(question.row, past)
            scaled = float(self._network(encoded.inputs[None])[0, 0])
            added, bound = (
                encoding.target.centre + encoding.target.spread * scaled,
                calibration.bound,
            )
            raw += clip(added, -bound, bound) if bound else added
            raw = CARBON.level(raw) if calibration.logs else raw
            for name, (slope, centre) in calibration.slopes.items():
                value = question.row.get(name)
                raw += slope * (value - centre) if isinstance(value, float) else 0.0
        mean = raw + calibration.noise * self._corrector.added(
            correction, encoded.inputs, encoded.slots
        )
        weights, doubts = calibration.doubts, self.doubts(question, encoded, learnt)
        square = sum([weights.get(name, 0.0) * doubt for name, doubt in doubts.items()])
        square += Z90**2 * question.variance
        stretch = watch.stretch
        if watch.age > 1 and encoding and encoding.remembers:
            # One result is often still at the laboratory.
            share = min((watch.age - 1) / (_UNWATCHED_HEATS - 1), 1.0)
            stretch += share * max(_UNWATCHED - stretch, 0.0)
        belief = Belief(mean, square * (stretch / Z90) ** 2, self.verdict(learnt))
        answer = Answer(belief, raw, math.sqrt(square), encoded, base)
        self._last = question, learnt, answer
        return answer

    def doubts(self, question: Question, encoded: Encoded, learnt: Learnt) -> dict[str, float]:
        doubts = {
            ALWAYS: 1.0,
            **question.doubts,
            **dict.fromkeys(map(without, encoded.unknown), 1.0),
        }
        if self.encoding and self.encoding.remembers:
            results = learnt.past.results
            doubts[CHANGEOVER] = float(not learnt.past.place_of(encoded.grade))
            doubts[UNMEASURED] = (results[-1] is None) + float(all(r is None for r in results))
        return doubts

    def verdict(self, learnt: Learnt) -> Verdict:
        if not self.ceiling.good:
            return self.ceiling
        if not self.calibration.skilled:
            return Rule.NO_SKILL(what=self.what)
        if learnt.watch.drifting:
            return Rule.DRIFT(what=self.what)
        if learnt.watch.age >= MOST_UNCHECKED_HEATS:
            return Rule.UNCHECKED()
        return Rule.SHIFTED() if learnt.watch.shifts else GOOD

    def lesson(self, answers: Sequence[tuple[Answer, float | None]], sound: bool = True) -> Lesson:
        """From one heat's answers, each with its result. The first speaks for the heat."""
        first, result = answers[0]
        scored = [(answer, each) for answer, each in answers if each is not None]
        if result is None:
            return Lesson(grade=first.encoded.grade)
        given = result - first.base
        return Lesson(
            math.exp(given) if self.encoding and self.encoding.logarithmic else given,
            first.encoded.grade,
            first.encoded.inputs[: self._corrector.slopes].tolist(),
            first.encoded.slots,
            sum([each - a.raw for a, each in scored]) / len(scored) / self.calibration.noise,
            [(a.belief.mean - each) / a.half_width for a, each in scored],
            sum([(a.raw - each) / a.half_width for a, each in scored]) / len(scored),
            sound,
        )

    def after(self, learnt: Learnt, lesson: Lesson | None) -> Learnt:
        """What is known once one more heat has gone by."""
        past, taught = learnt.past, lesson if lesson and lesson.result is not None else None
        if self.encoding and self.encoding.remembers:
            result = taught.result if taught and taught.sound else None
            past = self.encoding.after(past, lesson.grade if lesson else past.grade or "", result)
            taught = None if result is not None and past.results[-1] is None else taught
        correction = self._corrector.after(
            learnt.correction, taught if taught and taught.sound else None
        )
        return Learnt(past, correction, watched(learnt.watch, taught))
