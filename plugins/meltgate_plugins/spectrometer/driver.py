"""A USB4000 through pyseabreeze, with every workaround that seabreeze 2.11 needs.

Importing this module patches seabreeze, so only the child process does.
"""

import errno
import importlib
import random
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import usb.core
import usb.util
from numpy.polynomial import polynomial
from numpy.typing import NDArray
from seabreeze.pyseabreeze import SeaBreezeDevice, SeaBreezeError, transport

# Discovery sends a multicast onto the plant's network. We never ask for it; now nothing can.
transport.IPv4Transport.list_devices = classmethod(lambda cls, **_: iter(()))  # type: ignore[assignment,method-assign]
# A handle resets its device when closed or collected, even one that another converter is using.
transport.USBTransportHandle.close = lambda self: usb.util.dispose_resources(self.pyusb_device)  # type: ignore[method-assign]

PIXELS = 3648
"""The driver hands over 3840 values. The rest are not light."""
FULL_SCALE = 65535.0
_VENDOR, _PRODUCT = 0x2457, 0x1022
_FREE_RUNNING = 0
_SEND_FRAME, _FRAME_ENDPOINT, _FRAME_BYTES = 0x09, 0x82, 7681
_DARK_PIXELS = slice(5, 16)
_SYNC_BYTE = 0x69
_NONLINEARITY_SLOT, _ORDER_SLOT = 6, 14
_STALE_FRAMES = 2
_TIMEOUT_MS = 500
_SEARCHES = 4
_IN_USE = "one in use"


class SpectrometerFault(Exception):
    """A fault of the instrument or its cable. The message names the cure."""


class Spectrum(NamedTuple):
    counts: NDArray[np.float32]
    fill: float
    """The share of the detector's range that the brightest light took up. At 1 it saturated."""


class Usb4000:
    """One spectrometer. After any fault the process ends, because reopening is unreliable."""

    def __init__(self, serial: str, backend: str, nonlinearity: bool = True) -> None:
        self._serial = serial
        self._usb, self._device = _find(serial, _load_backend(backend))
        self._feature = self._device.f.spectrometer
        self._exposure_s = 0.0
        with self._explained():
            # Another program may have left the unit waiting for an external trigger.
            self._feature.set_trigger_mode(_FREE_RUNNING)
            self.wavelengths_nm: NDArray[np.float64] = self._feature.get_wavelengths()[:PIXELS]
            self._response = self._read_response() if nonlinearity else np.ones(1)
        if not (np.diff(self.wavelengths_nm) > 0).all():
            raise SpectrometerFault(f"{serial} has no wavelength calibration: have it calibrated")

    def set_exposure(self, exposure_s: float) -> None:
        with self._explained():
            self._feature.set_integration_time_micros(round(exposure_s * 1e6))
        self._exposure_s = exposure_s
        # The detector runs freely, so the next frames were begun at the old exposure.
        for _ in range(_STALE_FRAMES):
            self.read()

    def read(self) -> Spectrum:
        with self._explained():
            raw = self._raw_frame()
        if raw[-1] != _SYNC_BYTE:
            raise SpectrometerFault(f"{self._serial} sent a garbled frame: check its cable")
        # Each unit saturates at its own level, which the EEPROM gives and this scales to 65535.
        values = raw[:-1].view("<u2")[:PIXELS] * self._feature._normalization_value
        dark = np.median(values[_DARK_PIXELS])
        # Light is at least three pixels wide. A hot pixel or a spike is not.
        peak = np.minimum(np.minimum(values[:-2], values[1:-1]), values[2:]).max()
        fill = 1.0 if peak >= FULL_SCALE - 1 else (peak - dark) / (FULL_SCALE - dark)
        counts = values - dark
        counts /= polynomial.polyval(counts, self._response)
        # Fractions of a count are far below the noise, and would double a recording's size.
        return Spectrum(np.rint(counts).astype(np.float32), float(fill))

    def _raw_frame(self) -> Any:
        """With the sync byte that `get_intensities` drops: the only sign of being out of step."""
        protocol = self._feature.protocol
        if protocol.transport._default_read_spectrum_endpoint != "low_speed":
            return self._feature._get_spectrum_raw()
        # At 12 Mbit/s seabreeze waits on the endpoint that carries answers, not frames.
        protocol.send(_SEND_FRAME)
        timeout_ms = _TIMEOUT_MS + round(1000 * self._exposure_s)
        frame = self._usb.read(_FRAME_ENDPOINT, _FRAME_BYTES, timeout_ms)
        return np.frombuffer(frame, np.uint8, _FRAME_BYTES)

    def _read_response(self) -> NDArray[np.float64]:
        """pyseabreeze has no nonlinearity correction for this model, though the EEPROM has."""
        slot = self._device.f.eeprom.eeprom_read_slot
        try:
            order = min(int(slot(_ORDER_SLOT)), 7)
            response = np.array([float(slot(_NONLINEARITY_SLOT + i)) for i in range(order + 1)])
        except ValueError:
            response = np.zeros(1)
        if not (abs(polynomial.polyval(np.linspace(0, 60_000), response) - 1) < 0.5).all():
            raise SpectrometerFault(
                f"{self._serial} holds no usable nonlinearity calibration: have it calibrated, "
                "or set nonlinearity = false"
            )
        return response

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """None of the usual faults comes as a SeaBreezeError."""
        try:
            yield
        except usb.core.USBTimeoutError as error:
            _reset(self._usb)
            raise SpectrometerFault(f"{self._serial} stopped answering, and was reset") from error
        except usb.core.USBError as error:
            raise SpectrometerFault(
                f"{self._serial} was lost ({error}): check its cable"
            ) from error
        except (ValueError, SeaBreezeError) as error:
            raise SpectrometerFault(
                f"{self._serial} sent a short or garbled answer: check its cable"
            ) from error


def _load_backend(name: str) -> Any:
    module, *argument = name.split(":", 1)
    backend = importlib.import_module(module).get_backend(*argument)
    if backend is None:
        raise SpectrometerFault(f"{module} found no USB library: install libusb-1.0-0")
    return backend


def _find(serial: str, backend: Any) -> tuple[Any, Any]:
    """Open the unit with this serial number, and disturb none that is in use.

    seabreeze's own search begins by resetting every spectrometer on the machine.
    """
    for _ in range(_SEARCHES):
        others = []
        for unit in usb.core.find(True, backend, idVendor=_VENDOR, idProduct=_PRODUCT):
            try:
                device = _open(unit)
            except SpectrometerFault as fault:
                usb.util.dispose_resources(unit)
                others.append(str(fault))
                continue
            if device.serial_number == serial:
                return unit, device
            others.append(device.serial_number)
            device.close()
        if _IN_USE not in others:
            break
        # Another converter's process may have had ours open, to read its serial number.
        time.sleep(random.uniform(0.05, 0.25))
    found = ", ".join(others) or "none"
    raise SpectrometerFault(f"no free USB4000 has the serial number {serial}. Found: {found}")


def _open(unit: Any) -> Any:
    unit.default_timeout = _TIMEOUT_MS
    try:
        _drain(unit)
        device: Any = SeaBreezeDevice(transport.USBTransportHandle(unit))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The device is connected to a USB1.0 port")
            device.open()
    except transport.USBTransportDeviceInUse as error:
        raise SpectrometerFault(_IN_USE) from error
    except (usb.core.USBTimeoutError, SeaBreezeError, ValueError) as error:
        _reset(unit)
        raise SpectrometerFault("one that did not answer, and was reset") from error
    except (usb.core.USBError, transport.USBTransportError) as error:
        denied = "one that we may not open (install 60-meltgate-spectrometer.rules)"
        known = {errno.EBUSY: _IN_USE, errno.EACCES: denied}
        raise SpectrometerFault(known.get(error.errno or 0, f"one that failed: {error}")) from error
    return device


def _drain(unit: Any) -> None:
    """A process that was killed leaves part of a frame behind, which would shift all of ours."""
    for address in (endpoint.bEndpointAddress for endpoint in unit[0][0, 0]):
        with suppress(usb.core.USBTimeoutError):
            while usb.util.endpoint_direction(address) == usb.util.ENDPOINT_IN:
                unit.read(address, 8192, timeout=10)
    # Reading claimed the interface, and a claimed device can't be configured.
    usb.util.dispose_resources(unit)


def _reset(unit: Any) -> None:
    with suppress(usb.core.USBError):
        unit.reset()
