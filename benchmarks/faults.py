"""Each fault, several times, on the simulated shop: recovery, wrong values, and loss to a kill.

Recovery runs from the fault's end (after a kill, from READY) until the gateway has caught up with
Level-2. A gap is how far a Good value strays from a run without the fault, over the next 15
minutes of plant time. The loss is the age, at the kill, of the newest reading in the journal.
"""

import asyncio
import logging
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from meltgate.api import Feed, Kind, Reading
from meltgate.journal import JournalReader
from meltgate_plugins.simulator.mock_server import MockLevel2
from support import GatewayProcess
from whole.faults import FAULTS, Trial, suffer

SEEDS, KILLS = (51, 52, 53, 54, 55, 56), 5


async def faults(folder: Path) -> None:
    results: dict[str, list[tuple[float, tuple[float, str]]]] = {name: [] for name in FAULTS}
    for seed in SEEDS:
        async with Trial(folder / str(seed), seed).running() as trial:
            for name, fault in FAULTS.items():
                results[name].append(await suffer(trial, fault, scans_after=60))
    print(
        "| Fault | Slowest recovery, s | Largest gap of a Good value, K | In |\n|---|---|---|---|"
    )
    for name, runs in results.items():
        gap_k, tag = max(worst for _, worst in runs)
        print(f"| {name} | {max(s for s, _ in runs):.2f} | {gap_k:.3f} | {tag} |")


async def kills(folder: Path) -> None:
    losses = []
    async with MockLevel2([Feed("LF1", "stamp_kw", Kind.LEVEL)], time.time()) as level2:
        sources = {"level2": level2.source_settings()}
        gateway = GatewayProcess(folder, {"stations": {"LF1": {"stage": "lf"}}, "sources": sources})
        for _ in range(KILLS):
            await gateway.start(connect=False)
            end = time.time() + 2 + random.random()
            while (now := time.time()) < end:
                await level2.write([Reading("LF1", "stamp_kw", now, now)])
                await asyncio.sleep(0.02)
            await gateway.stop(kill=True)
            with JournalReader(gateway.state) as journal:
                losses.append(now - max(r.value or 0 for scan in journal.scans() for r in scan))
    print(f"\nReadings lost to kill -9, the most of {KILLS} kills: {max(losses):.2f} s")


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(faults(Path(folder)))
        asyncio.run(kills(Path(folder, "kills")))


if __name__ == "__main__":
    main()
