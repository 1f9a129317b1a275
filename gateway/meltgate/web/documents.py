"""What each address gives. A document is built once for all who ask at about the same time."""

import asyncio
import json
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from http import HTTPStatus
from typing import Any, NamedTuple, Self, TypeVar

from meltgate.api import Stay, UserError
from meltgate.journal import JournalReader
from meltgate.service.gateway import Gateway
from meltgate.service.status import status
from meltgate.web import heats, hits, live, metrics, spectrum
from meltgate.web.viewer import Viewer

PATIENCE_S = 2.0
"""The gateway counts as frozen if it takes longer than this to answer."""
_Result = TypeVar("_Result")


class Reply(NamedTuple):
    body: bytes
    type: str
    status: HTTPStatus = HTTPStatus.OK

    @classmethod
    def plain(cls, status: HTTPStatus, *lines: str) -> Self:
        body = "".join(f"{line}\n" for line in lines)
        return cls(body.encode(errors="replace"), "text/plain", status)

    @classmethod
    def data(cls, document: Any) -> Self:
        if document is None:
            return cls.plain(HTTPStatus.NOT_FOUND, "no such thing")
        text = json.dumps(document, separators=(",", ":"), allow_nan=False, default=float)
        return cls(text.encode(), "application/json")


class _Shared:
    """Builds one document at a time, and keeps each for a moment."""

    def __init__(self, build: Callable[[str], Any], keep_s: float) -> None:
        self._build, self._keep_s = build, keep_s
        self._kept: dict[str, tuple[float, Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, key: str = "") -> Any:
        if not self._lock.acquire(timeout=PATIENCE_S):
            raise TimeoutError
        try:
            now = time.monotonic()
            self._kept = {k: kept for k, kept in self._kept.items() if kept[0] > now}
            if key not in self._kept:
                built = self._build(key)
                self._kept[key] = time.monotonic() + self._keep_s, built
            return self._kept[key][1]
        finally:
            self._lock.release()


class Documents:
    """Built on the event loop, and called on the clients' threads."""

    def __init__(self, gateway: Gateway, viewer: Viewer) -> None:
        self._gateway, self._viewer, self._loop = gateway, viewer, asyncio.get_running_loop()
        self._live = _Shared(lambda _: self._on_loop(live.snapshot(gateway)), 0.2)
        self._stays = _Shared(lambda _: self._on_loop(gateway.ask(heats.copy_stays)), 1)
        self._whole = {
            "/healthz": _Shared(self._health, 0),
            "/metrics": _Shared(self._metrics, 0.2),
            "/data/live": _Shared(lambda _: Reply.data(self._live()), 0.2),
            "/data/heats": _Shared(self._heats, 0.5),
            "/data/models": _Shared(self._models, 3),
        }
        self._by_id = {
            "/data/heat": _Shared(self._heat, 1),
            "/data/spectrum": _Shared(self._spectrum, 0.4),
        }

    def get(self, path: str, key: str) -> Reply:
        try:
            if path in self._whole:
                reply: Reply = self._whole[path]()
            else:
                reply = self._by_id[path](key) if path in self._by_id else Reply.data(None)
        except TimeoutError:
            return Reply.plain(HTTPStatus.SERVICE_UNAVAILABLE, "the gateway is not answering")
        except (sqlite3.Error, UserError):
            return Reply.plain(HTTPStatus.SERVICE_UNAVAILABLE, "the journal cannot be read")
        return reply

    def _health(self, _: str) -> Reply:
        now = self._live()
        if now["healthy"]:
            return Reply.plain(HTTPStatus.OK, "healthy")
        return Reply.plain(HTTPStatus.SERVICE_UNAVAILABLE, "not healthy", *now["faults"])

    def _metrics(self, _: str) -> Reply:
        reply = Reply.plain(HTTPStatus.OK, *metrics.lines(self._live()))
        return reply._replace(type="text/plain; version=0.0.4")

    def _heats(self, _: str) -> Reply:
        return Reply.data(heats.listed(self._stays(), self._live()))

    def _heat(self, heat: str) -> Reply:
        stays: list[Stay] = [stay for stay in self._stays() if stay.heat == heat]
        if not stays:
            return Reply.data(None)
        with JournalReader(self._gateway.settings.state) as journal:
            return Reply.data(heats.curve(stays, self._live(), journal))

    def _spectrum(self, station: str) -> Reply:
        return Reply.data(spectrum.view(self._gateway, self._viewer, station))

    def _models(self, _: str) -> Reply:
        gateway = self._gateway
        known = self._on_loop(status(gateway))
        with JournalReader(gateway.settings.state) as journal:
            scored = hits.recent(gateway.outputs.values(), self._stays(), journal)
        return Reply.data({k: known[k] for k in ("models", "labelled_heats")} | {"hits": scored})

    def _on_loop(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """The loop is what turns old values Bad. If it has stopped, nothing may be shown."""
        try:
            answer = asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            raise TimeoutError from None
        try:
            return answer.result(PATIENCE_S)
        except CancelledError:
            raise TimeoutError from None
        finally:
            answer.cancel()
