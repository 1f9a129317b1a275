"""The OPC UA server beside a bare asyncua server with the same nodes: speed, crowds and start."""

import asyncio
import contextlib
import logging
import multiprocessing
import os
import pickle
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from asyncua import Client, Server, ua
from benchmarks._subscribers import MOVING, NODES, SILENT_TIMEOUT_S, crowd, deaf_crowd, subscriber

from meltgate.api import Estimate, Reading, kind_of
from meltgate.cli.serve import serve
from meltgate.journal import Journal
from meltgate.opcua.nodes import NAMESPACE, address_space, node_id
from meltgate.service.gateway import Gateway
from meltgate.service.tag_table import TagTable
from meltgate.settings import load_settings

KEPT_EVERY_S = {"LF1.Temperature": 5, "RH1.Temperature": 1}
WATCH_S, STARTS = 12, 5
SETTINGS = """
opcua = {{ port = {port}, max_sessions = 400 }}
[stations]
BOF1.stage = "bof"
LF1.stage = "lf"
RH1.stage = "rh"
Caster1.stage = "caster"
"""
BARE_START = """
import asyncio, pickle, sys
from asyncua import Server
async def main():
    server = Server()
    await server.init()
    server.set_endpoint("opc.tcp://127.0.0.1:0")
    await server.register_namespace("urn:meltgate")
    await server.iserver.isession.add_nodes(pickle.load(open(sys.argv[1], "rb")))
    async with server:
        print("ready", file=sys.stderr, flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
"""
processes = multiprocessing.get_context("spawn")
logging.disable(logging.WARNING)


def configure(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "meltgate.toml").write_text(SETTINGS.format(port=port))
    return folder / "meltgate.toml"


def nodes_of(gateway):
    return address_space(gateway.outputs.values(), [m for _, m in gateway.methods.values()])


def with_moving_tags(config):
    gateway = Gateway(load_settings(config))
    gateway.outputs |= {output.tag: output for output in MOVING}
    gateway.tag_table = TagTable(gateway.outputs, gateway.clock)
    return gateway


async def moves():
    while True:
        await asyncio.sleep(random.uniform(0.15, 0.25))
        yield time.time(), random.uniform(1500, 1700)


def ours(config, pipe):
    """The whole gateway, with a heat at the ladle furnace. Tags move by way of its tag table."""

    async def feed(gateway):
        for name, value in {"heat": "1", "steel_t": 200.0, "probe_temperature_c": 1580.0}.items():
            gateway.engine_thread.put([Reading("LF1", name, value, time.time(), kind_of(name))])
            await asyncio.sleep(1)
        pipe.send("ready")
        async for now, value in moves():
            estimates = [Estimate(output.tag, "1", now, value) for output in MOVING]
            gateway.tag_table.post(estimates, time.monotonic())

    serve(with_moving_tags(config), None, feed)


def bare(config, pipe):
    """It writes the 50 values alone, and none of their children."""

    async def run():
        gateway, server = with_moving_tags(config), Server()
        await server.init()
        server.set_endpoint(gateway.settings.opcua.url)
        await server.register_namespace(NAMESPACE)
        await server.iserver.isession.add_nodes(nodes_of(gateway))
        async with server:
            pipe.send("ready")
            async for now, value in moves():
                stamp = datetime.fromtimestamp(now, UTC)
                for node in NODES:
                    data = ua.DataValue(ua.Variant(value, ua.VariantType.Float), None, stamp, stamp)
                    await server.write_attribute_value(node, data)

    asyncio.run(run())


async def day_of(client, tag):
    end = datetime.now(UTC) - timedelta(days=random.uniform(1, 28))
    return await client.get_node(node_id(tag)).read_raw_history(end - timedelta(days=1), end)


def historian(url, pipe):
    async def run():
        async with Client(url, timeout=60, watchdog_intervall=30) as client:
            pipe.send("ready")
            while True:
                await day_of(client, "RH1.Temperature")

    os.nice(10)
    asyncio.run(run())


@contextlib.contextmanager
def running(target, *arguments):
    near, far = processes.Pipe()
    process = processes.Process(target=target, args=(*arguments, far))
    process.start()
    far.close()
    try:
        near.recv()
        yield process
    finally:
        process.kill()
        process.join()


async def latencies(url):
    """Milliseconds for each read of 50 tags, and from each change of 50 to its notification.

    This client joins last.
    """
    reads, notices = [], []

    async def published(result):
        for data in result.NotificationMessage.NotificationData:
            notices.append(time.time() - data.MonitoredItems[-1].Value.SourceTimestamp.timestamp())

    client, ends = await subscriber(url, 10, published), time.monotonic() + WATCH_S
    while time.monotonic() < ends:
        await asyncio.sleep(random.uniform(0.01, 0.03))
        began = time.perf_counter()
        await client.uaclient.read_attributes(NODES, ua.AttributeIds.Value)
        reads.append(time.perf_counter() - began)
    await client.disconnect()
    return np.array(reads) * 1e3, np.array(notices[1:]) * 1e3


def crowds(name, url, every_case):
    quiet = []

    def row(case, heard=()):
        before = np.array(heard)
        reads, notices = asyncio.run(latencies(url))
        quiet.append(figures := np.ravel([np.percentile(ms, [50, 99]) for ms in (reads, notices)]))
        cells = [f"{ms:.1f} ({ms / q:.1f}×)" for ms, q in zip(figures, quiet[0], strict=True)]
        fewest = min(np.array(heard) - before, default=0) // len(NODES)
        cells.append(f"{fewest} of {len(notices)}" if heard else "")
        print(f"| {name} | {case} | {' | '.join(cells)} |", flush=True)

    row("quiet")
    for interval_ms, decoding in ((100, False), (10, False), (100, True), (10, True)):
        heard = processes.RawArray("q", 50)
        with running(crowd, url, interval_ms, heard, decoding):
            row(f"50 subscribers at {interval_ms} ms{', decoding every value' * decoding}", heard)
    if every_case:
        with running(historian, url):
            row("history read without pause")
    with running(deaf_crowd, url, 300):
        pass
    row("300 clients killed")
    if every_case:
        with running(deaf_crowd, url, 300) as silent:
            os.kill(silent.pid, signal.SIGSTOP)
            row("300 clients silent, not yet timed out")
            time.sleep(SILENT_TIMEOUT_S + 1 - WATCH_S)
            row("300 clients silent, timed out")


async def services(url):
    async def row(what, request, count):
        times = []
        for _ in range(count):
            began = time.perf_counter()
            result = await request()
            times.append((time.perf_counter() - began) * 1e3)
        what = what.format(len(result))
        print(f"| {what} | {np.median(times):.2f} | {max(times):.2f} |", flush=True)

    print("\n| Request, with the client's decoding | median ms | slowest ms |\n|---|---|---|")
    async with Client(url, timeout=60, watchdog_intervall=30) as client:
        read, owner = client.uaclient.read_attributes, client.get_node(node_id("Gateway"))
        change = ["1", 0.0, 0.0, 1000.0, 0.0, 0.0, 0.0, 0.0]
        await row("read {} tag", lambda: read(NODES[:1], ua.AttributeIds.Value), 200)
        await row("read {} tags", lambda: read(NODES * 20, ua.AttributeIds.Value), 20)
        await row("what-if", lambda: owner.call_method(node_id("Gateway.WhatIf"), *change), 100)
        for tag in KEPT_EVERY_S:
            await row("a day of 30, {} values", lambda tag=tag: day_of(client, tag), 5)


def fill_journal(state):
    state.mkdir()
    with contextlib.closing(Journal(state, 90, 8000)) as journal:
        for day in range(30, 0, -1):
            midnight = time.time() - day * 86_400
            for tag, step in KEPT_EVERY_S.items():
                times = (midnight + second for second in range(0, 86_400, step))
                journal.add_estimates([Estimate(tag, "1", t, t % 99, 1.0, 2.0) for t in times])
            journal.flush()


def time_to_ready(command):
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as process:
        ready = any("ready" in line for line in process.stderr)
        took_s = time.perf_counter() - began
        process.terminate()
    if not ready:
        raise SystemExit(f"{command} never became ready")
    return took_s


def starts(folder):
    config, nodes = configure(folder), folder / "nodes"
    nodes.write_bytes(pickle.dumps(items := nodes_of(Gateway(load_settings(config)))))
    gateway, peer = ["-m", "meltgate", "run", "--config", config], ["-c", BARE_START, nodes]
    first = time_to_ready(gateway)
    later, plain = np.median([[*map(time_to_ready, (gateway, peer))] for _ in range(STARTS)], 0)
    print(f"| Start to ready, {len(items)} nodes | s | against bare |\n|---|---|---|")
    for name, took_s in (("bare asyncua", plain), ("meltgate", later), ("its first start", first)):
        print(f"| {name} | {took_s:.2f} | {took_s / plain:.2f}× |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        starts(Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        config = configure(Path(scratch))
        settings = load_settings(config)
        fill_journal(settings.state)
        print("\nOne client, with a publishing interval of 10 ms, among others:")
        print(
            "\n| Server | Case | read 50 tags, median ms | p99 | notified, median ms | p99 "
            "| changes that the least served of the others heard |\n|---|---|---|---|---|---|---|"
        )
        with running(bare, config):
            crowds("bare asyncua", settings.opcua.url, every_case=False)
        with running(ours, config):
            crowds("meltgate", settings.opcua.url, every_case=True)
            asyncio.run(services(settings.opcua.url))


if __name__ == "__main__":
    main()
