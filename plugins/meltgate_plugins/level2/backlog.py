"""The changes that an outage kept from us, and the proof that they are all there."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import groupby, pairwise
from typing import NamedTuple

from meltgate.shaping import Address, Sample
from meltgate_plugins.level2.samples import Changes
from meltgate_plugins.level2.timing import SLACK_S, Timing
from meltgate_plugins.level2.watchdog import beats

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
    def __init__(self, place: Place | None, present: Mapping[str, Sample], timing: Timing) -> None:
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
        self.before: dict[str, Sample] = {}
        """As the outage began, where that is known."""
        self.changes: dict[str, Sequence[Sample]] = {}
        self.from_history: set[str] = set()
        self._slack_s = SLACK_S + timing.skew_s

    def add(self, node: str, changes: Sequence[Sample], before: Sample | None) -> None:
        """A tag's changes can be put among the others' only by stamps that make sense."""
        stamps = [self.place.stamp - self._slack_s, *(sample.when for sample in changes), self.end]
        if stamps == sorted(stamps):
            del self.untold[node]
            self.changes[node] = changes
            if before:
                self.before[node] = before

    def has_changed(self, at: Address) -> bool:
        before, changes = self.before.get(at.node), self.changes.get(at.node, ())
        return not all(before and each.part(at).equals(before.part(at)) for each in changes)

    def is_bit_from_history(self, at: Address) -> bool:
        """A historian may have missed one that rose and fell."""
        return at.node in self.from_history and self._present[at.node].part(at).raw in (0, 1)

    def require(self, needed: Set[str]) -> None:
        if lacking := [node for node in self.untold if node in needed]:
            raise Incomplete(f"no queue or history has all the changes of {lacking[0]}")
        if sum(map(len, self.changes.values())) > MOST_CHANGES:
            raise Incomplete(f"it holds over {MOST_CHANGES:,} changes")

    def require_heartbeat(self, heartbeat: Address, limit_s: float) -> None:
        """Only an unbroken heartbeat shows that the server was watching the PLC throughout."""
        self.require({heartbeat.node})
        samples = [sample.part(heartbeat) for sample in self.changes[heartbeat.node]]
        seen = [*samples[:1], *(new for old, new in pairwise(samples) if beats(old, new))]
        stamps = [self.place.stamp, *(s.when for s in (*seen, self._present[heartbeat.node]))]
        if any(later - earlier > limit_s for earlier, later in pairwise(stamps)):
            raise Incomplete("the server lost sight of the heartbeat too")

    def messages(self, interval_s: float) -> Iterator[tuple[float, Changes]]:
        """The changes in the lots that a subscription brings, each with its last stamp."""
        changes = [(node, s) for node, samples in self.changes.items() for s in samples]
        changes.sort(key=lambda change: change[1].when)
        for _, lot in groupby(changes, key=lambda change: change[1].when // interval_s):
            message = list(lot)
            yield message[-1][1].when, message
