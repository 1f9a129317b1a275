"""A copy of the journal as it stands at one instant, for a backup."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meltgate.journal._connection import PAGE_BYTES, address
from meltgate.journal._reader import JournalReader
from meltgate.journal._schema import FILE
from meltgate.system.files import scratch_database

_NOT_HISTORY = {
    "readings": "id > (SELECT after_reading FROM live.snapshot)",
    "estimates": "0",
    "stay_events": "began > (SELECT max(began) FROM live.stay_events) - 2 * 86400",
}
"""Of these tables, the rows that a restart needs."""


@contextmanager
def copy_of_journal(state: Path, folder: Path, *, history: bool) -> Iterator[Path]:
    """Gives a path to read the copy from. It takes room on the disk of `folder`, but no name.

    Without `history` it lacks the estimates, and the readings before the snapshot.
    """
    with JournalReader(state), scratch_database(folder) as (db, content):
        db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        db.execute("ATTACH ? AS live", (address(state / FILE, "ro"),))
        with db:
            db.execute("BEGIN")
            _copy(db, {} if history else _NOT_HISTORY)
        yield content


def _copy(db: sqlite3.Connection, wanted: dict[str, str]) -> None:
    """Row by row, which finds damage that a copy of the bytes would pass on."""
    own = "SELECT type, name, sql FROM live.sqlite_master WHERE name NOT LIKE 'sqlite%'"
    for kind, name, sql in db.execute(f"{own} ORDER BY type != 'table'").fetchall():
        db.execute(sql)
        if kind == "table":
            table = '"' + name.replace('"', '""') + '"'
            where = f"WHERE {wanted[name]}" if name in wanted else ""
            db.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table} {where}")
    # Readings are numbered on from the last one stored, even if the copy lacks it.
    db.execute("DELETE FROM main.sqlite_sequence")
    db.execute("INSERT INTO main.sqlite_sequence SELECT * FROM live.sqlite_sequence")
    (version,) = db.execute("PRAGMA live.user_version").fetchone()
    db.execute(f"PRAGMA main.user_version = {version:d}")
