"""The backups that a running gateway makes by itself."""

import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from meltgate.journal import is_damage
from meltgate.maintenance.backup import back_up
from meltgate.service.gateway import Gateway

LOOK_S = 300.0
"""How often it looks whether one is due, which is also how soon a failure is tried again."""
_NAMES = f"meltgate-{'[0-9]' * 8}T{'[0-9]' * 6}Z.zip"
_log = logging.getLogger(__name__)


@asynccontextmanager
async def backing_up(gateway: Gateway, config: Path | None) -> AsyncIterator[None]:
    """On a thread of its own, which a stop does not wait for: a share that is gone may hold it."""
    stopping = threading.Event()

    def run(config: Path) -> None:
        while not stopping.wait(min(LOOK_S, gateway.settings.backup.every_hours * 3600)):
            _attempt(gateway, config)

    if config is not None:
        threading.Thread(target=run, args=[config], name="backups", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _attempt(gateway: Gateway, config: Path) -> None:
    try:
        if gateway.settings.backup.enabled:
            _back_up_if_due(gateway, config)
        fault = ""
    except Exception as error:
        cure = ". The journal is damaged: stop the gateway and run `meltgate repair`"
        fault = f"the scheduled backup failed: {error}{cure * is_damage(error)}"
        if fault != gateway.backup_fault:
            _log.error("%s", fault)
    gateway.backup_fault = fault


def _back_up_if_due(gateway: Gateway, config: Path) -> None:
    state, wanted = gateway.settings.state, gateway.settings.backup
    folder = wanted.folder or state / "backups"
    # Its parent is not made: that would fill this disk in place of one that is not mounted.
    folder.mkdir(exist_ok=True)
    earlier = sorted(folder.glob(_NAMES))
    archive = folder / f"meltgate-{datetime.now(UTC):%Y%m%dT%H%M%S}Z.zip"
    # One that is dated ahead, because the clock was wrong, must not put off the next.
    ages_s = (abs(time.time() - path.stat().st_mtime) for path in earlier)
    if archive in earlier or any(age_s < wanted.every_hours * 3600 for age_s in ages_s):
        return
    back_up(config, state, archive, history=wanted.history, mode=0o640)
    _log.info("backed up to %s", archive)
    # While the journal is at fault, the older backups may hold heats that the newer ones lack.
    if not gateway.journal.fault:
        for path in earlier[: max(0, len(earlier) + 1 - wanted.keep)]:
            path.unlink()
