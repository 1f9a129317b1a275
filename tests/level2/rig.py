"""A source at work, as the host would run it."""

import asyncio
import contextlib
import json
import time
from pathlib import Path

from meltgate.api import CLOCK, Missed, Probed, Site, Stage, StationSettings
from meltgate.engine import Shop
from meltgate.service.sources import stale
from meltgate_plugins.level2.source import Level2Source
from support import until

STATIONS = {"LF1": StationSettings(stage=Stage.LF), "BOF1": StationSettings(stage=Stage.BOF)}


class GatewayClock:
    follows_source = False
    now = staticmethod(time.time)


class SourceClock:
    follows_source = True
    now = staticmethod(lambda: 0.0)


def source_for(settings, stations=STATIONS, state=Path()):
    """Unless a test is about time-outs, they are long enough for a loaded machine."""
    patient = {"timeout_s": 60, "heartbeat_s": 60, "interval_s": 0.02} | settings
    return Level2Source(Level2Source.Settings(**patient), Site(stations, state=state))


class Listener:
    """Keeps what a source yields and raises, and what the engine makes of it."""

    def __init__(self, source, clock=GatewayClock, stations=STATIONS):
        self.source, self.clock, self.shop = source, clock, Shop(stations)
        self.scans, self.events, self.faults = [], [], []
        self.taking = asyncio.Event()
        self.taking.set()

    async def __aenter__(self):
        self._task = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, failed, *_):
        self._task.cancel()
        await asyncio.wait([self._task])
        if failed:
            print(*self.faults[-3:], *self.readings()[-12:], sep="\n")
        elif not self._task.cancelled():
            self._task.result()

    async def _listen(self):
        while True:
            try:
                async with contextlib.aclosing(self._connect()) as scans:
                    async for scan in scans:
                        self._take(scan)
                        await self.taking.wait()
            except ConnectionError as fault:
                self.faults.append(str(fault))
            self._lose()
            await asyncio.sleep(0.05)

    def _connect(self):
        return self.source.scans(self.clock)

    def _take(self, scan):
        self.scans.append(scan)
        self.events += self.shop.apply(scan)[0]

    def _lose(self):
        self.events += self.shop.apply(stale(self.source.feeds, self.shop.now, "lost"))[0]

    def readings(self, signal=None):
        heard = (r for scan in self.scans for r in scan if r.signal != CLOCK)
        return [r for r in heard if signal in (None, r.signal)]

    def values(self, signal):
        return [reading.value for reading in self.readings(signal)]

    def probes(self):
        """The heat and value of each probe that the engine has counted, corrected or voided."""
        return [(e.stay.heat, e.probe.value) for e in self.events if isinstance(e, Probed)]

    async def _until(self, condition):
        await until(lambda: self._task.done() or condition())
        if self._task.done():
            self._task.result()

    async def shows(self, signal, value):
        """Wait until this is the signal's latest value, and return that reading."""
        await self._until(lambda: self.values(signal)[-1:] == [value])
        return self.readings(signal)[-1]

    async def spoils(self, signal, words):
        """Wait until the signal's latest reading is not Good, for this reason, and return it."""
        await self._until(
            lambda: any(words in r.verdict.reason for r in self.readings(signal)[-1:])
        )
        return self.readings(signal)[-1]

    async def fails(self, words=""):
        await self._until(lambda: any(words in fault for fault in self.faults))

    async def lives(self, scans=2):
        seen = len(self.scans)
        await self._until(lambda: len(self.scans) >= seen + scans)


class Resumer(Listener):
    """Hands the source its bookmark, and goes back to before a loss to take what was missed."""

    bookmark = _before_loss = None

    def restart(self, source):
        """Between two `async with`: as after a kill, with only what a journal would hold."""
        self._lose()
        self.source, self.bookmark = source, json.loads(json.dumps(self.bookmark))
        return self

    @property
    def stay(self):
        return self.shop.stations["LF1"].stay

    def _connect(self):
        return (
            self.source.resume(self.clock, self.bookmark) if self.bookmark else super()._connect()
        )

    def _take(self, given):
        if isinstance(given, Missed):
            self.shop.restore(self._before_loss)
        for scan in given.scans if isinstance(given, Missed) else [given]:
            super()._take(scan)
        self.bookmark, self._before_loss = self.source.bookmark, None

    def _lose(self):
        self._before_loss = self._before_loss or self.shop.save()
        super()._lose()
