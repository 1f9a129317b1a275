"""Heat tables and event logs, read as people save them and written for spreadsheets."""

from meltgate.tables._events import EventLog, read_events, write_events
from meltgate.tables._layout import Dropped
from meltgate.tables._names import column_name
from meltgate.tables._options import TableOptions
from meltgate.tables._table import Table, read_table
from meltgate.tables._times import format_time
from meltgate.tables._writing import write_table

__all__ = [
    "Dropped",
    "EventLog",
    "Table",
    "TableOptions",
    "column_name",
    "format_time",
    "read_events",
    "read_table",
    "write_events",
    "write_table",
]
