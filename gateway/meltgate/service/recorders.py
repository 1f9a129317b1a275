"""Running a recorder on a thread of its own."""

import logging
import queue
import threading

from meltgate.api import Framed, Recorder, Step

_MAX_FRAMES_BEHIND = 500
_MAX_STEPS_BEHIND = 50_000
_log = logging.getLogger(__name__)


class RecorderThread:
    def __init__(self, name: str, recorder: Recorder) -> None:
        self.name, self._recorder = name, recorder
        self.fault = ""
        self._steps: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=f"recorder {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._steps.put(None)
        self._thread.join(timeout=5)

    def put(self, step: Step) -> None:
        only_frames = bool(step.events) and all(isinstance(e, Framed) for e in step.events)
        if self._steps.qsize() < (_MAX_FRAMES_BEHIND if only_frames else _MAX_STEPS_BEHIND):
            self._steps.put(step)
        else:
            self._fail("it has fallen behind")

    def _run(self) -> None:
        while step := self._steps.get():
            try:
                self._recorder.record(step)
            except Exception as error:
                self._fail(str(error))
            else:
                if step.events and self._steps.empty():
                    self.fault = ""
        self._recorder.close()

    def _fail(self, why: str) -> None:
        if not self.fault:
            _log.error("the recorder %s failed: %s", self.name, why)
        self.fault = f"the recorder {self.name} failed: {why}"
