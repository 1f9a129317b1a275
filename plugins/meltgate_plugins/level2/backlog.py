"""The changes that an outage kept from us, and the proof that they are all there."""

from collections.abc import Iterator, Mapping, Sequence, Set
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


class Backlog:
    def __init__(
        self, place: Place | None, present: Mapping[Watch, Sample], timing: Timing
    ) -> None:
        if place is None:
            raise Incomplete("the tags have been changed, or their timestamps cannot be trusted")
        if (
            abs(timing.shifted(place.stamp) - place.time) > _CLOCKS_AGREE_S
            or timing.now < place.time
        ):
            raise Incomplete("a clock has stepped")
        if timing.now - place.time > LONGEST_S:
            raise Incomplete(f"it lasted over {LONGEST_S / 60:g} minutes")
        self.place, self._present = place, present
        self.end = place.stamp + timing.now - place.time + SLACK_S
        """No change can bear a later stamp."""
        self.untold = dict(present)
        """The present value of each tag whose changes are not known."""
        self.before: dict[Watch, Sample] = {}
        """As the outage began, where that is known."""
        self.changes: dict[Watch, Sequence[Sample]] = {}
        self.bits_from_history: set[Watch] = set()
        """A historian may have missed one that rose and fell."""

    def add(self, watch: Watch, changes: Sequence[Sample], before: Sample | None) -> None:
        """A tag's changes can be put among the others' only by stamps that make sense."""
        stamps = [self.place.stamp - SLACK_S, *(sample.when for sample in changes), self.end]
        if stamps == sorted(stamps):
            del self.untold[watch]
            self.changes[watch] = changes
            if before:
                self.before[watch] = before

    def has_changed(self, watch: Watch) -> bool:
        before = self.before.get(watch)
        return not all(before and sample.equals(before) for sample in self.changes.get(watch, ()))

    def require(self, needed: Set[Watch]) -> None:
        if lacking := [watch.node for watch in self.untold if watch in needed]:
            raise Incomplete(f"no queue or history has all the changes of {lacking[0]}")
        if sum(map(len, self.changes.values())) > MOST_CHANGES:
            raise Incomplete(f"it holds over {MOST_CHANGES:,} changes")

    def require_pulse(self, heartbeat: Watch, limit_s: float) -> None:
        """Only an unbroken heartbeat shows that the server was watching the PLC throughout."""
        self.require({heartbeat})
        samples = self.changes[heartbeat]
        beats = [*samples[:1], *(new for old, new in pairwise(samples) if new.beats_after(old))]
        stamps = [self.place.stamp, *(beat.when for beat in beats), self._present[heartbeat].when]
        if any(later - earlier > limit_s for earlier, later in pairwise(stamps)):
            raise Incomplete("the server lost sight of the heartbeat too")

    def messages(self, interval_s: float) -> Iterator[tuple[float, list[tuple[Watch, Sample]]]]:
        """The changes in the lots that a subscription brings, each with its last stamp."""
        changes = [(watch, s) for watch, samples in self.changes.items() for s in samples]
        changes.sort(key=lambda change: change[1].when)
        for _, lot in groupby(changes, key=lambda change: change[1].when // interval_s):
            message = list(lot)
            yield message[-1][1].when, message
