"""What the Level-2 source costs beside a bare asyncua subscription, and how soon it recovers."""

import asyncio
import contextlib
import logging
import multiprocessing
import os
import random
import signal
import time
from types import SimpleNamespace

import numpy as np
from asyncua import Client, ua

from meltgate.api import Feed, Kind, Reading, Site, Stage, StationSettings
from meltgate.service.sources import SourceThread
from meltgate_plugins.level2.source import Level2Source
from meltgate_plugins.simulator.mock_server import NAMESPACE, MockLevel2

STATIONS = {f"LF{n}": StationSettings(stage=Stage.LF) for n in range(20)}
FEEDS = [Feed(station, f"bin_{n}", Kind.TOTAL) for station in STATIONS for n in range(100)]
CLOCK = SimpleNamespace(follows_source=False, now=time.time)
WATCH_S = 20
OUTAGES = 4


def serve(pipe):
    """Each second writes every tag, a station at a time. A value is the time of its writing."""

    async def run():
        async with MockLevel2(FEEDS, time.time()) as server:
            pipe.send(server.source_settings() | {"interval_s": 0.1})
            while True:
                for first in range(0, len(FEEDS), 100):
                    now = time.time()
                    feeds = FEEDS[first : first + 100]
                    await server.write([Reading(f.station, f.signal, now, now) for f in feeds])
                    await asyncio.sleep(now + random.uniform(0.04, 0.06) - time.time())
                if pipe.poll():
                    await server.stop()
                    await asyncio.sleep(pipe.recv())
                    await server.start()
                    pipe.send(time.time())

    logging.disable(logging.WARNING)
    asyncio.run(run())


def build(settings):
    return Level2Source(Level2Source.Settings(**settings), Site(STATIONS))


async def ours(settings, note):
    async with contextlib.aclosing(build(settings).scans(CLOCK)) as scans:
        async for scan in scans:
            for reading in scan:
                note(reading.value)


async def bare(settings, note):
    handler = SimpleNamespace(datachange_notification=lambda _node, value, _data: note(value))
    async with Client(settings["url"], watchdog_intervall=30) as client:
        index = await client.get_namespace_index(NAMESPACE)
        nodes = [client.get_node(ua.NodeId(f"{f.station}.{f.signal}", index)) for f in FEEDS]
        subscription = await client.create_subscription(100, handler)
        await subscription.subscribe_data_change(nodes, queuesize=100)
        await asyncio.Future()


async def cost(reader, settings):
    delays = []
    task = asyncio.create_task(reader(settings, lambda sent: delays.append(time.time() - sent)))
    await asyncio.sleep(4)
    delays.clear()
    began = time.process_time()
    await asyncio.sleep(WATCH_S)
    share = (time.process_time() - began) / WATCH_S
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task
    median, worst = np.percentile(delays, [50, 99]) * 1000
    return f"{len(delays) / WATCH_S:.0f} | {share:.1%} | {median:.0f} | {worst:.0f}"


def recovery_s(link, outage):
    """The longest time from the end of an outage until the host has the source back."""
    times = []
    for _ in range(OUTAGES):
        ended = outage(random.uniform(5, 7))
        assert not link.up
        while not link.up:
            time.sleep(0.005)
        times.append(time.time() - ended)
    return max(times)


def main():
    logging.disable(logging.WARNING)
    pipe, far_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(far_end,), daemon=True)
    server.start()
    settings = pipe.recv()
    print("| Client | Changes a second | Share of a core | Median delay, ms | p99, ms |")
    print("|---|---|---|---|---|")
    for name, reader in (("Level-2 source", ours), ("bare asyncua subscription", bare)):
        print(f"| {name} | {asyncio.run(cost(reader, settings))} |")

    def restart(seconds):
        pipe.send(seconds)
        return pipe.recv()

    def freeze(seconds):
        os.kill(server.pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(server.pid, signal.SIGCONT)
        return time.time()

    engine_thread = SimpleNamespace(
        put=lambda _, done, __: done(), lose=lambda *_: None, catch_up=lambda *_: None
    )
    link = SourceThread("level2", build(settings), engine_thread, CLOCK)
    link.start()
    print(f"\n| Outage | Slowest of {OUTAGES} recoveries, s |\n|---|---|")
    for name, outage in (("server restarted", restart), ("server frozen", freeze)):
        print(f"| {name} | {recovery_s(link, outage):.1f} |")
    link.stop()
    server.terminate()


if __name__ == "__main__":
    main()
