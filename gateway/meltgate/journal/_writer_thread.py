"""Writing the journal on a thread of its own, so that no fault of the disk reaches the tags."""

import json
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from meltgate.api import Bookmark
from meltgate.journal._retention import trim
from meltgate.journal._salvage import salvage
from meltgate.journal._schema import FILE, connect

COMMIT_S = 0.25
TRIM_S = 30.0
TRIM_ROWS = 20_000
"""A trim also comes after this many rows, which bounds how far the file can pass its limit."""
MAX_WAITING_ROWS = 300_000
"""While the disk is full this many readings and estimates wait in memory; then the oldest go."""
_ROWS_A_STATEMENT = 256
_DAMAGED = "damaged-*.sqlite"
Bookmarks = Mapping[str, Bookmark]
"""By source."""
NO_BOOKMARKS: Bookmarks = MappingProxyType({})
_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    write: Callable[[sqlite3.Connection], object]
    droppable_rows: int = 0
    is_snapshot: bool = False
    bookmarks: Bookmarks = NO_BOOKMARKS


class JournalWriter:
    """Any thread may add entries. They are committed in the order in which they were added."""

    def __init__(self, state: Path, keep_days: float, max_mb: float) -> None:
        self._state, self._limits = state, (keep_days * 86_400, max_mb * 1e6)
        self._added: deque[Entry] = deque()
        self._waiting: list[Entry] = []
        self._db: sqlite3.Connection | None = None
        self._names: dict[str, int] = {}
        self._bookmarks: dict[str, Bookmark] = {}
        """As the file holds them."""
        self._outage_after = 0
        self._failure = ""
        self._untrimmed_rows = 0
        self._writing, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self.wants_snapshot = False
        """A new file has been started, and holds nothing to recover from."""
        if not (state / FILE).exists() and (kept := max(state.glob(_DAMAGED), default=None)):
            self._salvage(kept)
        self.flush()

    @property
    def fault(self) -> str:
        """What an engineer must put right, or nothing."""
        kept = next(self._state.glob(_DAMAGED), None)
        aside = f"the journal was damaged and is kept as {kept}: move it away" if kept else ""
        return self._failure or aside

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        self.flush()
        self._disconnect()

    def flush(self) -> bool:
        """Commit all that has been added; return whether the disk took it."""
        return self._attempt(self._commit)

    def trim(self) -> bool:
        """Delete some of what is too old or too much; return whether there may be more."""
        return self._attempt(lambda db: trim(db, *self._limits))

    def set_aside(self, why: object) -> None:
        """Keep a damaged file under another name, and carry on in a new one."""
        self._disconnect()
        kept = f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.sqlite"
        for path in self._state.glob(f"{FILE}*"):
            path.rename(path.with_name(path.name.replace(FILE, kept)))
        self._salvage(self._state / kept)
        self.wants_snapshot, self._outage_after = True, 0
        _log.error("the journal is damaged (%s); it is kept as %s", why, kept)

    def _salvage(self, kept: Path) -> None:
        self._waiting.insert(0, Entry(partial(salvage, kept)))

    def _run(self) -> None:
        trim_at = 0.0
        while not self._closing.wait(COMMIT_S):
            self.flush()
            due = time.monotonic() > trim_at or self._untrimmed_rows > TRIM_ROWS
            if due and not self.trim():
                trim_at, self._untrimmed_rows = time.monotonic() + TRIM_S, 0

    def _attempt(self, work: Callable[[sqlite3.Connection], bool]) -> bool:
        with self._writing:
            self._waiting.extend(self._added.popleft() for _ in range(len(self._added)))
            try:
                self._db = self._db or connect(self._state / FILE, write=True)
                return work(self._db)
            except sqlite3.OperationalError as error:
                if not self._failure:
                    _log.error("the journal cannot be written: %s", error)
                self._failure = f"the journal cannot be written: {error}"
                self._disconnect()
                self._shed()
            except sqlite3.DatabaseError as error:
                self.set_aside(error)
            return False

    def _commit(self, db: sqlite3.Connection) -> bool:
        latest = {s: mark for entry in self._waiting for s, mark in entry.bookmarks.items()}
        writes = [entry.write for entry in self._waiting]
        writes += (partial(self._store_bookmark, *each) for each in latest.items())
        with db:
            for write in writes:
                try:
                    write(db)
                except (
                    sqlite3.IntegrityError,
                    sqlite3.ProgrammingError,
                    TypeError,
                    ValueError,
                    OverflowError,
                ):
                    _log.exception("a plugin gave something that the journal cannot hold")
        if self._failure and self._waiting:
            _log.info("the journal is being written again")
            self._failure = ""
        self._untrimmed_rows += sum(entry.droppable_rows for entry in self._waiting)
        self._waiting.clear()
        return True

    def _store_bookmark(self, source: str, bookmark: Bookmark, db: sqlite3.Connection) -> None:
        stored = self._bookmarks.get(source, {})
        if stored.keys() != bookmark.keys():
            stored = {}
            db.execute("DELETE FROM bookmarks WHERE source = ?", (source,))
        changed = {
            key: value for key, value in bookmark.items() if (key, value) not in stored.items()
        }
        rows = [(source, key, json.dumps(value)) for key, value in changed.items()]
        insert(db, "REPLACE INTO bookmarks", "(?, ?, ?)", rows)
        self._bookmarks[source] = bookmark

    def _shed(self) -> None:
        """Recovery needs the last snapshot and all after it; heats and actions are never shed."""
        last = max((i for i, entry in enumerate(self._waiting) if entry.is_snapshot), default=0)
        excess = sum(entry.droppable_rows for entry in self._waiting) - MAX_WAITING_ROWS
        kept = []
        for entry in self._waiting[:last]:
            if entry.droppable_rows and excess > 0:
                excess -= entry.droppable_rows
            elif not entry.is_snapshot:
                kept.append(entry)
        self._waiting[:last] = kept

    def _name(self, db: sqlite3.Connection, name: str) -> int:
        if name not in self._names:
            db.execute("INSERT OR IGNORE INTO names VALUES (NULL, ?)", (name,))
            query = "SELECT id FROM names WHERE name = ?"
            (self._names[name],) = db.execute(query, (name,)).fetchone()
        return self._names[name]

    def _disconnect(self) -> None:
        # What a transaction that failed has stored is not in the file.
        self._names.clear()
        self._bookmarks.clear()
        if self._db is not None:
            self._db.close()
            self._db = None


def insert(db: sqlite3.Connection, verb: str, row: str, rows: Sequence[Sequence[Any]]) -> None:
    """Many rows a statement: `executemany` would wait for a busy engine's thread after each.

    Their number is a power of two, so that a few prepared statements serve.
    """
    done = 0
    while left := len(rows) - done:
        count = min(2 ** (left.bit_length() - 1), _ROWS_A_STATEMENT)
        values = [value for each in rows[done : done + count] for value in each]
        db.execute(f"{verb} VALUES {', '.join([row] * count)}", values)
        done += count
