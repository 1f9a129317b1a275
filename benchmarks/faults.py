"""Each fault, several times, on the simulated shop: recovery, wrong values, and loss to a kill.

Recovery runs from the fault's end (after a kill, from READY) until the gateway serves the present
again. A gap is how far a Good value strays from a run without the fault. The loss is the age, at
the kill, of the newest reading in the journal.
"""

import asyncio
import logging
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from meltgate.api import Feed, Kind, Reading
from meltgate.journal import JournalReader
from meltgate_plugins.simulator.mock_server import MockLevel2
from meltgate_plugins.simulator.plant import Plant
from support import GatewayProcess
from whole import faults
from whole.faults import CLOCK_STEPS, OUTAGES, TAG_FAULTS, Harm, suffer, suffer_while_heating
from whole.s7_trial import S7Trial
from whole.trial import LiveTrial, Trial
from whole.unplugging import unplug_mid_blow

SEEDS, KILLS = range(61, 67), 5
MINUTE = 4
Harms = dict[str, list[Harm]]


async def at_random(trial: Trial, fault: object, minutes: int, after_min: int) -> Harm:
    await trial.advance(random.randrange(60 * MINUTE))
    return await suffer(trial, fault, minutes * MINUTE, after_min * MINUTE)


async def strike(folder: Path, seed: int, harms: Harms) -> None:
    random.seed(seed)
    async with Trial(folder / "history", Plant(seed)).running() as trial:
        for name, fault in ({"full disk": faults.full_disk} | OUTAGES).items():
            harms[f"{name}, 7 min, history"].append(await at_random(trial, fault, 7, 30))
    async with Trial(folder / "none", Plant(seed), history=False).running() as trial:
        harms["link cut, 7 min"].append(await at_random(trial, faults.link_cut, 7, 30))
        for name, fault in TAG_FAULTS.items():
            harm = await suffer_while_heating(trial, fault, MINUTE, 30 * MINUTE)
            harms[f"{name}, 1 min"].append(harm)
    async with S7Trial(folder / "s7", Plant(seed)).running() as trial:
        for name, fault in ({"full disk": faults.full_disk} | OUTAGES).items():
            harms[f"{name}, 7 min, history, S7"].append(await at_random(trial, fault, 7, 30))
        trial.forget_history()
        for name, fault in (TAG_FAULTS | OUTAGES).items():
            harm = await suffer_while_heating(trial, fault, MINUTE, 10 * MINUTE)
            harms[f"{name}, 1 min, S7"].append(harm)
    # What one of these costs lingers in the corrections, so each has a gateway of its own.
    for name, minutes in ("server restart", 1), ("kill -9", 1), ("server restart", 7):
        place = folder / f"{name} {minutes}"
        async with Trial(place, Plant(seed), history=False).running() as trial:
            harm = await at_random(trial, OUTAGES[name], minutes, 120)
            harms[f"{name}, {minutes} min"].append(harm)
    async with LiveTrial(folder / "live", seed).running() as live:
        for name, fault in (OUTAGES | CLOCK_STEPS).items():
            harms[f"{name}, in real time"].append(await suffer(live, fault, 1, 0))


async def shop_faults(folder: Path) -> None:
    harms: Harms = defaultdict(list)
    for seed in SEEDS:
        await strike(folder / str(seed), seed, harms)
    print("| Fault | Slowest recovery, s | Largest gap, K | In | Runs with tags still withheld |")
    print("|---|---|---|---|---|")
    for name, runs in harms.items():
        worst, slowest_s = max(runs, key=lambda run: run.gap_k), max(r.recovery_s for r in runs)
        withheld = f"{sum(bool(run.withheld) for run in runs)} of {len(runs)}"
        print(f"| {name} | {slowest_s:.2f} | {worst.gap_k:.3f} | {worst.tag} | {withheld} |")


async def unpluggings(folder: Path) -> None:
    runs = [await unplug_mid_blow(folder / str(seed), seed) for seed in SEEDS[:3]]
    good = sorted(set().union(*(after for _, _, after in runs)))
    print(f"\nUSB unplugged: frames again in {max(s for s, _, _ in runs):.2f} s; Good: {good}")


async def longest_outage(folder: Path) -> None:
    """Near the limit, on three converters' lines that are scanned each second."""
    async with Trial(folder, Plant(SEEDS[0], converters=3)).running() as trial:
        trial.plant.pace(1)
        harm = await suffer(trial, faults.server_restart, 590, 0)
    print(f"590 s of 12 stations: caught up in {harm.recovery_s:.2f} s, gap {harm.gap_k:.3f} K")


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
        for part in shop_faults, unpluggings, longest_outage, kills:
            asyncio.run(part(Path(folder, part.__name__)))


if __name__ == "__main__":
    main()
