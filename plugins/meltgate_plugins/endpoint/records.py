"""A heat table's rows, in time order and each once."""

import base64
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from meltgate.api import HEAT, UserError
from meltgate.tables import Table, format_time
from meltgate_plugins.endpoint.heats import Heats, Labels, as_labels
from meltgate_plugins.endpoint.quantities import Array, Mask

TIME = "time"
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Records:
    heats: Heats
    rows: NDArray[np.intp]
    """Each heat's row in the table."""
    places: NDArray[np.intp]
    """Each row's place among the heats. A row that repeats another shares its place."""
    times: Array
    """By heat; NaN where unknown."""

    @property
    def period(self) -> tuple[str, str]:
        known = self.times[np.isfinite(self.times)]
        if len(known):
            return format_time(known[0]), format_time(known[-1])
        return self.heats.ids[0], self.heats.ids[-1]


def read_records(
    table: Table, numbers: Collection[str], labels: Collection[str], targets: Collection[str]
) -> Records:
    """A column that the table lacks is missing for every heat."""
    if not len(table):
        raise UserError(f"{table.path} holds no heats: give a table with a row for each")
    unknown = np.full(len(table), np.nan)

    def columns(names: Collection[str]) -> dict[str, Array]:
        return {name: table.numbers(name) if name in table else unknown for name in names}

    def texts(name: str) -> Labels:
        return as_labels(table.texts(name) if name in table else [""] * len(table))

    ids = table.texts(HEAT) if HEAT in table else [f"line {line}" for line in table.lines]
    everything = Heats(
        np.array(ids, object), columns(numbers), {n: texts(n) for n in labels}, columns(targets)
    )
    times = table.times(TIME) if TIME in table else unknown
    # A row with no time stays behind the row above it.
    timed = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    order = np.argsort(np.nan_to_num(times[timed], nan=-np.inf), kind="stable")
    # A heat listed twice would be forecast, the second time, from its own result.
    whole = _digest([everything.ids, times, *_inputs(everything), *everything.measured.values()])
    _, firsts, copies = np.unique(whole[order], return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    places = np.empty(len(table), np.intp)
    places[order] = np.searchsorted(kept, firsts[copies])
    return Records(everything[order[kept]], order[kept], places, times[order[kept]])


def fingerprints(heats: Heats) -> str:
    """Text from which `among` can tell these heats again, and nobody can read their values."""
    by_inputs, by_id = _fingerprints(heats)
    # Inputs alone know a heat that was renumbered, but only where they differ from heat to heat.
    distinct = len(np.unique(by_inputs)) > 0.9 * len(heats)
    return base64.b64encode((by_inputs if distinct else by_id).astype("<u8").tobytes()).decode()


def among(heats: Heats, known: str) -> Mask:
    """Which heats are among those whose `fingerprints` are `known`."""
    stored = np.frombuffer(base64.b64decode(known), "<u8")
    by_inputs, by_id = _fingerprints(heats)
    return np.isin(by_inputs, stored) | np.isin(by_id, stored)


def _fingerprints(heats: Heats) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    return _digest(_inputs(heats)), _digest([heats.ids, *_inputs(heats)])


def _inputs(heats: Heats) -> Sequence[Array | Labels]:
    columns: dict[str, Array | Labels] = {**heats.numbers, **heats.labels}
    return [columns[name] for name in sorted(columns)]


def _digest(columns: Iterable[Array | Labels]) -> NDArray[np.uint64]:
    digest = np.zeros(1, np.uint64)
    for column in columns:
        if column.dtype == object:
            codes = np.array([crc32(text.encode()) for text in column], np.uint64)
        else:
            codes = np.where(np.isnan(column), -np.inf, column + 0).view(np.uint64)
        digest = (digest ^ codes ^ (codes >> np.uint64(32))) * _MIX
        digest ^= digest >> np.uint64(29)
    return digest
