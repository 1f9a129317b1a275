"""The journal: one SQLite file of readings, estimates, heats, operators' actions and a snapshot."""

from meltgate.journal._lock import owning
from meltgate.journal._reader import Heat, JournalReader
from meltgate.journal._schema import FILE, FORMAT
from meltgate.journal._writer import Journal
from meltgate.journal._writer_thread import NO_BOOKMARKS, Bookmarks

__all__ = [
    "FILE",
    "FORMAT",
    "NO_BOOKMARKS",
    "Bookmarks",
    "Heat",
    "Journal",
    "JournalReader",
    "owning",
]
