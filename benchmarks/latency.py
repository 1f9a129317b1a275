"""From a change at Level-2 to a subscriber's notification, beside a relay that computes nothing.

The simulated line runs in real time on the mock server, but for its converter, whose hot metal
temperature is changed at random moments. The real `meltgate run` answers with a new forecast of the
end temperature. A bare asyncua relay copies the same tags, and one of its own that is changed in
the same way over the same span. All publishing and sampling intervals are equal, on both hops.
"""

import asyncio
import logging
import random
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from asyncua import Client, Server, ua
from benchmarks._shop import beside, fresh_seed, seconds, settings_for
from tests.support import GatewayProcess, free_port, until

from meltgate.api import Feed, Kind, Reading
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.simulator.mock_server import MockLevel2
from meltgate_plugins.simulator.plant import Plant

WATCH_S = {Level2Settings.model_fields["interval_s"].default: 70, 0.01: 25}
"""By interval."""
OURS = Feed("BOF1", "hot_metal_temperature_c", Kind.EVENT)
THEIRS = Feed("Relay", "hot_metal_temperature_c", Kind.EVENT)
_CHANGES_A_SUBSCRIPTION = 10


def relay(source_url, url, names, interval_s, pipe):
    async def copy(node, _value, data):
        await server.write_attribute_value(node.nodeid, data.monitored_item.Value)

    async def run():
        await server.init()
        server.set_endpoint(url)
        index = await server.register_namespace("urn:relay")
        nodes = [ua.NodeId(name, index) for name in names]
        anything = ua.NodeId(ua.ObjectIds.BaseDataType)
        for node in nodes:
            await server.nodes.objects.add_variable(node, node.Identifier, None, datatype=anything)
        async with server, Client(source_url, timeout=30, watchdog_intervall=30) as client:
            await subscribe(client, map(client.get_node, nodes), interval_s, copy)
            pipe.send("ready")
            await asyncio.Event().wait()

    server = Server()
    asyncio.run(run())


async def subscribe(client, nodes, interval_s, notified):
    handler = SimpleNamespace(datachange_notification=notified)
    subscription = await client.create_subscription(interval_s * 1000, handler)
    await subscription.subscribe_data_change(
        list(nodes), queuesize=100, sampling_interval=interval_s * 1000
    )
    return subscription


async def delays_ms(level2, feed, url, tag, interval_s, watch_s=None):
    """One change at a time, each of which must bring exactly one notification."""
    delays, notices = [], asyncio.Queue()
    ends = time.monotonic() + (watch_s or WATCH_S[interval_s])

    def notified(_node, value, _data):
        notices.put_nowait((time.perf_counter(), value))

    async with Client(url, timeout=30, watchdog_intervall=30) as client:
        node = client.get_node(ua.NodeId(tag, 2))
        while time.monotonic() < ends:
            # One subscription would keep one lucky or unlucky phase to the hop before it.
            await asyncio.sleep(random.uniform(0, interval_s))
            subscription = await subscribe(client, [node], interval_s, notified)
            await notices.get()
            for _ in range(_CHANGES_A_SUBSCRIPTION):
                await asyncio.sleep(random.uniform(0, 2 * interval_s))
                if not notices.empty():
                    raise SystemExit(f"{tag} changed of its own accord, so it can't be timed")
                change = Reading(*feed[:2], random.uniform(1330, 1370), time.time(), feed.kind)
                began = time.perf_counter()
                await level2.write([change])
                arrived, value = await asyncio.wait_for(notices.get(), 30)
                if value is None:
                    raise SystemExit(f"{tag} has turned Bad")
                delays.append(1000 * (arrived - began))
            await subscription.delete()
    return delays


async def play(level2, plant):
    async for scan in seconds(plant):
        await level2.write([reading for reading in scan if reading.station != OURS.station])


async def compare(folder, seed, interval_s):
    plant = Plant(seed, step_s=1, start=time.time(), busy=True)
    feeds, relay_url = [*plant.feeds, THEIRS], f"opc.tcp://127.0.0.1:{free_port()}"
    names = [f"{feed.station}.{feed.signal}" for feed in feeds]
    async with MockLevel2(feeds, plant.now, opening=plant.scan()) as level2:
        source = level2.source_settings() | {"interval_s": interval_s}
        del source["tags"][THEIRS.station]
        settings = settings_for(plant) | {"sources": {"level2": source}}
        playing = asyncio.create_task(play(level2, plant))
        async with (
            GatewayProcess(folder, settings) as gateway,
            beside(relay, level2.url, relay_url, names, interval_s),
        ):
            await until(lambda: gateway.value("BOF1.EndTemperature"))
            await asyncio.sleep(1)
            timed = await asyncio.gather(
                delays_ms(level2, THEIRS, relay_url, names[-1], interval_s),
                delays_ms(level2, OURS, gateway.url, "BOF1.EndTemperature", interval_s),
            )
        playing.cancel()
    for name, delays in zip(("bare asyncua relay", "meltgate"), timed, strict=True):
        median, p99 = np.percentile(delays, [50, 99])
        print(
            f"| {interval_s * 1000:g} | {name} | {len(delays)} | {median:.1f} | {p99:.1f} "
            f"| {p99 / np.percentile(timed[0], 99):.2f}× |",
            flush=True,
        )


def main():
    logging.disable(logging.WARNING)
    print(f"One simulated line, seed {(seed := fresh_seed())}\n")
    print("| Interval, ms | Through | Changes | Median, ms | p99, ms | p99 against the relay's |")
    print("|---|---|---|---|---|---|")
    for interval_s in WATCH_S:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(compare(Path(folder), seed, interval_s))


if __name__ == "__main__":
    main()
