"""The engine's thread and its inbox."""

import concurrent.futures
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from meltgate.api import (
    CLOCK,
    HEAT,
    PHASE,
    Estimate,
    Event,
    Frame,
    Kind,
    Reading,
    Scan,
    Step,
    UserError,
    tick,
)
from meltgate.engine import Engine
from meltgate.journal import Journal
from meltgate.service.clock import PlantClock
from meltgate.service.guard import Abandoned, Guard

SNAPSHOT_S = 60.0
SNAPSHOT_READINGS = 50_000
"""Snapshots come at least this often, which bounds the time that recovery takes."""
_Result = TypeVar("_Result")


class Pump:
    """Only the pump's thread touches the engine; other threads hand it scans and questions."""

    def __init__(
        self,
        engine: Engine,
        journal: Journal,
        clock: PlantClock,
        deliver: Callable[[Step, Sequence[Estimate], float], None],
    ) -> None:
        self.engine = engine
        self.progressed = time.monotonic()
        """When the last tick that has been through the engine was sent."""
        self.readings = self.frames = self.dropped_frames = 0
        self.last_frames: dict[str, tuple[Frame, float]] = {}
        """By station: the latest frame, and when it came."""
        self.failure: BaseException | None = None
        self._journal, self._clock, self._deliver = journal, clock, deliver
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._newest_frames: dict[str, tuple[Frame, float]] = {}
        self._frames_lock = threading.Lock()
        self._tick_waits = False
        self._snapshot_at = time.monotonic(), 0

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

    def put(self, scan: Scan, done: Callable[[], None] = lambda: None) -> None:
        """Readings wait their turn. A frame that still waits gives way to its station's next."""
        now = time.monotonic()
        readings = [item for item in scan if isinstance(item, Reading)]

        def take() -> None:
            done()
            self.step(readings, now)

        if readings:
            self._inbox.put(take)
        else:
            done()
        for frame in scan:
            if isinstance(frame, Frame):
                self._put_frame(frame, now)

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
            self._journal.add_heats(events)
            self._tick_waits = False
            self.start()
            self.tick()

    def renew(self, read_at: float, orders: Sequence[Event] = ()) -> None:
        """On the engine's thread: estimate every tag afresh."""
        self.step([tick(self._clock.now())], read_at, orders)

    def step(self, scan: Scan, read_at: float, orders: Sequence[Event] = ()) -> None:
        """On the engine's thread: one scan, into the journal and through the predictors."""
        readings: Any = () if isinstance(scan[0], Frame) else scan
        # A tick alone changes nothing that a later reading would not, unless it turns time back.
        if readings and (
            len(scan) > 1 or readings[0].signal != CLOCK or scan[0].time < self.engine.shop.now - 1
        ):
            self._journal.add_scan(readings)
            self.readings += len(readings)
        estimates = self.engine.step(scan, orders)
        step = self.engine.last_step
        self._clock.source_time = step.now
        self._deliver(step, estimates, read_at)
        self._journal.add_heats(step.events)
        then, count = self._snapshot_at
        due = read_at - then > SNAPSHOT_S or self.readings - count > SNAPSHOT_READINGS
        if due or orders or self._journal.wants_snapshot:
            self.snapshot()

    def snapshot(self) -> None:
        self._snapshot_at = time.monotonic(), self.readings
        # To the engine these are no news; but an export that starts here must learn the grade.
        tags = (tag for s in self.engine.shop.stations.values() for tag in s.tags.values())
        if levels := [
            t
            for t in tags
            if t.kind is Kind.LEVEL
            and t.verdict.good
            and t.heat is None
            and t.signal not in (HEAT, PHASE)
        ]:
            self._journal.add_scan(levels)
        self._journal.add_snapshot(self.engine.save())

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
            while work := self._inbox.get():
                work()
        except Abandoned:
            pass
        except BaseException as error:
            self.failure = error
