"""The real `meltgate run` on the simulated shop, for the benchmarks of the whole gateway."""

import asyncio
import contextlib
import os
import random
import re
import time
from pathlib import Path

from benchmarks import _feed
from benchmarks.opcua import running
from tests.support import GatewayProcess

from meltgate.api import CLOCK, tick
from meltgate.bundles import SHIPPED
from meltgate.journal import JournalReader
from meltgate.service.control_client import request

DAY_S = 86_400


def fresh_seed():
    """Heats that no model was trained on and no code was tuned to. Each table names its seed."""
    return random.randrange(1000, 10_000)


def settings_for(plant):
    """Every station with all its shipped bundles but the flame's, and the advice switched on."""
    stations = {}
    for name, station in plant.stations.items():
        bundles = {each.name.split("-")[1]: each for each in SHIPPED.glob(f"{station.stage}-*")}
        bundles.pop("flame", None)
        stations[name] = {"stage": station.stage, "models": bundles}
    return {
        "stations": stations,
        "predictors": {"ladle": {"advice": True, "ladles": list(plant.ladles)}},
    }


async def status(gateway):
    return await asyncio.to_thread(request, gateway.state, "status")


@contextlib.asynccontextmanager
async def beside(target, *arguments):
    """A process of its own, which may need this one's event loop to become ready."""
    with contextlib.ExitStack() as stack:
        await asyncio.to_thread(stack.enter_context, running(target, *arguments))
        yield


def journalled(gateway):
    """The last reading that the snapshot has seen, and how many have followed."""
    with JournalReader(gateway.state) as reader:
        position = reader.snapshot()[1]
        return position, sum(map(len, reader.scans(position)))


def cpu_s(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid, peak=False):
    field = "VmHWM" if peak else "VmRSS"
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024e-6


class FastForward:
    """A gateway that lives through the plant's days as fast as it can."""

    def __init__(self, folder, plant, **settings):
        self.plant, self._socket = plant, folder / "feed.sock"
        self.readings = 0
        self.latest = {}
        """What each of the plant's tags holds."""
        settings.setdefault("retraining", {"enabled": False})
        settings |= {
            "clock": "source",
            "sources": {"feed": {"socket": self._socket}},
            # One scan here holds many minutes' work.
            "deadline_s": 60,
            "stuck_s": 120,
        }
        self.gateway = GatewayProcess(folder, settings_for(plant) | settings, _feed.install(folder))

    @contextlib.asynccontextmanager
    async def running(self):
        connected = asyncio.Queue()
        listening = asyncio.start_unix_server(lambda _, w: connected.put_nowait(w), self._socket)
        async with await listening, self.gateway:
            with contextlib.closing(await connected.get()) as self._writer:
                # The engine must know each station's heat id before it can order a batch by time.
                await self.send(self.plant.scan())
                yield self
                await self.gateway.stop()

    async def send(self, scan):
        self.latest |= {(r.station, r.signal): r for r in scan if r.signal != CLOCK}
        self.readings += len(scan)
        await _feed.send(self._writer, scan)

    async def live(self, span_s, batch_s, after_batch=lambda: None):
        """Every reading of the span goes in, but the predictors run only once for each batch."""
        plant = self.plant
        for _ in range(round(span_s / batch_s)):
            batch = [r for _ in range(round(batch_s / plant.step_s)) for r in plant.scan()]
            await self.send([*(r for r in batch if r.signal != CLOCK), tick(plant.now)])
            after_batch()
        deadline = time.monotonic() + 120
        while (state := await status(self.gateway))["time"] < plant.now:
            if time.monotonic() > deadline:
                raise SystemExit(f"the gateway has stalled:\n{self.gateway.log}")
            await asyncio.sleep(0.05)
        if state["faults"]:
            raise SystemExit(f"the gateway has failed: {state['faults']}\n{self.gateway.log}")
        return state


async def seconds(plant):
    """The plant's scans, each when its time has come."""
    while True:
        await asyncio.sleep(plant.now + plant.step_s - time.time())
        yield plant.scan()
