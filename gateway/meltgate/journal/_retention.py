"""Keeping the journal within its age and size. Labelled heats and actions are never deleted."""

import sqlite3
import time

_READINGS_A_BITE = 20_000
"""Deleting more at once would hold up the commits."""


def trim(db: sqlite3.Connection, keep_s: float, max_bytes: float) -> bool:
    """Delete one bite of what is too old or too much; return whether there may be more."""
    # A late result or a constant tag has an old stamp, so one row alone never tells the time.
    latest = "SELECT time FROM readings ORDER BY id DESC LIMIT 5000"
    (newest,) = db.execute(f"SELECT ifnull(max(time), 0) FROM ({latest})").fetchone()
    # In playback plant time is not the computer's, and either may be wrong: trust the earlier.
    cutoff = min(newest, time.time()) - keep_s
    (needed_after,) = db.execute("SELECT after_reading FROM snapshot").fetchone() or (0,)
    bite = f"SELECT id, time FROM readings WHERE id < ? ORDER BY id LIMIT {_READINGS_A_BITE}"
    last, reached, first_kept = db.execute(
        f"SELECT max(id), max(time), min(id) FILTER (WHERE time >= ?) FROM ({bite})",
        (cutoff, needed_after),
    ).fetchone()
    full = _used_bytes(db) > max_bytes
    if full:
        cutoff = _first_tenth_of_estimates(db) if last is None else min(reached, newest)
    elif first_kept is not None:
        last = first_kept - 1
    elif last is not None:
        cutoff = reached
    with db:
        deleted = db.execute("DELETE FROM readings WHERE id <= ?", (last or 0,)).rowcount
        deleted += db.execute(
            "DELETE FROM estimates WHERE tag IN (SELECT id FROM names) AND time <= ?", (cutoff,)
        ).rowcount
        db.execute("DELETE FROM stay_events WHERE began <= ?", (cutoff,))
        db.execute("DELETE FROM heats WHERE NOT labelled AND began < ?", (newest - keep_s,))
    return deleted >= _READINGS_A_BITE or (full and deleted > 0)


def _used_bytes(db: sqlite3.Connection) -> int:
    """Freed pages are used again, so the file stops growing at the limit."""
    query = (
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(db.execute(query).fetchone()[0])


def _first_tenth_of_estimates(db: sqlite3.Connection) -> float:
    ends = (
        f"{end}((SELECT {end}(time) FROM estimates WHERE tag = names.id))" for end in ("min", "max")
    )
    first, last = db.execute(f"SELECT {', '.join(ends)} FROM names").fetchone()
    return 0.0 if first is None else float(first + (last - first) / 10)
