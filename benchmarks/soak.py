"""Memory and disk over 30 simulated days of a shop with three converters and no spectrometers.

A source plugin feeds the real `meltgate run` every reading of the shop's 15 s scans, in batches of
five simulated minutes, while one client subscribes to every tag. The journal is trimmed by the
computer's clock, so days of readings pass its limit between two trims here, and seconds in a plant.
"""

import argparse
import asyncio
import logging
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from benchmarks._shop import DAY_S, FastForward, fresh_seed, resident_mb, status

from meltgate_plugins.simulator.plant import Plant

CONVERTERS, JOURNAL_MB, BATCH_S = 3, 50, 300
ROWS = 10


async def soak(folder, days):
    plant, began = Plant(fresh_seed(), converters=CONVERTERS), time.monotonic()
    print(f"{len(plant.stations)} stations, seed {plant.seed}, journal.max_mb = {JOURNAL_MB}\n")
    print("| Simulated day | Heats cast | Readings | Resident, MB | State folder, MB | Took, s |")
    print("|---|---|---|---|---|---|")
    async with FastForward(folder, plant, journal={"max_mb": JOURNAL_MB}).running() as shop:
        gateway, memory_mb = shop.gateway, []
        handler = SimpleNamespace(datachange_notification=lambda *_: None)
        subscription = await gateway.client.create_subscription(1000, handler)
        tags = (await status(gateway))["tags"]
        await subscription.subscribe_data_change(map(gateway.node, tags), queuesize=1)
        for day in range(1, days + 1):
            await shop.live(DAY_S, BATCH_S)
            memory_mb.append(resident_mb(gateway.process.pid))
            if day == 1 or day % max(1, days // ROWS) == 0:
                disk_mb = sum(path.stat().st_size for path in gateway.state.rglob("*")) / 1e6
                print(
                    f"| {day} | {len(plant.outcomes):,} | {shop.readings:,} | {memory_mb[-1]:.1f} "
                    f"| {disk_mb:.0f} | {time.monotonic() - began:.0f} |",
                    flush=True,
                )
    later = memory_mb[days // 2 :]
    slope = np.polyfit(range(len(later)), later, 1)[0]
    print(
        f"\nAt most {max(memory_mb):.0f} MB at a day's end; {slope:+.2f} MB a day in the last half."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="at least 3")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(soak(Path(folder), parser.parse_args().days))


if __name__ == "__main__":
    main()
