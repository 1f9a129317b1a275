"""The Level-2 source: a subscription's messages, turned into scans."""

import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator

from meltgate.api import (
    HEAT,
    PHASE,
    Clock,
    Feed,
    Kind,
    Reading,
    Scan,
    Site,
    Source,
    UserError,
    tick,
)
from meltgate_plugins.level2.events import EventTags
from meltgate_plugins.level2.link import LinkError, connect
from meltgate_plugins.level2.pins import Pins
from meltgate_plugins.level2.pulse import Pulse
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.signals import UNSENT, Sample, Signal
from meltgate_plugins.level2.subscription import Message, Subscription, Watch
from meltgate_plugins.level2.timing import Timing

Instant = dict[Watch, Sample]


class Level2Source(Source):
    Settings = Level2Settings

    def __init__(self, settings: Level2Settings, site: Site) -> None:
        self._settings, self._state = settings, site.state
        self._pins = Pins(site.state, settings.url)
        self._plain: dict[Watch, list[Signal]] = defaultdict(list)
        self._events: dict[Watch, list[EventTags]] = defaultdict(list)
        self._waiting: list[EventTags] = []
        self._decisive: set[Watch] = set()
        """The tags whose every change counts, not merely their latest."""
        self.feeds = [self._wire(signal) for signal in _signals(settings, site)]
        # We notice a silent link first, and can say why.
        self.silence_s = settings.timeout_s + 1
        self.patience_s = 20 + settings.timeout_s + settings.heartbeat_s

    def _wire(self, signal: Signal) -> Feed:
        if signal.feed.kind is Kind.EVENT:
            event = EventTags(signal, self._settings.settle_s)
            self._decisive.update(event.watches.values())
            for watch in event.watches.values():
                self._events[watch].append(event)
        else:
            self._plain[Watch(signal.tag.node)].append(signal)
            if signal.feed.signal in (HEAT, PHASE):
                self._decisive.add(Watch(signal.tag.node))
        return signal.feed

    async def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        self._pins.load()
        async with connect(self._settings, self._state) as link:
            watches = dict.fromkeys([*self._plain, *self._events])
            if self._settings.heartbeat:
                watches[Watch(self._settings.heartbeat)] = None
            subscription = Subscription(link, list(watches), self._settings, self._pins.uris)
            async with subscription.opened():
                pulse, timing = Pulse(self._settings), Timing(clock)
                present = await self._present(subscription, list(watches), pulse, timing)
                self._pins.warn_of_shifts(link.namespaces)
                self._pins.store()
                for events in self._events.values():
                    for event in events:
                        event.lose_sight()
                ticks = pulse.watch if clock.follows_source else None
                if ticks:
                    yield [tick(timing.now)]
                yield self._read(present, timing)
                while True:
                    message = await subscription.receive()
                    samples = self._hear(message, pulse, timing)
                    if message.overflowed and any(w in self._decisive for w, _ in samples):
                        raise LinkError("the server's queue overflowed, so changes were lost")
                    for scan in self._split(samples, timing, ticks):
                        yield scan

    async def _present(
        self, subscription: Subscription, watches: list[Watch], pulse: Pulse, timing: Timing
    ) -> Instant:
        """Every tag's value, once the PLC has shown that it is running."""
        latest: Instant = {}
        deadline = time.monotonic() + self._settings.timeout_s
        while not pulse.proven or (len(latest) < len(watches) and time.monotonic() < deadline):
            latest.update(self._hear(await subscription.receive(), pulse, timing))
        samples = {watch: latest.get(watch, UNSENT) for watch in watches}
        return {watch: s._replace(time=timing.past(s.stamp)) for watch, s in samples.items()}

    def _hear(self, message: Message, pulse: Pulse, timing: Timing) -> list[tuple[Watch, Sample]]:
        samples = [(watch, Sample.of(value)) for watch, value in message.changes]
        timing.hear(message.sent, pulse.feel(samples))
        return samples

    def _split(
        self, samples: list[tuple[Watch, Sample]], timing: Timing, ticks: Watch | None
    ) -> Iterator[Scan]:
        """One scan, unless the server has queued several: a tag changes only once in each."""
        scan: list[Reading] = []
        changed: set[Watch] = set()
        for instant in _instants(samples, timing):
            if not changed.isdisjoint(instant):
                yield scan
                scan, changed = [], set()
            changed.update(instant)
            if ticks in instant and not instant[ticks].bad:
                scan.append(tick(instant[ticks].time))
            scan += self._read(instant, timing)
        for event in self._waiting:
            scan += event.take({}, timing) if event.waiting else ()
        self._waiting = [event for event in dict.fromkeys(self._waiting) if event.waiting]
        yield scan

    def _read(self, instant: Instant, timing: Timing) -> list[Reading]:
        readings = [
            signal.read(sample)
            for watch, sample in instant.items()
            for signal in self._plain.get(watch, ())
        ]
        for event in dict.fromkeys(e for watch in instant for e in self._events.get(watch, ())):
            readings += event.take(instant, timing)
            if event.waiting:
                self._waiting.append(event)
        return readings


def _signals(settings: Level2Settings, site: Site) -> Iterator[Signal]:
    for station, tags in settings.tags.items():
        if station not in site.stations:
            raise UserError(f"Level-2 has tags for {station}: add [stations.{station}]")
        for signal, tag in tags.items():
            yield Signal(station, site.stations[station].stage, signal, tag)


def _instants(samples: list[tuple[Watch, Sample]], timing: Timing) -> list[Instant]:
    """The samples that share a stamp, oldest first. A server lists them tag by tag."""
    instants: dict[tuple[float, int], Instant] = defaultdict(dict)
    last: dict[Watch, tuple[float, int]] = {}
    for watch, sample in samples:
        dated = timing.recent(sample.stamp)
        key = (timing.now if dated is None else dated, 0)
        if watch in last and key <= last[watch]:
            key = (last[watch][0], last[watch][1] + 1)  # Each tag's own order is certain.
        last[watch] = key
        instants[key][watch] = sample._replace(time=key[0], misdated=dated is None)
    return [instants[key] for key in sorted(instants)]
