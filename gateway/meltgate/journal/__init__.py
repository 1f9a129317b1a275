"""The journal: one SQLite file of readings, estimates, heats, operators' actions and a snapshot."""

from meltgate.journal._connection import is_damage, require_sqlite
from meltgate.journal._copy import copy_of_journal
from meltgate.journal._lock import owning
from meltgate.journal._reader import Heat, JournalReader, require_journal
from meltgate.journal._reports import SAME_HEAT_S, NewReport, ReportReader, StayKey, StoredReport
from meltgate.journal._salvage import adopt_log
from meltgate.journal._schema import FILE, FORMAT
from meltgate.journal._stay_events import ARRIVED, DEPARTED, STARTED, TUNDISH_PROBE, StayEvent
from meltgate.journal._writer import Journal, StoredResult
from meltgate.journal._writer_thread import NO_BOOKMARKS, Bookmarks

__all__ = [
    "ARRIVED",
    "DEPARTED",
    "FILE",
    "FORMAT",
    "NO_BOOKMARKS",
    "SAME_HEAT_S",
    "STARTED",
    "TUNDISH_PROBE",
    "Bookmarks",
    "Heat",
    "Journal",
    "JournalReader",
    "NewReport",
    "ReportReader",
    "StayEvent",
    "StayKey",
    "StoredReport",
    "StoredResult",
    "adopt_log",
    "copy_of_journal",
    "is_damage",
    "owning",
    "require_journal",
    "require_sqlite",
]
