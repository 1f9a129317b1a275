"""The `sql` source: read the recent rows again and again, and yield what has changed."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import Field

from meltgate.api import (
    Bookmark,
    Clock,
    Feed,
    Missed,
    Reading,
    Scan,
    Section,
    SettingsPath,
    Site,
    Source,
    UserError,
)
from meltgate_plugins.ingest.database import Connection, Result, takes_since
from meltgate_plugins.ingest.recipe import EACH_COLUMN, TableSpec, load_recipe
from meltgate_plugins.sql.changes import Told, feed_kind
from meltgate_plugins.sql.rows import PolledTable

MAX_ROWS = 100_000
"""From one query. Each poll reads them all, and a large shop has some 5,000."""
_SLACK_S = 86_400.0
"""Queries reach back this much farther than is needed, so the database's zone does not matter."""
_Result = TypeVar("_Result")


class SqlSettings(Section):
    recipe: SettingsPath
    """A [recipe](../records.md) with a `[database]`."""
    tables: tuple[str, ...] | None = Field(None, min_length=1)
    """The recipe's tables to poll. The default is all that have a `query`."""
    poll_s: float = Field(2.0, ge=0.05, le=600)
    """The pause between two polls."""
    lookback_h: float = Field(12.0, gt=0, le=168)
    """A row counts if it is written, corrected or deleted within this long of its time."""
    timeout_s: float = Field(10.0, ge=1, le=600)
    """The database counts as lost when connecting or a poll takes longer."""


class SqlSource(Source):
    Settings = SqlSettings

    def __init__(self, settings: SqlSettings, site: Site) -> None:
        self._settings, recipe = settings, load_recipe(settings.recipe)
        names = settings.tables or [name for name, spec in recipe.tables.items() if spec.query]
        if recipe.database is None or not names:
            raise UserError(f"{settings.recipe} needs a [database], and a table with a query")
        self._database, self._stations = recipe.database, list(recipe.stations)
        self._specs: dict[str, TableSpec] = {}
        for name in names:
            if name not in recipe.tables:
                raise UserError(f"{settings.recipe} has no [tables.{name}]")
            if lack := _lack(spec := recipe.tables[name]):
                raise UserError(f"{settings.recipe}: to be polled, [tables.{name}] needs {lack}")
            self._specs[name] = spec
        self.feeds = sorted(
            {
                Feed(station, signal, feed_kind(signal))
                for spec in self._specs.values()
                for station in spec.stations_served(self._stations)
                for signal in spec.signal_names
            }
        )
        # Our own time limit must come first: only a new connection makes good a loss.
        self.silence_s = settings.poll_s + settings.timeout_s + 5
        self.patience_s = self.silence_s + settings.timeout_s

    def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        return self._poll(clock, None)

    async def resume(self, clock: Clock, bookmark: Bookmark) -> AsyncGenerator[Scan | Missed, None]:
        async with contextlib.aclosing(self._poll(clock, bookmark)) as scans:
            missed = sorted(await anext(scans), key=lambda reading: reading.time)
            since = missed[0].time
            # A feed that stood Bad would take a batch like its last one for a mere repeat.
            yield Missed([self._signs_of_life(since), *([reading] for reading in missed)])
            async for scan in scans:
                yield scan

    async def _poll(
        self, clock: Clock, bookmark: Bookmark | None
    ) -> AsyncGenerator[list[Reading], None]:
        settings = self._settings
        tables = [PolledTable(name, spec, self._stations) for name, spec in self._specs.items()]
        told = Told(bookmark, clock.now(), 3600 * settings.lookback_h, self.feeds)
        with contextlib.closing(_DriverThread(settings.timeout_s)) as driver:
            connection = await driver.open(
                lambda: Connection(self._database, settings.recipe.parent, settings.timeout_s)
            )

            def fetch() -> list[Result]:
                since = datetime.fromtimestamp(max(0, told.since - _SLACK_S), UTC)
                since = since.replace(tzinfo=None)
                return [connection.fetch(t.spec.query or "", since, MAX_ROWS) for t in tables]

            first = True
            while True:
                results = await driver.call(fetch)
                rows = [row for t, r in zip(tables, results, strict=True) for row in t.entries(r)]
                scan = told.changes(rows, now := clock.now(), clock.follows_source)
                self.bookmark = told.bookmark
                # After a silence the host repeats each feed's last reading: let it be no batch.
                yield scan + self._signs_of_life(now) if first or scan else scan
                first = False
                await asyncio.sleep(settings.poll_s)

    def _signs_of_life(self, time: float) -> list[Reading]:
        """Each feed is sound, and has nothing to tell beyond the rows."""
        return [Reading(station, signal, None, time, kind) for station, signal, kind in self.feeds]


def _lack(spec: TableSpec) -> str:
    if not (spec.query and takes_since(spec.query)):
        return "a query with a condition such as `WHERE sampled_at >= :since`"
    if not spec.timezone:
        return 'the `timezone` of its times, even if that is "UTC"'
    if spec.times or not all(map(spec.has_times, spec.signals.values())):
        return "a `time` in each row"
    if EACH_COLUMN in spec.signals:
        return "a name for each signal"
    if spec.during or "phase" in spec.signals or "arc_on" in spec.signals:
        return "to leave the phase and the arc's state to the PLC's tags, as rows come too late"
    return ""


class _DriverThread:
    """Drivers block. On a thread that nothing waits for, one that hangs holds up no shutdown."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._opened = contextlib.ExitStack()
        threading.Thread(target=self._run, name="sql driver", daemon=True).start()

    async def open(self, connect: Callable[[], Connection]) -> Connection:
        """The connection is closed with this thread, even if it comes too late to be used."""
        return await self.call(lambda: self._opened.enter_context(contextlib.closing(connect())))

    async def call(self, function: Callable[[], _Result]) -> _Result:
        answer: Future[_Result] = Future()
        self._calls.put((function, answer))
        async with asyncio.timeout(self._timeout_s):
            return await asyncio.wrap_future(answer)

    def close(self) -> None:
        self._calls.put(None)

    def _run(self) -> None:
        # A connection that is already broken may fail to close, which is no news.
        with contextlib.suppress(Exception), self._opened:
            while call := self._calls.get():
                function, answer = call
                if answer.set_running_or_notify_cancel():
                    try:
                        answer.set_result(function())
                    except Exception as error:
                        answer.set_exception(error)
