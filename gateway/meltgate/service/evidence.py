"""What a shadow's scores prove: enough for an operator to promote it, or for the gateway to."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import NormalDist, fmean, geometric_mean
from typing import Any, Literal, NamedTuple

from meltgate.api import UserError
from meltgate.service.shadow_scores import HeatScore, TagScores, is_final

FEWEST_PROBES = 20
"""Fewer say too little about which of two models is the better."""
LOOKS = (20, 40, 80)
"""The gateway judges at these counts of heats only. Looking after each would reward luck."""
PROBATION_HEATS = 40
_LUCK = 0.05
"""The most chance, over all looks and scores, that a model which is no better is found better."""
_TOLERANCE = 1.1
"""A mean error up to this many times the other model's may be made up for on other scores."""
_COVERAGE = 0.9

Scores = Mapping[str, TagScores]


class Finding(NamedTuple):
    outcome: Literal["better", "worse", "alike", "open"]
    """Of the model in shadow. It is `alike` once the last look has shown neither."""
    reason: str


class _Comparison(NamedTuple):
    """One score over a run of heats."""

    name: str
    heats: Sequence[HeatScore]

    @property
    def probes(self) -> int:
        return sum(heat.probes for heat in self.heats)

    @property
    def errors(self) -> tuple[float, float]:
        """The candidate's mean error and the serving model's."""
        return (
            fmean(heat.candidate_error for heat in self.heats),
            fmean(heat.serving_error for heat in self.heats),
        )

    @property
    def ratio(self) -> float:
        candidate, serving = self.errors
        return (candidate + 1e-9) / (serving + 1e-9)

    @property
    def closer(self) -> float:
        return _deviations(heat.serving_error - heat.candidate_error for heat in self.heats)

    @property
    def oftener_good(self) -> float:
        return _deviations(heat.candidate_good - heat.serving_good for heat in self.heats)

    @property
    def overconfident(self) -> bool:
        """The candidate's Good intervals held too seldom, by two standard errors."""
        held = [heat.candidate_held for heat in self.heats if heat.candidate_held is not None]
        spread = math.sqrt(_COVERAGE * (1 - _COVERAGE) / max(len(held), 1))
        return bool(held) and fmean(held) < _COVERAGE - 2 * spread

    def errors_text(self) -> str:
        return "{}: mean error {:.3g} against {:.3g}, over {} heats".format(
            self.name, *self.errors, len(self.heats)
        )

    def good_text(self) -> str:
        candidate = fmean(heat.candidate_good for heat in self.heats)
        serving = fmean(heat.serving_good for heat in self.heats)
        return f"{self.errors_text()}, and Good {candidate:.0%} of the time against {serving:.0%}"


def summary(scores: Scores) -> dict[str, dict[str, Any]]:
    """By tag: the number of probes and each model's mean error, likewise `at_decisions`."""

    def figures(heats: Mapping[str, HeatScore]) -> dict[str, Any]:
        whole = _Comparison("", list(heats.values()))
        return {"probes": whole.probes, "candidate": whole.errors[0], "serving": whole.errors[1]}

    return {
        tag: figures(each.before_probes)
        | ({"at_decisions": figures(each.at_decisions)} if each.at_decisions else {})
        for tag, each in scores.items()
        if each.before_probes
    }


def require_no_worse(candidate: str, scores: Scores, targets: Collection[str]) -> None:
    """An operator's promotion needs enough probes on every target, and no larger mean error."""
    counts = [(each.probes, f" of {each.name}") for each in _deciding(scores, targets)]
    probes, where = min(counts, default=(0, ""))
    if probes < FEWEST_PROBES:
        raise UserError(
            f"{candidate} has been scored on {probes} probes{where} in shadow, and needs "
            f"{FEWEST_PROBES}: see `meltgate shadow`, or pass --force"
        )
    for each in _comparisons(scores):
        if each.probes >= FEWEST_PROBES and each.ratio > 1:
            raise UserError(
                f"{candidate} scored worse on {each.errors_text()}; "
                "pass --force to promote it anyway"
            )


def judge_candidate(scores: Scores, targets: Collection[str]) -> Finding:
    """Better means closer or oftener Good beyond luck, no worse on the whole, and honest."""
    heats, compared, beyond_luck = _look(scores, targets)
    for each in compared:
        if each.closer < -beyond_luck and each.ratio > _TOLERANCE:
            return Finding("worse", each.errors_text())
        if each.oftener_good < -beyond_luck:
            return Finding("worse", each.good_text())
    ratios = [each.ratio for each in compared]
    if objections := [
        *(
            f"its intervals for {each.name} are too narrow"
            for each in compared
            if each.overconfident
        ),
        *(each.errors_text() for each in compared if each.ratio > _TOLERANCE),
        *(["its errors are larger on the whole"] if ratios and geometric_mean(ratios) > 1 else []),
    ]:
        return Finding("alike" if heats >= LOOKS[-1] else "open", objections[0])
    for each in compared:
        if each.closer > beyond_luck:
            return Finding("better", each.errors_text())
        if each.oftener_good > beyond_luck:
            return Finding("better", each.good_text())
    return Finding("alike" if heats >= LOOKS[-1] else "open", f"no sure gain in {heats} heats")


def judge_predecessor(scores: Scores, targets: Collection[str]) -> Finding:
    """After a promotion the former model runs in shadow. Being clearly closer on one score is
    enough to bring it back, even if it is never Good: a wrong Good value is the worst fault."""
    heats, compared, beyond_luck = _look(scores, targets)
    for each in compared:
        if each.closer > beyond_luck and each.ratio < 1 / _TOLERANCE:
            return Finding("better", each.errors_text())
    finding = judge_candidate(scores, targets)
    if finding.outcome == "better":
        return finding
    return Finding("alike" if heats >= PROBATION_HEATS else "open", f"{heats} heats")


def _look(scores: Scores, targets: Collection[str]) -> tuple[int, list[_Comparison], float]:
    """The heats scored so far, the scores as of the latest look, and the bar that luck sets."""
    heats = min((len(each.heats) for each in _deciding(scores, targets)), default=0)
    look = max((count for count in LOOKS if count <= heats), default=0)
    compared = [
        each._replace(heats=each.heats[:look])
        for each in _comparisons(scores)
        if look and len(each.heats) >= LOOKS[0]
    ]
    tests = 2 * len(LOOKS) * max(len(compared), 1)
    return heats, compared, NormalDist().inv_cdf(1 - _LUCK / tests)


def _deciding(scores: Scores, targets: Collection[str]) -> list[_Comparison]:
    """Each target of the bundle and each end point that is measured; else the commonest probe."""
    every = [(s, _Comparison(tag, list(s.before_probes.values()))) for tag, s in scores.items()]
    needed = [c for s, c in every if s.signal in targets or (is_final(s.signal) and c.heats)]
    return needed or sorted((c for _, c in every), key=lambda each: each.probes)[-1:]


def _comparisons(scores: Scores) -> Iterator[_Comparison]:
    for tag, each in scores.items():
        yield _Comparison(tag, list(each.before_probes.values()))
        yield _Comparison(f"{tag} at the moments of decision", list(each.at_decisions.values()))


def _deviations(gains: Iterable[float]) -> float:
    """The sum of paired gains, in standard deviations of what it would be with random signs.

    One wild heat can't carry it, as it could a mean.
    """
    listed = list(gains)
    spread = math.hypot(*listed)
    return sum(listed) / spread if spread else 0.0
