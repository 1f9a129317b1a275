"""The service: the gateway and its servers, with signals and systemd's notifications."""

import asyncio
import contextlib
import ctypes
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

from meltgate.api import UserError
from meltgate.maintenance.scheduled_backups import backing_up
from meltgate.opcua import server as opcua
from meltgate.service import control_socket
from meltgate.service.gateway import Fatal, Gateway
from meltgate.service.notify import notify
from meltgate.service.orders import Orders
from meltgate.service.retraining.retrainer import Retrainer
from meltgate.web import server as web

_M_ARENA_MAX = -8
_RELEASE_S = 2.0
_libc = ctypes.CDLL(None)
_log = logging.getLogger("meltgate")
Companion = Callable[[Gateway], Coroutine[Any, Any, None]]


def serve(gateway: Gateway, settings_file: Path | None, companion: Companion | None = None) -> None:
    """Run until SIGTERM or SIGINT, or until the companion task ends. A fatal fault exits with 1."""
    # The default lets the engine's thread keep the servers waiting for 5 ms at a time.
    sys.setswitchinterval(0.001)
    # glibc gives each thread a heap that keeps its own peak. Under the GIL one heap serves all.
    _libc.mallopt(_M_ARENA_MAX, 1)
    try:
        asyncio.run(_serve(gateway, settings_file, companion))
    except Fatal as error:
        _log.critical("%s", error, exc_info=error.__cause__)
        sys.exit(1)


async def _serve(gateway: Gateway, settings_file: Path | None, companion: Companion | None) -> None:
    loop, stopping, reloading = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    loop.add_signal_handler(signal.SIGINT, stopping.set)
    loop.add_signal_handler(signal.SIGHUP, reloading.set)
    orders = Orders(gateway, settings_file)
    async with (
        gateway.running(),
        opcua.serving(gateway),
        web.serving(gateway),
        control_socket.serving(gateway, orders),
        backing_up(gateway, None if gateway.demo else settings_file),
    ):
        # A full collection of the address space would pause the tags for a tenth of a second.
        gc.freeze()
        work = [
            stopping.wait(),
            gateway.watch(),
            gateway.tag_table.publish(),
            _report(gateway),
            _release_memory(),
            _reload(orders, reloading),
            Retrainer(gateway, orders).run(),
        ]
        async with _tasks(*work, *([companion(gateway)] if companion else [])) as tasks:
            _log.info("ready: %s", ", ".join(gateway.addresses.values()))
            notify("READY=1")
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        notify("STOPPING=1")
        await gateway.tag_table.withdraw()
        for task in done:
            task.result()


@contextlib.asynccontextmanager
async def _tasks(*work: Coroutine[Any, Any, Any]) -> AsyncIterator[list[asyncio.Task[Any]]]:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _report(gateway: Gateway) -> None:
    """The watchdog is fed only when a tick has been all the way through the engine."""
    interval_s = min(1.0, int(os.environ.get("WATCHDOG_USEC", 10**7)) / 4e6)
    fed, said = 0.0, ""
    while True:
        if gateway.engine_thread.progressed > fed:
            fed = gateway.engine_thread.progressed
            notify("WATCHDOG=1")
        faults = "; ".join(filter(None, gateway.faults.values()))
        text = faults or f"serving {len(gateway.outputs)} tags at {gateway.addresses['opcua']}"
        if text != said:
            notify(f"STATUS={text}")
            said = text
        await asyncio.sleep(interval_s)


async def _release_memory() -> None:
    """glibc keeps freed pages, so the process would stay as large as at its busiest moment."""
    while True:
        _libc.malloc_trim(0)
        await asyncio.sleep(_RELEASE_S)


async def _reload(orders: Orders, asked: asyncio.Event) -> None:
    while await asked.wait():
        asked.clear()
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            await orders.reload("SIGHUP")
        except (UserError, OSError) as error:
            _log.error("the settings were not reloaded: %s", error)
        notify("READY=1")
