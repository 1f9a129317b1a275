"""The changes that an outage kept from us, and the proof that they are all there."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from meltgate_plugins.level2.signals import Sample
from meltgate_plugins.level2.subscription import Watch
from meltgate_plugins.level2.timing import SLACK_S, Timing

LONGEST_S = 600.0
MOST_CHANGES = 50_000
"""Running more than either through the engine would hold up the recovery."""
_CLOCKS_AGREE_S = 2.5


class Incomplete(Exception):
    """Why the outage must stay a gap, in words for the engineer."""


class Place(NamedTuple):
    """The latest change that the engine has had: in plant time, and by its stamp."""

    time: float
    stamp: float


@dataclass
class Backlog:
    place: Place
    before: dict[Watch, Sample] = field(default_factory=dict)
    """As the outage began, where that is known. No event's tags are among them."""
    changes: dict[Watch, Sequence[Sample]] = field(default_factory=dict)
    untold: dict[Watch, Sample] = field(default_factory=dict)
    """The present value of each tag whose changes can't be had."""

    @classmethod
    def since(cls, place: Place | None, timing: Timing) -> "Backlog":
        if place is None:
            raise Incomplete("some tags' timestamps cannot be trusted")
        if (
            abs(timing.shifted(place.stamp) - place.time) > _CLOCKS_AGREE_S
            or timing.now < place.time
        ):
            raise Incomplete("a clock has stepped")
        if timing.now - place.time > LONGEST_S:
            raise Incomplete(f"it lasted over {LONGEST_S / 60:g} minutes")
        return cls(place)

    def add(self, watch: Watch, changes: Sequence[Sample], timing: Timing) -> None:
        """A tag's changes can be put among the others' only by stamps that make sense."""
        stamps = [self.place.stamp - SLACK_S, *(s.stamp or 0.0 for s in changes)]
        if stamps == sorted(stamps) and timing.shifted(stamps[-1]) <= timing.now + SLACK_S:
            self.changes[watch] = changes
        else:
            self.untold[watch] = changes[-1]

    def require(self, decisive: Set[Watch]) -> None:
        if lacking := [watch.node for watch in self.untold if watch in decisive]:
            raise Incomplete(f"the changes of {lacking[0]} cannot be had")
        if sum(map(len, self.changes.values())) > MOST_CHANGES:
            raise Incomplete(f"it holds over {MOST_CHANGES:,} changes")

    def require_pulse(
        self, heartbeat: Watch, limit_s: float, present: Mapping[Watch, Sample]
    ) -> None:
        """Only an unbroken heartbeat shows that the server was watching the PLC throughout."""
        samples = self.changes.get(heartbeat, ())
        beats = [s.stamp or 0.0 for last, s in pairwise(samples) if s.beats_after(last)]
        first = [s.stamp or 0.0 for s in samples[:1]]
        stamps = [self.place.stamp, *first, *beats, present[heartbeat].stamp or 0.0]
        if heartbeat in self.untold or any(b - a > limit_s for a, b in pairwise(stamps)):
            raise Incomplete("the server lost sight of the heartbeat too")

    def messages(self, interval_s: float) -> Iterator[tuple[float, list[tuple[Watch, Sample]]]]:
        """The changes in the lots that a subscription brings, each with its last stamp."""
        changes = [(watch, s) for watch, samples in self.changes.items() for s in samples]
        changes.sort(key=_stamp)
        for _, lot in groupby(changes, key=lambda change: _stamp(change) // interval_s):
            message = list(lot)
            yield _stamp(message[-1]), message


def _stamp(change: tuple[Watch, Sample]) -> float:
    return change[1].stamp or 0.0
