"""Saving from a damaged journal what can't be had again: heats, results, actions, corrections."""

import json
import sqlite3
import zlib
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from meltgate.journal._connection import log_of
from meltgate.journal._pages import Pages, Row
from meltgate.journal._schema import FILE

DAMAGED = "damaged-*.sqlite"
_INSERTS = {
    "heats": "INSERT OR IGNORE INTO heats VALUES (?, ?, ?, ?, ?)",
    "results": "INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?, ?)",
    "actions": "INSERT INTO actions VALUES (?, ?, ?, ?)",
    "reports": "INSERT INTO reports (station, heat, began, body) VALUES (?, ?, ?, ?)"
    " ON CONFLICT (heat, began, station)"
    " DO UPDATE SET body = excluded.body, revision = revision + 1 WHERE body IS NULL",
    "snapshot": "INSERT OR IGNORE INTO snapshot VALUES (1, 0, ?)",
}


def set_aside(state: Path) -> None:
    """Rename the journal as damaged. `adopt_log` must follow."""
    with suppress(FileNotFoundError):
        (state / FILE).rename(_new_name(state))


def adopt_log(state: Path) -> Path | None:
    """Where there is no journal: the latest damaged one, now with the log that it left behind.

    SQLite would delete that log, or apply it to the wrong file.
    """
    kept = max(state.glob(DAMAGED), key=lambda path: path.stat().st_ctime_ns, default=None)
    log = log_of(state / FILE)
    if log.exists() and log.stat().st_size:
        if kept is None or log_of(kept).exists():
            (kept := _new_name(state)).touch()
        log.rename(log_of(kept))
    for stale in state.glob(f"{FILE}-*"):
        stale.unlink()
    return kept


def salvage(damaged: Path, db: sqlite3.Connection) -> str:
    log = log_of(damaged)
    with damaged.open("rb") as file:
        return add_lacking(file, db, log.read_bytes() if log.exists() else b"")


def add_lacking(file: IO[bytes], db: sqlite3.Connection, log: bytes = b"") -> str:
    """Add to `db` what it lacks and another journal still shows. Returns the counts, in words."""
    saved: Counter[str] = Counter()
    later = []
    for rowid, row in Pages(file, log).rows(lambda width: 3 <= width <= 5 or width == 8):
        match _table_of(row):
            case "heats":
                saved["heats"] += db.execute(_INSERTS["heats"], row).rowcount
            case "reports":
                db.execute(_INSERTS["reports"], (*row[:3], row[-1]))
            case "snapshot":
                saved["snapshot"] += db.execute(_INSERTS["snapshot"], row[2:]).rowcount
            case str(table):
                later.append((rowid, table, tuple(row)))
    # Of two results for one heat the later counts; and actions are listed in the order stored.
    later.sort(key=lambda found: found[0], reverse=True)
    for _, table, values in later:
        if table == "results":
            saved[table] += db.execute(_INSERTS[table], values).rowcount
    held = db.execute("SELECT * FROM actions ORDER BY rowid").fetchall()
    actions = dict.fromkeys([*(v for _, table, v in reversed(later) if table == "actions"), *held])
    db.execute("DELETE FROM actions")
    db.executemany(_INSERTS["actions"], actions)
    saved["actions"] = len(actions) - len(set(held))
    db.execute(
        "UPDATE heats SET labelled = 1 WHERE NOT labelled"
        " AND (station, heat, began) IN (SELECT station, heat, began FROM results)"
    )
    counts = ", ".join(f"{saved[table]} {table}" for table in ("heats", "results", "actions"))
    return counts + " and the corrections" * saved["snapshot"]


def _table_of(row: Row) -> str | None:
    """A page does not say which table it belongs to, but the types of a row's values do."""
    with suppress(ValueError, zlib.error):
        match row:
            case [str(), str(), float() | int(), 0 | 1, str(summary)]:
                return "heats" if isinstance(json.loads(summary), dict) else None
            case [str(), str(), float() | int(), str(signal), float() | int() | None]:
                return "results" if signal.startswith("end_") else None
            case [float() | int(), str(), str(), str() | None]:
                return "actions"
            case [str(), str(), float() | int(), int(), int(), _, _, bytes(body)]:
                return "reports" if zlib.decompress(body) else None
            case [None, int(), bytes(state)] if zlib.decompress(state):
                return "snapshot"
    return None


def _new_name(state: Path) -> Path:
    return state / DAMAGED.replace("*", f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
