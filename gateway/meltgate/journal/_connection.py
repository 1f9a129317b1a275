"""Opening the journal's file, and making a new one."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from meltgate.api import UserError
from meltgate.journal._schema import FORMAT, UPGRADES
from meltgate.system.files import replacing, scratch_database

OLDEST_SQLITE = (3, 34)
PAGE_BYTES = 4096


class Damaged(sqlite3.DatabaseError):
    """Damage that SQLite would not notice."""


def is_damage(error: BaseException) -> bool:
    """Whether the file itself is at fault, and not a full disk, a lock or a permission."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise UserError(
            f"this Python uses SQLite {sqlite3.sqlite_version}, and the journal needs "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or later"
        )


def log_of(path: Path) -> Path:
    """SQLite's write-ahead log, which holds the latest commits."""
    return path.with_name(f"{path.name}-wal")


def address(path: Path, mode: str) -> str:
    """SQLite takes an empty file for a new database, and deletes the log beside it."""
    if path.stat().st_size < PAGE_BYTES:
        raise Damaged("the file has been cut short")
    return f"{path.absolute().as_uri()}?mode={mode}"


def connect(path: Path, *, write: bool) -> sqlite3.Connection:
    """A writer upgrades an older format."""
    db = sqlite3.connect(address(path, "rw" if write else "ro"), uri=True, check_same_thread=False)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise UserError(f"{path} has journal format {version}: upgrade meltgate")
        if write:
            # A commit then survives kill -9 without waiting for the disk; a power cut may cost
            # the last commits, but not the file.
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA journal_size_limit = 8000000;"
            )
            _upgrade(db, version)
    except BaseException:
        db.close()
        raise
    return db


def close_for_readers(db: sqlite3.Connection, path: Path) -> None:
    """Close a writer, but leave the emptied log and its index in the folder.

    Without them, someone who may not write to the folder cannot read the journal. The last
    connection to close deletes them, unless it is read-only.
    """
    with closing(db), suppress(sqlite3.Error, OSError):
        db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);")
        with closing(connect(path, write=False)):
            db.close()


@contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """A new journal appears whole, with what was put into it, so an empty file is always damage."""
    with scratch_database(path.parent) as (db, content), replacing(path) as draft:
        db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        _upgrade(db, 0)
        with db:
            yield db
        shutil.copyfile(content, draft)


def _upgrade(db: sqlite3.Connection, version: int) -> None:
    if upgrades := "".join(UPGRADES[version:]):
        db.executescript(f"BEGIN; {upgrades} PRAGMA user_version = {FORMAT}; COMMIT;")
