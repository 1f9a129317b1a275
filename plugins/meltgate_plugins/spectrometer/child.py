"""The process that holds the spectrometer, so that a driver that hangs can be killed."""

import itertools
import json
import math
import os
import signal
import sys
import threading
import time
from collections import deque

from meltgate_plugins.spectrometer import wire
from meltgate_plugins.spectrometer.driver import SpectrometerFault, Usb4000
from meltgate_plugins.spectrometer.exposure import AutoExposure

_BACKLOG_S = 0.1
"""A reader that pauses for this long loses nothing. Beyond it, the newest frames win."""


def main() -> None:
    # Ctrl-C and systemd signal the whole group. The gateway decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    asked = threading.Event()
    threading.Thread(target=_listen, args=(asked,), daemon=True).start()
    try:
        _acquire(wire.Acquisition(*json.loads(sys.argv[1])), asked)
    except SpectrometerFault as fault:
        _send(wire.FAULT, str(fault).encode())


def _listen(asked: threading.Event) -> None:
    """The pipe closes when the gateway dies, however it dies, and even if the driver is stuck."""
    while os.read(sys.stdin.fileno(), 1):
        asked.set()
    os._exit(0)


def _acquire(acquisition: wire.Acquisition, asked: threading.Event) -> None:
    spectrometer = Usb4000(acquisition.serial, acquisition.backend, acquisition.nonlinearity)
    exposure = AutoExposure(acquisition.shortest_s, acquisition.longest_s)
    spectrometer.set_exposure(exposure.exposure_s)
    _send(wire.GRID, spectrometer.wavelengths_nm.tobytes())
    held: deque[bytes] = deque(maxlen=math.ceil(_BACKLOG_S * acquisition.frame_rate_hz))
    due = time.monotonic()
    for number in itertools.count():
        counts, fill = spectrometer.read()
        now = time.monotonic()
        held.append(
            wire.pack(wire.FrameHeader(number, now, exposure.exposure_s, fill >= 1), counts)
        )
        if asked.is_set():
            asked.clear()
            _send(wire.FRAMES, b"".join(held))
            held.clear()
        if exposure.update(now, fill):
            spectrometer.set_exposure(exposure.exposure_s)
        due = max(due + 1 / acquisition.frame_rate_hz, now - _BACKLOG_S)
        time.sleep(max(0, due - time.monotonic()))


def _send(kind: bytes, payload: bytes) -> None:
    sys.stdout.buffer.write(wire.HEAD.pack(kind, len(payload)) + payload)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
