"""The Level-2 source: connecting, catching up on an outage, and then following each change."""

import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import cast

from meltgate.api import (
    Bookmark,
    Clock,
    Finding,
    Missed,
    Reading,
    Scan,
    Site,
    Source,
    UserError,
    tick,
)
from meltgate.shaping import Instant
from meltgate_plugins.level2 import findings
from meltgate_plugins.level2.backlog import Backlog, Incomplete
from meltgate_plugins.level2.history import History
from meltgate_plugins.level2.link import Link, LinkError, connect
from meltgate_plugins.level2.namespaces import NamespaceCache
from meltgate_plugins.level2.reader import SubscriptionReader
from meltgate_plugins.level2.redundancy import Servers
from meltgate_plugins.level2.samples import UNSENT
from meltgate_plugins.level2.scanner import Scanner
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.subscription import Subscription
from meltgate_plugins.level2.watchdog import QuietWatchdog

_CONNECTING_S = 20.0
_log = logging.getLogger(__name__)


class Level2Source(Source):
    Settings = Level2Settings

    def __init__(self, settings: Level2Settings, site: Site) -> None:
        self._settings, self._site = settings, site
        self._servers = Servers(settings, site.state)
        self._namespaces = NamespaceCache(site.state, settings.url)
        self._scanner = Scanner(settings, site)
        self._quiet = None if settings.heartbeat else QuietWatchdog()
        self._tried = False
        """To catch up, since the last scan. What broke that attempt might break every one."""
        self._last: Subscription | None = None
        """One whose every change the host has had, and which the server may still be feeding."""
        self._reader: SubscriptionReader | None = None
        self.feeds = self._scanner.shaper.feeds
        # We notice a silent link first, and can say why.
        self.silence_s = settings.timeout_s + 1
        self.patience_s = _CONNECTING_S + settings.timeout_s + settings.heartbeat_s

    def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        self._last = None
        return cast("AsyncGenerator[Scan, None]", self._follow(clock, resuming=False))

    def resume(self, clock: Clock, bookmark: Bookmark) -> AsyncGenerator[Scan | Missed, None]:
        if bookmark != self.bookmark:
            self.bookmark, self._last = bookmark, None
            self._scanner = Scanner(self._settings, self._site)
            try:
                self._scanner.restore(bookmark)
            except (KeyError, TypeError, ValueError):
                self._scanner = Scanner(self._settings, self._site)
        return self._follow(clock, resuming=True)

    async def findings(self) -> list[Finding]:
        found = [] if self._settings.heartbeat else [findings.NO_HEARTBEAT]
        if self._reader is None:
            return found
        if other := self._servers.other:
            try:
                await self._servers.level_of(other)
            except (LinkError, UserError) as fault:
                found.append(Finding(f"there is no server to fail over to: {fault}", fatal=True))
        return [*found, *findings.of_connection(self._scanner.shaper, self._reader)]

    async def _follow(self, clock: Clock, resuming: bool) -> AsyncGenerator[Scan | Missed, None]:
        """From the first server that gives anything. After a loss, that one is tried again."""
        faults = []
        for _ in self._settings.servers():
            heard = False
            try:
                async with aclosing(self._follow_one(clock, resuming)) as scans:
                    async for given in scans:
                        heard, self.bookmark = True, self._scanner.save()
                        yield given
            except (LinkError, UserError) as fault:
                if heard or not self._servers.other:
                    raise
                faults.append(str(fault))
            finally:
                if not heard:
                    self._servers.swap()
        raise LinkError("; ".join(faults))

    async def _follow_one(
        self, clock: Clock, resuming: bool
    ) -> AsyncGenerator[Scan | Missed, None]:
        self._namespaces.load()
        settings, scanner, (server, limits) = self._settings, self._scanner, self._servers.current
        heartbeat = settings.heartbeat
        last = self._last if self._last and self._last.link.url == server.url else None
        async with connect(server, self._site.state, limits, last.link if last else None) as link:
            self._last = None
            await self._servers.require_data(link)
            if last and link.resumed:
                subscription = last
            else:
                subscription = Subscription(scanner.shaper, settings, self._namespaces.uris)
            async with subscription.opened(link, self._watch_servers):
                reader = SubscriptionReader(subscription, settings, clock)
                self.patience_s = _CONNECTING_S + settings.timeout_s + 2 * reader.watchdog.limit_s
                await reader.settle()
                self._namespaces.warn_of_shifts(link.namespaces)
                self._namespaces.store()
                if self._servers.other:
                    _log.info("Level-2 is read from %s", server.url)
                scanner.ticks = heartbeat.node if heartbeat and clock.follows_source else None
                present = self._present(reader)
                missed = await self._missed(reader, present) if resuming else None
                if scanner.ticks and not missed:
                    yield [tick(reader.timing.now)]
                self._reader = reader
                yield missed or self._vetted(scanner.after_gap(present, reader.timing))
                self._last, link.worth_resuming, self._tried = subscription, True, False
                while True:
                    message = await reader.read()
                    if scanner.has_lost_events(message):
                        raise LinkError("the server's queue overflowed, so changes were lost")
                    if self._quiet and (again := self._quiet.check(message.changes)):
                        yield again
                    for scan in scanner.scans(message.changes, reader.timing):
                        yield self._vetted(scan)

    async def _watch_servers(self, link: Link) -> None:
        await self._servers.watch(link)
        self._servers.swap()
        raise LinkError("its service level has fallen")

    def _present(self, reader: SubscriptionReader) -> Instant:
        known = self._scanner.shaper.latest if reader.subscription.link.resumed else {}
        heard = {node: samples[-1] for node, samples in reader.heard.items()}
        present = dict.fromkeys(reader.subscription.nodes, UNSENT) | known | heard
        if self._quiet:
            self._quiet.check(present.items())
        return present

    async def _missed(self, reader: SubscriptionReader, present: Instant) -> Missed | None:
        """From the subscription that outlived the outage, and else from the server's history."""
        scanner, link, heartbeat = self._scanner, reader.subscription.link, self._settings.heartbeat
        try:
            if self._tried:
                raise Incomplete("an attempt to fetch it has failed")
            backlog, self._tried = Backlog(scanner.place, present, reader.timing), True
            if link.resumed:
                for node in present.keys() - reader.overflowed:
                    backlog.add(node, reader.heard.get(node, ()), scanner.shaper.latest.get(node))
            elif not heartbeat:
                raise Incomplete("without a heartbeat, no history can be shown to be whole")
            await History(link, self._namespaces.uris, backlog).tell(scanner.held)
            if heartbeat:
                backlog.require_heartbeat(heartbeat, reader.watchdog.limit_s)
            return Missed(list(map(self._vetted, scanner.catch_up(backlog, reader.timing).scans)))
        except Incomplete as why:
            _log.info("the outage of %s leaves a gap: %s", link.url, why)
            return None

    def _vetted(self, scan: Sequence[Reading]) -> Sequence[Reading]:
        return self._quiet.vetted(scan) if self._quiet else scan
