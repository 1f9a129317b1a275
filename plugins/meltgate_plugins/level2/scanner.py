"""Tags' changes, turned into scans of readings."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from meltgate.api import (
    HEAT,
    PHASE,
    Bookmark,
    Cause,
    Feed,
    Kind,
    Missed,
    Reading,
    Site,
    UserError,
    bad,
    tick,
)
from meltgate_plugins.level2.backlog import Backlog, Incomplete, Place
from meltgate_plugins.level2.ear import Changes
from meltgate_plugins.level2.events import EventTags
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.signals import UNSENT, Sample, Signal
from meltgate_plugins.level2.subscription import Watch
from meltgate_plugins.level2.timing import Timing

Instant = dict[Watch, Sample]


class Scanner:
    """It outlives a connection, and through its bookmark the process."""

    def __init__(self, settings: Level2Settings, site: Site) -> None:
        self.decisive: set[Watch] = set()
        """The tags whose every change counts, not merely their latest."""
        self.latest: Instant = {}
        self.ticks: Watch | None = None
        """The tag that tells plant time, if any does."""
        self._settings = settings
        self._plain: dict[Watch, list[Signal]] = defaultdict(list)
        self._events: dict[Watch, list[EventTags]] = defaultdict(list)
        self._every_event: list[EventTags] = []
        self._waiting: list[EventTags] = []
        self._saved: dict[str, Any] = {}
        self._place, self._misdated = Place(0.0, 0.0), set[Watch]()
        self.feeds = [self._wire(signal) for signal in _signals(settings, site)]
        heartbeat = [Watch(settings.heartbeat)] if settings.heartbeat else []
        self._saved |= {watch.node: UNSENT.saved() for watch in self.decisive & self._plain.keys()}
        self._wiring = zlib.crc32(settings.model_dump_json(include={"heartbeat", "tags"}).encode())
        self.watches = list(dict.fromkeys([*self._plain, *self._events, *heartbeat]))

    @property
    def place(self) -> Place | None:
        """None if some tag's stamps can't say whether it changed before or after."""
        return None if self._misdated or not self._place.stamp else self._place

    @property
    def held(self) -> Instant:
        """Of the decisive tags, none of whose changes may come twice."""
        return {watch: self.latest[watch] for watch in self.decisive & self.latest.keys()}

    def save(self) -> Bookmark:
        return {"wiring": self._wiring, "place": self.place, **self._saved}

    def restore(self, bookmark: Bookmark) -> None:
        if bookmark["wiring"] != self._wiring:
            raise ValueError("it is a bookmark of other tags")
        self._place = Place(*bookmark["place"] or (0.0, 0.0))
        self._saved = {key: bookmark[key] for key in self._saved}
        for watch in self.decisive & self._plain.keys():
            self.latest[watch] = Sample.restored(self._saved[watch.node])
        for event in self._every_event:
            event.restore(self._saved[event.name])
            self.latest |= event.held
        self._waiting = [event for event in self._every_event if event.waiting]

    def after_gap(self, present: Instant, timing: Timing) -> list[Reading]:
        unseen = [r for event in self._every_event for r in event.lose_sight(present, timing.now)]
        self._place = Place(0.0, 0.0)
        return self._read(_dated(present, timing), timing) + unseen

    def catch_up(self, backlog: Backlog, timing: Timing) -> Missed:
        self._require_whole(backlog)
        since, before = self._place.time, _dated(backlog.before, timing)
        self.latest |= before
        first = [signal.read(s) for w, s in before.items() for signal in self._plain.get(w, ())]
        first += (reading for event in self._every_event for reading in event.renewal(since))
        for signal in (signal for watch in backlog.untold for signal in self._plain[watch]):
            untold = bad(Cause.STALE_INPUT, f"{signal.name} changed unseen")
            first.append(Reading(*signal.feed[:2], None, since, signal.feed.kind, untold))
        scans = [first]
        for stamp, changes in backlog.messages(self._settings.interval_s):
            scans += self.scans(changes, timing.back_to(stamp))
        return Missed([*scans, self._read(_dated(backlog.untold, timing), timing)])

    def _require_whole(self, backlog: Backlog) -> None:
        """Across a change of heat, only its changes tell whose amount a total holds."""
        feeds = [(w, signal.feed) for w, signals in self._plain.items() for signal in signals]
        changed = {f.station for w, f in feeds if f.signal == HEAT and backlog.has_changed(w)}
        totals = {w for w, f in feeds if f.station in changed and f.kind is not Kind.LEVEL}
        backlog.require(self.decisive | totals)
        for event in self._every_event:
            value, trigger = event.watches["value"], event.watches.get("trigger")
            unraised = trigger in backlog.bits_from_history and not backlog.has_changed(trigger)
            if unraised and backlog.has_changed(value):
                raise Incomplete(f"{event.name} changed, but the history lacks its trigger")

    def scans(self, changes: Changes, timing: Timing) -> Iterator[list[Reading]]:
        """One scan, unless the server has queued several: a tag changes only once in each."""
        scan: list[Reading] = []
        changed: set[Watch] = set()
        for instant in _instants(changes, timing):
            if not changed.isdisjoint(instant):
                yield scan
                scan, changed = [], set()
            changed.update(instant)
            self._misdated.difference_update(instant)
            self._misdated |= {w for w, s in instant.items() if s.misdated and w in self._plain}
            if self.ticks in instant and not instant[self.ticks].bad:
                scan.append(tick(instant[self.ticks].time))
            scan += self._read(instant, timing)
        for event in self._waiting:
            scan += self._take(event, {}, timing) if event.waiting else ()
        self._waiting = [event for event in dict.fromkeys(self._waiting) if event.waiting]
        yield scan

    def _read(self, instant: Instant, timing: Timing) -> list[Reading]:
        readings = []
        for watch, sample in instant.items():
            if sample.stamp and not sample.misdated:
                self._place = max(self._place, Place(sample.time, sample.stamp))
            self.latest[watch] = sample
            if signals := self._plain.get(watch):
                if watch in self.decisive:
                    self._saved[watch.node] = sample.saved()
                readings += [signal.read(sample) for signal in signals]
        for event in dict.fromkeys(e for watch in instant for e in self._events.get(watch, ())):
            readings += self._take(event, instant, timing)
            if event.waiting:
                self._waiting.append(event)
        return readings

    def _take(self, event: EventTags, instant: Instant, timing: Timing) -> list[Reading]:
        readings = event.take(instant, timing)
        self._saved[event.name] = event.save()
        return readings

    def _wire(self, signal: Signal) -> Feed:
        if signal.feed.kind is Kind.EVENT:
            event = EventTags(signal, self._settings.settle_s)
            self._every_event.append(event)
            self._saved[event.name] = event.save()
            self.decisive.update(event.watches.values())
            for watch in event.watches.values():
                self._events[watch].append(event)
        else:
            self._plain[Watch(signal.tag.node)].append(signal)
            if signal.feed.signal in (HEAT, PHASE):
                self.decisive.add(Watch(signal.tag.node))
        return signal.feed


def _signals(settings: Level2Settings, site: Site) -> Iterator[Signal]:
    for station, tags in settings.tags.items():
        if station not in site.stations:
            raise UserError(f"Level-2 has tags for {station}: add [stations.{station}]")
        for signal, tag in tags.items():
            yield Signal(station, site.stations[station].stage, signal, tag)


def _dated(found: Instant, timing: Timing) -> Instant:
    return {watch: s._replace(time=timing.past(s.stamp)) for watch, s in found.items()}


def _instants(changes: Changes, timing: Timing) -> list[Instant]:
    """The samples that share a stamp, oldest first. A server lists them tag by tag."""
    instants: dict[tuple[float, int], Instant] = defaultdict(dict)
    last: dict[Watch, tuple[float, int]] = {}
    for watch, sample in changes:
        dated = timing.recent(sample.stamp)
        key = (timing.now if dated is None else dated, 0)
        if watch in last and key <= last[watch]:
            key = (last[watch][0], last[watch][1] + 1)  # Each tag's own order is certain.
        last[watch] = key
        instants[key][watch] = sample._replace(time=key[0], misdated=dated is None)
    return [instants[key] for key in sorted(instants)]
