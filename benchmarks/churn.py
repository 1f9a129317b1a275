"""Memory, open files and threads while the Level-2 link and the clients keep coming and going.

The real `meltgate run` first lives through enough days of one converter's line to fill its windows
of past heats. Then, in each round, the mock Level-2 server is restarted and plays ten minutes.
Meanwhile the status page is fetched, and two clients subscribe to every tag and read history. One
of them vanishes without a goodbye.
"""

import argparse
import asyncio
import itertools
import json
import logging
import tempfile
import urllib.error
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from asyncua import Client, ua
from benchmarks._gauge import COLUMNS, Gauge
from benchmarks._shop import DAY_S, FastForward, fresh_seed, settings_for, status
from benchmarks.soak import SETTLING_DAYS
from tests.support import GatewayProcess, patient

from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import Playback, play

SCANS_A_ROUND, HISTORY_S, ROWS = 40, 7200, 10
PAGES = ("", "static/shop-page.js", "healthz", "metrics", "data/live", "data/models")


async def visit(url, tags, now, vanish):
    client, heard = Client(url, timeout=30, watchdog_intervall=30), asyncio.Event()
    client.session_timeout = 5000
    await client.connect()
    handler = SimpleNamespace(
        datachange_notification=lambda *_: heard.set(), event_notification=lambda _: None
    )
    subscription = await client.create_subscription(50, handler)
    await subscription.subscribe_data_change([client.get_node(ua.NodeId(t, 2)) for t in tags])
    await subscription.subscribe_events()
    await heard.wait()
    span = (datetime.fromtimestamp(time, UTC) for time in (now - HISTORY_S, now))
    await client.get_node(ua.NodeId("LF1.Temperature", 2)).read_raw_history(*span)
    if vanish:
        client.uaclient.protocol.transport.abort()
    await client.disconnect()


def browse(url):
    def fetch(page):
        try:
            with urllib.request.urlopen(url + page) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            if page != "healthz":  # It is right to say 503 while the link is down.
                raise
            return error.close()

    for page in PAGES:
        fetch(page)
    for each in json.loads(fetch("data/heats"))[:2]:
        fetch(f"data/heat?id={each['heat']}")


async def churn(folder, rounds):
    plant = Plant(fresh_seed())
    async with FastForward(folder, plant).running() as past:
        await past.live(SETTLING_DAYS * DAY_S, batch_s=900)
    opening, settling = list(past.latest.values()), rounds // 4
    playback = Playback(plant.stations, plant.feeds, plant.now, plant.scans(), opening)
    print(f"{len(plant.feeds)} Level-2 signals, seed {plant.seed}\n")
    print(f"| To round | Heats cast | {COLUMNS} |\n{'|---' * 7}|")
    async with playback.server() as server:
        settings = patient(playback.settings(server)) | settings_for(plant)
        async with GatewayProcess(folder, settings) as gateway:
            gauge, state, shown = Gauge(gateway), await status(gateway), 0
            for done in range(1, rounds + 1):
                await server.stop()
                await server.start()
                async with asyncio.timeout(120):
                    await asyncio.gather(
                        play(server, itertools.islice(playback.scans, SCANS_A_ROUND)),
                        *(visit(gateway.url, state["tags"], plant.now, v) for v in (False, True)),
                        asyncio.to_thread(browse, state["addresses"]["web"]),
                    )
                gauge.sample(done)
                if done % (rounds // ROWS) == 0:
                    print(f"| {done} | {len(plant.outcomes)} | {gauge.cells(shown)} |", flush=True)
                    shown = done
            if faults := (await status(gateway))["faults"]:
                raise SystemExit(f"the gateway has failed: {faults}")
            slope, margin = (100 * each for each in gauge.trend(settling))
            print(f"\n{gateway.log.count('source level2 is back')} reconnections.", end=" ")
            print(f"Peak: {gauge.peak_mb:.0f} MB. Trend after round {settling}:", end=" ")
            print(f"{slope:+.2f} ± {margin:.2f} MB in 100 rounds (95%).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=400)
    rounds = parser.parse_args().rounds
    if rounds < 2 * ROWS:
        parser.error(f"a trend needs at least {2 * ROWS} rounds")
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(churn(Path(folder), rounds))


if __name__ == "__main__":
    main()
