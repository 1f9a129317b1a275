"""`meltgate demo`: the real gateway, with the shipped models, on the simulated shop."""

import asyncio
import contextlib
import logging
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tomli_w

from meltgate.api import UserError, tick
from meltgate.bundles import SHIPPED
from meltgate.cli.serve import serve
from meltgate.cli.terminal import show_live
from meltgate.journal import FILE, SAME_HEAT_S, owning
from meltgate.service.gateway import Gateway
from meltgate.settings import load_settings
from meltgate.system.logs import start_logging
from meltgate_plugins.simulator.demo_shop import OUTAGE_S, demo_plant
from meltgate_plugins.simulator.playback import of_plant
from meltgate_plugins.simulator.usb4000_rig import Rig

SPEED = 20.0
_LAST_RUN = "last-run"
_HEADER = "# `meltgate demo` writes this file anew at each start.\n"


def run_demo(port: int, web_port: int, speed: float | None, state: Path | None) -> None:
    with contextlib.ExitStack() as stack:
        if state is None:
            state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meltgate-")))
        config = state.absolute() / "demo.toml"
        if not config.exists() and any(state.glob("journal*")):
            raise UserError(f"{state} holds a real gateway's state: give the demo its own folder")
        _start_clean(state)
        rig = Rig.create(Path(stack.enter_context(tempfile.TemporaryDirectory())), "USB4D00001")
        shop = _Shop(_free_port(), speed or SPEED, rig)
        tables = shop.settings(port or _free_port()) | {"web": {"port": web_port}}
        config.write_text(_HEADER + tomli_w.dumps(tables), "utf-8")
        stack.callback(shop.stop)
        shop.start(time.time())
        start_logging(stack.enter_context(contextlib.closing(logging.FileHandler(state / "log"))))
        hint = f"Enter takes Level-2 away for {OUTAGE_S:g} s; Ctrl-C stops. Settings: {config}"

        async def accompany(gateway: Gateway) -> None:
            print("Starting the simulated shop…", flush=True)
            while not gateway.clock.now() and shop.running:
                await asyncio.sleep(0.1)
            await asyncio.gather(shop.keep_running(gateway), show_live(gateway, hint))

        gateway = Gateway(load_settings(config), demo=True)
        serve(gateway, config, accompany)


def _start_clean(state: Path) -> None:
    """Each start has a new shop, whose heats would fall on the last one's in its journal."""
    with owning(state):
        if journal := list(state.glob(f"{FILE}*")):
            shutil.rmtree(state / _LAST_RUN, ignore_errors=True)
            (state / _LAST_RUN).mkdir()
            for path in journal:
                path.rename(state / _LAST_RUN / path.name)


class _Shop:
    def __init__(self, port: int, speed: float, rig: Rig) -> None:
        self._port, self._speed, self._rig = port, speed, rig

    def settings(self, opcua_port: int) -> dict[str, Any]:
        plant = demo_plant(time.time(), self._speed)
        playback = of_plant(plant)
        tables = playback.settings(playback.server(self._port))
        for station in tables["stations"].values():
            stage = station["stage"]
            bundles = sorted(card.parent for card in SHIPPED.glob(f"{stage}-*/card.json"))
            station["models"] = {b.name.removeprefix(f"{stage}-"): str(b) for b in bundles}
        tables["sources"]["spectrometer"] = self._rig.settings("BOF1") | {"frame_rate_hz": 20}
        if find_spec("seabreeze") is None:  # As on aarch64.
            del tables["sources"]["spectrometer"], tables["stations"]["BOF1"]["models"]["flame"]
        # The spectrometer runs in real time, so a faster shop has longer between its frames.
        patience_s = min(60, max(5, self._speed / 2))
        predictors = {
            "flame": {"advice": True, "patience_s": patience_s},
            "ladle": {"advice": True, "ladles": list(plant.ladles), "probe_spread_k": 2},
        }
        return tables | {"state": ".", "opcua": {"port": opcua_port}, "predictors": predictors}

    def start(self, plant_time: float) -> None:
        arguments = map(str, (self._port, plant_time, self._speed, self._rig.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.demo_shop", *arguments],
            stdin=subprocess.PIPE,
            bufsize=0,
            process_group=0,  # Ctrl-C is for the gateway, which then stops the shop.
        )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    async def keep_running(self, gateway: Gateway) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGUSR1, self._cut_link)
        if sys.stdin.isatty():
            loop.add_reader(sys.stdin, self._on_key, loop)
        while True:
            if not self.running:
                self.stop()
                # A new shop uses the same ids again, so it starts well after the last one's heats.
                later = max(gateway.clock.now(), time.time()) + 2 * SAME_HEAT_S
                gateway.engine_thread.put([tick(0)])
                self.start(later)
            await asyncio.sleep(0.5)

    def _on_key(self, loop: asyncio.AbstractEventLoop) -> None:
        if sys.stdin.readline():
            self._cut_link()
        else:
            loop.remove_reader(sys.stdin)

    def _cut_link(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return int(held.getsockname()[1])
