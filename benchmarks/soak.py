"""Memory and disk over 30 simulated days of a shop with three converters and no spectrometers.

A source plugin feeds the real `meltgate run` every reading of the shop's 15 s scans, in batches of
five simulated minutes, while one client subscribes to every tag. A sample follows each batch.
`churn` soaks the Level-2 source and the servers.
"""

import argparse
import asyncio
import logging
import tempfile
from pathlib import Path
from types import SimpleNamespace

from benchmarks._gauge import COLUMNS, Gauge
from benchmarks._shop import DAY_S, FastForward, fresh_seed, status

from meltgate_plugins.simulator.plant import START, Plant

CONVERTERS, JOURNAL_MB, BATCH_S = 3, 50, 300
ROWS = 10
SETTLING_DAYS = 5
"""By then the windows of past heats that the engine and the predictors keep are full."""


async def soak(folder, days):
    plant = Plant(fresh_seed(), converters=CONVERTERS)
    print(f"{len(plant.stations)} stations, seed {plant.seed}, journal.max_mb = {JOURNAL_MB}\n")
    print(f"| To day | Heats cast | Readings | {COLUMNS} |\n{'|---' * 8}|")
    async with FastForward(folder, plant, journal={"max_mb": JOURNAL_MB}).running() as shop:
        gateway, gauge = shop.gateway, Gauge(shop.gateway)
        handler = SimpleNamespace(datachange_notification=lambda *_: None)
        subscription = await gateway.client.create_subscription(1000, handler)
        tags = (await status(gateway))["tags"]
        await subscription.subscribe_data_change(map(gateway.node, tags), queuesize=1)
        shown = 0
        for day in range(1, days + 1):
            await shop.live(DAY_S, BATCH_S, lambda: gauge.sample((plant.now - START) / DAY_S))
            if day in (1, days) or day % max(1, days // ROWS) == 0:
                counts = f"{day} | {len(plant.outcomes):,} | {shop.readings:,}"
                print(f"| {counts} | {gauge.cells(shown)} |", flush=True)
                shown = day
        print(f"\nPeak: {gauge.peak_mb:.0f} MB.")
        for after in (SETTLING_DAYS, days // 2):
            slope, margin = gauge.trend(after)
            print(f"Trend after day {after}: {slope:+.3f} ± {margin:.3f} MB a day (95%).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    days = parser.parse_args().days
    if days <= SETTLING_DAYS:
        parser.error(f"a trend needs more than {SETTLING_DAYS} days")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(soak(Path(folder), days))


if __name__ == "__main__":
    main()
