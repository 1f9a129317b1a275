"""The data behind the pages. A document is built once for all who ask at about the same time."""

import asyncio
import contextlib
import json
import threading
import time
from collections.abc import Callable, Coroutine, Hashable, Iterator
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

from meltgate.journal import ReportReader
from meltgate.service.gateway import Gateway
from meltgate.service.status import status
from meltgate.web import heats, hits, live, metrics, pulpit, spectrum
from meltgate.web.reports import heat, heat_csv, search, shift
from meltgate.web.reports.stay import Reporter
from meltgate.web.viewer import Viewer

PATIENCE_S = 2.0
"""The gateway counts as frozen if it takes longer than this to answer."""
_Result = TypeVar("_Result")


class _Shared(Generic[_Result]):
    """Builds one document at a time, and keeps each for a moment."""

    def __init__(self, build: Callable[..., _Result], keep_s: float) -> None:
        self._build, self._keep_s = build, keep_s
        self._kept: dict[Hashable, tuple[float, _Result]] = {}
        self._lock = threading.Lock()

    def __call__(self, *key: Hashable) -> _Result:
        if not self._lock.acquire(timeout=PATIENCE_S):
            raise TimeoutError
        try:
            now = time.monotonic()
            self._kept = {k: kept for k, kept in self._kept.items() if kept[0] > now}
            if key not in self._kept:
                built = self._build(*key)
                self._kept[key] = time.monotonic() + self._keep_s, built
            return self._kept[key][1]
        finally:
            self._lock.release()


def _json(build: Callable[..., Any], keep_s: float) -> _Shared[str | None]:
    """A document that is None does not exist."""

    def text(*key: Hashable) -> str | None:
        if (document := build(*key)) is None:
            return None
        return json.dumps(document, separators=(",", ":"), allow_nan=False, default=float)

    return _Shared(text, keep_s)


class Documents:
    """Made on the event loop, and called on the server's threads."""

    def __init__(self, gateway: Gateway, viewer: Viewer) -> None:
        self._gateway, self._loop = gateway, asyncio.get_running_loop()
        self.stations = frozenset(gateway.settings.stations)
        self.now = _Shared(lambda: self._on_loop(live.snapshot(gateway)), 0.2)
        self._stays = _Shared(lambda: self._on_loop(gateway.ask(heats.copy_stays)), 1)
        self.metrics = _Shared(lambda: "\n".join([*metrics.lines(self.now()), ""]), 0.2)
        self.live = _json(self.now, 0.2)
        self.headline = _json(lambda: live.headline(self.now()), 0)
        self.station = _json(self._station, 0)
        self.heats = _json(lambda: heats.listed(self._stays(), self.now()), 0.5)
        self.heat = _json(self._heat, 1)
        self.heat_csv = _Shared(self._heat_csv, 1)
        self.search = _json(self._search, 1)
        self.shift = _json(self._shift, 1)
        self.models = _json(self._models, 3)
        self.spectrum = _json(lambda station: spectrum.view(gateway, viewer, station), 0.4)

    def _station(self, name: str) -> Any:
        now = self.now()
        return live.headline(now) | pulpit.view(now, name) if name in now["stations"] else None

    def _heat(self, name: str, at: float | None) -> Any:
        held = self._stays()
        with self._reporter() as reporter:
            stays = heat.reports(reporter, name, at, held)
            return heat.view(reporter, stays, held, self.now()) if stays else None

    def _heat_csv(self, name: str, at: float | None) -> str | None:
        with self._reporter() as reporter:
            stays = heat.reports(reporter, name, at, self._stays())
        return heat_csv.text(stays) if stays else None

    def _search(self, wanted: search.Search) -> Any:
        with self._reporter() as reporter:
            return search.view(reporter, wanted)

    def _shift(self, start: float | None, end: float | None, hours: float) -> Any:
        if end is None:
            end = self.now()["time"] + 1
        with self._reporter() as reporter:
            start = end - 3600 * hours if start is None else start
            return shift.view(reporter.journal, reporter.settings.stations, start, end)

    def _models(self) -> Any:
        known = self._on_loop(status(self._gateway))
        with self._reporter() as reporter:
            scored = hits.recent(reporter.outputs.values(), self._stays(), reporter.journal)
        return {key: known[key] for key in ("models", "labelled_heats")} | {"hits": scored}

    @contextlib.contextmanager
    def _reporter(self) -> Iterator[Reporter]:
        with ReportReader(self._gateway.settings.state) as journal:
            yield Reporter(journal, self._gateway.settings, self._gateway.outputs)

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
