"""A candidate model that runs unserved, scored beside the serving one on the same probes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    PHASE,
    Arrived,
    Cause,
    Changed,
    Departed,
    Estimate,
    Event,
    Framed,
    Kind,
    Phase,
    Predictor,
    Probed,
    Reset,
    Role,
    Stay,
    Step,
)
from meltgate.engine import doubt
from meltgate.service.shadow_scores import Moment, ShadowedStay, Shown, TagScores

_KEPT_STAYS = 25
"""The engine takes results for no older stay."""
_KEPT_SCORES = 200
_KEPT_MOMENTS = 60
"""For one stay. A tag that chatters must not swell every snapshot."""
_STUCK_REPEATS = 3
_INPUT_FAULTS = (Cause.STALE_INPUT, Cause.BAD_INPUT, Cause.JOINED_MIDWAY)


@dataclass
class _Trial:
    against: list[str]
    """The bundles that serve at the station. Scores against any others say nothing of these."""
    scores: dict[str, TagScores]
    stays: dict[str, ShadowedStay] = field(default_factory=dict)
    undecided: dict[str, float] = field(default_factory=dict)
    """By stay: the time of a decision whose estimates the serving model has yet to give."""
    last_probes: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """By quantity: their times and values."""


_TRIAL = TypeAdapter(_Trial)


class Shadow(Predictor):
    """Runs just ahead of the serving predictor, so neither's estimate has yet seen the scan."""

    outputs = ()

    def __init__(self, candidate: Predictor, station: str, against: list[str]) -> None:
        self.candidate = candidate
        self.serving: Mapping[str, Estimate] = {}
        """The serving predictor's standing estimates."""
        self._station = station
        self._signals = {
            o.tag: o.scored_by for o in candidate.outputs if o.scored_by and o.follows == station
        }
        self._trial = _Trial(against, {tag: TagScores(s) for tag, s in self._signals.items()})
        self._own: dict[str, Estimate] = {}
        self._present: tuple[str, str] | None = None
        """The key and the heat of the stay that the standing estimates are about."""

    def update(self, step: Step) -> Iterable[Estimate]:
        if self._present and self._station in step.due:
            self._note_standing(*self._present, step.now)
        events = [e for e in step.events if not isinstance(e, Framed | Reset)]
        here = [event for event in events if event.stay.station == self._station]
        for event in here:
            self._note(event)
        for stay in {e.stay for e in here if isinstance(e, Probed | Departed)}:
            self._score(stay)
        # Nobody sees its other tags, so a tick need not renew them.
        due = step.due & {self._station, *(event.stay.station for event in events)}
        given = self.candidate.update(step._replace(due=due))
        self._own |= {e.tag: e for e in given if e.tag in self._signals}
        present = step.stations[self._station].stay
        self._present = (present.key, present.heat) if present else None
        return ()

    def scores(self) -> dict[str, TagScores]:
        """By tag: a copy, which another thread may read."""
        return {
            tag: replace(s, before_probes=dict(s.before_probes), at_decisions=dict(s.at_decisions))
            for tag, s in self._trial.scores.items()
        }

    def save(self) -> Any:
        trial = _TRIAL.dump_python(self._trial, mode="json")
        return {"candidate": self.candidate.save(), "trial": trial}

    def restore(self, state: Any) -> None:
        if state["candidate"] is not None:
            self.candidate.restore(state["candidate"])
        if "trial" in state:
            saved, own = _TRIAL.validate_python(state["trial"]), self._trial
            if (saved.against, saved.scores.keys()) == (own.against, own.scores.keys()):
                self._trial = saved

    def _note_standing(self, key: str, heat: str, now: float) -> None:
        """Both models' estimates as the last scan left them."""
        if (seen := self._trial.stays.get(key)) is None:
            return
        shown = {
            tag: (_shown(serving), _shown(own))
            for tag, own in self._own.items()
            if (serving := self.serving.get(tag))
            and {serving.heat, own.heat} <= {heat, ""}
            and not _input_in_doubt(serving, own)
        }
        seen.latest = Moment(now, shown)
        time = self._trial.undecided.get(key)
        if time is not None and any(s.value is not None for pair in shown.values() for s in pair):
            del self._trial.undecided[key]
            _keep(seen.decisions, Moment(time, shown))

    def _note(self, event: Event) -> None:
        trial = self._trial
        if isinstance(event, Arrived):
            trial.stays[event.stay.key] = ShadowedStay()
            trial.undecided[event.stay.key] = event.stay.began
            if len(trial.stays) > _KEPT_STAYS:
                oldest = next(iter(trial.stays))
                del trial.stays[oldest]
                trial.undecided.pop(oldest, None)
        # A stay that was under way when the shadow began is partly the serving model's work.
        if not isinstance(event, Probed | Changed) or event.stay.key not in trial.stays:
            return
        stay, seen = event.stay, trial.stays[event.stay.key]
        if isinstance(event, Probed):
            probe = event.probe
            if event.replaces is None and probe.value is not None:
                self._measured(seen, probe.quantity, probe.time, probe.value)
                trial.undecided.pop(stay.key, None)
                if probe.role is not Role.FINAL:
                    trial.undecided[stay.key] = max(p.time for p in stay.probes)
            return
        signal, value, time = event.reading.signal, event.reading.value, event.reading.time
        if signal == PHASE:
            _mark(seen, time)
        elif event.reading.kind is Kind.EVENT and stay.phase is Phase.CHARGING and not stay.probes:
            # The charge is weighed piece by piece, and decided on when it is whole.
            seen.decisions.clear()
            trial.undecided[stay.key] = stay.began
        elif signal in self._signals.values() and isinstance(value, float):
            # A value that is sent again keeps its time, and is still one measurement.
            again = (signal, time, value) in seen.measured
            if event.reading.verdict.good and not again and len(seen.measured) < _KEPT_MOMENTS:
                self._measured(seen, signal, time, value)
                seen.measured.append((signal, time, value))

    def _measured(self, seen: ShadowedStay, quantity: str, time: float, value: float) -> None:
        _mark(seen, time)
        last = self._trial.last_probes.setdefault(quantity, [])
        if (time, value) not in last:
            last[:] = [*last, (time, value)][-_STUCK_REPEATS:]
            seen.stuck |= [each for _, each in last] == [value] * _STUCK_REPEATS

    def _score(self, stay: Stay) -> None:
        """Afresh, since a probe may have been corrected or voided."""
        if (seen := self._trial.stays.get(stay.key)) is None:
            return
        sound = not (seen.stuck or doubt(stay) or stay.phase is Phase.ABORTED)
        for tag, scores in self._trial.scores.items():
            found = seen.score(stay, tag, scores.signal) if sound else (None, None)
            for kept, score in zip((scores.before_probes, scores.at_decisions), found, strict=True):
                if score is None:
                    kept.pop(stay.key, None)
                else:
                    kept[stay.key] = score
                if len(kept) > _KEPT_SCORES:
                    del kept[next(iter(kept))]


def _mark(seen: ShadowedStay, time: float) -> None:
    """Keep what stood before something that happened at this time."""
    if not seen.before or time > seen.before[-1].time:
        _keep(seen.before, Moment(time, seen.latest.shown if seen.latest else {}))


def _keep(moments: list[Moment], moment: Moment) -> None:
    """Past the limit, the last moment takes in all later ones and shows nothing."""
    if len(moments) < _KEPT_MOMENTS:
        moments.append(moment)
    else:
        moments[-1] = Moment(moment.time, {})


def _shown(estimate: Estimate) -> Shown:
    value, low, high = estimate.number, estimate.low, estimate.high
    if value is None or not math.isfinite(value + (low or 0) + (high or 0)):
        return Shown(None, None, None, False)
    return Shown(value, low, high, estimate.verdict.good)


def _input_in_doubt(serving: Estimate, candidate: Estimate) -> bool:
    """A model that ignores a dead meter beats one that heeds it, until the meter is mended.

    The candidate's word counts only where the serving model is not Good, or it could hide its
    worst errors by blaming the inputs.
    """
    blamed = not serving.verdict.good and candidate.verdict.cause in _INPUT_FAULTS
    return blamed or serving.verdict.cause in _INPUT_FAULTS
