"""Three emulated spectrometers through a real gateway: loss, latency, CPU and recovery.

The flames, the instruments and Level-2 are simulated. Latency runs from when a frame was read out
to when the OPC UA server took the estimate that it gave, by the tag's own two timestamps. A frame
that is saturated or hidden changes no tag. Run it on a machine that is otherwise idle.
"""

import argparse
import asyncio
import logging
import os
import signal
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks._shop import cpu_s
from tests.support import GatewayProcess, until

from meltgate.api import Stage
from meltgate.bundles import SHIPPED
from meltgate_plugins.simulator.mock_server import MockLevel2
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.usb4000_rig import Fault, Rig

CONVERTERS, RATE_HZ = 3, 50
_LIT_S = 200
"""By now a blow's dim start is over."""
_STOPPED_S, _RUNNING_S = 0.3, 0.2
_UNPLUGGED_S = 4.0
"""Long enough for the host to be waiting its longest between attempts."""


class Bench:
    def __init__(self, folder: Path, bundle: Path) -> None:
        self.plant = Plant(step_s=1, converters=CONVERTERS)
        self.stations = [n for n, s in self.plant.stations.items() if s.stage is Stage.BOF]
        feeds = [feed for feed in self.plant.feeds if feed.station in self.stations]
        self.level2 = MockLevel2(feeds, time.time())
        self.rigs = {n: Rig.create(folder / "usb", n, seed) for seed, n in enumerate(self.stations)}
        self._folder, self._bundle = folder, bundle
        self._delays_ms: dict[Any, float] = {}
        """By tag and frame. A later change on the strength of the same frame does not count."""

    async def run(self, seconds: float) -> None:
        async with self.level2, GatewayProcess(self._folder, self._settings()) as self.gateway:
            while min(self.plant.bath(name).blow_s for name in self.stations) < _LIT_S:
                await self.level2.delivered(5)
                await self._scan()
            playing = asyncio.create_task(self._play())
            subscription = await self.gateway.client.create_subscription(500, self)
            for name in self.stations:
                tag = f"{name}.Flame.Temperature"
                await until(lambda tag=tag: self.gateway.value(tag), 120)
                await subscription.subscribe_data_change(self.gateway.node(tag), queuesize=200)
            await asyncio.sleep(2)
            print(f"{CONVERTERS} converters at {RATE_HZ} frames/s, {seconds:g} s each")
            print(f"Load average at the start: {os.getloadavg()[0]:.1f}\n")
            print(
                "| Gateway | Frames read | Reached the tag | Counted as dropped | Median, ms "
                "| p99, ms | Gateway, cores | Drivers and emulators, cores |\n|" + "---|" * 8
            )
            await self._measure("running freely", seconds, asyncio.sleep)
            await self._measure("frozen for 0.3 s in every 0.5 s", seconds, self._stutter)
            await self._recover()
            playing.cancel()

    def datachange_notification(self, node: Any, value: Any, data: Any) -> None:
        stamps = data.monitored_item.Value
        if value is not None:
            delay = stamps.ServerTimestamp - stamps.SourceTimestamp
            self._delays_ms.setdefault((node, stamps.SourceTimestamp), 1000 * delay.total_seconds())

    def _settings(self) -> dict[str, Any]:
        models = {"flame": self._bundle.resolve(), "bath": SHIPPED / "bof-bath"}
        # A fixed exposure, so that every frame read is a frame sent.
        camera = {"frame_rate_hz": RATE_HZ, "min_exposure_ms": 5, "max_exposure_ms": 5}
        sources = {
            name: {"plugin": "spectrometer", **rig.settings(name), **camera}
            for name, rig in self.rigs.items()
        }
        return {
            "state": "state",
            "stations": {name: {"stage": "bof", "models": models} for name in self.stations},
            "sources": {"level2": self.level2.source_settings(), **sources},
            "recorders": {"frames": {}},
        }

    async def _scan(self) -> None:
        now = self.level2.now = time.time()
        scan = [r._replace(time=now) for r in self.plant.scan() if r.station in self.rigs]
        await self.level2.write(scan)
        for name, rig in self.rigs.items():
            rig.show(self.plant.bath(name))

    async def _play(self) -> None:
        while True:
            for _ in range(10):
                await asyncio.sleep(0.1)
                self.level2.now = time.time()
            await self._scan()

    async def _measure(
        self, case: str, seconds: float, spend: Callable[[float], Awaitable[None]]
    ) -> None:
        before, began = await self._counters(), time.monotonic()
        self._delays_ms.clear()
        await spend(seconds)
        await asyncio.sleep(1)  # For the counter's tag to be renewed.
        read, dropped, gateway_s, drivers_s = await self._counters() - before
        elapsed_s = time.monotonic() - began
        median, p99 = np.percentile(list(self._delays_ms.values()), [50, 99])
        print(
            f"| {case} | {read:.0f} | {len(self._delays_ms)} | {dropped:.0f} | {median:.1f} "
            f"| {p99:.1f} | {gateway_s / elapsed_s:.2f} | {drivers_s / elapsed_s:.2f} |"
        )

    async def _counters(self) -> Any:
        pid = self.gateway.process.pid
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for each in lists for child in each.read_text().split()]
        read = sum(int(rig.state["frames"]) for rig in self.rigs.values())
        dropped = await self.gateway.value("Gateway.DroppedFrames")
        return np.array([read, dropped, cpu_s(pid), sum(map(cpu_s, children))])

    async def _stutter(self, seconds: float) -> None:
        for _ in range(round(seconds / (_STOPPED_S + _RUNNING_S))):
            self.gateway.process.send_signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(_STOPPED_S)
            finally:
                self.gateway.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(_RUNNING_S)

    async def _recover(self) -> None:
        print("\n| Fault | Until frames come again, s |\n|---|---|")
        rig = self.rigs[self.stations[0]]
        rig.unplug()
        await asyncio.sleep(_UNPLUGGED_S)
        rig.plug_in()
        print(f"| plugged in again | {await _until_reading(rig):.1f} |")
        for fault in (Fault.SILENCE, Fault.FREEZE, Fault.SHORT_FRAME):
            rig.cause(fault)
            print(f"| {fault.name.lower().replace('_', ' ')} | {await _until_reading(rig):.1f} |")


async def _until_reading(rig: Rig) -> float:
    """A fault spoils one frame, and a new driver discards two."""
    began, frames = time.monotonic(), int(rig.state["frames"])
    await until(lambda: rig.state["frames"] > frames + 5)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, default=SHIPPED / "bof-flame")
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    if not arguments.bundle.is_dir():
        parser.error(f"{arguments.bundle} is no flame bundle: run `make models`, or give --bundle")
    if not 1 <= arguments.seconds <= 120:
        parser.error("--seconds must be from 1 to 120, to fit within one blow")
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(Bench(Path(folder), arguments.bundle).run(arguments.seconds))


if __name__ == "__main__":
    main()
