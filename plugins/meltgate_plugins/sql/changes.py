"""What the engine has been told of the database, and the readings that bring it up to date.

Each poll's rows are compared with those told so far. That finds a late row, a correction and a
deletion alike, with no need of a row id or a time of change, which many tables lack.
"""

import logging
import math
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from meltgate.api import (
    GOOD,
    PROBES,
    Bookmark,
    Cause,
    Feed,
    Kind,
    Reading,
    Verdict,
    bad,
    uncertain,
)
from meltgate_plugins.ingest.recipe import is_amount
from meltgate_plugins.sql.rows import Entry

_log = logging.getLogger(__name__)
_LONGEST_GAP_S = 7 * 86_400.0
_STEP_S = 600.0
"""The window moves on in steps, so that the bookmark seldom changes for that alone."""
_AHEAD_S = 60.0
"""A row waits for its time to come. One that is farther ahead than this shows a wrong clock."""
_PARTS = 64
"""The bookmark is split by heat, since the host stores only the parts that change."""
_IN_DOUBT = math.inf
"""In place of a time, marks a heat's total as not known."""
_APART_S = 0.001


class Key(NamedTuple):
    station: str
    heat: str
    signal: str
    time: float


Values = dict[Key, float | str]


def feed_kind(signal: str) -> Kind:
    """A row is about its own heat alone, so no value carries over to the next as a level would."""
    return Kind.BATCHES if is_amount(signal) else Kind.EVENT


class Told:
    def __init__(
        self, bookmark: Bookmark | None, now: float, lookback_s: float, feeds: Iterable[Feed]
    ) -> None:
        self._lookback_s = lookback_s
        # A bookmark from the future was made under a wrong clock, and would hide every row.
        self._fresh = bookmark is None or bookmark["since"] > now
        self.bookmark: Bookmark = {} if bookmark is None or self._fresh else bookmark
        self.since: float = max(self.bookmark.get("since", now - lookback_s), now - _LONGEST_GAP_S)
        """Rows from before this time are settled. It moves on only after a poll."""
        fed = {feed[:2] for feed in feeds}
        parts = (part for name, part in self.bookmark.items() if name != "since")
        self._values: Values = {
            Key(station, heat, signal, _IN_DOUBT if time is None else time): value
            for part in parts
            for station, heat, signal, time, value in part
            if (station, signal) in fed
        }
        self._polled = False

    def changes(self, entries: Iterable[Entry], now: float, playback: bool) -> list[Reading]:
        """In playback the database may hold the whole future, which shows no wrong clock."""
        old = {key: value for key, value in self._values.items() if key.time >= self.since}
        new = self._present(entries, now, playback)
        readings = [] if new == old else list(self._differences(old, new, now))
        since = max(self.since, (now - self._lookback_s) // _STEP_S * _STEP_S)
        if new != old or since != self.since or not self._polled:
            self._values, self.since = new, since
            self.bookmark = self._as_bookmark()
        self._polled, self._fresh = True, False
        return readings

    def _present(self, entries: Iterable[Entry], now: float, playback: bool) -> Values:
        values: Values = {}
        for station, heat, signal, value, earliest, latest in sorted(entries, key=_order):
            key = Key(station, heat, signal, earliest)
            # In the hour that comes twice, a new row is of the second pass once that has come.
            if key not in self._values and latest <= now + _AHEAD_S:
                key = key._replace(time=latest)
            waits = key.time > now and key not in self._values
            ahead = waits and key.time > now + _AHEAD_S and not playback
            if value is None or ahead:
                values[key._replace(time=_IN_DOUBT)] = "ahead of the clock" if ahead else "faulty"
            elif key.time < self.since or waits:
                continue
            elif is_amount(signal):
                values[key] = round(float(values.get(key, 0.0)) + float(value), 9)
            else:
                while key in values:
                    key = key._replace(time=key.time + _APART_S)
                values[key] = value
        return values

    def _differences(self, old: Values, new: Values, now: float) -> Iterator[Reading]:
        changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        latest = {key[:3]: key for key in sorted(new) if key.time != _IN_DOUBT}
        restated = set()
        for key in changed:
            if key.time == _IN_DOUBT:
                yield from _doubt(key._replace(time=now), new.get(key))
            elif is_amount(key.signal):
                more = round(float(new.get(key, 0.0)) - float(old.get(key, 0.0)), 9)
                yield _reading(key, more, _PERHAPS_COUNTED if self._fresh else GOOD)
            elif key.signal in PROBES:
                yield _reading(key, new.get(key))
            elif key[:3] not in restated:
                # Of a grade or a weight only the latest row stands, whichever has changed.
                restated.add(key[:3])
                standing = latest.get(key[:3], key)
                yield _reading(standing, new.get(standing))

    def _as_bookmark(self) -> Bookmark:
        parts: dict[str, list[Any]] = {str(part): [] for part in range(_PARTS)}
        for (station, heat, signal, time), value in sorted(self._values.items()):
            if time >= self.since:
                row = [station, heat, signal, None if time == _IN_DOUBT else time, value]
                parts[str(zlib.crc32(heat.encode()) % _PARTS)].append(row)
        return {"since": self.since, **parts}


_PERHAPS_COUNTED = uncertain(Cause.JOINED_MIDWAY, "a batch is older than the database's link")
"""With no bookmark we can't know whether another source has already counted a batch."""


def _order(entry: Entry) -> tuple[float, str]:
    """The same in each poll, whatever order the database gives."""
    return entry.earliest, str(entry.value)


def _reading(key: Key, value: float | str | None, verdict: Verdict = GOOD) -> Reading:
    if value is None:
        verdict = bad(Cause.BAD_INPUT, f"{key.station} {key.signal} was withdrawn in the database")
    return Reading(
        key.station, key.signal, value, key.time, feed_kind(key.signal), verdict, key.heat
    )


def _doubt(key: Key, why: float | str | None) -> Iterator[Reading]:
    """The engine doubts such a total for the rest of the stay, so nothing is sent to undo it."""
    reason = f"{key.station} {key.signal} has a row for heat {key.heat} that is {why}"
    if why == "ahead of the clock":
        _log.warning("%s: check the recipe's timezone and the database's clock", reason)
    if why and is_amount(key.signal):
        yield _reading(key, 0.0, uncertain(Cause.BAD_INPUT, reason))
