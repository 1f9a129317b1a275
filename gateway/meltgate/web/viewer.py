"""Running the plugin that finds a frame's baseline and colour, in a child process.

It may import and run a compiler, which in the gateway's own process would hold up the engine
whenever somebody first opened the page. The child starts with the first frame that is asked for.
"""

import contextlib
import multiprocessing
import subprocess
import sys
from multiprocessing.connection import Connection

from numpy.typing import ArrayLike

from meltgate.api import Frame, UserError
from meltgate.system.discovery import installed

Seen = tuple[ArrayLike, str | None]
_NOTHING: Seen = (), None
_WAIT_S = 1.0


class Viewer:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._owed = False

    def look(self, frame: Frame) -> Seen:
        """The baseline and the colour; or nothing, while the child is not ready."""
        if self._child is None:
            self._start()
        try:
            if self._owed:
                if not self._pipe.poll():
                    return _NOTHING
                self._pipe.recv()  # It is about an earlier frame.
            self._pipe.send(frame)
            self._owed = not self._pipe.poll(_WAIT_S)
            seen: Seen = _NOTHING if self._owed else self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            return _NOTHING
        return seen

    def close(self) -> None:
        child, self._child, self._owed = self._child, None, False
        if child is not None:
            child.kill()
            child.wait()

    def _start(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            # In a group of its own, Ctrl-C reaches only the gateway, which then stops it.
            command = [sys.executable, "-P", "-m", __name__]
            self._child = subprocess.Popen(command, stdin=theirs.fileno(), process_group=0)


def _answer(pipe: Connection) -> None:
    with contextlib.suppress(EOFError, ConnectionError):
        while frame := pipe.recv():
            try:
                pipe.send(installed("views", "spectrum")(frame))
            except UserError:
                pipe.send(_NOTHING)


if __name__ == "__main__":
    _answer(Connection(sys.stdin.fileno()))
