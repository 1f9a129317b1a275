"""A table's columns as the values of signals, by its entry in the recipe."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meltgate.api import LIQUID_C, PHASE, PROBES, SIGNALS, Kind, Phase, UserError, kind_of
from meltgate.tables import LABELS, Table
from meltgate_plugins.ingest.extract import Extract, Labels, Mask, Numbers, Series
from meltgate_plugins.ingest.placing import (
    Repeats,
    columns_named,
    ids,
    one_column,
    pair_with_twin,
    placed,
)
from meltgate_plugins.ingest.recipe import EACH_COLUMN, SignalSpec, TableSpec, is_amount

_REPEAT = 'the same as an earlier row; give repeats = "count" if such rows count'
_UNWEIGHED = "has no amount; if an empty cell means none, list its column in empty_means_zero"


def extract(
    name: str,
    spec: TableSpec,
    stations: Iterable[str],
    table: Table,
    twin: Table | None = None,
    repeats: Repeats | None = None,
) -> Extract:
    """Give the same `repeats` for each file of one table."""
    out = placed(name, spec, table, stations)
    _Columns(out, twin, repeats or Repeats()).read()
    return out


class _Columns:
    def __init__(self, out: Extract, twin: Table | None, repeats: Repeats) -> None:
        self._out, self._spec, self._table, self._twin = out, out.spec, out.table, twin
        self._times: dict[str, Numbers] = {}
        if out.spec.repeats == "skip":
            column = out.spec.time or out.spec.start or out.spec.arrival
            times = self._times_in(column)[0] if column else np.zeros(len(out.table))
            out.skip(repeats.among(out.table, out.heats, times), _REPEAT)
        self._twin_rows = None if twin is None else pair_with_twin(out, twin)

    def read(self) -> None:
        spec, out = self._spec, self._out
        if spec.arrival:
            out.arrivals = self._times_in(spec.arrival)[0]
        if spec.start and spec.end:
            self._intervals(self._times_in(spec.start), self._times_in(spec.end))
        own = (each for signal in spec.signals.values() for each in (signal.code, signal.time))
        out.placing |= {one_column(self._table, column) for column in own if column}
        signals = [each for entry in spec.signals.items() for each in self._expanded(*entry)]
        for name, _, columns in signals:
            out.used.setdefault(name, []).extend(columns)
        for name, signal, columns in signals:
            self._signal(name, signal, columns)
        by_code = [signal for signal in spec.signals.values() if signal.code]
        for column in {signal.code for signal in by_code if signal.code}:
            codes = ids(self._table, column)
            for code, rows in zip(codes.distinct, np.bincount(codes.codes).tolist(), strict=True):
                if code and not any(s.takes(code) for s in by_code if s.code == column):
                    out.other_codes[code] = rows

    def _intervals(self, start: Numbers, end: Numbers) -> None:
        spec, out, sound = self._spec, self._out, end[1] >= start[0]
        for signal in spec.signal_names:
            out.fault(signal, ~sound, "an interval lacks its start or its end, or ends too early")
        out.skip(~sound, "no interval")
        rows = np.flatnonzero(out.usable)
        rows = rows[np.argsort(start[0, rows], kind="stable")]
        if spec.minutes:
            minutes = (end[0, rows] - start[0, rows]) / 60
            out.series.append(Series(spec.minutes, rows, minutes, end[:, rows], summed=True))
        if spec.during:
            # Start, end, start, end: so one that ends as the next starts leaves the signal on.
            times = np.stack([start[:, rows], end[:, rows]], axis=2).reshape(2, -1)
            steps = np.tile([1.0, -1.0], len(rows))
            out.series.append(Series(spec.during, rows.repeat(2), steps, times, summed=True))

    def _expanded(
        self, name: str, signal: SignalSpec
    ) -> Iterator[tuple[str, SignalSpec, list[str]]]:
        found = [column for entry in signal.column for column in columns_named(self._table, entry)]
        # A pattern does not mean the columns that place a row.
        columns = [c for c in dict.fromkeys(found) if c not in self._out.placing] or found
        if name == EACH_COLUMN:
            for column in columns:
                self._spec.require_kind(column, signal)
                yield column, signal, [column]
        elif columns[1:] and not is_amount(name):
            raise UserError(f"{name} is no amount to sum: choose one of {', '.join(columns)}")
        else:
            yield name, signal, columns

    def _signal(self, name: str, signal: SignalSpec, columns: list[str]) -> None:
        spec, out = self._spec, self._out
        summed, chosen = spec.sums_rows(name, signal), out.usable
        if signal.code:
            codes = ids(self._table, signal.code)
            out.fault(name, codes.where(operator.not_), f"a row has no {signal.code}")
            chosen = chosen & codes.where(signal.takes)
        if summed and spec.has_times(signal):
            for column in columns:
                self._batches(name, signal, column, chosen)
            return
        if summed or columns[1:]:
            values = np.where(chosen, self._sum(signal, columns), 0.0)
            out.fault(name, np.isnan(values) & summed, f"{name} has no amount")
        else:
            values = self._values(name, signal, columns[0])
        known = out.usable & (values != "" if values.dtype == object else ~np.isnan(values))
        times = None
        if spec.has_times(signal):
            times = self._times_of(name, signal, columns[0])
            out.fault(name, known & np.isnan(times[0]), f"{name} has no time")
            if len(out.used) == len(spec.signal_names) == 1:
                out.skip(~known, "no usable value")
            known &= ~np.isnan(times[0])
            times = times[:, known]
        out.series.append(Series(name, np.flatnonzero(known), values[known], times, summed))

    def _batches(self, name: str, signal: SignalSpec, column: str, chosen: Mask) -> None:
        out, cells = self._out, self._table.column(column)
        amounts, times = self._sum(signal, [column]), self._times_of(name, signal, column)
        timed, unweighed = ~np.isnan(times[0]), np.isnan(amounts)
        # Where one time serves many columns, most are empty. Otherwise a time shows an addition.
        shared = self._spec.time and not (signal.time or signal.code)
        if not (cells.empty_means_zero or (shared and sum(map(len, out.used.values())) > 1)):
            unweighed |= cells.blanks() & timed
        out.fault(name, chosen & unweighed, f"{name} {_UNWEIGHED}")
        given = chosen & ~unweighed & (amounts != 0)
        out.fault(name, given & ~timed, f"{name} has no time")
        rows = np.flatnonzero(given & timed)
        out.series.append(Series(name, rows, amounts[rows], times[:, rows], summed=True))

    def _sum(self, signal: SignalSpec, columns: list[str]) -> Numbers:
        """An empty cell adds nothing. A word such as `#N/A` leaves the sum unknown."""
        total = np.zeros(len(self._table))
        for column in map(self._table.column, columns):
            raw = column.numbers()
            total += np.where(column.blanks() | _blank(signal, raw), 0.0, _converted(signal, raw))
        return total.round(9) if columns[1:] else total

    def _values(self, name: str, signal: SignalSpec, column: str) -> NDArray[Any]:
        table = self._table
        measured = signal.scaled or (name in SIGNALS and SIGNALS[name].unit)
        may_be_text = kind_of(name) is Kind.LEVEL or not self._spec.has_times(signal)
        if name not in LABELS and (measured or not may_be_text or table.is_numeric(column)):
            raw = table.numbers(column)
            values = np.where(_blank(signal, raw, name in PROBES), np.nan, _converted(signal, raw))
            dipped = name in PROBES and name.endswith("temperature_c")
            return self._of_a_bath(name, values) if dipped else values
        texts = table.texts(column)
        if name == PHASE:
            texts = [text.lower() for text in texts]
            if (odd := Labels(texts).where(lambda text: text not in ("", *Phase))).any():
                complaint = f"is no phase: use one of {', '.join(Phase)}"
                raise table.column(column).error(int(odd.argmax()), complaint)
        return np.array(texts, object)

    def _of_a_bath(self, name: str, temperatures: Numbers) -> Numbers:
        """As in the engine, a dip that found no liquid steel is no probe."""
        failed = (temperatures <= LIQUID_C[0]) | (temperatures >= LIQUID_C[1])
        if (rows := np.flatnonzero(failed & self._out.usable)).size:
            reason = f"only for {name}, which is not from {LIQUID_C[0]:g} to {LIQUID_C[1]:g} °C"
            self._out.skipped[reason] = rows
        return np.where(failed, np.nan, temperatures)

    def _times_of(self, name: str, signal: SignalSpec, column: str) -> Numbers:
        spec = self._spec
        if self._twin is not None and not signal.time:
            theirs = self._twin.column(one_column(self._twin, column)).earliest_and_latest()
            return np.append(theirs, [[np.nan], [np.nan]], axis=1)[:, self._twin_rows]
        # What an interval used or ended with is known at its end, and the rest from its start.
        edge = spec.end if known_only_later(name) else spec.start
        return self._times_in(signal.time or spec.time or edge or "")

    def _times_in(self, entry: str) -> Numbers:
        self._out.placing.add(column := one_column(self._table, entry))
        if column not in self._times:
            self._times[column] = np.array(self._table.column(column).earliest_and_latest())
        return self._times[column]


def known_only_later(signal: str) -> bool:
    """Whether a signal may tell of the work itself, and so can't be known when that starts."""
    told_by_work = signal.startswith(("end_", "probe_", "vacuum_", "offgas_", "arc_on", PHASE))
    return told_by_work or signal not in SIGNALS or is_amount(signal)


def _blank(signal: SignalSpec, raw: Numbers, probe: bool = False) -> Mask:
    distinct = set(raw[~np.isnan(raw)].tolist()) if signal.blank or probe else set()
    return np.isin(raw, [each for each in distinct if signal.is_blank(each, probe)])


def _converted(signal: SignalSpec, raw: Numbers) -> Numbers:
    if not signal.scaled:
        return raw
    values, known = raw.copy(), ~np.isnan(raw)
    distinct, which = np.unique(raw[known], return_inverse=True)
    values[known] = np.array(list(map(signal.convert, distinct.tolist())))[which]
    return values
