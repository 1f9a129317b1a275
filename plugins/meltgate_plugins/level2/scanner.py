"""Tags' changes, turned into scans of readings."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator

from meltgate.api import HEAT, Bookmark, Cause, Kind, Missed, Reading, Site, bad, tick
from meltgate.shaping import Instant, Pace, Sample, Shaper
from meltgate_plugins.level2.backlog import Backlog, Incomplete, Place
from meltgate_plugins.level2.samples import Changes
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.subscription import Message
from meltgate_plugins.level2.timing import Timing


class Scanner:
    """It outlives a connection, and through its bookmark the process."""

    def __init__(self, settings: Level2Settings, site: Site) -> None:
        self.shaper = Shaper(settings.tags, site.stations)
        self.ticks: str | None = None
        """The tag that tells plant time, if any does."""
        self._settings = settings
        self._place, self._misdated = Place(0.0, 0.0), set[str]()
        self._levels = {each.tag.node for each in self.shaper.channels if each.latest_suffices}
        wiring = settings.model_dump_json(include={"heartbeat", "tags"}, exclude_defaults=True)
        self._wiring = zlib.crc32(wiring.encode())

    @property
    def place(self) -> Place | None:
        """None if some tag's stamps can't say whether it changed before or after."""
        return None if self._misdated or not self._place.stamp else self._place

    @property
    def held(self) -> Instant:
        """Of the tags none of whose changes may come twice."""
        latest = self.shaper.latest
        return {node: latest[node] for node in self.shaper.eventful & latest.keys()}

    def save(self) -> Bookmark:
        return {"wiring": self._wiring, "place": self.place, **self.shaper.save()}

    def restore(self, bookmark: Bookmark) -> None:
        if bookmark["wiring"] != self._wiring:
            raise ValueError("it is a bookmark of other tags")
        self._place = Place(*bookmark["place"] or (0.0, 0.0))
        self.shaper.restore(bookmark)

    def after_gap(self, present: Instant, timing: Timing) -> list[Reading]:
        self._place, dated = Place(0.0, 0.0), _dated(present, timing)
        self._advance(dated)
        pace = timing.pace._replace(elapsed_s=timing.now) if self.ticks else timing.pace
        return self.shaper.start(dated, timing.now, pace)

    def catch_up(self, backlog: Backlog, timing: Timing) -> Missed:
        self._require_whole(backlog)
        since, shaper = self._place.time, self.shaper
        first = shaper.standing(_dated(backlog.before, timing), since, timing.pace)
        for channel in (each for node in backlog.untold for each in shaper.nodes.get(node, ())):
            untold = bad(Cause.STALE_INPUT, f"{channel.signal.name} changed unseen")
            first.append(channel.status(since, untold))
        scans = [first]
        for stamp, changes in backlog.messages(self._settings.interval_s):
            scans += self.scans(changes, timing.back_to(stamp))
        self._advance(present := _dated(backlog.untold, timing))
        return Missed([*scans, shaper.take(present, timing.pace)])

    def _require_whole(self, backlog: Backlog) -> None:
        """Across a change of heat, only its changes tell whose amount a total holds."""
        channels = self.shaper.channels
        ids = (each for each in channels if each.feed.signal == HEAT)
        changed = {each.feed.station for each in ids if backlog.has_changed(each.tag)}
        amounts = (each for each in channels if each.feed.kind is not Kind.LEVEL)
        totals = {each.tag.node for each in amounts if each.feed.station in changed}
        backlog.require(self.shaper.eventful | totals)
        for channel in channels:
            trigger = channel.tag.trigger
            if not (trigger and backlog.is_bit_from_history(trigger)):
                continue
            if backlog.has_changed(channel.tag) and not backlog.has_changed(trigger):
                name = channel.signal.name
                raise Incomplete(f"{name} changed, but the history lacks its trigger")

    def has_lost_events(self, message: Message) -> bool:
        """Whether the changes that overflowed their queues were more than passing values."""
        if not message.overflowed:
            return False
        counts = Counter(node for node, sample in message.changes if sample.raw)
        channels = (each for node in message.overflowed for each in self.shaper.nodes.get(node, ()))
        return any(
            not channel.cues.isdisjoint(message.overflowed)
            or (message.delayed and not channel.latest_suffices)
            or any(counts[cue] > 1 for cue in channel.cues)
            for channel in channels
        )

    def scans(self, changes: Changes, timing: Timing) -> Iterator[list[Reading]]:
        """One scan, unless the server has queued several: a tag changes only once in each."""
        if self.ticks is not None:
            yield from self._played(_instants(changes, timing), self.ticks, timing.pace)
            return
        scan: list[Reading] = []
        changed: set[str] = set()
        for instant in _instants(changes, timing):
            if not changed.isdisjoint(instant):
                yield scan
                scan, changed = [], set()
            changed.update(instant)
            scan += self._take(instant, timing.pace)
        yield scan + self.shaper.wait(timing.pace)

    def _played(self, instants: list[Instant], ticks: str, pace: Pace) -> Iterator[list[Reading]]:
        """In a playback, time passes by the stamps alone, however they fall into messages."""
        for instant in instants:
            time = next(iter(instant.values())).time
            scan = self._take(instant, pace := pace._replace(elapsed_s=time))
            if ticks in instant and not instant[ticks].bad:
                scan += [*self.shaper.wait(pace), tick(time)]
            yield scan
        if not instants:
            yield []

    def _take(self, instant: Instant, pace: Pace) -> list[Reading]:
        self._misdated.difference_update(instant)
        self._misdated |= {n for n, s in instant.items() if s.misdated and n in self._levels}
        self._advance(instant)
        return self.shaper.take(instant, pace)

    def _advance(self, instant: Instant) -> None:
        for sample in instant.values():
            if sample.stamp and not sample.misdated:
                self._place = max(self._place, Place(sample.time, sample.stamp))


def _dated(found: Instant, timing: Timing) -> Instant:
    return {node: s._replace(time=timing.past(s.stamp)) for node, s in found.items()}


def _instants(changes: Changes, timing: Timing) -> list[Instant]:
    """The samples that share a stamp, oldest first. A server lists them tag by tag."""
    instants: dict[tuple[float, int], dict[str, Sample]] = defaultdict(dict)
    last: dict[str, tuple[float, int]] = {}
    for node, sample in changes:
        dated = timing.recent(sample.stamp)
        key = (timing.now if dated is None else dated, 0)
        if node in last and key <= last[node]:
            key = (last[node][0], last[node][1] + 1)  # Each tag's own order is certain.
        last[node] = key
        instants[key][node] = sample._replace(time=key[0], misdated=dated is None)
    return [instants[key] for key in sorted(instants)]
