"""Heat tables and event logs, read as people save them and written for spreadsheets."""

from meltgate.tables._column import LABELS, BadCell
from meltgate.tables._events import EVENT_COLUMNS, EventLog, read_events, write_events
from meltgate.tables._heat_table import require_heat_table
from meltgate.tables._iso import format_time
from meltgate.tables._layout import Dropped
from meltgate.tables._limits import MAX_ROWS
from meltgate.tables._names import column_name
from meltgate.tables._options import TableOptions
from meltgate.tables._rows import read_lines
from meltgate.tables._table import Table, read_table, table_of
from meltgate.tables._writing import csv_text, write_columns, write_table

__all__ = [
    "EVENT_COLUMNS",
    "LABELS",
    "MAX_ROWS",
    "BadCell",
    "Dropped",
    "EventLog",
    "Table",
    "TableOptions",
    "column_name",
    "csv_text",
    "format_time",
    "read_events",
    "read_lines",
    "read_table",
    "require_heat_table",
    "table_of",
    "write_columns",
    "write_events",
    "write_table",
]
