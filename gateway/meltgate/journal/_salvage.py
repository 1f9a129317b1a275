"""Saving from a damaged journal what can't be had again: heats, actions and corrections."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

_WANTED = {
    "heats": "* FROM heats WHERE json_valid(summary)",
    "results": "* FROM results WHERE signal LIKE 'end%'",
    "actions": "* FROM actions WHERE time > 0",
    "snapshot": "only, 0, state FROM snapshot WHERE only = 1",
}
_MOST_SKIPS = 20_000
_log = logging.getLogger(__name__)


def salvage(damaged: Path, db: sqlite3.Connection) -> None:
    saved = dict.fromkeys(_WANTED, 0)
    for table in _WANTED:
        for row in _readable(damaged, table):
            marks = ", ".join("?" * len(row))
            saved[table] += db.execute(
                f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row
            ).rowcount
    counts = ", ".join(f"{count} {table}" for table, count in saved.items())
    _log.warning("saved from the damaged journal: %s", counts)


def _readable(damaged: Path, table: str) -> Iterator[list[Any]]:
    """A bad page ends a scan, so we start again beyond it, a row further each time."""
    query = f"SELECT rowid, {_WANTED[table]} AND rowid > ? ORDER BY rowid"
    uri, last = f"{damaged.absolute().as_uri()}?mode=ro", 0
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as old:
        old.execute("PRAGMA writable_schema = ON")  # Without it, a file cut short does not open.
        for _ in range(_MOST_SKIPS):
            with suppress(sqlite3.DatabaseError):
                for number, *row in old.execute(query, (last,)):
                    last = number
                    yield row
                return
            last += 1
