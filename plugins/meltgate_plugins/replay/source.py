"""The `replay` source: recorded heats, played through the gateway at their own plant time."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from pydantic import Field

from meltgate.api import (
    HEAT,
    Clock,
    Feed,
    Kind,
    Reading,
    Scan,
    Section,
    SettingsPath,
    Site,
    Source,
    Stage,
    UserError,
)
from meltgate_plugins.replay.blow import Blow, scans_of
from meltgate_plugins.replay.frames import read_blows

_LONGEST_PAUSE_S = 1.0
"""The wait between two heats is cut to this."""


class ReplaySettings(Section):
    path: SettingsPath
    """A recording, a folder of them, or any other file of frames."""
    speed: float = Field(1, gt=0)
    """Plant seconds played each second. Frames that the gateway can't keep up with are dropped."""
    station: str | None = None
    """Play every heat at this converter, not at the one where it was recorded."""


class ReplaySource(Source):
    Settings = ReplaySettings

    def __init__(self, settings: ReplaySettings, site: Site) -> None:
        if not settings.path.exists():
            raise UserError(f"{settings.path} does not exist: set path to the recordings to play")
        self._settings, self._converters = settings, site.named(Stage.BOF)
        if settings.station is not None:
            self._converters = [self._converter(settings.station)]
        self.feeds = [Feed(station, HEAT, Kind.LEVEL) for station in self._converters]
        self._played = 0
        """Scans played. After a fault we go on from here, so that no probe is learnt twice."""

    async def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        if not clock.follows_source:
            raise UserError('old heats must not pass for live ones: set clock = "source" to replay')
        due, previous = time.monotonic(), math.inf
        present: dict[str, Reading] = {}
        blows = map(self._placed, read_blows(self._settings.path))
        for number, scan in enumerate(scans_of(blows), 1):
            if number <= self._played:
                present |= {r.station: r for r in scan if type(r) is Reading and r.signal == HEAT}
                if number == self._played:
                    # The host has marked these stale meanwhile.
                    yield [scan[0], *present.values()]
                continue
            now = scan[0].time
            due += min(max(now - previous, 0) / self._settings.speed, _LONGEST_PAUSE_S)
            await asyncio.sleep(due - time.monotonic())
            self._played, previous = number, now
            yield scan
        while True:
            await asyncio.sleep(_LONGEST_PAUSE_S)
            yield []

    def _placed(self, blow: Blow) -> Blow:
        return replace(blow, station=self._converter(self._settings.station or blow.station))

    def _converter(self, station: str) -> str:
        if station not in self._converters:
            raise UserError(
                f"{self._settings.path} is to be played at {station}, which is no converter here: "
                "add it to [stations], or set station to one that is"
            )
        return station
