"""Frames from a table: a row for each frame and a column for each wavelength."""

import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from meltgate.api import HEAT, PHASE, PROBES, SIGNALS, Reading, UserError, kind_of
from meltgate.tables import Table, TableOptions, read_table
from meltgate_plugins.replay.blow import (
    PAPER_GRID_NM,
    QUANTITIES,
    UNNAMED_STATION,
    Blow,
    Known,
    Series,
)
from meltgate_plugins.replay.unrecorded import BETWEEN_HEATS_S, bare_blow

_log = logging.getLogger(__name__)
_WAVELENGTH = re.compile(r"(\d+)(?:[._](\d+))?(?:e_?0*(\d))?(?:_?nm)?")
_CHANNEL = re.compile(r"f_?(\d+)")
OPTICAL_NM = (100, 3000)
UNTIMED_PERIOD_S = 0.5
_LONGEST_HEAT_S = 20_000
"""Times below this count the seconds of a heat. No date, in any spelling, is so small a number."""


def read_frame_table(path: Path, options: TableOptions, start: float = 0.0) -> Iterator[Blow]:
    """Heats with no dates are laid end to end from `start`."""
    table = read_table(path, options)
    if not len(table):
        raise UserError(f"{path} has a header but no frames")
    wavelengths_nm, names = _spectrum_columns(table)
    counts = np.empty((len(table), len(names)), np.float32)
    for column, name in enumerate(names):
        counts[:, column] = table.numbers(name)
    times, dated = _times(table)
    labels = {q: table.numbers(q) for q in QUANTITIES if q in table}
    exposures_s = table.numbers("exposure_s") if "exposure_s" in table else np.ones(len(table))
    _require(table, exposures_s > 0, "exposure_s must be above 0")
    signals = {name: table.numbers(name) for name in table.names if _is_signal(table, name)}

    previous = -np.inf
    for heat, rows in _heats(table):
        at = times[rows] if dated else times[rows] - times[rows][0] + start
        if (early := np.flatnonzero(np.diff(at, prepend=previous) < 0)).size:
            line = table.lines[rows.start + early[0]]
            raise UserError(f"{path}, line {line}: time runs backwards. Sort the rows by time")
        yield bare_blow(
            path,
            heat,
            wavelengths_nm,
            at,
            counts[rows],
            exposures_s[rows],
            {quantity: values[rows] for quantity, values in labels.items()},
            [k for name, values in signals.items() for k in _changes(name, at, values[rows])],
        )
        previous, start = at[-1], at[-1] + BETWEEN_HEATS_S


def _require(table: Table, holds: ArrayLike, complaint: str) -> None:
    """Refuse the first row for which something does not hold."""
    if (failing := np.flatnonzero(~np.asarray(holds, bool))).size:
        raise UserError(f"{table.path}, line {table.lines[failing[0]]}: {complaint}")


def _spectrum_columns(table: Table) -> tuple[Series, list[str]]:
    by_nm = {name: _wavelength_nm(table, name) for name in table.names if name[0].isdigit()}
    channels = {n: int(m[1]) for n in table.names if (m := _CHANNEL.fullmatch(n))}
    if channels and sorted(channels.values()) != list(range(1, len(PAPER_GRID_NM) + 1)):
        raise UserError(
            f"{table.path} has {len(channels)} channels, where f_1 to f_2048 are needed to know "
            "their wavelengths: head each column with its wavelength in nm instead"
        )
    found = {name: PAPER_GRID_NM[number - 1] for name, number in channels.items()} or by_nm
    if len(found) < 2:
        raise UserError(
            f"{table.path} holds no spectra: head a column for each wavelength with its nm, "
            "such as 589.0, or with f_1 to f_2048"
        )
    names = sorted(found, key=lambda name: found[name])
    return np.array([found[name] for name in names]), names


def _wavelength_nm(table: Table, name: str) -> float:
    number = _WAVELENGTH.fullmatch(name)
    nm = float(f"{number[1]}.{number[2] or 0}e{number[3] or 0}") if number else 0.0
    if table.column(name).repeats or not OPTICAL_NM[0] <= nm <= OPTICAL_NM[1]:
        raise UserError(
            f"{table.path}: the column {name} repeats another, or is no wavelength from "
            f"{OPTICAL_NM[0]} to {OPTICAL_NM[1]} nm. Head it with its own nm, or --drop it"
        )
    return nm


def _times(table: Table) -> tuple[Series, bool]:
    """Each row's time, and whether these are dates or only count seconds."""
    if "time" not in table:
        _log.warning("%s has no column time: frames are taken as 0.5 s apart", table.path)
        return np.arange(len(table), dtype=np.float64) * UNTIMED_PERIOD_S, False
    times = table.times("time")
    _require(table, np.isfinite(times), "the time is missing. Fill it in")
    return times, bool(times.min() >= _LONGEST_HEAT_S)


def _heats(table: Table) -> Iterator[tuple[str, slice]]:
    heats = table.texts(HEAT) if HEAT in table else [table.path.stem] * len(table)
    _require(table, [bool(heat) for heat in heats], "the heat is missing. Fill it in on every row")
    seen, first = set(), 0
    for heat, rows in itertools.groupby(heats):
        if heat in seen:
            raise UserError(
                f"{table.path}, line {table.lines[first]}: heat {heat} comes again after another. "
                "Sort the rows by time, and keep one converter to a file"
            )
        seen.add(heat)
        end = first + len(list(rows))
        yield heat, slice(first, end)
        first = end


def _is_signal(table: Table, name: str) -> bool:
    documented = name.removeprefix("planned_") in SIGNALS and name not in (HEAT, PHASE, *PROBES)
    return documented and table.is_numeric(name)


def _changes(signal: str, times: Series, values: Series) -> list[Known]:
    filled = np.flatnonzero(np.isfinite(values))
    changed = filled[np.diff(values[filled], prepend=np.nan) != 0]
    return [
        Known(time, Reading(UNNAMED_STATION, signal, value, time, kind_of(signal)))
        for time, value in zip(times[changed].tolist(), values[changed].tolist(), strict=True)
    ]
