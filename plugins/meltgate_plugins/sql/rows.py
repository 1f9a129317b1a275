"""A query's rows as values of signals, read as `ingest` reads them."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meltgate.api import heat_key
from meltgate.tables import BadCell, table_of
from meltgate_plugins.ingest.database import Result
from meltgate_plugins.ingest.extract import Extract, Series
from meltgate_plugins.ingest.extraction import extract
from meltgate_plugins.ingest.recipe import TableSpec, as_keys, cures_as_keys, is_amount

_log = logging.getLogger(__name__)
_MOST_BAD_CELLS = 50
"""Of distinct spellings. With more, the fault is the recipe's and the source counts as lost."""
_UNKNOWN = "#N/A"


class Entry(NamedTuple):
    """What one row says of one signal."""

    station: str
    heat: str
    signal: str
    value: float | str | None
    """An amount is a batch. None if the row is at fault, so that the total is not known."""
    earliest: float = 0.0
    latest: float = 0.0
    """Later than `earliest` in the hour that comes twice when the clocks go back."""


class PolledTable:
    def __init__(self, name: str, spec: TableSpec, stations: Sequence[str]) -> None:
        self.name, self.spec, self._stations = name, spec, stations
        self._last: tuple[Result, list[Entry]] | None = None
        self._logged: set[object] = set()

    def entries(self, result: Result) -> list[Entry]:
        if self._last is None or self._last[0] != result:
            with cures_as_keys(self.name):
                self._last = result, list(self._entries(self._extract(result)))
        return self._last[1]

    def _extract(self, result: Result) -> Extract:
        """A cell that can't be read counts as unknown, so that it holds up no other row."""
        rows, bad_cells = [list(row) for row in result.rows], 0
        while True:
            table = table_of(self.name, result.header, rows, self.spec)
            try:
                found = extract(self.name, self.spec, self._stations, table)
            except BadCell as bad:
                header = table.headers[bad.column]
                if bad_cells == _MOST_BAD_CELLS or header not in result.header:
                    raise
                at = result.header.index(header)
                cell, bad_cells = rows[bad.line - 1][at], bad_cells + 1
                self._warn((header, repr(cell)), as_keys(str(bad)))
                for row in rows:
                    row[at] = _UNKNOWN if row[at] == cell else row[at]
            else:
                return found

    def _entries(self, found: Extract) -> Iterator[Entry]:
        for series in found.series:
            entries = _of_series(found, series)
            running = is_amount(series.signal) and not series.summed
            yield from _as_batches(entries) if running else entries
        for signal, rows, reason in found.faults:
            for row in rows.tolist():
                station, heat = found.stations[row], found.heats[row]
                self._warn((station, heat, reason), f"heat {heat} at {station}: {reason}")
                yield Entry(station, heat, signal, None)

    def _warn(self, key: object, text: str) -> None:
        if key not in self._logged:
            if len(self._logged) > 10_000:
                self._logged.clear()
            self._logged.add(key)
            _log.warning("a row of [tables.%s] is left out: %s", self.name, text)


def _of_series(found: Extract, series: Series) -> Iterator[Entry]:
    assert series.times is not None
    cells = zip(series.rows.tolist(), series.values.tolist(), *series.times.tolist(), strict=True)
    for row, value, earliest, latest in cells:
        yield Entry(found.stations[row], found.heats[row], series.signal, value, earliest, latest)


def _as_batches(totals: Iterator[Entry]) -> Iterator[Entry]:
    """Each running total as what it adds to the one before."""
    before: dict[tuple[str, str], float] = {}
    for entry in sorted(totals, key=lambda entry: (entry.earliest, entry.value)):
        key, total = (entry.station, heat_key(entry.heat)), float(entry.value or 0)
        yield entry._replace(value=total - before.get(key, 0.0))
        before[key] = total
