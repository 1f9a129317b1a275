"""What goes into the journal, as rows."""

import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

from meltgate.api import Departed, Estimate, Event, Phase, Probed, Reading, Renamed, Stay, UserError
from meltgate.engine import doubt, summarise
from meltgate.journal._reports import NewReport, store_reports
from meltgate.journal._salvage import add_lacking
from meltgate.journal._schema import DOUBT, verdict_text
from meltgate.journal._stay_events import stay_event_rows
from meltgate.journal._writer_thread import NO_BOOKMARKS, Bookmarks, Entry, JournalWriter, insert

_LAST_READING = "SELECT ifnull(max(id), 0) FROM readings"
_ADD_ACTION = "INSERT INTO actions VALUES (?, ?, ?, ?)"
Scans = Sequence[Sequence[Reading]]
_log = logging.getLogger(__name__)


class StoredResult(NamedTuple):
    station: str
    heat: str
    began: float
    signal: str
    value: float | None
    """None voids the result."""


class Journal(JournalWriter):
    def add_scans(self, scans: Scans, bookmarks: Bookmarks = NO_BOOKMARKS) -> None:
        """In one commit, with where their sources stood after them."""
        self._added.append(self._scans(scans)._replace(bookmarks=bookmarks))

    def begin_outage(self) -> None:
        """The scans added from here on may be replaced by `fill_outage`."""

        def write(db: sqlite3.Connection) -> None:
            (self._outage_after,) = db.execute(_LAST_READING).fetchone()

        self._added.append(Entry(write))

    def fill_outage(self, state: Any, scans: Scans, bookmarks: Bookmarks) -> None:
        """In one commit: the engine's state as the outage began, and the true scans since."""
        query = "DELETE FROM readings WHERE id > ?"
        forget = Entry(lambda db: db.execute(query, (self._outage_after,)))
        self._added.extend([forget, _snapshot(state, bookmarks), self._scans(scans)])

    def _scans(self, scans: Scans) -> Entry:
        def write(db: sqlite3.Connection) -> None:
            rows = [
                (
                    not i,
                    r.time,
                    self._name(db, f"{r.kind} {r.station} {r.signal}"),
                    r.value,
                    r.heat,
                    verdict_text(r.verdict),
                )
                for readings in scans
                for i, r in enumerate(readings)
            ]
            insert(db, "INSERT INTO readings", "(NULL, ?, ?, ?, ?, ?, ?)", rows)

        return Entry(write, sum(map(len, scans)) or 1)

    def add_estimates(self, estimates: Sequence[Estimate]) -> None:
        def write(db: sqlite3.Connection) -> None:
            rows = [
                (
                    self._name(db, e.tag),
                    e.time,
                    e.value,
                    e.low,
                    e.high,
                    e.heat,
                    self._name(db, e.model),
                    verdict_text(e.verdict),
                )
                for e in estimates
            ]
            insert(db, "REPLACE INTO estimates", "(?, ?, ?, ?, ?, ?, ?, ?)", rows)

        self._added.append(Entry(write, len(estimates)))

    def add_reports(self, reports: Sequence[NewReport]) -> None:
        self._added.append(Entry(lambda db: store_reports(reports, db)))

    def add_heats(self, events: Sequence[Event]) -> None:
        """Summarise each stay that has ended, or that has had a result since."""
        for stay, former in (event for event in events if isinstance(event, Renamed)):
            self._execute(
                "UPDATE OR REPLACE stay_events SET heat = ?"
                " WHERE (began, station, heat) = (?, ?, ?)",
                (stay.heat, stay.began, stay.station, former),
            )
        if rows := list(stay_event_rows(events)):
            marks = "REPLACE INTO stay_events", "(?, ?, ?, ?, ?, ?)"
            self._added.append(Entry(lambda db: insert(db, *marks, rows), len(rows)))
        for stay in {event.stay for event in events if isinstance(event, Departed | Probed)}:
            if stay.ended is not None and stay.phase is not Phase.ABORTED:
                self._add_heat(stay)

    def _add_heat(self, stay: Stay) -> None:
        summary = summarise(stay) | ({DOUBT: why} if (why := doubt(stay)) else {})
        labelled = any(signal.startswith("end_") for signal in summary)
        self._execute(
            "INSERT INTO heats VALUES (?, ?, ?, ?, ?) ON CONFLICT (station, heat, began) DO UPDATE"
            " SET labelled = max(labelled, excluded.labelled), summary = excluded.summary",
            (stay.station, stay.heat, stay.began, labelled, json.dumps(summary)),
        )

    def store_results(self, results: Sequence[StoredResult], user: str, detail: str) -> None:
        """All of them and the action, safely on disk; or none of them, and `UserError`."""

        def write(db: sqlite3.Connection) -> None:
            for result in results:
                db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", result)
                query = "UPDATE heats SET labelled = 1 WHERE (station, heat, began) = (?, ?, ?)"
                db.execute(query, result[:3])
            db.execute(_ADD_ACTION, (time.time(), user, "import", detail))

        try:
            self.commit_now(write)
        except UserError as error:
            raise UserError(f"{error}. Nothing was imported") from None
        _log.info("import by %s: %s", user, detail)

    def add_lacking(self, other: IO[bytes]) -> str:
        """Store the heats, results and actions that only another journal's file holds."""
        counts = []
        self.commit_now(lambda db: counts.append(add_lacking(other, db)))
        return counts[-1]

    def add_action(self, user: str, action: str, detail: str) -> None:
        _log.info("%s by %s: %s", action, user, detail)
        self._execute(_ADD_ACTION, (time.time(), user, action, detail))

    def confirm(self, user: str, action: str, done: str) -> None:
        """Call it before an order is acknowledged: the disk then holds it, and all before it."""
        self.add_action(user, action, done)
        try:
            self.commit_now()
        except UserError as error:
            raise UserError(f"{done}, but that may not outlast a restart: {error}") from None

    def add_snapshot(self, state: Any, bookmarks: Bookmarks = NO_BOOKMARKS) -> None:
        """The engine's state after every scan added so far."""
        self.wants_snapshot = False
        self._added.append(_snapshot(state, bookmarks))

    def _execute(self, query: str, values: Iterable[object]) -> None:
        self._added.append(Entry(lambda db: db.execute(query, tuple(values))))


def _snapshot(state: Any, bookmarks: Bookmarks) -> Entry:
    text = json.dumps(state).encode()
    query = f"REPLACE INTO snapshot VALUES (1, ({_LAST_READING}), ?)"
    return Entry(lambda db: db.execute(query, (zlib.compress(text, 1),)), 0, True, bookmarks)
