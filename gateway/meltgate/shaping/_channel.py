"""What turns one signal's tags into its readings."""

from typing import Any

from meltgate.api import GOOD, HEAT, PHASE, Cause, Reading, Verdict, uncertain
from meltgate.shaping._samples import Instant, Pace
from meltgate.shaping._signals import Signal


class Channel:
    """Passes a level or a total on as it is. Every other kind of tag has a subclass."""

    state: Any = None
    """A dataclass of all that must outlast a restart."""
    latest_suffices = True
    """Whether a reading follows from the tag's present value, whatever it held before."""

    def __init__(self, signal: Signal) -> None:
        self.signal, self.tag, self.feed = signal, signal.tag, signal.feed
        self.nodes = {address.node for address in self.tag.addresses()}
        self.stamped: set[str] = set()
        """The nodes of which a new timestamp is news, even on an equal value."""
        self.cues = {self.tag.node} if self.feed.signal in (HEAT, PHASE) else set[str]()
        """The nodes of which no change may be lost."""

    @property
    def waiting(self) -> bool:
        """Whether time alone may bring a reading."""
        return False

    def restore(self, state: Any) -> None:
        self.state = state

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        sample = news.get(self.tag.node)
        return [] if sample is None else [self.signal.read(sample.part(self.tag))]

    def note_gap(self, present: Instant, time: float) -> list[Reading]:
        """Called before `take` has the `present` values. Says if the gap may have hidden any."""
        return []

    def renewal(self, time: float) -> list[Reading]:
        """Unless the `latest_suffices`: how the feed stands, repeating no event."""
        return []

    def status(self, time: float, verdict: Verdict = GOOD) -> Reading:
        """A reading that tells only how the feed is."""
        return Reading(self.feed.station, self.feed.signal, None, time, self.feed.kind, verdict)

    def gap(self, time: float, why: str = "may have been taken unseen") -> Reading:
        return self.status(time, uncertain(Cause.JOINED_MIDWAY, f"{self.signal.name} {why}"))
