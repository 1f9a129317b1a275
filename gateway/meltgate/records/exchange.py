"""Files out of the journal to train on."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from meltgate.api import Reading, UserError
from meltgate.engine import Shop
from meltgate.journal import Heat, JournalReader
from meltgate.records.training_files import TARGETS, log_rows, write_heats
from meltgate.settings import Settings
from meltgate.system.files import scratch_database
from meltgate.tables import write_events


def export(settings: Settings, folder: Path, days: float) -> Iterator[str]:
    """Write each station's heat table and the shop's event log, and tell of each file."""
    folder.mkdir(parents=True, exist_ok=True)
    with JournalReader(settings.state) as journal:
        by_station: dict[str, list[Heat]] = defaultdict(list)
        for heat in journal.heats():
            if not heat.summary.keys().isdisjoint(TARGETS):
                by_station[heat.station].append(heat)
        for station, heats in sorted(by_station.items()):
            path = folder / f"{station}-heats.csv"
            write_heats(path, (heat[1:] for heat in heats))
            yield f"{path}: {len(heats)} heats with a final probe"
        shop = Shop(settings.stations)
        scans = journal.scans(journal.position_before_last(days * 86_400))
        rows = (row for scan in scans for row in log_rows(shop.apply(scan)[0]))
        with _sorted_on_disk(rows, folder) as (count, ordered):
            write_events(folder / "events.csv", ordered, in_time_order=True)
        yield f"{folder / 'events.csv'}: {count} readings"


@contextmanager
def _sorted_on_disk(
    rows: Iterable[Reading], folder: Path
) -> Iterator[tuple[int, Iterator[Reading]]]:
    """How many rows there are, and the rows by time. A month's would take gigabytes in memory."""
    try:
        with scratch_database(folder) as (db, _):
            db.execute(
                "CREATE TABLE log (time, serial, station, signal, value, heat,"
                " PRIMARY KEY (time, serial)) WITHOUT ROWID"
            )
            cells = ((r.time, n, r.station, r.signal, r.value, r.heat) for n, r in enumerate(rows))
            count = db.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", cells).rowcount
            found = db.execute(
                "SELECT heat, station, signal, value, time FROM log ORDER BY time, serial"
            )
            yield count, (Reading(*row)._replace(heat=heat) for heat, *row in found)
    except sqlite3.OperationalError as error:
        raise UserError(f"the event log can't be written to {folder}: {error}") from error
