"""The writer's hold on the journal's file: opening it, noticing its loss, and replacing it."""

import logging
import os
import sqlite3
from pathlib import Path

from meltgate.journal._connection import (
    PAGE_BYTES,
    Damaged,
    close_for_readers,
    connect,
    creating,
    log_of,
)
from meltgate.journal._salvage import DAMAGED, adopt_log, salvage, set_aside
from meltgate.journal._schema import FILE
from meltgate.system.files import sync

_log = logging.getLogger(__name__)


class JournalFile:
    """For one thread at a time, in the process that owns the state folder."""

    def __init__(self, state: Path) -> None:
        self._state, self._path = state, state / FILE
        self._db: sqlite3.Connection | None = None
        self._seen: os.stat_result | None = None
        self.salvaged = ""
        """What was saved into this file from a damaged one, if this process started it."""

    @property
    def damaged_copy(self) -> Path | None:
        return next(self._state.glob(DAMAGED), None)

    def open(self) -> sqlite3.Connection:
        if self._is_lost():
            raise Damaged("the file has been removed, replaced or cut short")
        if self._db is None:
            if not self._path.exists():
                self._create()
            self._db = connect(self._path, write=True)
        self._seen = self._path.stat()
        return self._db

    def sync(self) -> None:
        """Wait until the disk holds every commit."""
        sync(log_of(self._path))
        sync(self._state)

    def set_aside(self) -> None:
        """Before closing, or SQLite would merge the log into the damaged file and delete it."""
        set_aside(self._state)
        self.close()

    def close(self) -> None:
        db, self._db, self._seen = self._db, None, None
        if db is not None:
            if self._path.exists():
                close_for_readers(db, self._path)
            db.close()

    def _is_lost(self) -> bool:
        """SQLite would go on writing to such a file. One that VACUUM has shrunk is sound."""
        if self._db is None or self._seen is None:
            return False
        if not self._path.exists() or (now := self._path.stat()).st_ino != self._seen.st_ino:
            return True
        if now.st_size >= self._seen.st_size:
            return False
        (pages,) = self._db.execute("PRAGMA page_count").fetchone()
        return now.st_size < max(1, int(pages)) * PAGE_BYTES

    def _create(self) -> None:
        kept = adopt_log(self._state)
        with creating(self._path) as db:
            saved = kept and salvage(kept, db)
        if kept:
            self.salvaged = f"the damaged journal is kept as {kept}; saved from it: {saved}"
            _log.warning("%s", self.salvaged)
