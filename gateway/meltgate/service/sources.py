"""Running a source: retry, back-off, and the verdict that its readings have gone stale."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable

from meltgate.api import CLOCK, Bookmark, Cause, Clock, Feed, Missed, Reading, Scan, Source, bad
from meltgate.service.engine_thread import EngineThread

RETRY_S = (0.2, 0.5)
"""The first and the longest wait before connecting again."""
MAX_WAITING_SCANS = 32
MAX_READINGS_PER_S = 50_000
"""A source that goes past either limit is made to wait."""
_LAST_TIME = 1e11
_log = logging.getLogger(__name__)


def stale(feeds: Iterable[Feed], time: float, reason: str) -> list[Reading]:
    verdict = bad(Cause.STALE_INPUT, reason)
    return [Reading(f.station, f.signal, None, time, f.kind, verdict) for f in feeds]


class SourceThread:
    """Each source has its own thread and event loop, so one that blocks stops nothing else."""

    def __init__(
        self,
        name: str,
        source: Source,
        engine_thread: EngineThread,
        clock: Clock,
        bookmark: Bookmark | None = None,
    ) -> None:
        self.name, self.source, self._engine_thread, self._clock = (
            name,
            source,
            engine_thread,
            clock,
        )
        self._bookmark = bookmark
        self.up = False
        self.fault = ""
        """Why the source is lost. Empty while it is up, and while it first connects."""
        self._heard = time.monotonic() + source.patience_s - source.silence_s
        self._latest: dict[tuple[str, str], Reading] = {}
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=f"source {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(timeout=3)

    def watch(self) -> None:
        if self._thread.ident and not (self._thread.is_alive() or self._stopping.is_set()):
            raise RuntimeError(f"the thread of the source {self.name} has died")
        if time.monotonic() - self._heard > self.source.silence_s:
            self._lose(f"nothing heard for {self.source.silence_s:g} s")

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._retry())

    async def _retry(self) -> None:
        """Each attempt is a task of its own, so that nothing done to it or by it ends this loop."""
        wait_s, stopping = RETRY_S[0], asyncio.create_task(self._stopping.wait())
        while not stopping.done():
            self._latest.clear()
            attempt = asyncio.create_task(self._attempt())
            await asyncio.wait([attempt, stopping], return_when=asyncio.FIRST_COMPLETED)
            if stopping.done():
                attempt.cancel()
                await asyncio.wait([attempt])
                return
            wait_s = RETRY_S[0] if self._latest else min(2 * wait_s, RETRY_S[1])
            self._lose("it was cancelled" if attempt.cancelled() else attempt.result())
            await asyncio.wait([stopping], timeout=wait_s)

    async def _attempt(self) -> str:
        """Why the source was lost."""
        try:
            await self._listen()
        except BaseException as error:  # Also a stray cancellation, or a driver's `sys.exit`.
            _log.debug("source %s raised", self.name, exc_info=True)
            return described(error)
        return "it has ended"

    async def _listen(self) -> None:
        room = asyncio.Semaphore(MAX_WAITING_SCANS)
        allowed_at = 0.0

        def make_room() -> None:
            with contextlib.suppress(RuntimeError):  # The loop is closed once we have stopped.
                self._loop.call_soon_threadsafe(room.release)

        source, clock, bookmark = self.source, self._clock, self._bookmark
        scans = source.scans(clock) if bookmark is None else source.resume(clock, bookmark)
        async with contextlib.aclosing(scans):
            while True:
                async with asyncio.timeout(source.patience_s):
                    given = await anext(scans, None)
                if given is None:
                    return
                scan = [r for s in given.scans for r in s] if isinstance(given, Missed) else given
                if not all(0 <= item.time < _LAST_TIME for item in scan):
                    raise ValueError("it gave a reading with an impossible time")
                # While the engine keeps it waiting, the tags' lifetimes tell of that.
                self._heard = math.inf
                await room.acquire()
                with self._lock:
                    self._hand_over(given, self._heard_scan(scan), make_room)
                allowed_at = max(allowed_at, self._heard - 1) + (len(scan) + 5) / MAX_READINGS_PER_S
                await asyncio.sleep(max(0, allowed_at - self._heard))

    def _hand_over(self, given: Scan | Missed, scan: Scan, done: Callable[[], None]) -> None:
        self._bookmark = self.source.bookmark
        bookmarks = {} if self._bookmark is None else {self.name: self._bookmark}
        if isinstance(given, Missed):
            _log.info("source %s has brought all that it missed", self.name)
            self._engine_thread.catch_up(self.name, given, bookmarks)
            done()
        else:
            self._engine_thread.put(scan, done, bookmarks)

    def _heard_scan(self, scan: Scan) -> Scan:
        """After a silence on the same connection, what has not changed is good again."""
        self._heard = time.monotonic()
        fresh = {
            (r.station, r.signal): r for r in scan if isinstance(r, Reading) and r.signal != CLOCK
        }
        if not self.up:
            _log.info("source %s is %s", self.name, "back" if self.fault else "connected")
            self.up, self.fault = True, ""
            scan = [*(r for feed, r in self._latest.items() if feed not in fresh), *scan]
        self._latest |= fresh
        return scan

    def _lose(self, why: str) -> None:
        with self._lock:
            if not self.fault:
                _log.warning("source %s is lost: %s", self.name, why)
                reason = f"the source {self.name} is lost"
                self._engine_thread.lose(
                    self.name, stale(self.source.feeds, self._clock.now(), reason)
                )
            if not (self.fault and why.startswith("nothing heard")):
                self.fault = why
            self.up = False


def described(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or ("no answer" if isinstance(error, TimeoutError) else type(error).__name__)
