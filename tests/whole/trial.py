"""A gateway on the simulated shop, beside a run that no fault reaches."""

import asyncio
import contextlib
import math
import os
import sys
import time

from level2.plc import Cable
from meltgate.api import Shape, tick
from meltgate.bundles import SHIPPED, Bundle, load_bundle, write_bundle
from meltgate.journal import JournalReader
from meltgate.service.control_client import request
from meltgate.service.gateway import Gateway
from meltgate.settings import load_settings
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_plant, play
from support import GatewayProcess, patient, quality_of, until

WORTH_A_KELVIN = {"°C": 1, "K": 1, "%": 0.001, "kWh": 90, "kg": 100, "Nm³": 18, "min": 1}
"""About how much of each unit matters as much as 1 K does."""
WARM_UP_SCANS = 650
_STEPPING_CLOCK = """
import signal, time
true_time, steps = time.time, []
time.time = lambda: true_time() + 3600 * len(steps)
signal.signal(signal.SIGUSR2, lambda *_: steps.append(1))
"""


def as_if_of_a_plant(folder):
    """The shipped bundles, relabelled so that they can be Good outside the demo."""
    models = {}
    for card in SHIPPED.glob("*/card.json"):
        stage, kind = card.parent.name.split("-")
        bundle = load_bundle(card.parent)
        relabelled = Bundle.of(bundle.card.model_copy(update={"origin": "plant"}), bundle.networks)
        write_bundle(relabelled, folder / card.parent.name)
        models.setdefault(stage, {})[kind] = str(folder / card.parent.name)
    return models


class Trial:
    """The shop is played as fast as the gateway takes it. `history` is whether Level-2 keeps one.

    `worst` is the furthest, in K, that a Good tag has been from the run without faults, and
    `withheld` the tags that were Good only there.
    """

    def __init__(self, folder, plant, history=True, manner="plain"):
        self.folder, self.plant, self.playback = folder, plant, of_plant(plant)
        self.level2 = self.playback.server(history=history, manner=manner)
        self.worst, self.withheld, self.compared = (0, ""), set(), 0
        self.spoilt = {}
        """The feeds whose tags are not being written, each with its latest true reading."""

    def settings(self):
        settings = patient(self.playback.settings(self.level2), url=self.cable.url)
        models = as_if_of_a_plant(self.folder / "models")
        for station in settings["stations"].values():
            station["models"] = models.get(station["stage"], {})
        return settings | {"predictors": {"ladle": {"advice": True}}}

    @contextlib.asynccontextmanager
    async def running(self, warm_up=WARM_UP_SCANS):
        async with self.level2, contextlib.AsyncExitStack() as stack:
            self.cable = Cable(self.level2.port)
            await self.cable.plug_in()
            stack.push_async_callback(self.cable.pull_out)
            self.gateway = GatewayProcess(self.folder, self.settings())
            self.unfaulted = Gateway(load_settings(self.gateway.config)).active_models.engine
            await self.open_unfaulted()
            outputs = self.unfaulted.outputs
            self.tags = [tag for tag in outputs if outputs[tag].shape is Shape.ESTIMATE]
            async with self.gateway:
                await play(self.level2, [self._next() for _ in range(warm_up)])
                await self.caught_up()
                yield self

    async def open_unfaulted(self):
        self.unfaulted.step(self.playback.opening)

    async def spoil(self, feed, value, status):
        self.spoilt[feed] = self.unfaulted.shop.stations[feed[0]].tags[feed[1]]
        await self.level2._set(".".join(feed), value, self.level2.now, status)

    async def mend(self, feed):
        await self.level2.write([self.spoilt.pop(feed)._replace(time=self.level2.now)])

    async def advance(self, count, heard=True):
        scans = [self._next() for _ in range(count)]
        if heard:
            await play(self.level2, scans)
            await self.caught_up()
        else:
            for scan in scans:
                await self.level2.write(scan)

    async def advance_until(self, condition):
        """The condition is asked of the run without faults."""
        scans = []
        while not condition(self.unfaulted):
            assert len(scans) < 2000, "it never came about"
            scans.append(self._next())
        await play(self.level2, scans)
        await self.caught_up()

    async def caught_up(self):
        await until(self._is_current)

    def is_journalled(self):
        with JournalReader(self.gateway.state) as journal:
            return journal.bookmark("level2")["place"][1] > self.level2.now - 5

    async def good(self):
        values = await self.gateway.read(*self.tags)
        return {t: v for t, v in zip(self.tags, values, strict=True) if quality_of(v) == "good"}

    async def compare(self):
        self._compare(await self.good())

    def _compare(self, good):
        for tag in self.tags:
            right, unit = self.unfaulted.estimates[tag], self.unfaulted.outputs[tag].unit
            if tag in good:
                gap = abs(good[tag].Value.Value - right.value) if right.verdict.good else math.inf
                self.worst = max(self.worst, (gap / WORTH_A_KELVIN[unit], tag))
                self.compared += 1
            elif right.verdict.good:
                self.withheld.add(tag)

    def _next(self):
        return self._passed_on(next(self.playback.scans))

    def _passed_on(self, scan):
        self.unfaulted.step(scan)
        self.spoilt |= {r[:2]: r for r in scan if r[:2] in self.spoilt}
        return [r for r in scan if r[:2] not in self.spoilt]

    async def status(self):
        status = await asyncio.to_thread(request, self.gateway.state, "status")
        heats = (status["tags"][f"{name}.HeatId"] for name in status["stations"])
        return status | {"heard": all(heat["quality"] == "good" for heat in heats)}

    async def _is_current(self):
        status = await self.status()
        return status["heard"] and abs(status["time"] - self.level2.now) < 0.001


def is_heating(engine):
    stay, good = engine.shop.stations["LF1"].stay, engine.estimates["LF1.Temperature"].verdict.good
    return good and stay.number("arc_on") == 1 and stay.number("energy_kwh")


class LiveTrial(Trial):
    """In real time and on the gateway's own clock, as in a plant, once the shop has been filled."""

    def __init__(self, folder, seed):
        start = time.time() - WARM_UP_SCANS * Plant(seed).step_s
        super().__init__(folder, Plant(seed, start=start))
        self.ahead_s = 0
        """How wrong Level-2's clock is."""

    @contextlib.asynccontextmanager
    async def running(self):
        async with super().running():
            (self.folder / "sitecustomize.py").write_text(_STEPPING_CLOCK)
            self.gateway.env = {"PYTHONPATH": os.pathsep.join([str(self.folder), *sys.path])}
            self.gateway.configure(self.settings() | {"clock": "gateway"})
            # The shop stood still while it was filled, and a heartbeat has to show as much.
            while self.level2.now < time.time() - 1:
                await self.level2.write([tick(self.level2.now + 1)])
            keeping_time = asyncio.create_task(self._keep_time())
            try:
                await self.gateway.start()
                await self.caught_up()
                yield self
            finally:
                keeping_time.cancel()

    async def advance(self, count, heard=True):
        """Each scan of the shop is taken to happen now."""
        for _ in range(count):
            now = time.time()
            scan = self._passed_on([r._replace(time=now) for r in next(self.playback.scans)])
            await self.level2.write([r._replace(time=now + self.ahead_s) for r in scan])
        if heard:
            await self.caught_up()

    async def caught_up(self):
        async def heard():
            return (await self.status())["heard"]

        await until(heard)
        await asyncio.wait_for(self.level2.delivered(), 60)
        await self.gateway.beats(2)

    async def compare(self):
        good = await self.good()
        stamp = max(value.SourceTimestamp.timestamp() for value in good.values())
        assert abs(stamp - time.time()) < 60
        self.unfaulted.step([tick(stamp)])
        self._compare(good)

    async def _keep_time(self):
        while True:
            self.level2.now = time.time() + self.ahead_s
            await asyncio.sleep(0.02)
