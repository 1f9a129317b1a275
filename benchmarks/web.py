"""What the pages cost the gateway, with a year's journal and the simulated shop at its real pace.

The tags are watched through OPC UA while another process plays the HTTP clients. The year is made
of copies of the hours that were played: each stay's summary and report, and some weeks' estimates.
"""

import asyncio
import contextlib
import http.client
import itertools
import json
import logging
import multiprocessing
import socket
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
from benchmarks._shop import DAY_S, cpu_s, settings_for
from tests.support import GatewayProcess, patient, until

from meltgate import outcomes
from meltgate.journal import FILE, NewReport, ReportReader, StayKey
from meltgate.journal._reports import store_reports
from meltgate.service.control_client import request
from meltgate.web.reports.stay import StayReport
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_plant, play

HISTORY_S = 4 * 3600
"""Played at full speed first."""
ESTIMATES = 3_000_000
"""How many are copied. They are read by tag and time, so more would only deepen the index."""
PHASE_S = 10.0
LINES = 3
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
    paths = ["/data/live", "/metrics", "/data/models", "/heats", *curves(port)]
    with ThreadPoolExecutor(count) as pool:
        for _ in range(count):
            pool.submit(poll, port, paths, 0)


def research(port: int, count: int) -> None:
    """Without a pause, and never the same question twice."""
    for number in itertools.count():
        fetch(port, f"/data/shift?hours={8760 + number}")
        fetch(port, f"/data/search?grade=none-{number}")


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
    "a year's figures without pause": (research, 1),
    "100 stalled": (stall, 100),
    "16 without pause": (flood, 16),
}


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


def time_documents(port: int, old_heat: str, now: float) -> Iterator[str]:
    for name, path in {
        "Health": "/healthz",
        "Metrics": "/metrics",
        "The shop": "/data/live",
        "Models": "/data/models",
        "A station": "/data/station?id=LF1",
        "A heat under way": curves(port)[0],
        "The oldest heat": f"/data/heat?id={old_heat}",
        "Its CSV": f"/heats/{old_heat}?format=csv",
        "The latest heats": "/data/search",
        "Search for the oldest id": f"/data/search?id={old_heat}",
        "Search for no grade": "/data/search?grade=none",
        "Search by grade and time": f"/data/search?grade=S355&to={now - 300 * DAY_S}",
        "A shift": f"/data/shift?to={now - 100 * DAY_S}",
        "A year": "/data/shift?hours=8760",
    }.items():
        took = []
        for _ in range(3):
            time.sleep(3.1 if "models" in path else 1.1)  # Until the kept copy is out of date.
            began = time.perf_counter()
            body = fetch(port, path)
            took.append(1000 * (time.perf_counter() - began))
        yield f"{name} | {np.median(took):.0f} | {max(took):.0f} | {len(body) / 1000:.0f}"


def add_year(state: Path, since: float) -> str:
    """Repeat the stays that have ended, back through a year. Returns one of the oldest heats."""
    with contextlib.closing(sqlite3.connect(state / FILE, timeout=60)) as db:
        with ReportReader(state) as journal:
            stays = [(heat, journal.stays_near(heat.heat, heat.began)) for heat in journal.heats()]
        played = [
            (heat.summary, StayReport.unpacked(each.body))
            for heat, stored in stays
            for each in stored
            if each.key == heat[:3]
        ]
        (estimates,) = db.execute("SELECT count(*) FROM estimates").fetchone()
        for copy in range(1, 365 * DAY_S // HISTORY_S + 1):
            back_s, reports = copy * HISTORY_S, []
            with db:
                for summary, report in played:
                    old = report.record
                    key = StayKey(old.station, f"{copy}-{old.heat}", old.began - back_s)
                    new = replace(old, heat=key.heat, began=key.began, ended=old.ended - back_s)
                    db.execute(
                        "INSERT INTO heats VALUES (?, ?, ?, 1, ?)", (*key, json.dumps(summary))
                    )
                    body = replace(report, record=new).packed()
                    reports.append(NewReport(key, 1, new.grade, outcomes.count([new]), body))
                store_reports(reports, db)
                if copy * estimates <= ESTIMATES:
                    db.execute(
                        "INSERT OR IGNORE INTO estimates SELECT tag, time - ?, value, low, high,"
                        " ? || heat, model, verdict FROM estimates"
                        " WHERE tag IN (SELECT id FROM names) AND time >= ?",
                        (back_s, f"{copy}-", since),
                    )
        sizes = (
            "SELECT count(DISTINCT heat), count(*), avg(length(body) + length(counts)) FROM reports"
        )
        print("{} heats and {} stays, of {:.0f} bytes each".format(*db.execute(sizes).fetchone()))
    return max(reports, key=lambda report: len(report.body)).key.heat


async def measure(folder: Path) -> tuple[list[str], list[str]]:
    playback = of_plant(plant := Plant(seed=3, converters=LINES, step_s=5))
    async with playback.server() as level2:
        settings, since = patient(playback.settings(level2)) | settings_for(plant), plant.now
        async with GatewayProcess(folder, settings) as gateway:
            await play(level2, itertools.islice(playback.scans, int(HISTORY_S / plant.step_s)))
            status = await asyncio.to_thread(request, gateway.state, "status")
            port = urlsplit(status["addresses"]["web"]).port
            await asyncio.sleep(5)  # For the last stays to reach the journal.
            await until(lambda: not json.loads(fetch(port, "/data/shift"))["uncounted"])
            old_heat = await asyncio.to_thread(add_year, gateway.state, since)
            playing = asyncio.create_task(play(level2, playback.scans, speed=1))
            timed = time_documents(port, old_heat, plant.now)
            documents, loads = await asyncio.to_thread(list, timed), []
            for name, (load, clients) in LOADS.items():
                process = _SPAWN.Process(target=load, args=(port, clients), daemon=True)
                process.start()
                await asyncio.sleep(3)
                loads.append(f"{name} | {await watch_tags(gateway)}")
                process.kill()
            playing.cancel()
    return documents, loads


def main() -> None:
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        documents, loads = asyncio.run(measure(Path(folder)))
    for head, rows in (
        ("Asked for | Built afresh, median ms | Longest | kB", documents),
        ("Clients | Share of a core | OPC UA read, median ms | p99 | Longest beat, s", loads),
    ):
        rule = " | ".join("---" for _ in head.split("|"))
        print("", *(f"| {row} |" for row in (head, rule, *rows)), sep="\n")


if __name__ == "__main__":
    main()
