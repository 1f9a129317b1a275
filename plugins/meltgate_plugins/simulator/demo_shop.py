"""The demo's plant, in a process of its own: the shop, its Level-2 server and its flame.

Each line on standard input takes Level-2 away for a while. When the input ends, so does the plant.
"""

import asyncio
import itertools
import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from meltgate.api import HEAT, Reading, Scan
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import Playback, of_plant, play
from meltgate_plugins.simulator.usb4000_rig import Rig

OUTAGE_S = 6.0
_SEED = 7
"""No shipped model was trained on these heats."""
_SCANS_PER_S = 20


def demo_plant(start: float, speed: float) -> Plant:
    step_s = min(15.0, max(1.0, speed / _SCANS_PER_S))
    return Plant(_SEED, step_s=step_s, start=start, busy=True)


def _from_next_charge(plant: Plant) -> Playback:
    """Start just before a converter heat arrives: one that is joined midway is never Good."""
    playback = of_plant(plant)
    tags = {(r.station, r.signal): r for r in playback.opening if isinstance(r, Reading)}
    while True:
        start, scan = plant.now, plant.scan()
        charged = any(r.value for r in scan if (r.station, r.signal) == ("BOF1", HEAT))
        if charged and all(tags[station, HEAT].value for station in ("LF1", "RH1")):
            scans = itertools.chain([scan], playback.scans)
            return replace(playback, start=start, opening=list(tags.values()), scans=scans)
        tags |= {(r.station, r.signal): r for r in scan}


async def _run(port: int, start: float, speed: float, rig: Rig) -> None:
    plant = demo_plant(start, speed)
    playback = _from_next_charge(plant)

    def lit() -> Iterator[Scan]:
        for scan in playback.scans:
            yield scan
            rig.show(plant.bath())

    rig.show(plant.bath())
    async with playback.server(port) as server, asyncio.TaskGroup() as tasks:
        playing = tasks.create_task(play(server, lit(), speed))
        while await asyncio.to_thread(sys.stdin.readline):
            await server.stop()
            await asyncio.sleep(OUTAGE_S)
            await server.start()
        playing.cancel()


if __name__ == "__main__":
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    port, start, speed, unit = sys.argv[1:]
    asyncio.run(_run(int(port), float(start), float(speed), Rig(Path(unit))))
