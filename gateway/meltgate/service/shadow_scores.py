"""Scoring a candidate and the serving model on one heat, by what each showed at the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from meltgate.api import PROBES, Role, Stay


class Shown(NamedTuple):
    """One model's estimate of one tag."""

    value: float | None
    low: float | None
    high: float | None
    good: bool


class Moment(NamedTuple):
    time: float
    shown: dict[str, tuple[Shown, Shown]]
    """By tag: the serving model's estimate and the candidate's."""


class HeatScore(NamedTuple):
    """One heat's part in a score. The heat counts once, since its probes err together."""

    probes: int
    """For how many the candidate gave a number."""
    serving_error: float
    candidate_error: float
    serving_good: float
    """The share of its estimates that were Good."""
    candidate_good: float
    candidate_held: float | None
    """The share of its Good intervals that held the probe, if it gave any."""


@dataclass
class TagScores:
    """A tag's scores by stay, oldest first."""

    signal: str
    before_probes: dict[str, HeatScore] = field(default_factory=dict)
    at_decisions: dict[str, HeatScore] = field(default_factory=dict)
    """Only a forecast of the end point has these."""


@dataclass
class ShadowedStay:
    """What both models showed during a stay, kept until no late result can come."""

    before: list[Moment] = field(default_factory=list)
    """Just before each probe and each change of phase, in the order in which those came."""
    decisions: list[Moment] = field(default_factory=list)
    """At the arrival or charge, and just after each probe."""
    latest: Moment | None = None
    measured: list[tuple[str, float, float]] = field(default_factory=list)
    """Signal, time and value of measurements that are no probes of the bath: the tundish's."""
    stuck: bool = False
    """An instrument repeated itself during this stay."""

    def score(self, stay: Stay, tag: str, signal: str) -> tuple[HeatScore | None, HeatScore | None]:
        """Just before the probes that the tag predicts, and at the moments of decision."""
        results = list(self._results(stay, signal))
        before = [(self._before(time), value) for time, value in results]
        deciding = [
            (moment, value)
            for time, value in (results if is_final(signal) else ())
            for moment in self.decisions
            if moment.time < time
        ]
        at_decisions = _heat_score(tag, deciding)
        if at_decisions:
            at_decisions = at_decisions._replace(probes=min(at_decisions.probes, 1))
        return _heat_score(tag, before), at_decisions

    def _results(self, stay: Stay, signal: str) -> Iterator[tuple[float, float]]:
        yield from ((time, value) for name, time, value in self.measured if name == signal)
        for probe in stay.probes:
            # No forecast was for the final probe after a reblow.
            forecast = probe.role is not Role.FINAL or probe is stay.final(probe.quantity)
            sound = forecast and probe.verdict.good
            if probe.signal == signal and probe.value is not None and sound:
                yield probe.time, probe.value

    def _before(self, time: float) -> Moment | None:
        """What stood before any probe taken at this time or later was known.

        So a late result, or a dip that is named final only at departure, meets an estimate that
        has not seen it.
        """
        return next((moment for moment in self.before if moment.time >= time), self.latest)


def is_final(signal: str) -> bool:
    return signal in PROBES and PROBES[signal][0] is Role.FINAL


def _heat_score(tag: str, results: Sequence[tuple[Moment | None, float]]) -> HeatScore | None:
    found = [(*m.shown[tag], value) for m, value in results if m is not None and tag in m.shown]
    # Where only one model gave a number, the errors tie and only the quality tells them apart.
    errors = [
        [abs(number - value) for number in numbers]
        for serving, candidate, value in found
        if (numbers := [each.value for each in (serving, candidate) if each.value is not None])
    ]
    if not errors:
        return None
    held = [
        candidate.low <= value <= candidate.high
        for _, candidate, value in found
        if candidate.good and candidate.low is not None and candidate.high is not None
    ]
    return HeatScore(
        sum(candidate.value is not None for _, candidate, _ in found),
        fmean(each[0] for each in errors),
        fmean(each[-1] for each in errors),
        fmean(serving.good for serving, _, _ in found),
        fmean(candidate.good for _, candidate, _ in found),
        fmean(held) if held else None,
    )
