"""A gateway on the simulated shop, the faults that can befall it, and a run without them."""

import asyncio
import contextlib
import math
import resource
import time

from asyncua import ua

from level2.plc import Cable
from meltgate.api import Shape
from meltgate.bundles import SHIPPED, Bundle, load_bundle, write_bundle
from meltgate.control import request
from meltgate.service.gateway import Gateway
from meltgate.settings import load_settings
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_plant, play
from support import GatewayProcess, patient, quality_of, until

WORTH_A_KELVIN = {"°C": 1, "K": 1, "%": 0.001, "kWh": 90, "kg": 100}
"""About how much of each unit matters as much as 1 K does."""
WARM_UP_SCANS = 400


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
    """`worst` is the furthest, in K, that a Good tag has been from the run without faults."""

    def __init__(self, folder, seed):
        self.folder, self.playback = folder, of_plant(Plant(seed))
        self.level2, self.worst = self.playback.server(), (0, "")
        self.compared = 0

    @contextlib.asynccontextmanager
    async def running(self):
        async with self.level2, contextlib.AsyncExitStack() as stack:
            self.cable = Cable(self.level2.port)
            await self.cable.plug_in()
            stack.push_async_callback(self.cable.pull_out)
            settings = patient(self.playback.settings(self.level2), url=self.cable.url)
            models = as_if_of_a_plant(self.folder / "models")
            models["bof"].pop("flame", None)
            for station in settings["stations"].values():
                station["models"] = models.get(station["stage"], {})
            settings["predictors"] = {"ladle": {"advice": True}}
            self.gateway = GatewayProcess(self.folder, settings)
            self.unfaulted = Gateway(load_settings(self.gateway.config)).lineup.engine
            self.unfaulted.step(self.playback.opening)
            self.tags = [
                tag for tag, o in self.unfaulted.outputs.items() if o.shape is Shape.ESTIMATE
            ]
            async with self.gateway:
                await self.advance(WARM_UP_SCANS)
                yield self

    async def advance(self, count, heard=True):
        scans = [next(self.playback.scans) for _ in range(count)]
        for scan in scans:
            self.unfaulted.step(scan)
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
            scans.append(next(self.playback.scans))
            self.unfaulted.step(scans[-1])
        await play(self.level2, scans)
        await self.caught_up()

    async def caught_up(self):
        async def is_current():
            status = await asyncio.to_thread(request, self.gateway.state, "status")
            heard = all(
                status["tags"][f"{name}.HeatId"]["quality"] == "good" for name in status["stations"]
            )
            return heard and abs(status["time"] - self.level2.now) < 0.001

        await until(is_current)

    async def good(self):
        values = await self.gateway.read(*self.tags)
        return {
            tag: data.Value.Value
            for tag, data in zip(self.tags, values, strict=True)
            if quality_of(data) == "good"
        }

    async def compare(self):
        for tag, value in (await self.good()).items():
            right, unit = self.unfaulted.estimates[tag].value, self.unfaulted.outputs[tag].unit
            gap = math.inf if right is None else abs(value - right) / WORTH_A_KELVIN[unit]
            self.worst, self.compared = max(self.worst, (gap, tag)), self.compared + 1

    async def set_tag(self, name, value, status=ua.StatusCodes.Good):
        """Past the mock's own checks, as another vendor's server might send it."""
        space, node = self.level2.server.iserver.aspace, self.level2._node(name)
        old = space.read_attribute_value(node, ua.AttributeIds.Value)
        space._is_expected_variant_type = lambda *_: True
        await self.level2._set(name, value, self.level2.now, status)
        return old


async def _blind(trial):
    await trial.gateway.shows("Gateway.Sources.level2.Lost", True)
    await trial.gateway.turns("LF1.HeatId", "bad")
    assert await trial.good() == {}
    await trial.advance(4, heard=False)


async def link_cut(trial):
    await trial.cable.pull_out()
    await _blind(trial)
    await trial.cable.plug_in()


async def server_restart(trial):
    await trial.level2.stop()
    await _blind(trial)
    await trial.level2.start()


def _spoilt_tag(value, status=ua.StatusCodes.Good):
    async def fault(trial):
        old = await trial.set_tag("LF1.energy_kwh", value, status)
        await until(lambda: _none_good(trial, "LF1.Temperature", "LF1.EndTemperature"))
        await trial.compare()
        await trial.set_tag("LF1.energy_kwh", old.Value.Value)
        return lambda: trial.gateway.value("LF1.EndTemperature")

    return fault


async def _none_good(trial, *tags):
    return (await trial.good()).keys().isdisjoint(tags)


async def full_disk(trial):
    pid, unlimited = trial.gateway.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
    await trial.advance(4)
    await trial.gateway.shows("Gateway.JournalFault", True)
    assert await trial.good()
    await trial.compare()
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    return lambda: trial.gateway.value("Gateway.Healthy")


async def kill(trial):
    await trial.gateway.stop(kill=True)
    await trial.advance(4, heard=False)
    await trial.gateway.start()


async def damaged_bundle(trial):
    network = next((trial.folder / "models/lf-endpoint").glob("*.tflite"))
    network.write_bytes(network.read_bytes()[:-9])
    assert "is damaged" in await trial.gateway.command("reload", status=2)
    await trial.gateway.start()
    return lambda: trial.gateway.value("Gateway.ModelFault")


LOSSLESS = {
    "Bad tag": _spoilt_tag(0.0, ua.StatusCodes.BadSensorFailure),
    "NaN tag": _spoilt_tag(float("nan")),
    "wrongly typed tag": _spoilt_tag("a lot"),
    "full disk": full_disk,
}
BLINDING = {
    "link cut": link_cut,
    "server restart": server_restart,
    "kill -9": kill,
    "damaged bundle": damaged_bundle,
}
"""The gateway loses sight of the shop, so what it learns from those heats cannot be the same."""
FAULTS = LOSSLESS | BLINDING


async def suffer(trial, fault, scans_after):
    """Strike while the LF heats. Return the seconds that recovery took, and the worst gap.

    A fault returns as it ends, with any condition for recovery beyond catching up with Level-2.
    """

    def heating(engine):
        stay = engine.shop.stations["LF1"].stay
        good = engine.estimates["LF1.Temperature"].verdict.good
        return good and stay.number("arc_on") == 1 and stay.number("energy_kwh")

    await trial.advance_until(lambda engine: not engine.shop.stations["LF1"].stay)
    await trial.advance_until(heating)
    trial.worst = (0, "")
    await trial.compare()
    assert await trial.gateway.quality("LF1.Temperature") == "good"
    recovered = await fault(trial)
    ended = time.monotonic()
    await until(recovered or (lambda: True))
    await trial.caught_up()
    recovery_s = time.monotonic() - ended
    for _ in range(scans_after // 4):
        await trial.compare()
        await trial.advance(4)
    return recovery_s, trial.worst
