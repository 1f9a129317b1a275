"""Leaving out the heats whose records are not whole. A total that lacks a batch looks sound."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from meltgate.api import PROBES, UserError
from meltgate_plugins.ingest.extract import Extract, Numbers, Rows, Series
from meltgate_plugins.ingest.stays import APART_S, Stays

_FEWEST_FOR_PERIOD = 20
"""A table with fewer batches does not show what period it covers."""
_MOST_CLASHES = 0.25
"""If more of a table's heats contradict themselves, the fault is the recipe's."""
_TWICE = "a time falls in the hour that came twice when the clocks went back"


def screen(extracts: Sequence[Extract], stays: Stays) -> None:
    probed = np.zeros(len(stays), bool)
    batches: dict[str, list[tuple[Rows, Numbers]]] = defaultdict(list)
    for each in extracts:
        _faulty_rows(each, stays)
        for series in each.series:
            found = stays.of_series(each, series)
            probed[found] |= series.signal in PROBES
            if series.times is None:
                _per_heat_values(each, series, stays)
                continue
            stays.leave_out(found[series.times[0] != series.times[1]], _TWICE)
            if series.summed:
                batches[each.name].append((found, series.times[0]))
    # A mistyped date makes a stay of its own, and takes its row from the real one.
    for stay in np.flatnonzero(stays.reused & ~probed & probed.any()).tolist():
        same_id = stays.named(stays.stations[stay], stays.heats[stay])
        stays.leave_out(same_id, "some of their rows lie over 12 h from any of their probes")
    for name, parts in batches.items():
        found, times = map(np.concatenate, zip(*parts, strict=True))
        _period(name, found, times, stays)


def _faulty_rows(each: Extract, stays: Stays) -> None:
    for _, rows, reason in each.faults:
        found = [s for row in rows for s in stays.named(each.stations[row], each.heats[row])]
        stays.leave_out(
            found, f"{reason} ({each.table.path.name}, line {each.table.lines[rows[0]]})"
        )
    lone = [stay for heat in each.unpaired for stay in stays.named("", heat)]
    stays.leave_out(lone, f"{each.name} has their times but not their amounts")


def _per_heat_values(each: Extract, series: Series, stays: Stays) -> None:
    """A value with no time must be for one stay and, unless it is summed, be its only one."""
    found, places = stays.of(each, series.rows)
    undated = True if each.arrivals is None else np.isnan(each.arrivals[series.rows[places]])
    unsure = undated & stays.reused[found]
    stays.leave_out(found[unsure], f"their id was used twice, and {each.name} gives no time")
    if series.summed:
        return
    values, held = series.values[places], np.zeros(len(stays), series.values.dtype)
    held[found] = values
    clashes = sorted(set(found[(held[found] != values) & ~unsure].tolist()))
    if len(clashes) > max(1, _MOST_CLASHES * len(set(found.tolist()))):
        raise UserError(
            f"[tables.{each.name}] {len(clashes):,} heats, such as {stays.heats[clashes[0]]}, have "
            f"several rows that differ in {series.signal}: give the column of their `time`, or "
            'kind = "batches" to sum them'
        )
    stays.leave_out(clashes, f"they have several rows in {each.name}, which differ")


def _period(name: str, found: Rows, times: Numbers, stays: Stays) -> None:
    """A heat with no batches had none, unless the table was exported for another period."""
    if len(times) >= _FEWEST_FOR_PERIOD:
        times = np.sort(times)
        margin = max(APART_S, np.diff(times).max())
        outside = (stays.began < times[0] - margin) | (stays.began > times[-1] + margin)
        stays.leave_out(outside & stays.beside(found), f"{name} does not cover their period")
