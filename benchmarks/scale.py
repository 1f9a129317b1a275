"""What a small and a very large shop cost the gateway: CPU, memory, snapshots and recovery.

The real `meltgate run` first lives through two simulated days, which fill its state. Then it
follows the shop in real time through the mock Level-2 server, whose stations report in turn
through each second, while clients subscribe to all its tags. Further tags, which all change each
second, make up the load. Last it is killed and restarted, the large one shortly
before a snapshot is due.
"""

import asyncio
import contextlib
import logging
import os
import random
import tempfile
import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from asyncua import Client
from benchmarks._shop import (
    DAY_S,
    FastForward,
    beside,
    cpu_s,
    fresh_seed,
    journalled,
    resident_mb,
    seconds,
    settings_for,
    status,
)
from tests.support import until

from meltgate.api import Feed, Kind, Reading
from meltgate.journal import Journal, JournalReader
from meltgate.opcua.nodes import node_id
from meltgate.service.gateway import Gateway
from meltgate.service.recovery_log import SNAPSHOT_READINGS
from meltgate.settings import load_settings
from meltgate_plugins.simulator.mock_server import MockLevel2
from meltgate_plugins.simulator.plant import Plant

SHOPS = {"Small": (1, 0, 2), "Very large": (8, 2000, 20)}
"""Converters, further tags and clients."""
PAST_S, WATCH_S, CLIENT_INTERVAL_MS = 2 * DAY_S, 22, 250


def clients(url, tags, count, pipe):
    async def run():
        handler = SimpleNamespace(datachange_notification=lambda *_: None)
        async with contextlib.AsyncExitStack() as stack:
            for _ in range(count):
                client = Client(url, timeout=60, watchdog_intervall=30)
                await stack.enter_async_context(client)
                subscription = await client.create_subscription(CLIENT_INTERVAL_MS, handler)
                nodes = [client.get_node(node_id(tag)) for tag in tags]
                await subscription.subscribe_data_change(nodes, queuesize=1)
            pipe.send("subscribed")
            await asyncio.Event().wait()

    os.nice(5)  # In a plant they have computers of their own.
    asyncio.run(run())


def stirred(feeds, now):
    return [Reading(feed.station, feed.signal, random.random(), now) for feed in feeds]


async def play(level2, plant, further):
    async for scan in seconds(plant):
        scan += stirred(further, plant.now)
        for place, station in enumerate(plant.stations):
            await asyncio.sleep(plant.now + place / len(plant.stations) - time.time())
            await level2.write([reading for reading in scan if reading.station == station])


async def load(gateway, count):
    tags, pid = list((await status(gateway))["tags"]), gateway.process.pid
    async with beside(clients, gateway.url, tags, count):
        readings = sum(await asyncio.to_thread(journalled, gateway))
        began, used_s = time.monotonic(), cpu_s(pid)
        await asyncio.sleep(WATCH_S)
        took_s, used_s = time.monotonic() - began, cpu_s(pid) - used_s
        readings = sum(await asyncio.to_thread(journalled, gateway)) - readings
        state = await status(gateway)
    shown = state["tags"].values()
    return {
        "Clients, and the tags of each": f"{count} × {len(tags)}",
        "Labelled stays in the journal": f"{sum(state['labelled_heats'].values()):,}",
        "Readings journalled a second": f"{readings / took_s:,.0f}",
        "Estimates with a value at the end": sum(
            tag["shape"] == "estimate" and tag["value"] is not None for tag in shown
        ),
        "Tags expired at the end": sum(tag["cause"] == "expired" for tag in shown),
        "Healthy at the end": "yes" if state["healthy"] else f"no: {state['faults']}",
        "CPU, cores": f"{used_s / took_s:.2f}",
        "Resident, MB": f"{resident_mb(pid):.0f}",
    }


async def recovery(gateway, readings_per_s):
    if readings_per_s:
        waiting = (await asyncio.to_thread(journalled, gateway))[1]
        await asyncio.sleep((0.8 * SNAPSHOT_READINGS - waiting) / readings_per_s)
    await gateway.stop(kill=True)
    replayed, began = journalled(gateway)[1], time.monotonic()
    await gateway.start(connect=False)
    return {
        "After kill -9: readings to run again": f"{replayed:,}",
        "After kill -9: start to READY, s": f"{time.monotonic() - began:.1f}",
    }


def snapshot_pause(gateway, folder):
    """The engine's thread does this between two scans. It is timed here, on the same state."""
    active_models = Gateway(load_settings(gateway.config)).active_models
    with JournalReader(gateway.state) as reader:
        active_models.take_over(reader.snapshot()[0])
    folder.mkdir()
    pauses = []
    with contextlib.closing(Journal(folder, 1, 100)) as journal:
        for _ in range(6):
            began = time.thread_time()
            journal.add_snapshot(active_models.engine.save())
            pauses.append(1000 * (time.thread_time() - began))
    return {"A snapshot holds the engine, ms": f"{median(pauses[1:]):.0f} (first {pauses[0]:.0f})"}


async def measure(folder, converters, further_tags, client_count):
    plant = Plant(fresh_seed(), converters=converters, start=time.time() - PAST_S)
    names = list(plant.stations)
    further = [Feed(names[n % len(names)], f"flow{n}_pct", Kind.LEVEL) for n in range(further_tags)]
    async with FastForward(folder, plant).running() as past:
        await past.send(stirred(further, plant.now))
        await past.live(PAST_S, batch_s=1800)
    feeds, gateway = [*plant.feeds, *further], past.gateway
    figures = {"Seed": plant.seed, "Stations": len(names), "Level-2 tags": f"{len(feeds):,}"}
    plant.pace(1)
    async with MockLevel2(feeds, plant.now, opening=list(past.latest.values())) as level2:
        source = level2.source_settings()
        del source["interval_s"]
        gateway.configure(settings_for(plant) | {"sources": {"level2": source}})
        playing = asyncio.create_task(play(level2, plant, further))
        async with gateway:
            await until(lambda: gateway.value("Gateway.Healthy"))
            figures |= await load(gateway, client_count)
            figures |= await recovery(gateway, further_tags)
        playing.cancel()
    return figures | snapshot_pause(gateway, folder / "spare")


def main():
    logging.disable(logging.WARNING)
    columns = []
    for shop in SHOPS.values():
        with tempfile.TemporaryDirectory() as folder:
            columns.append(asyncio.run(measure(Path(folder), *shop)))
    print(f"| Simulated shop | {' | '.join(SHOPS)} |\n|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(str(column[row]) for column in columns)} |")


if __name__ == "__main__":
    main()
