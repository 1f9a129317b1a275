"""Local times as instants, across the nights when the clocks change."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]

_HOUR_S = 3600
_QUARTER_S = 900
"""Clocks change only on the quarter of an hour."""
_YEAR_S = 365 * 86_400
_EPOCH = datetime.fromtimestamp(0, UTC).replace(tzinfo=None)
_RULES = (
    "Europe/Berlin Europe/London Europe/Helsinki Europe/Moscow America/Chicago America/Mexico_City "
    "America/Sao_Paulo America/Santiago Australia/Sydney Africa/Cairo Asia/Tehran"
)
"""A zone for each rule by which steelmaking countries put their clocks back, or used to."""


def instants(wall: Seconds, zone: ZoneInfo) -> tuple[Seconds, Seconds]:
    """When the zone's clocks first and last showed each time, given as if it were UTC.

    The two differ in the hour that comes twice. For a time that never came, last is before first.
    """
    quarters, which = np.unique(wall // _QUARTER_S, return_inverse=True)
    shown = [_EPOCH + timedelta(seconds=_QUARTER_S * quarter) for quarter in quarters.tolist()]

    def offsets(moments: list[datetime]) -> Seconds:
        return np.array([(zone.utcoffset(m) or timedelta()).total_seconds() for m in moments])

    again = [moment.replace(fold=1) for moment in shown]
    return wall - offsets(shown)[which], wall - offsets(again)[which]


def by_row_order(first: Seconds, last: Seconds) -> Seconds:
    """Among neighbouring rows in the hour that comes twice, the largest step back divides them."""
    forward = _forward(first)
    times, later = first[forward].copy(), last[forward]
    twice = np.flatnonzero(later > times)
    for run in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
        if (steps := np.diff(times[run])).min(initial=0) < 0:
            second_pass = run[steps.argmin() + 1 :]
            times[second_pass] = later[second_pass]
    return times[forward]


def clocks_put_back(wall: Seconds) -> int | None:
    """The row at which times of no stated zone seem to start an hour again, if any.

    Rows may be out of order for other reasons. So a step back counts if it falls in an hour that
    came twice somewhere, or if it is of nearly an hour, lasts, and is all that breaks the order.
    """
    forward = _forward(wall)
    rows, wall = np.arange(len(wall))[forward], wall[forward]
    back = np.flatnonzero(np.diff(wall) < 0)
    if not back.size:
        return None
    before, after = wall[back], wall[back + 1]
    suspect = np.zeros(len(back), bool)
    if len(back) <= 1 + np.ptp(wall) / _YEAR_S:
        lasts = np.append(wall, np.inf)[back + 2] < before
        suspect |= lasts & (before - after > 0.75 * _HOUR_S) & (before - after <= _HOUR_S)
    at_night = (before // _HOUR_S == after // _HOUR_S) & ((after // _HOUR_S + 1) % 24 < 5)
    for name in _RULES.split() if at_night.any() else ():
        first, last = instants(after[at_night], ZoneInfo(name))
        suspect[at_night] |= last > first
    return int(rows[back[suspect.argmax()] + 1]) if suspect.any() else None


def _forward(times: Seconds) -> slice:
    """The rows from the oldest on, since some exports put the newest first."""
    steps = np.diff(times)
    return slice(None, None, -1 if (steps < 0).sum() > 1 + (steps > 0).sum() else 1)
