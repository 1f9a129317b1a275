"""The journal's readings as an event log that is fit to learn from."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from meltgate.api import (
    HEAT,
    WORKING,
    Arrived,
    Changed,
    Departed,
    Event,
    Kind,
    Probed,
    Reading,
    Renamed,
    Role,
    Scan,
    StationSettings,
    Stay,
    UserError,
    heat_key,
)
from meltgate.engine import Shop, doubt
from meltgate.journal import JournalReader
from meltgate.records.training_files import log_rows
from meltgate.system.files import scratch_database
from meltgate.tables import write_events

StayId = tuple[str, str, float]
"""Station, heat, and when the stay began."""


class EventLog:
    """Runs scans through the engine's shop, and notes what must not be learnt from."""

    def __init__(self, stations: Mapping[str, StationSettings]) -> None:
        self._shop, self._stations = Shop(stations), stations
        self.doubts: dict[StayId, str] = {}
        """Why a stay's course is not known for sure."""
        self._routes: dict[str, list[StayId]] = defaultdict(list)
        self._renamed: dict[tuple[str, str], list[Stay]] = {}
        self._finals: dict[StayId, dict[str, float]] = defaultdict(dict)
        """By signal: when the probe was taken that labels the stay's end point."""
        self._overruled: dict[tuple[str, str, str, float], float | None] = {}
        """By station, heat, signal and time: the value to write in place of a probe's."""

    def write(
        self, path: Path, journal: JournalReader, span_s: float, keep_doubtful: bool
    ) -> tuple[int, int]:
        """Returns how many readings it holds, and how many stays are left out."""
        count = 0

        def kept(rows: Iterable[Reading]) -> Iterator[Reading]:
            nonlocal count
            for row in rows:
                heat = str(row.value if row.signal == HEAT else row.heat)
                if (row.station, heat) not in left_out:
                    value = self._overruled.get(
                        (row.station, heat, row.signal, row.time), row.value
                    )
                    count += value is not None
                    yield self._corrected(row._replace(value=value), heat)

        scans = journal.scans(journal.position_before_last(span_s))
        with _sorted_on_disk(self._rows(scans), path.parent) as ordered:
            for station, heat, began, signal, value in journal.imported_results():
                if time := self._finals[station, heat, began].get(signal):
                    self._overruled[station, heat, signal, time] = value
            left_out = set() if keep_doubtful else set(self._left_out())
            write_events(path, kept(ordered), in_time_order=True)
        return count, len(left_out)

    def _corrected(self, row: Reading, heat: str) -> Reading:
        """Under the id that its stay ended with. Its first values may be stamped before its id."""
        for stay in self._renamed.get((row.station, heat), ()):
            if stay.began - 60 <= row.time <= (stay.ended or row.time):
                value = stay.heat if row.signal == HEAT else row.value
                return row._replace(value=value, heat=stay.heat)
        return row

    def _rows(self, scans: Iterable[Scan]) -> Iterator[Reading]:
        for scan in scans:
            events = self._shop.apply(scan)[0]
            for event in events:
                self._note(event)
            yield from log_rows(events)
        for station in self._shop.stations.values():
            for stay in station.stays.values():
                self._note_doubt(stay)

    def _note(self, event: Event) -> None:
        match event:
            case Changed(stay, reading):
                if reading.verdict.good or stay.ended is not None:
                    return
                # An analyser may well be out of service while the station waits.
                if reading.kind is not Kind.LEVEL or stay.phase in WORKING:
                    self.doubts.setdefault(_id(stay), reading.verdict.reason)
            case Arrived(stay):
                self._routes[heat_key(stay.heat)].append(_id(stay))
            case Renamed(stay, former):
                self._renamed.setdefault((stay.station, former), []).append(stay)
                self._routes[heat_key(stay.heat)].append(_id(stay))
                for heat in (former, stay.heat):
                    self.doubts[stay.station, heat, stay.began] = "its id was corrected"
            case Probed(stay, probe) if probe.role is Role.FINAL:
                self._finals[_id(stay)].setdefault(probe.signal, probe.time)
                if self._stations[stay.station].probes == "by_order":
                    # The last dip is named final at departure, and is still only one dip.
                    dip = stay.station, stay.heat, f"probe_{probe.quantity}", probe.time
                    self._overruled[dip] = None
            case Departed(stay):
                self._note_doubt(stay)

    def _note_doubt(self, stay: Stay) -> None:
        if why := doubt(stay) or (stay.gap_ended is not None and "it was out of sight for a time"):
            self.doubts.setdefault(_id(stay), why)

    def _left_out(self) -> Iterator[tuple[str, str]]:
        """Each heat keeps its first unbroken run of sound stays.

        With only the doubtful stay missing, its heating would pass for part of the way there.
        """
        for route in self._routes.values():
            begun = broken = False
            for stay in route:
                doubted = stay in self.doubts
                broken |= begun and doubted
                begun |= not doubted
                if doubted or broken:
                    yield stay[:2]


def _id(stay: Stay) -> StayId:
    return stay.station, stay.heat, stay.began


@contextmanager
def _sorted_on_disk(rows: Iterable[Reading], folder: Path) -> Iterator[Iterator[Reading]]:
    """The rows by time. A month's would take gigabytes in memory."""
    try:
        with scratch_database(folder) as (db, _):
            db.execute(
                "CREATE TABLE log (time, serial, station, signal, value, heat,"
                " PRIMARY KEY (time, serial)) WITHOUT ROWID"
            )
            cells = ((r.time, n, r.station, r.signal, r.value, r.heat) for n, r in enumerate(rows))
            db.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", cells)
            found = db.execute(
                "SELECT heat, station, signal, value, time FROM log ORDER BY time, serial"
            )
            yield (Reading(*row)._replace(heat=heat) for heat, *row in found)
    except sqlite3.OperationalError as error:
        raise UserError(f"the event log can't be written to {folder}: {error}") from error
