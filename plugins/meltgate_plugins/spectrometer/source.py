"""The gateway's side: it starts the child process, stamps its frames, and kills it."""

import asyncio
import importlib.util
import json
import os
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from meltgate.api import Clock, Frame, Scan, Section, Site, Source, Stage, UserError
from meltgate_plugins.spectrometer import wire

_EXPOSED_SHARE = 0.6
"""Of each frame's period. The rest is for reading the frame out."""


class SpectrometerSettings(Section):
    station: str
    """The converter that it looks at."""
    serial: str = Field(min_length=1)
    """The serial number on its label. A wrong one gives an error that lists those found."""
    frame_rate_hz: float = Field(10, ge=1, le=100)
    """Frames each second."""
    min_exposure_ms: float = Field(3.8, ge=0.01)
    """The shortest exposure that is chosen."""
    max_exposure_ms: float = Field(50, le=200)
    """The longest, if the frame rate allows. Set both alike for a fixed exposure."""
    nonlinearity: bool = True
    """Correct the detector's nonlinearity with the calibration that the instrument holds."""
    hang_s: float = Field(1, ge=0.5, le=15)
    """The driver is killed and started again when a frame is this late."""
    usb_backend: str = "usb.backend.libusb1"
    """The module that reaches the USB, and after a colon any argument for its `get_backend`."""

    @property
    def longest_exposure_ms(self) -> float:
        return min(self.max_exposure_ms, 1000 * _EXPOSED_SHARE / self.frame_rate_hz)

    @model_validator(mode="after")
    def _exposures_fit(self) -> Self:
        if self.min_exposure_ms > self.longest_exposure_ms:
            raise ValueError(
                f"min_exposure_ms must be at most {self.longest_exposure_ms:g}: "
                "lower it or frame_rate_hz, or raise max_exposure_ms"
            )
        return self


class SpectrometerSource(Source):
    Settings = SpectrometerSettings
    feeds = ()

    def __init__(self, settings: SpectrometerSettings, site: Site) -> None:
        if settings.station not in (converters := site.named(Stage.BOF)):
            raise UserError(
                f"the spectrometer {settings.serial} has station = {settings.station!r}, which is "
                f"no converter: name one of {', '.join(converters) or 'the bof stations'}"
            )
        if importlib.util.find_spec("seabreeze") is None:
            raise UserError(
                f"the spectrometer {settings.serial} needs seabreeze, which has no wheel for "
                "aarch64: build it with `pip install seabreeze==2.11.0`, or remove this source"
            )
        self._settings = settings
        self.watches = settings.station

    async def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        settings = self._settings
        child = await self._start()
        try:
            assert child.stdin is not None
            grid_nm = np.frombuffer(await self._receive(child, self.patience_s))
            expected = 0
            # A change of exposure puts two more frames' worth of light before the next.
            late_s = 1 / settings.frame_rate_hz + 2e-3 * settings.longest_exposure_ms
            while True:
                child.stdin.write(wire.ASK)
                message = await self._receive(child, late_s + settings.hang_s)
                for header, counts in wire.unpack(message, len(grid_nm)):
                    self.dropped_frames += header.number - expected
                    expected = header.number + 1
                    # A played-back clock keeps its own pace, so real seconds mean nothing on it.
                    age_s = 0 if clock.follows_source else time.monotonic() - header.read_at
                    at, exposure_s = clock.now() - age_s, header.exposure_s
                    yield [
                        Frame(settings.station, at, grid_nm, counts, exposure_s, header.saturated)
                    ]
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate(b"")

    async def _start(self) -> asyncio.subprocess.Process:
        settings = self._settings
        acquisition = wire.Acquisition(
            settings.serial,
            settings.usb_backend,
            settings.nonlinearity,
            settings.frame_rate_hz,
            settings.min_exposure_ms / 1000,
            settings.longest_exposure_ms / 1000,
        )
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.child", json.dumps(acquisition)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )

    async def _receive(self, child: asyncio.subprocess.Process, within_s: float) -> bytes:
        assert child.stdout is not None
        driver = f"the driver of {self._settings.serial}"
        try:
            async with asyncio.timeout(within_s):
                kind, length = wire.HEAD.unpack(await child.stdout.readexactly(wire.HEAD.size))
                payload = await child.stdout.readexactly(length)
        except TimeoutError:
            raise ConnectionError(f"{driver} hung for {within_s:.1f} s, and was killed") from None
        except asyncio.IncompleteReadError:
            raise ConnectionError(f"{driver} ended: any traceback is in the log") from None
        if kind == wire.FAULT:
            raise ConnectionError(payload.decode())
        return payload
