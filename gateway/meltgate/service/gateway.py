"""The gateway without its servers: sources, engine, journal and tag table, started and stopped."""

import asyncio
import contextlib
import logging
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, TypeVar

from meltgate.api import Bookmark, Estimate, Feed, Method, Output, Step
from meltgate.engine import Engine
from meltgate.journal import FILE, Journal, JournalReader, owning, require_sqlite
from meltgate.service import health
from meltgate.service.active_models import ActiveModels
from meltgate.service.assembly import build_recorders, build_sources
from meltgate.service.clock import PlantClock
from meltgate.service.engine_thread import EngineThread
from meltgate.service.history import HistoryFilter
from meltgate.service.models import Models
from meltgate.service.recorders import RecorderThread
from meltgate.service.recovery_log import RecoveryLog
from meltgate.service.retraining.progress import Progress
from meltgate.service.sources import SourceThread, stale
from meltgate.service.tag_table import TagTable
from meltgate.settings import Settings

TICK_S = 0.5
WATCH_S = 0.1
_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


class Fatal(Exception):
    """The gateway cannot go on, and must be restarted."""


class Gateway:
    """Building one checks the settings and touches nothing; `running` does the rest."""

    journal: Journal
    engine_thread: EngineThread

    def __init__(self, settings: Settings, demo: bool = False) -> None:
        require_sqlite()
        self.settings, self.demo = settings, demo
        self.clock = PlantClock(settings.clock == "source")
        self.active_models = ActiveModels.build(settings, Models(settings, demo))
        site = self.active_models.models.site()
        self.sources = build_sources(settings, site)
        self.recordings = [
            RecorderThread(*each) for each in build_recorders(settings, site).items()
        ]
        self.outputs: dict[str, Output] = self.active_models.engine.outputs | health.health_outputs(
            self.sources
        )
        self.tag_table = TagTable(self.outputs, self.clock)
        self.methods: dict[str, tuple[str, Method]] = {
            method.tag: (name, method)
            for name, predictor in self.active_models.engine.predictors.items()
            for method in predictor.methods
        }
        self.links: list[SourceThread] = []
        self.addresses: dict[str, str] = {}
        """Where each server listens, once it does."""
        self.certificate_fault = self.backup_fault = ""
        self.retraining = Progress()
        self._history = HistoryFilter(self.outputs, self.clock.follows_source)

    @property
    def faults(self) -> dict[str, str]:
        """By alarm tag: what is wrong, or nothing."""
        plugins = [g.fault for g in self.engine_thread.guards] + [r.fault for r in self.recordings]
        return {
            health.JOURNAL: self.journal.fault,
            health.MODEL: "; ".join(self.active_models.models.faults.values()),
            health.PLUGIN: "; ".join(filter(None, plugins)),
            health.CERTIFICATE: self.certificate_fault,
            health.BACKUP: self.backup_fault,
        } | {
            health.lost_tag(link.name): link.fault
            and f"the source {link.name} is lost: {link.fault}"
            for link in self.links
        }

    @property
    def dropped_frames(self) -> int:
        return self.engine_thread.dropped_frames + sum(
            s.dropped_frames for s in self.sources.values()
        )

    @property
    def engine_lag_s(self) -> float:
        return time.monotonic() - self.engine_thread.progressed

    @property
    def working(self) -> bool:
        return self.engine_lag_s < 2 * TICK_S + self.settings.deadline_s

    async def ask(self, question: Callable[[Engine], _Result]) -> _Result:
        """Look at the engine between two scans, on its own thread."""
        return await asyncio.wrap_future(self.engine_thread.ask(question))

    async def call(self, method: str, arguments: Sequence[Any]) -> Sequence[Any]:
        name = self.methods[method][0]

        def answer(engine: Engine) -> Sequence[Any]:
            step = engine.view(name, engine.last_step._replace(events=()))
            return engine.predictors[name].call(method, step, arguments)

        return await self.ask(answer)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(owning(self.settings.state))
            limits = self.settings.journal
            self.journal = Journal(self.settings.state, limits.keep_days, limits.max_mb)
            stack.callback(self.journal.close)
            bookmarks = self._recover()
            self._loop = asyncio.get_running_loop()
            recovery_log = RecoveryLog(self.journal, bookmarks)
            self.engine_thread = EngineThread(
                self.active_models.engine, recovery_log, self.clock, self._deliver, self._revive
            )
            self._distrust_recovered()
            self.links = [
                SourceThread(name, each, self.engine_thread, self.clock, bookmarks.get(name))
                for name, each in self.sources.items()
            ]
            self.journal.start()
            parts: list[RecorderThread | EngineThread | SourceThread] = [
                *self.recordings,
                self.engine_thread,
                *self.links,
            ]
            for part in parts:
                part.start()
                stack.push_async_callback(asyncio.to_thread, part.stop)
            await self.tag_table.listen(self._journal_changes)
            yield

    async def watch(self) -> None:
        """Run until cancelled: ticks, lifetimes, deadlines and the gateway's own tags."""
        beats, beaten, tick_at = 0, self.engine_thread.progressed, 0.0
        while True:
            now = time.monotonic()
            self._check_engine(now)
            for link in self.links:
                link.watch()
            if now >= tick_at:
                tick_at = now + TICK_S - WATCH_S / 2
                self.engine_thread.tick()
            self.tag_table.expire()
            if self.engine_thread.progressed > beaten:
                beats, beaten = (beats + 1) % 2**31, self.engine_thread.progressed
            self.tag_table.post(self._own_estimates(beats), now)
            await asyncio.sleep(WATCH_S)

    def _check_engine(self, now: float) -> None:
        self.engine_thread.watch()
        if self.engine_thread.failure is not None:
            raise Fatal("the engine failed") from self.engine_thread.failure
        for guard in self.engine_thread.guards:
            if now - (guard.busy_since or now) > self.settings.stuck_s:
                raise Fatal(f"the predictor {guard.name} is stuck")

    def _own_estimates(self, beats: int) -> Iterator[Estimate]:
        now, faults = self.clock.now(), self.faults
        failed = any(fault for tag, fault in faults.items() if tag not in health.WARNINGS)
        healthy = self.working and all(link.up for link in self.links) and not failed
        yield Estimate(health.HEARTBEAT, "", now, beats)
        yield Estimate(health.HEALTHY, "", now, healthy)
        yield Estimate(health.DROPPED_FRAMES, "", now, self.dropped_frames % 2**32)
        yield from health.alarm_estimates(faults, now)

    def _recover(self) -> dict[str, Bookmark]:
        """Load the snapshot and run the readings since: no probe is lost or learnt twice.

        Returns where the sources stood.
        """
        bookmarks: dict[str, Bookmark] = {}
        for fault in self.active_models.models.faults.values():
            _log.error("%s", fault)
        with contextlib.suppress(OSError):  # A full disk shows as the journal's fault.
            self.active_models.models.save()
        if not (self.settings.state / FILE).exists():
            return bookmarks
        engine = self.active_models.engine
        try:
            with JournalReader(self.settings.state) as reader:
                state, position = reader.snapshot()
                if state is not None:
                    self.active_models.take_over(state)
                for scan in reader.scans(position):
                    engine.step(scan)
                    self.journal.add_heats(engine.last_step.events)
                bookmarks = {n: mark for n in self.sources if (mark := reader.bookmark(n))}
        except (sqlite3.OperationalError, OSError, ValueError, KeyError) as error:
            _log.error("the heats under way cannot be recovered from the journal: %r", error)
        except (sqlite3.DatabaseError, zlib.error) as error:
            with contextlib.suppress(OSError):  # The writer meets it too, and reports it.
                self.journal.set_aside(error)
        self.clock.resume(engine.shop.now)
        self.journal.wants_snapshot = True
        return bookmarks

    def _revive(self, state: Any) -> Engine:
        """On the engine's thread. A plugin is only ever asked to restore itself when it is new."""
        active_models = ActiveModels.build(self.settings, self.active_models.models)
        active_models.take_over(state)
        self.active_models = active_models
        return active_models.engine

    def _distrust_recovered(self) -> None:
        shop, why = self.active_models.engine.shop, "no source has been heard since the start"
        owners = {feed[:2]: name for name, each in self.sources.items() for feed in each.feeds}
        by_source: dict[str, list[Feed]] = defaultdict(list)
        for station in shop.stations.values():
            for tag in station.tags.values():
                by_source[owners.get(tag[:2], "")].append(Feed(tag.station, tag.signal, tag.kind))
        for source, feeds in by_source.items():
            self.engine_thread.lose(source, stale(feeds, shop.now, why))

    def _deliver(self, step: Step, estimates: Sequence[Estimate], read_at: float) -> None:
        """On the engine's thread."""
        for recording in self.recordings:
            recording.put(step)
        if estimates:
            self._loop.call_soon_threadsafe(self._post, estimates, read_at)

    def _post(self, estimates: Sequence[Estimate], read_at: float) -> None:
        self.tag_table.post(estimates, read_at)
        # A move that was too soon to keep is kept at a later renewal, which is no change.
        self._keep([self.tag_table.estimates[estimate.tag] for estimate in estimates])

    async def _journal_changes(self, estimates: Sequence[Estimate]) -> None:
        self._keep(
            [
                e
                for e in estimates
                if e is self.tag_table.estimates[e.tag] and e.tag != health.HEARTBEAT
            ]
        )

    def _keep(self, estimates: Sequence[Estimate]) -> None:
        if chosen := self._history.worth_keeping(estimates):
            self.journal.add_estimates(chosen)
