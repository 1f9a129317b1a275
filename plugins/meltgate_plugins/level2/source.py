"""The Level-2 source: connecting, catching up on an outage, and then following each change."""

import logging
from collections.abc import AsyncGenerator
from typing import TypeVar, cast

from meltgate.api import Bookmark, Clock, Missed, Scan, Site, Source, tick
from meltgate_plugins.level2.backlog import Backlog, Incomplete
from meltgate_plugins.level2.ear import Ear
from meltgate_plugins.level2.history import History
from meltgate_plugins.level2.link import LinkError, connect
from meltgate_plugins.level2.pins import Pins
from meltgate_plugins.level2.pulse import Pulse
from meltgate_plugins.level2.scanner import Instant, Scanner
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.signals import UNSENT
from meltgate_plugins.level2.subscription import Subscription
from meltgate_plugins.level2.timing import Timing

_log = logging.getLogger(__name__)
_Given = TypeVar("_Given", Scan, Missed)


class Level2Source(Source):
    Settings = Level2Settings

    def __init__(self, settings: Level2Settings, site: Site) -> None:
        self._settings, self._site = settings, site
        self._pins = Pins(site.state, settings.url)
        self._scanner = Scanner(settings, site)
        self._tried = False
        """To catch up, since the last scan. What broke that attempt might break every one."""
        self._last: Subscription | None = None
        """One whose every change the host has had, and which the server may still be feeding."""
        self.feeds = self._scanner.feeds
        # We notice a silent link first, and can say why.
        self.silence_s = settings.timeout_s + 1
        self.patience_s = 20 + settings.timeout_s + settings.heartbeat_s

    def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        self._last = None
        return cast("AsyncGenerator[Scan, None]", self._follow(clock, resuming=False))

    def resume(self, clock: Clock, bookmark: Bookmark) -> AsyncGenerator[Scan | Missed, None]:
        if bookmark != self.bookmark:
            self.bookmark, self._last = bookmark, None
            try:
                self._scanner.restore(bookmark)
            except (KeyError, TypeError, ValueError):
                self._scanner = Scanner(self._settings, self._site)
        return self._follow(clock, resuming=True)

    async def _follow(self, clock: Clock, resuming: bool) -> AsyncGenerator[Scan | Missed, None]:
        self._pins.load()
        settings, scanner, last = self._settings, self._scanner, self._last
        async with connect(settings, self._site.state, last.link if last else None) as link:
            self._last = None
            if last and link.resumed:
                subscription = last
            else:
                subscription = Subscription(scanner.watches, settings, self._pins.uris)
            async with subscription.opened(link):
                ear = Ear(subscription, Pulse(settings), Timing(clock))
                await ear.settle(scanner.watches, settings.timeout_s)
                self._pins.warn_of_shifts(link.namespaces)
                self._pins.store()
                scanner.ticks = ear.pulse.watch if clock.follows_source else None
                known = scanner.latest if link.resumed else {}
                heard = {watch: samples[-1] for watch, samples in ear.heard.items()}
                present = dict.fromkeys(scanner.watches, UNSENT) | known | heard
                if resuming and (missed := await self._missed(ear, present)):
                    yield self._marked(missed)
                else:
                    if scanner.ticks:
                        yield [tick(ear.timing.now)]
                    yield self._marked(scanner.after_gap(present, ear.timing))
                self._last, link.worth_resuming, self._tried = subscription, True, False
                while True:
                    changes, overflowed = await ear.listen()
                    if overflowed and not scanner.decisive.isdisjoint(dict(changes)):
                        raise LinkError("the server's queue overflowed, so changes were lost")
                    for scan in scanner.scans(changes, ear.timing):
                        yield self._marked(scan)

    async def _missed(self, ear: Ear, present: Instant) -> Missed | None:
        """From the subscription that outlived the outage, and else from the server's history."""
        scanner, link, heartbeat = self._scanner, ear.subscription.link, ear.pulse.watch
        try:
            if self._tried:
                raise Incomplete("an attempt to fetch it has failed")
            backlog, self._tried = Backlog(scanner.place, present, ear.timing), True
            if link.resumed:
                for watch in present.keys() - ear.overflowed:
                    backlog.add(watch, ear.heard.get(watch, ()), scanner.latest.get(watch))
            elif not heartbeat:
                raise Incomplete("without a heartbeat, no history can be shown to be whole")
            await History(link, self._pins.uris, backlog).tell(scanner.held)
            if heartbeat:
                backlog.require_pulse(heartbeat, self._settings.heartbeat_s)
            return scanner.catch_up(backlog, ear.timing)
        except Incomplete as why:
            _log.info("the outage of %s leaves a gap: %s", self._settings.url, why)
            return None

    def _marked(self, given: _Given) -> _Given:
        self.bookmark = self._scanner.save()
        return given
