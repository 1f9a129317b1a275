"""The contract of a source, checked against the author's stand-in for its equipment."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from meltgate.api import CLOCK, SKEW, Clock, Feed, Frame, Reading, Scan, Source
from meltgate.service.clock import PlantClock
from meltgate.testing._plugins import PluginContract

_LETTING_GO_S = 10.0


class SourceContract(PluginContract):
    """Set `plugin`, and give it something to read through `settings` or `equipment`."""

    follows_source = False
    """True for a source that plays back, and so needs `clock = "source"`."""

    @contextlib.asynccontextmanager
    async def equipment(self) -> AsyncIterator[Mapping[str, Any]]:
        """Start a mock of what the source reads, and yield the settings that reach it."""
        yield self.settings

    def test_building_it_opens_nothing(self) -> None:
        async def check() -> None:
            async with self.equipment() as settings:
                before = _held()
                source = self._build(settings)
                opened = _held() - before
                assert not opened, f"building it opened {sorted(opened)}: do that in scans()"
                strange = {feed.station for feed in source.feeds} - self.site.stations.keys()
                assert not strange, f"it feeds {sorted(strange)}, which the site lacks"

        asyncio.run(check())

    def test_the_first_scan_covers_its_feeds(self) -> None:
        async def check(source: Source, clock: Clock) -> None:
            _require_cover(source, await _first_scan(source, clock), "the first scan")

        self._with_source(check)

    def test_it_can_be_started_again(self) -> None:
        async def check(source: Source, clock: Clock) -> None:
            await _first_scan(source, clock)
            _require_cover(source, await _first_scan(source, clock), "the scan after a restart")

        self._with_source(check)

    def test_it_lets_go_of_everything_when_closed(self) -> None:
        async def check(source: Source, clock: Clock) -> None:
            async def close_after_a_scan() -> None:
                await _first_scan(source, clock)

            await _require_no_leak(close_after_a_scan)

        self._with_source(check)

    def test_it_lets_go_of_everything_when_cancelled(self) -> None:
        """The host cancels a source that has fallen silent, and at shutdown."""

        async def check(source: Source, clock: Clock) -> None:
            async def listen(heard: asyncio.Event) -> None:
                async with contextlib.aclosing(source.scans(clock)) as scans:
                    async for _ in scans:
                        heard.set()
                        await asyncio.sleep(0)

            async def cancel_between_scans() -> None:
                heard = asyncio.Event()
                listening = asyncio.create_task(listen(heard))
                await asyncio.wait_for(heard.wait(), source.patience_s)
                await asyncio.sleep(0)
                listening.cancel()
                done, _ = await asyncio.wait([listening], timeout=_LETTING_GO_S)
                assert done, "it goes on when cancelled: let CancelledError pass"

            await _require_no_leak(cancel_between_scans)

        self._with_source(check)

    def _build(self, settings: Mapping[str, Any]) -> Source:
        source: Source = self.plugin(self.plugin.Settings.model_validate(settings), self.site)
        return source

    def _with_source(self, check: Callable[[Source, Clock], Awaitable[None]]) -> None:
        async def run() -> None:
            async with self.equipment() as settings:
                await check(self._build(settings), PlantClock(self.follows_source))

        asyncio.run(run())


async def _first_scan(source: Source, clock: Clock) -> Scan:
    async with contextlib.aclosing(source.scans(clock)) as scans:
        async with asyncio.timeout(source.patience_s):
            async for scan in scans:
                # A source that keeps plant time may tell it before anything else.
                if any(getattr(item, "signal", None) != CLOCK for item in scan) or not scan:
                    return scan
    raise AssertionError("it ended without a scan")


def _require_cover(source: Source, scan: Scan, which: str) -> None:
    strays = [item for item in scan if not isinstance(item, Reading | Frame)]
    assert not strays, f"{which} holds {strays[0]!r}, which is no Reading or Frame"
    readings = [item for item in scan if isinstance(item, Reading) and item[1] not in (CLOCK, SKEW)]
    given = {Feed(r.station, r.signal, r.kind) for r in readings}
    missing = set(source.feeds) - given
    assert not missing, f"{which} lacks {sorted(missing)}, which would stay stale"
    # A reading that names its heat is a record of that heat, and can't go stale.
    live = {Feed(r.station, r.signal, r.kind) for r in readings if r.heat is None}
    extra = live - set(source.feeds)
    assert not extra, f"{which} holds {sorted(extra)}: the host marks only declared feeds stale"


async def _require_no_leak(use: Callable[[], Awaitable[None]]) -> None:
    # Libraries start pools and caches on first use, so only a second use is held to account.
    await use()
    before = _held()
    await use()
    deadline = time.monotonic() + _LETTING_GO_S
    while left := _held() - before:
        assert time.monotonic() < deadline, f"it left behind {sorted(left)}"
        await asyncio.sleep(0.02)


def _held() -> set[str]:
    """This process's tasks, threads, open files and sockets, the equipment's among them."""
    held = {f"task {task.get_name()} {task.get_coro()}" for task in asyncio.all_tasks()}
    # The event loop's own pool keeps its idle threads.
    held |= {f"thread {t.name}" for t in threading.enumerate() if not t.name.startswith("asyncio_")}
    for descriptor in list(Path(f"/proc/{os.getpid()}/fd").glob("*")):
        with contextlib.suppress(OSError):
            held.add(f"descriptor {descriptor.readlink()}")
    return held
