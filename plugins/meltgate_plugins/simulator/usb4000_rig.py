"""The outside of an emulated USB4000: the flame that it sees, its cable and its faults.

A unit is a small file, mapped into both the process that drives it and the one that plays the
plant. The folder that holds such files is the USB bus.
"""

from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np

from meltgate_plugins.simulator.converter import Bath
from meltgate_plugins.simulator.flame import BATH_FIELDS, as_row

SUFFIX = ".usb4000"
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("seed", "heat_number", "plugged", "calibrated", "fault")),
        *((name, "i8") for name in ("resets", "frames", "unread", "full_speed", "trigger_mode")),
        ("brightness", "f8"),
        ("bath", "f8", len(BATH_FIELDS)),
    ]
)
MID_BLOW = Bath("1", True, 500.0, 5600.0, 1500.0, 2.2, 0.3, 60.0, 20.0)
"""A bath to show when no plant is running."""


class Fault(IntEnum):
    NONE = 0
    SILENCE = 1
    """The firmware answers nothing until it is reset."""
    FREEZE = 2
    """The next read never returns, whatever its time-out."""
    SHORT_FRAME = 3
    LOST_SYNC = 4


class Rig:
    """One unit, from either side.

    With `state["full_speed"]` it is on a 12 Mbit/s port, as behind a USB isolator. With a
    `state["trigger_mode"]` other than 0, it waits for a pulse that never comes.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._heat = path, ""
        self.state: Any = np.asarray(np.memmap(path, _STATE, "r+"))[0]

    @classmethod
    def create(cls, bus: Path, serial: str, seed: int = 0, brightness: float = 1.0) -> Self:
        """A unit that is plugged in and looks at an idle converter."""
        bus.mkdir(parents=True, exist_ok=True)
        state = np.zeros(1, _STATE)
        state["seed"], state["brightness"] = seed, brightness
        state["plugged"] = state["calibrated"] = True
        path = bus / f"{serial}{SUFFIX}"
        # A driver that is searching the bus must not find half a file.
        state.tofile(draft := path.with_suffix(".new"))
        return cls(draft.replace(path))

    @property
    def serial(self) -> str:
        return self.path.stem

    def settings(self, station: str) -> dict[str, str]:
        """The settings of a `spectrometer` source that reads this unit."""
        backend = f"{__package__}.usb4000:{self.path.parent.resolve()}"
        return {"station": station, "serial": self.serial, "usb_backend": backend}

    def show(self, bath: Bath) -> None:
        """Put this bath under the flame. Each new heat gets a flame of its own."""
        if bath.heat not in ("", self._heat):
            self.state["heat_number"] += bool(self._heat)
            self._heat = bath.heat
        self.state["bath"] = as_row(bath)

    def unplug(self) -> None:
        self.state["plugged"] = False
        self.power_cycle()

    def plug_in(self) -> None:
        self.state["plugged"] = True

    def cause(self, fault: Fault) -> None:
        self.state["fault"] = fault

    def power_cycle(self) -> None:
        """Clears its faults and buffers, and cuts off whoever has it open."""
        self.state["resets"] += 1
        self.state["fault"], self.state["unread"] = Fault.NONE, False
