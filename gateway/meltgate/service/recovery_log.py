"""Keeping, in the journal and for an outage, all that could bring the engine to where it is."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from meltgate.api import CLOCK, HEAT, PHASE, Bookmark, Kind, Missed, Reading
from meltgate.engine import Engine
from meltgate.journal import Bookmarks, Journal
from meltgate.service.outage import Outage, Taken

SNAPSHOT_S = 60.0
SNAPSHOT_READINGS = 50_000
"""Snapshots come at least this often, which bounds the time that recovery takes."""


class RecoveryLog:
    """Only the engine's thread may use it."""

    def __init__(self, journal: Journal, bookmarks: Bookmarks) -> None:
        self.journal, self.readings = journal, 0
        self._bookmarks: dict[str, Bookmark] = dict(bookmarks)
        self._outage: Outage | None = None
        self._snapshot_at = time.monotonic(), 0

    @property
    def snapshot_due(self) -> bool:
        then, count = self._snapshot_at
        aged = time.monotonic() - then > SNAPSHOT_S or self.readings - count > SNAPSHOT_READINGS
        return aged or self.journal.wants_snapshot

    def note(self, engine: Engine, taken: Taken, bookmarks: Bookmarks) -> None:
        """Call it before the engine takes the scan."""
        self._bookmarks |= bookmarks
        news = not _only_tells_time(taken, engine.shop.now)
        if outage := self._outage:
            for source in bookmarks:
                outage.leave_unfilled(source)
            if news or (taken.scan and taken.orders):
                outage.note(taken)
            if outage.over:
                self._outage = None
        scans = _readings([taken]) if news else []
        self.readings += sum(map(len, scans))
        if scans or bookmarks:
            self.journal.add_scans(scans, bookmarks)

    def fill(self, source: str, missed: Missed, bookmarks: Bookmarks) -> tuple[Any, list[Taken]]:
        """The state to go back to, and what to take from there.

        If the loss is too long ago there is no such state. The readings still count, but the
        heats stay marked by the gap.
        """
        scans = [Taken(scan, missed=True) for scan in missed.scans if scan]
        self._bookmarks |= bookmarks
        self.readings += sum(map(len, missed.scans))
        outage = self._outage
        if outage and source in outage.awaited:
            state, scans = outage.state, outage.fill(source, scans)
            self.journal.fill_outage(state, _readings(scans), dict(self._bookmarks))
            self._outage = None if outage.over else outage
            return state, scans
        self._outage = None
        self.journal.add_scans(_readings(scans), bookmarks)
        return None, scans

    def snapshot(self, engine: Engine) -> None:
        self._snapshot_at = time.monotonic(), self.readings
        # To the engine these are no news; but an export that starts here must learn the grade.
        tags = (tag for s in engine.shop.stations.values() for tag in s.tags.values())
        levels = [
            t
            for t in tags
            if t.kind is Kind.LEVEL
            and t.verdict.good
            and t.heat is None
            and t.signal not in (HEAT, PHASE)
        ]
        self.journal.add_scans([levels])
        self.journal.add_snapshot(engine.save(), dict(self._bookmarks))

    def await_missed(self, source: str, engine: Engine) -> None:
        """Call it before a source's feeds are marked stale."""
        if source not in self._bookmarks:
            return
        if self._outage is None:
            self._outage = Outage(engine.save())
            self.journal.begin_outage()
        self._outage.awaited.add(source)


def _only_tells_time(taken: Taken, now: float) -> bool:
    """A tick alone changes nothing that a later reading would not, unless it turns time back."""
    return all(
        isinstance(item, Reading) and item.signal == CLOCK and item.time >= now - 1
        for item in taken.scan
    )


def _readings(scans: Iterable[Taken]) -> list[Sequence[Reading]]:
    """The journal holds no frames."""
    found = (
        [i for i in taken.scan if isinstance(i, Reading)] for taken in scans if not taken.undone
    )
    return [readings for readings in found if readings]
