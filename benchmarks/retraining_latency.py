"""The delay from Level-2 to a subscriber while the gateway retrains, against a quiet gateway's.

It is timed as in `latency`, at the shortest interval, where the gateway's own share is largest.
The journal starts with some days of the simulated line, so every station is due at once. Quiet is
timed before retraining is switched on, and again once its shadows are stopped.
"""

import argparse
import asyncio
import logging
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from benchmarks._shop import DAY_S, fresh_seed, settings_for, status
from benchmarks.latency import OURS, delays_ms, play
from tests.support import GatewayProcess, until

from meltgate.engine import Shop
from meltgate.journal import Journal
from meltgate_plugins.simulator.mock_server import MockLevel2
from meltgate_plugins.simulator.plant import Plant

INTERVAL_S, SPELL_S, BLOCK_S = 0.01, 30, 2


def fill_journal(state, seed, days):
    plant = Plant(seed, start=time.time() - (days + 1) * DAY_S)
    shop = Shop(plant.stations)
    state.mkdir()
    with closing(Journal(state, keep_days=90, max_mb=8000)) as journal:
        for count in range(round(days * DAY_S / plant.step_s)):
            journal.add_scans([scan := plant.scan()])
            journal.add_heats(shop.apply(scan)[0])
            if count % 1000 == 0:
                journal.flush()
        journal.add_snapshot({"shop": Shop(plant.stations).save(), "predictors": {}})
        journal.flush()


async def compare(folder, seed):
    plant = Plant(seed + 1, step_s=1, start=time.time(), busy=True)
    async with MockLevel2(plant.feeds, plant.now, opening=plant.scan()) as level2:
        source = level2.source_settings() | {"interval_s": INTERVAL_S}
        settings = settings_for(plant) | {"sources": {"level2": source}}
        playing = asyncio.create_task(play(level2, plant))
        async with GatewayProcess(folder, settings | {"retraining": {"enabled": False}}) as gateway:

            async def timed(watch_s):
                tag = "BOF1.EndTemperature"
                return await delays_ms(level2, OURS, gateway.url, tag, INTERVAL_S, watch_s)

            async def training():
                return (await status(gateway))["retraining"]["training"]

            await until(lambda: gateway.value("BOF1.EndTemperature"))
            await asyncio.sleep(1)
            quiet, busy = await timed(SPELL_S), []
            gateway.configure(settings)
            await gateway.command("reload")
            await until(training)
            began = time.monotonic()
            while await training():
                busy += await timed(BLOCK_S)
            took_s = time.monotonic() - began
            shadowed = [m["station"] for m in (await status(gateway))["models"] if m["shadow"]]
            if not shadowed:
                raise SystemExit(f"no candidate was trained:\n{gateway.log}")
            shadows = await timed(SPELL_S)
            for station in shadowed:
                await gateway.command("shadow", station, "--stop")
            quiet += await timed(SPELL_S)
        playing.cancel()
    spells = {
        "Quiet": quiet,
        f"Training, for {took_s:.0f} s": busy,
        f"With {len(shadowed)} shadows": shadows,
    }
    for name, delays in spells.items():
        median, p99 = np.percentile(delays, [50, 99])
        ratio = p99 / np.percentile(quiet, 99)
        print(f"| {name} | {len(delays)} | {median:.1f} | {p99:.1f} | {ratio:.2f}× |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=10, help="of records to train on")
    days, seed = parser.parse_args().days, fresh_seed()
    logging.disable(logging.WARNING)
    print(f"One simulated line, seed {seed}, {days:g} days; load {os.getloadavg()[0]:.1f}\n")
    print("| Gateway | Changes | Median, ms | p99, ms | p99 against quiet |")
    print("|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        fill_journal(Path(folder, "state"), seed, days)
        asyncio.run(compare(Path(folder), seed))


if __name__ == "__main__":
    main()
