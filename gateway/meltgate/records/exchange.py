"""Files out of the journal to train on, and lab results back into it."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from meltgate.api import HEAT, Reading, UserError
from meltgate.engine import Shop
from meltgate.journal import Heat, JournalReader
from meltgate.records.lab_results import Result
from meltgate.records.training_files import TARGETS, log_rows, write_heats
from meltgate.settings import Settings
from meltgate.tables import TableOptions, read_table, write_events

VOID = "void"
_PLAUSIBLE = {"end_temperature_c": (1300.0, 1850.0), "end_carbon_pct": (0.0, 5.0)}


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
        with (
            TemporaryDirectory(dir=folder) as scratch,
            closing(sqlite3.connect(Path(scratch, "log"))) as db,
        ):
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


def read_results(path: Path, options: TableOptions, station: str) -> list[Result]:
    """An empty cell changes nothing; the word `void` withdraws a result."""
    missing = options.model_copy(update={"missing": (*options.missing, VOID)})
    table = read_table(path, missing)
    signals = [signal for signal in TARGETS if signal in table]
    if HEAT not in table or not signals:
        raise UserError(
            f"{path} needs the columns {HEAT} and {' or '.join(TARGETS)}, "
            f"but has {', '.join(table.names)}: name them with --rename OLD=NEW"
        )
    words = read_table(path, options.model_copy(update={"text": (*options.text, *signals)}))
    voided = {
        (line, signal)
        for signal in signals
        for line, text in zip(words.lines, words.texts(signal), strict=True)
        if text.lower() == VOID
    }
    stations = table.texts("station") if "station" in table else [""] * len(table)
    results: dict[tuple[str, str, str], tuple[int, Result]] = {}
    for signal in signals:
        low, high = _PLAUSIBLE[signal]
        cells = (table.lines, stations, table.texts(HEAT), table.numbers(signal).tolist())
        for line, named, heat, value in zip(*cells, strict=True):
            void = (line, signal) in voided
            if math.isnan(value) and not void:
                continue
            result = Result(named or station, heat, signal, None if void else value)
            first_line, first = results.setdefault(result[:3], (line, result))
            if not (void or low < value < high):
                fault = (
                    f"{signal} is {value:g}, not between {low:g} and {high:g}. "
                    "Correct it, or pass --zero-means-missing"
                )
            elif not heat:
                fault = f"{signal} has no {HEAT}. Fill it in"
            elif first != result:
                fault = f"heat {heat} has another {signal} on line {first_line}. Keep one"
            else:
                continue
            raise UserError(f"{path}, line {line}: {fault}. Nothing was imported")
    if not results:
        raise UserError(f"{path} holds no results: fill in {' or '.join(signals)}")
    return [result for _, result in results.values()]
