"""A weighing indicator that sends the net weight over TCP, in kg, one line at a time."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from pydantic import Field

from meltgate.api import Cause, Clock, Feed, Kind, Reading, Scan, Section, Site, Source, bad
from meltgate_ladle_scale import WEIGHT


class LadleScale(Source):
    class Settings(Section):
        station: str
        """The caster whose turret holds the scale."""
        host: str
        """The indicator's address."""
        port: int = Field(4001, ge=1, le=65535)
        """Its TCP port."""

    def __init__(self, settings: Settings, site: Site) -> None:
        self._settings = settings
        self.feeds = [Feed(settings.station, WEIGHT, Kind.LEVEL)]

    async def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        reader, writer = await asyncio.open_connection(self._settings.host, self._settings.port)
        with contextlib.closing(writer):
            # We may have joined in the middle of a number, and 150000 must not pass for 0.
            await reader.readline()
            while (line := await reader.readline()).endswith(b"\n"):
                yield [self._reading(line.decode(errors="replace").strip(), clock.now())]
        raise ConnectionError("the scale hung up")

    def _reading(self, text: str, now: float) -> Reading:
        station = self._settings.station
        try:
            return Reading(station, WEIGHT, float(text) / 1000, now)
        except ValueError:
            verdict = bad(Cause.BAD_INPUT, f"the scale says {text[:20]!r}")
            return Reading(station, WEIGHT, None, now, verdict=verdict)
