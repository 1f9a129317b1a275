"""Writing the journal on a thread of its own, so that no fault of the disk reaches the tags."""

import json
import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from meltgate.api import Bookmark, UserError
from meltgate.journal._connection import Damaged, is_damage
from meltgate.journal._file import JournalFile
from meltgate.journal._retention import trim

COMMIT_S = 0.25
TRIM_S = 30.0
TRIM_ROWS = 20_000
"""A trim also comes after this many rows, which bounds how far the file can pass its limit."""
MAX_WAITING_ROWS = 300_000
"""While the disk is full this many readings and estimates wait in memory; then the oldest go."""
_ROWS_A_STATEMENT = 256
STALL_S = 30.0
"""A thread that has not come round for this long is reported, whether it hangs or has died."""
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
        self._file, self._limits = JournalFile(state), (keep_days * 86_400, max_mb * 1e6)
        self._added: deque[Entry] = deque()
        self._waiting: list[Entry] = []
        self._names: dict[str, int] = {}
        self._bookmarks: dict[str, Bookmark] = {}
        """As the file holds them."""
        self._outage_after = 0
        self._failure = ""
        self._untrimmed_rows = 0
        self._came_round = math.inf
        self._writing, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self.wants_snapshot = False
        """A new file has been started, and holds nothing to recover from."""
        with suppress(sqlite3.Error, OSError):  # Only a later release's file stops the start.
            self._file.open()
        self.flush()

    @property
    def fault(self) -> str:
        """What an engineer must put right, or nothing."""
        if time.monotonic() - self._came_round > STALL_S:
            return f"the journal cannot be written: its thread has been stuck for {STALL_S:g} s"
        if not self._failure and (kept := self._file.damaged_copy):
            return (
                f"the journal was damaged and is kept as {kept}: add what it lost with "
                "`meltgate repair --backup`, then move that file away"
            )
        return self._failure

    @property
    def salvaged(self) -> str:
        """What was saved from a damaged file, if one was found since this writer was made."""
        return self._file.salvaged

    def start(self) -> None:
        self._came_round = time.monotonic()
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        self.flush()
        self._disconnect()

    def flush(self) -> bool:
        """Commit all that has been added; return whether it was taken. If not, it waits."""
        return self._attempt(self._commit)

    def commit_now(self, write: Callable[[sqlite3.Connection], object] = lambda _: None) -> None:
        """Commit what waits, then `write`, and wait until the disk holds them.

        Raises `UserError` if it does not. `write` is then not tried again.
        """

        def work(db: sqlite3.Connection) -> bool:
            self._commit(db)
            with db:
                write(db)
            self._file.sync()
            return True

        with self._writing:
            if not self._attempt(work):
                raise UserError(self._failure)

    def trim(self) -> bool:
        """Delete some of what is too old or too much; return whether there may be more."""
        return self._attempt(lambda db: trim(db, *self._limits))

    def verify(self) -> None:
        """Read the whole file, and replace it if it is damaged. Other faults raise `UserError`."""

        def read_all(db: sqlite3.Connection) -> None:
            (found,) = db.execute("PRAGMA integrity_check(1)").fetchone()
            if found != "ok":
                raise Damaged(found)

        self.commit_now(read_all)

    def set_aside(self, why: object) -> None:
        """Keep a damaged file under another name, and carry on in a new one."""
        _log.error("the journal is damaged: %s", why)
        self._file.set_aside()
        self._disconnect()
        self.wants_snapshot, self._outage_after = True, 0

    def _run(self) -> None:
        trim_at = 0.0
        while not self._closing.wait(COMMIT_S):
            self.flush()
            due = time.monotonic() > trim_at or self._untrimmed_rows > TRIM_ROWS
            if due and not self.trim():
                trim_at, self._untrimmed_rows = time.monotonic() + TRIM_S, 0
            self._came_round = time.monotonic()
        self._came_round = math.inf

    def _attempt(self, work: Callable[[sqlite3.Connection], bool]) -> bool:
        """Whatever goes wrong becomes the journal's fault, and False. Damage gets a second try."""
        with self._writing:
            self._waiting.extend(self._added.popleft() for _ in range(len(self._added)))
            try:
                try:
                    return work(self._file.open())
                except sqlite3.DatabaseError as error:
                    if not is_damage(error):
                        raise
                    self.set_aside(error)
                return work(self._file.open())
            except Exception as error:
                failure = f"the journal cannot be written: {str(error) or type(error).__name__}"
                if not self._failure:
                    foreseen = isinstance(error, sqlite3.Error | OSError)
                    _log.error("%s", failure, exc_info=not foreseen)
                self._failure = failure
                self._disconnect()
                self._shed()
                return False

    def _commit(self, db: sqlite3.Connection) -> bool:
        latest = {s: mark for entry in self._waiting for s, mark in entry.bookmarks.items()}
        writes = [entry.write for entry in self._waiting]
        writes += (partial(self._store_bookmark, *each) for each in latest.items())
        with db:
            for write in writes:
                try:
                    write(db)
                except Exception as error:
                    if is_damage(error) or isinstance(error, sqlite3.OperationalError):
                        raise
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
        self._file.close()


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
