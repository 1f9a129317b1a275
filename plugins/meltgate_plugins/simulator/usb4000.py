"""A pyusb backend whose bus holds emulated USB4000s, so the real drivers run with no hardware.

Like Linux, it lets one process at a time claim a unit, and a reset cuts off whoever has it open.
"""

import errno
import fcntl
import time
from array import array
from pathlib import Path
from types import SimpleNamespace

import usb.backend
from usb.core import USBError, USBTimeoutError

from meltgate_plugins.simulator import usb4000_firmware as firmware
from meltgate_plugins.simulator.usb4000_rig import SUFFIX, Rig

_ENDPOINTS = (firmware.COMMANDS, firmware.ANSWERS, firmware.FRAME_TAIL, firmware.FRAME_HEAD)


class _Descriptor(SimpleNamespace):
    """pyusb copies dozens of fields from a descriptor. Those that don't matter are zero."""

    def __getattr__(self, name: str) -> int:
        return 0


class _Handle:
    def __init__(self, rig: Rig) -> None:
        self.rig, self.firmware = rig, firmware.Firmware(rig)
        self.lock = rig.path.open("rb")
        self.claimed = False
        self._resets = int(rig.state["resets"])

    def check_cable(self) -> None:
        if not self.rig.state["plugged"] or self.rig.state["resets"] != self._resets:
            raise USBError("No such device (it may have been disconnected)", errno=errno.ENODEV)

    def claim(self) -> None:
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise USBError("Resource busy", errno=errno.EBUSY) from None
        self.claimed = True

    def release(self) -> None:
        fcntl.flock(self.lock, fcntl.LOCK_UN)
        self.claimed = False


class EmulatedBus(usb.backend.IBackend):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def enumerate_devices(self) -> list[Rig]:
        rigs = map(Rig, sorted(self._folder.glob(f"*{SUFFIX}")))
        return [rig for rig in rigs if rig.state["plugged"]]

    def get_device_descriptor(self, dev: Rig) -> _Descriptor:
        address = dev.path.stat().st_ino
        return _Descriptor(idVendor=0x2457, idProduct=0x1022, bNumConfigurations=1, address=address)

    def get_configuration_descriptor(self, dev: Rig, config: int) -> _Descriptor:
        return _Descriptor(bConfigurationValue=1, bNumInterfaces=1)

    def get_interface_descriptor(self, dev: Rig, intf: int, alt: int, config: int) -> _Descriptor:
        if alt:
            raise IndexError(alt)
        return _Descriptor(bNumEndpoints=len(_ENDPOINTS) - int(dev.state["full_speed"]))

    def get_endpoint_descriptor(self, dev: Rig, ep: int, *_: int) -> _Descriptor:
        bulk, size = 2, 64 if dev.state["full_speed"] else 512
        return _Descriptor(bEndpointAddress=_ENDPOINTS[ep], bmAttributes=bulk, wMaxPacketSize=size)

    def open_device(self, dev: Rig) -> _Handle:
        return _Handle(dev)

    def close_device(self, handle: _Handle) -> None:
        handle.lock.close()

    def get_configuration(self, handle: _Handle) -> int:
        return 1

    def set_configuration(self, handle: _Handle, value: int) -> None:
        if handle.claimed:
            raise USBError("Resource busy", errno=errno.EBUSY)
        handle.claim()
        handle.release()

    def claim_interface(self, handle: _Handle, intf: int) -> None:
        handle.claim()
        handle.firmware.wake()

    def release_interface(self, handle: _Handle, intf: int) -> None:
        handle.release()

    def reset_device(self, handle: _Handle) -> None:
        handle.rig.power_cycle()

    def bulk_write(self, handle: _Handle, ep: int, intf: int, data: "array[int]", ms: int) -> int:
        handle.check_cable()
        handle.firmware.take(data.tobytes())
        return len(data)

    def bulk_read(self, handle: _Handle, ep: int, intf: int, into: "array[int]", ms: int) -> int:
        data = handle.firmware.give(ep, len(into))
        if not data:
            time.sleep(ms / 1000)
        handle.check_cable()
        if not data:
            raise USBTimeoutError("Operation timed out", errno=errno.ETIMEDOUT)
        memoryview(into)[: len(data)] = data
        return len(data)


def get_backend(folder: str) -> EmulatedBus:
    return EmulatedBus(Path(folder))
