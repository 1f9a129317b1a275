"""How forecasts and advice did on past heats, beside guessing."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from meltgate.api import Quality
from meltgate.learning.network import Array
from meltgate.learning.scores import beats
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.offline.playback import Case
from meltgate_plugins.bath.sensors import NEXT_PROBE, usual
from meltgate_plugins.bath.units.converter import OXYGEN

RUNNING_HEATS = 30
FIRST = "first"
"""Ends the name of a trial of only each stay's first decision."""


class Trial(NamedTuple):
    """One kind of statement, each beside what came true."""

    title: str
    unit: str
    actual: Array
    value: Array
    low: Array
    high: Array
    good: Array
    guesses: tuple[Array, Array]
    """The median in training, and that of the latest heats."""
    cases: Sequence[Case]
    is_advice: bool = False

    @property
    def mae(self) -> float:
        return float(np.abs(self.value - self.actual).mean())

    @property
    def guessed_mae(self) -> float:
        return min(float(np.abs(guess - self.actual).mean()) for guess in self.guesses)

    @property
    def coverage(self) -> float:
        return float(np.mean((self.low <= self.actual) & (self.actual <= self.high)))

    @property
    def seldom(self) -> bool:
        """It is advice on a lever that most heats did without."""
        return self.is_advice and int(np.count_nonzero(self.actual)) < len(self.actual) / 2

    @property
    def skilled(self) -> bool:
        return all(beats(self.actual, self.value, guess) for guess in self.guesses)


class _Entry(NamedTuple):
    case: Case
    actual: float
    values: tuple[float, float, float]
    good: bool


def trials_of(
    cases: Sequence[Case], medians: Mapping[str, float], levers: Mapping[str, str]
) -> dict[str, Trial]:
    """By the sensor's or the lever's name. `levers` gives each one's unit."""
    entries: dict[str, list[_Entry]] = defaultdict(list)
    for case in cases:
        for name, entry in _entries(case, levers):
            entries[name].append(entry)
    titles = {NEXT_PROBE: ("The next probe", "°C")}
    for q in QUANTITIES:
        end = f"End {q.word.lower()}"
        titles[f"{usual(q.final)} {FIRST}"] = f"{end} at the first decision", q.unit
        titles[usual(q.final)] = f"{end} at every decision", q.unit
        titles[q.final] = f"{end} with final totals", q.unit
    for lever, unit in levers.items():
        titles[f"{lever} {FIRST}"] = f"Advice on {lever} at the first decision", unit
        titles[lever] = f"Advice on {lever} at every decision", unit
    trials = {}
    for name, (title, unit) in titles.items():
        own, plain = entries[name], name.removesuffix(f" {FIRST}")
        if len(own) == len(entries[f"{name} {FIRST}"]):
            title = title.replace("at every decision", "at the decision")
        if own and (name == plain or len(own) < len(entries[plain])):
            trials[name] = _trial(title, unit, own, medians.get(plain), plain in levers)
    return trials


def followable(trials: Mapping[str, Trial]) -> list[str]:
    """The levers whose advice beat guessing.

    For a lever that is seldom used, nothing beats guessing 0. Its advice rests on the same
    forecast as the others', so it stands or falls with them.
    """
    levers = {n: t for n, t in trials.items() if t.is_advice and not n.endswith(FIRST)}
    skilled = [n for n, t in levers.items() if t.skilled or trials.get(f"{n} {FIRST}", t).skilled]
    proven = any(name != OXYGEN for name in skilled)
    return [name for name, trial in levers.items() if name in skilled or (proven and trial.seldom)]


def amounts_of(advised: Belief) -> tuple[float, float, float]:
    """Advice with its interval. No less than nothing can be given."""
    mean, margin = advised.mean, advised.margin
    return max(mean, 0.0), max(mean - margin, 0.0), max(mean + margin, 0.0)


def _entries(case: Case, levers: Mapping[str, str]) -> Iterator[tuple[str, _Entry]]:
    def entry(quantity: Quantity, belief: Belief, actual: float) -> _Entry:
        return _Entry(case, actual, quantity.values(belief), belief.verdict.quality is Quality.GOOD)

    decisions = [d for d in case.decisions if case.ended is None or d.time < case.ended]
    for quantity, result in case.results.items():
        name = usual(quantity.final)
        beliefs = [(name, d.ends.get(quantity)) for d in decisions]
        beliefs += [(f"{name} {FIRST}", b) for _, b in beliefs[:1]]
        for name, belief in (*beliefs, (quantity.final, case.final.get(quantity))):
            if belief and not belief.verdict.bad:
                yield name, entry(quantity, belief, result)
    sound = [
        (r.value, belief)
        for r, belief in case.probes
        if isinstance(r.value, float) and TEMPERATURE.possible(r.value)
    ]
    for value, belief in sound[1:]:
        if not belief.verdict.bad:
            yield NEXT_PROBE, entry(TEMPERATURE, belief, value)
    for place, decision in enumerate(decisions):
        for lever, (advised, used) in case.advice.get(decision.time, {}).items():
            if lever in levers and not advised.verdict.bad:
                found = _Entry(case, used, amounts_of(advised), advised.verdict.good)
                yield from (
                    (name, found) for name in (lever, f"{lever} {FIRST}")[: 2 - bool(place)]
                )


def _trial(
    title: str, unit: str, entries: list[_Entry], usual_value: float | None, is_advice: bool
) -> Trial:
    actual = np.array([entry.actual for entry in entries])
    guess = float(np.median(actual)) if usual_value is None else usual_value
    recent, running, waiting = deque([guess], RUNNING_HEATS), [], entries[:0]
    for entry in entries:
        # A heat's own result is no guess at it.
        if waiting and waiting[0].case is not entry.case:
            recent.extend(each.actual for each in waiting[:: 1 if is_advice else len(waiting)])
            waiting = []
        running.append(median(recent))
        waiting.append(entry)
    value, low, high = np.array([entry.values for entry in entries]).T
    good, guesses = (
        np.array([e.good for e in entries], float),
        (np.full(len(actual), guess), np.array(running)),
    )
    return Trial(
        title, unit, actual, value, low, high, good, guesses, [e.case for e in entries], is_advice
    )
