"""What the status page costs the gateway, on the simulated shop at its real pace.

The tags are watched through OPC UA while another process plays the HTTP clients.
"""

import asyncio
import contextlib
import http.client
import itertools
import json
import logging
import multiprocessing
import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
from tests.support import GatewayProcess

from meltgate.bundles import SHIPPED
from meltgate.service.control_client import request
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_plant, play

HISTORY_S = 5400
"""Played at full speed first, so that the heats have curves."""
PHASE_S = 10.0
_SPAWN = multiprocessing.get_context("spawn")


def fetch(port: int, path: str) -> bytes:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
        link.request("GET", path)
        reply = link.getresponse()
        if reply.status != 200:
            raise ConnectionError(f"{path} gave {reply.status}")
        return reply.read()


def curves(port: int) -> list[str]:
    return [f"/data/heat?id={quote(h['heat'])}" for h in json.loads(fetch(port, "/data/heats"))]


def poll(port: int, paths: list[str], pause_s: float) -> None:
    while True:
        for path in paths:
            with contextlib.suppress(OSError, http.client.HTTPException):
                fetch(port, path)
        time.sleep(pause_s)


def pages(port: int, count: int) -> None:
    """Each asks as the page does, with eight curves in view."""
    feeds = [
        (["/data/live"], 0.6),
        (["/data/heats", *curves(port)[:8]], 1.5),
        (["/data/models"], 4),
    ]
    with ThreadPoolExecutor(3 * count) as pool:
        for paths, pause_s in feeds * count:
            pool.submit(poll, port, paths, pause_s)


def flood(port: int, count: int) -> None:
    paths = ["/data/live", "/metrics", "/data/models", *curves(port)]
    with ThreadPoolExecutor(count) as pool:
        for _ in range(count):
            pool.submit(poll, port, paths, 0)


def stall(port: int, count: int) -> None:
    """Half never finish asking, and half never read the answer."""
    held = [socket.create_connection(("127.0.0.1", port)) for _ in range(count)]
    for link, ending in zip(held, itertools.cycle([b"\r\n\r\n", b""])):
        link.sendall(b"GET /data/live HTTP/1.0" + ending)
    time.sleep(10 * PHASE_S)


LOADS: dict[str, tuple[Callable[[int, int], None], int]] = {
    "none": (stall, 0),
    "1 page": (pages, 1),
    "10 pages": (pages, 10),
    "100 stalled": (stall, 100),
    "16 without pause": (flood, 16),
}


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def watch_tags(gateway: GatewayProcess) -> str:
    """The heartbeat moves only when a tick has been through the engine: twice a second."""
    pid = gateway.process.pid
    reads, beats, began, used = [], {}, time.monotonic(), cpu_s(pid)
    while (asked := time.monotonic()) < began + PHASE_S:
        beats.setdefault(await gateway.value("Gateway.Heartbeat"), asked)
        reads.append(1000 * (time.monotonic() - asked))
        await asyncio.sleep(0.02)
    share = (cpu_s(pid) - used) / (asked - began)
    median, p99 = np.percentile(reads, [50, 99])
    return f"{share:.0%} | {median:.1f} | {p99:.1f} | {np.diff([*beats.values(), asked]).max():.2f}"


def time_documents(port: int) -> Iterator[str]:
    for path in ["/healthz", "/metrics", "/data/live", "/data/models", curves(port)[-1]]:
        took = []
        for _ in range(3):
            time.sleep(3.1 if "models" in path else 1.1)  # Until the kept copy is out of date.
            began = time.perf_counter()
            body = fetch(port, path)
            took.append(1000 * (time.perf_counter() - began))
        yield f"`{path.partition('?')[0]}` | {np.median(took):.1f} | {len(body) / 1000:.0f}"


async def measure(converters: int, folder: Path) -> tuple[list[str], list[str]]:
    playback = of_plant(plant := Plant(seed=3, converters=converters, step_s=5))
    async with playback.server() as level2:
        settings = playback.settings(level2)
        for station in settings["stations"].values():
            cards = SHIPPED.glob(f"{station['stage']}-*/card.json")
            station["models"] = {c.parent.name.partition("-")[2]: str(c.parent) for c in cards}
        settings["predictors"] = {"ladle": {"ladles": list(plant.ladles)}}
        async with GatewayProcess(folder, settings) as gateway:
            await play(level2, itertools.islice(playback.scans, int(HISTORY_S / plant.step_s)))
            playing = asyncio.create_task(play(level2, playback.scans, speed=1))
            status = await asyncio.to_thread(request, gateway.state, "status")
            port = urlsplit(status["addresses"]["web"]).port
            documents, loads = await asyncio.to_thread(list, time_documents(port)), []
            for name, (load, count) in LOADS.items():
                clients = _SPAWN.Process(target=load, args=(port, count), daemon=True)
                clients.start()
                await asyncio.sleep(3)
                loads.append(f"{name} | {await watch_tags(gateway)}")
                clients.kill()
            playing.cancel()
    return documents, loads


def main() -> None:
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    documents = ["| Stations | Address | Built afresh, ms | kB |", "|---|---|---|---|"]
    loads = [
        "| Stations | HTTP clients | Gateway's share of a core | OPC UA read, median ms | p99 ms "
        "| Longest heartbeat gap, s |",
        "|---|---|---|---|---|---|",
    ]
    for converters in (1, 8):
        with tempfile.TemporaryDirectory() as folder:
            found = asyncio.run(measure(converters, Path(folder)))
        for table, rows in zip((documents, loads), found, strict=True):
            table += [f"| {4 * converters} | {row} |" for row in rows]
    print(*documents, "", *loads, sep="\n")


if __name__ == "__main__":
    main()
