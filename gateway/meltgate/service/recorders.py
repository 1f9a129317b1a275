"""Running a recorder on a thread of its own."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable

from meltgate.api import Framed, Recorder, Step, UserError

_MAX_FRAMES_BEHIND = 500
_MAX_STEPS_BEHIND = 50_000
STALL_S = 30.0
"""A recorder that takes longer over one step is reported."""
_log = logging.getLogger(__name__)


class RecorderThread:
    def __init__(self, name: str, recorder: Recorder) -> None:
        self.name, self._recorder = name, recorder
        self.fault = ""
        self._busy_since = math.inf
        self._steps: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=f"recorder {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._steps.put(None)
        self._thread.join(timeout=5)

    def put(self, step: Step) -> None:
        if time.monotonic() - self._busy_since > STALL_S:
            self._fail(f"it has been stuck for {STALL_S:g} s")
        only_frames = bool(step.events) and all(isinstance(e, Framed) for e in step.events)
        if self._steps.qsize() < (_MAX_FRAMES_BEHIND if only_frames else _MAX_STEPS_BEHIND):
            self._steps.put(step)
        else:
            self._fail("it has fallen behind")

    def _run(self) -> None:
        while step := self._steps.get():
            if self._call(self._recorder.record, step) and step.events and self._steps.empty():
                self.fault = ""
        self.fault = ""
        self._call(self._recorder.close)

    def _call(self, method: Callable[..., None], *arguments: Step) -> bool:
        """Not even `sys.exit` or a cancellation in the plugin ends the thread."""
        self._busy_since = time.monotonic()
        try:
            method(*arguments)
        except BaseException as error:
            self._fail(str(error) if isinstance(error, OSError | UserError) else repr(error))
            return False
        finally:
            self._busy_since = math.inf
        return True

    def _fail(self, why: str) -> None:
        if not self.fault:
            _log.error("the recorder %s failed: %s", self.name, why)
        self.fault = f"the recorder {self.name} failed: {why}"
