"""The engine's thread and its inbox."""

import concurrent.futures
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from meltgate.api import (
    Estimate,
    Event,
    Frame,
    Missed,
    Reading,
    Scan,
    Step,
    UserError,
    tick,
)
from meltgate.engine import Engine
from meltgate.journal import NO_BOOKMARKS, Bookmarks
from meltgate.service.clock import PlantClock
from meltgate.service.guard import Abandoned, Guard
from meltgate.service.outage import Taken, retraction
from meltgate.service.recovery_log import RecoveryLog

_Result = TypeVar("_Result")


class EngineThread:
    """Only its own thread touches the engine; other threads hand it scans and questions."""

    def __init__(
        self,
        engine: Engine,
        recovery_log: RecoveryLog,
        clock: PlantClock,
        deliver: Callable[[Step, Sequence[Estimate], float], None],
        revive: Callable[[Any], Engine],
    ) -> None:
        """`revive` makes a new engine from a saved state."""
        self.engine = engine
        self.progressed = time.monotonic()
        """When the last tick that has been through the engine was sent."""
        self.frames = self.dropped_frames = 0
        self.last_frames: dict[str, tuple[Frame, float]] = {}
        """By station: the latest frame, and when it came."""
        self.failure: BaseException | None = None
        self._recovery_log, self._clock = recovery_log, clock
        self._deliver, self._revive = deliver, revive
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._again: deque[Callable[[], None]] = deque()
        """An outage being run again. It comes before the inbox, and outlasts a stuck thread."""
        self._newest_frames: dict[str, tuple[Frame, float]] = {}
        self._frames_lock = threading.Lock()
        self._tick_waits = False

    @property
    def readings(self) -> int:
        return self._recovery_log.readings

    @property
    def guards(self) -> list[Guard]:
        return [each for each in self.engine.predictors.values() if isinstance(each, Guard)]

    def start(self) -> None:
        threading.Thread(target=self._run, name="engine", daemon=True).start()

    def stop(self) -> None:
        """Finish what waits and take a last snapshot, unless a predictor holds the thread."""
        last = self.ask(lambda _: self.snapshot())
        self._inbox.put(None)
        concurrent.futures.wait([last], timeout=0 if self.failure else 3)

    def put(
        self,
        scan: Scan,
        done: Callable[[], None] = lambda: None,
        bookmarks: Bookmarks = NO_BOOKMARKS,
    ) -> None:
        """Readings wait their turn. A frame that still waits gives way to its station's next."""
        now = time.monotonic()
        readings = [item for item in scan if isinstance(item, Reading)]

        def take() -> None:
            done()
            self._take(Taken(readings), now, bookmarks)

        if readings or bookmarks:
            self._inbox.put(take)
        else:
            done()
        for frame in scan:
            if isinstance(frame, Frame):
                self._put_frame(frame, now)

    def lose(self, source: str, stale: Sequence[Reading]) -> None:
        """Mark a source's feeds stale, which `catch_up` can undo."""
        if stale:
            # Apart, since a predictor that is slow to save costs us the thread.
            self._inbox.put(lambda: self._recovery_log.await_missed(source, self.engine))
            self._inbox.put(partial(self._take, Taken(stale, lost=source), time.monotonic()))

    def catch_up(self, source: str, missed: Missed, bookmarks: Bookmarks) -> None:
        """Go back to before the source was lost, and run the outage again with what it missed."""
        now = time.monotonic()

        def take() -> None:
            state, scans = self._recovery_log.fill(source, missed, bookmarks)
            if state is not None:
                self.engine = self._revive(state)
            self._again += (partial(self._take_again, taken) for taken in scans)
            self._again.append(partial(self._reach_present, now))

        self._inbox.put(take)

    def tick(self) -> None:
        now = time.monotonic()

        def take() -> None:
            self._tick_waits = False
            self.renew(now)
            self.progressed = now

        if not self._tick_waits:
            self._tick_waits = True
            self._inbox.put(take)

    def ask(self, question: Callable[[Engine], _Result]) -> Future[_Result]:
        """Run a function on the engine's thread, between two scans."""
        answer: Future[_Result] = Future()

        def take() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(question(self.engine))
                except Exception as error:
                    answer.set_exception(error)
                except Abandoned:
                    answer.set_exception(UserError("a predictor took too long to answer"))
                    raise

        self._inbox.put(take)
        return answer

    def watch(self) -> None:
        """Carry on in a new thread if a predictor has kept the present one past its deadline."""
        if any(guard.give_up() for guard in self.guards):
            events = self.engine.last_step.events
            for guard in self.guards:
                if guard.seen is not events:
                    guard.miss(events)
            self._recovery_log.journal.add_heats(events)
            self._tick_waits = False
            self.start()
            self.tick()

    def renew(self, read_at: float, orders: Sequence[Event] = ()) -> None:
        """On the engine's thread: estimate every tag afresh."""
        self.step([tick(self._clock.now())], read_at, orders)

    def step(self, scan: Scan, read_at: float, orders: Sequence[Event] = ()) -> None:
        """On the engine's thread: one scan, into the journal and through the predictors."""
        self._take(Taken(scan, orders), read_at)

    def snapshot(self) -> None:
        self._recovery_log.snapshot(self.engine)

    def _take(self, taken: Taken, read_at: float, bookmarks: Bookmarks = NO_BOOKMARKS) -> None:
        self._recovery_log.note(self.engine, taken, bookmarks)
        if not taken.scan:
            return
        estimates = self.engine.step(taken.scan, taken.orders)
        step = self.engine.last_step
        self._clock.source_time = step.now
        self._deliver(step, estimates, read_at)
        self._recovery_log.journal.add_heats(step.events)
        if taken.orders or self._recovery_log.snapshot_due:
            self.snapshot()

    def _take_again(self, taken: Taken) -> None:
        """The estimates are about the past, so none is served. Recorders get what is new."""
        if taken.undone:
            self._deliver(retraction(taken, self.engine.shop), (), 0.0)
            return
        self.engine.step(taken.scan, taken.orders)
        if taken.missed:
            self._deliver(self.engine.last_step, (), 0.0)
        self._recovery_log.journal.add_heats(self.engine.last_step.events)

    def _reach_present(self, read_at: float) -> None:
        self._clock.source_time = self.engine.shop.now
        self.renew(read_at)
        self.snapshot()

    def _put_frame(self, frame: Frame, now: float) -> None:
        def take() -> None:
            with self._frames_lock:
                newest, read_at = self._newest_frames.pop(frame.station)
            self.frames += 1
            self.step([newest], read_at)

        with self._frames_lock:
            if frame.station in self._newest_frames:
                self.dropped_frames += 1
            else:
                self._inbox.put(take)
            self._newest_frames[frame.station] = self.last_frames[frame.station] = frame, now

    def _run(self) -> None:
        try:
            while work := self._again.popleft() if self._again else self._inbox.get():
                work()
        except Abandoned:
            pass
        except BaseException as error:
            self.failure = error
