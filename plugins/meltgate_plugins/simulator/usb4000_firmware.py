"""The inside of an emulated USB4000: the commands that it takes and the bytes that it sends."""

import struct
import threading
import time
from collections import deque

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from meltgate_plugins.simulator.flame import Flame
from meltgate_plugins.simulator.flame_detector import DARK_COUNTS, FULL_SCALE, Detector
from meltgate_plugins.simulator.usb4000_rig import Fault, Rig

COMMANDS, ANSWERS, FRAME_TAIL, FRAME_HEAD = 0x01, 0x81, 0x82, 0x86
"""Its endpoints. A frame's first 2048 bytes come on the last, but only at 480 Mbit/s."""
_SET_EXPOSURE, _READ_SLOT, _SEND_FRAME, _SET_TRIGGER, _SEND_STATUS = 0x02, 0x05, 0x09, 0x0A, 0xFE
_FULL_SPEED_BYTES_PER_S = 19 * 64 * 1000
"""At most 19 bulk packets of 64 bytes fit into each millisecond."""
_VALUES, _PIXELS, _MASKED_PIXELS, _HEAD_BYTES = 3840, 3648, 18, 2048
_SATURATION = 61_000
_WAVELENGTH_COEFFICIENTS = (345.2, 0.2158, -5.4e-6, -4.0e-10)
_RESPONSE_COEFFICIENTS = (1.0, -4.0e-7, -1.2e-11)
"""The detector reads 7% low at the top of its range."""

USB4000_GRID_NM = np.asarray(
    polynomial.polyval(np.arange(_PIXELS), _WAVELENGTH_COEFFICIENTS), float
)


class Firmware:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._state = rig, rig.state
        self._seed = int(rig.state["seed"])
        self._detector = Detector(self._seed, USB4000_GRID_NM)
        self._flames: dict[int, Flame] = {}
        self._exposure_s = 0.1
        self._under_way_s = deque([self._exposure_s] * 2)
        """The exposures of the frames that the free-running detector has already begun."""
        self._ready_at = 0.0
        self._queues = {endpoint: bytearray() for endpoint in (ANSWERS, FRAME_TAIL, FRAME_HEAD)}
        self._read_counts = np.linspace(-1000, FULL_SCALE + 5000, 64)
        response = polynomial.polyval(self._read_counts, _RESPONSE_COEFFICIENTS)
        self._linear_counts = self._read_counts / response

    def wake(self) -> None:
        """What the last process asked for and never read is still waiting."""
        if self._state["unread"] and not self._queues[FRAME_TAIL]:
            self._queues[FRAME_TAIL] += bytes(3000)

    def take(self, command: bytes) -> None:
        if self._state["fault"] == Fault.SILENCE:
            return
        if command[0] == _SET_EXPOSURE:
            self._exposure_s = struct.unpack_from("<I", command, 1)[0] // 10 / 1e5
        elif command[0] == _SET_TRIGGER:
            self._state["trigger_mode"] = struct.unpack_from("<H", command, 1)[0]
        elif command[0] == _READ_SLOT:
            self._queues[ANSWERS] += command[:2] + self._slot(command[1]).ljust(15, b"\0")
        elif command[0] == _SEND_STATUS:
            speed = 0x00 if self._state["full_speed"] else 0x80
            self._queues[ANSWERS] += bytes(14) + bytes([speed, 0])
        elif command[0] == _SEND_FRAME and not self._state["trigger_mode"]:
            self._queue_frame()

    def give(self, endpoint: int, most: int) -> bytes:
        """Up to `most` bytes, or none if the read would time out."""
        queue = self._queues[endpoint]
        if queue and self._state["fault"] == Fault.FREEZE:
            self._rig.cause(Fault.NONE)
            threading.Event().wait()
        if endpoint != ANSWERS and queue:
            time.sleep(max(0, self._ready_at - time.monotonic()))
        data = bytes(queue[:most])
        del queue[:most]
        self._state["unread"] = bool(self._queues[FRAME_TAIL])
        return data

    def _slot(self, number: int) -> bytes:
        if number == 17:
            return bytes(4) + struct.pack("<H", _SATURATION)
        slots: dict[int, object] = {0: self._rig.serial}
        slots.update(enumerate(_WAVELENGTH_COEFFICIENTS, 1))
        if self._state["calibrated"]:
            slots.update(enumerate(_RESPONSE_COEFFICIENTS, 6))
            slots[14] = len(_RESPONSE_COEFFICIENTS) - 1
        return str(slots.get(number, "")).encode()[:14]

    def _queue_frame(self) -> None:
        self._under_way_s.append(self._exposure_s)
        exposure_s = self._under_way_s.popleft()
        self._ready_at = time.monotonic() + self._exposure_s
        values = np.zeros(_VALUES, "<u2")
        values[:_PIXELS] = self._digitise(self._detector.expose(self._light(), exposure_s)[0])
        frame, fault = values.tobytes() + b"\x69", self._state["fault"]
        if fault in (Fault.SHORT_FRAME, Fault.LOST_SYNC):
            frame = frame[:-512] if fault == Fault.SHORT_FRAME else frame[-3:] + frame[:-3]
            self._rig.cause(Fault.NONE)
        head = _HEAD_BYTES
        if self._state["full_speed"]:
            head = 0
            self._ready_at += len(frame) / _FULL_SPEED_BYTES_PER_S
        self._queues[FRAME_HEAD] += frame[:head]
        self._queues[FRAME_TAIL] += frame[head:]
        self._state["frames"] += 1
        self._state["unread"] = True

    def _light(self) -> NDArray[np.float32]:
        number = int(self._state["heat_number"])
        if number not in self._flames:
            self._flames = {number: Flame(self._seed, number, self._detector.true_nm)}
        light = self._flames[number].light(self._state["bath"].copy(), time.monotonic())
        light *= float(self._state["brightness"])
        light[:, :_MASKED_PIXELS] = 0
        return light

    def _digitise(self, counts: NDArray[np.float32]) -> NDArray[np.float64]:
        read = np.interp(counts - DARK_COUNTS, self._linear_counts, self._read_counts) + DARK_COUNTS
        return np.asarray(np.clip(np.rint(read * (_SATURATION / FULL_SCALE)), 0, _SATURATION))
