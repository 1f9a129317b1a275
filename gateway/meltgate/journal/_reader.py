"""Questions to the journal. A reader never holds up the writer."""

import bisect
import heapq
import json
import math
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from meltgate.api import Bookmark, Estimate, Kind, Reading, UserError, heat_key
from meltgate.journal._connection import Damaged, connect
from meltgate.journal._schema import DOUBT, FILE, text_verdict

_MOST_DIGITS = 32
_DOUBTED = f"instr(summary, '\"{DOUBT}\":')"


class Heat(NamedTuple):
    station: str
    heat: str
    began: float
    summary: dict[str, float | str]
    doubt: str = ""
    """Why it is not to be learnt from."""


def require_journal(state: Path) -> None:
    """A damaged one counts, and so does a log that has lost its file."""
    try:
        names = [path.name for path in state.iterdir()] if state.exists() else []
    except PermissionError:
        raise UserError(f"you may not read {state}: join its group, or use sudo") from None
    if not any(".sqlite" in name for name in names):
        raise UserError(f"{state} holds no journal: has a gateway run with these settings?")


class JournalReader:
    def __init__(self, state: Path) -> None:
        require_journal(state)
        if not (state / FILE).exists():
            raise Damaged("the file is missing")
        self._db = connect(state / FILE, write=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def snapshot(self) -> tuple[Any, int]:
        """The engine's state, or None, and the last reading that it had seen."""
        row = self._db.execute("SELECT state, after_reading FROM snapshot").fetchone()
        return (json.loads(zlib.decompress(row[0])), row[1]) if row else (None, 0)

    def bookmark(self, source: str) -> Bookmark | None:
        rows = self._db.execute("SELECT key, value FROM bookmarks WHERE source = ?", (source,))
        return {key: json.loads(value) for key, value in rows} or None

    def position_before_last(self, span_s: float) -> int:
        """About the reading after which the journal's last `span_s` of plant time lie."""
        ends = "SELECT (SELECT min(id) FROM readings), (SELECT max(id) FROM readings)"
        first, last = self._db.execute(ends).fetchone()
        if first is None:
            return 0

        def time_at(position: int) -> float:
            # The latest of a few, since a late result or a constant tag carries an old time.
            near = "SELECT time FROM readings WHERE id >= ? ORDER BY id LIMIT 1000"
            query = f"SELECT max(time) FROM ({near})"
            return float(self._db.execute(query, (position - 500,)).fetchone()[0])

        return bisect.bisect_left(range(last), time_at(last) - span_s, lo=first, key=time_at) - 1

    def scans(self, after_reading: int = 0) -> Iterator[list[Reading]]:
        feeds: dict[str, tuple[Kind, str, str]] = {}
        scan: list[Reading] = []
        for opens, time, feed, value, heat, verdict in self._db.execute(
            "SELECT opens_scan, time, name, value, heat, verdict FROM readings"
            " CROSS JOIN names ON names.id = feed WHERE readings.id > ? ORDER BY readings.id",
            (after_reading,),
        ):
            if opens and scan:
                yield scan
                scan = []
            if feed not in feeds:
                kind, station, signal = feed.split(" ", 2)
                feeds[feed] = Kind(kind), station, signal
            kind, station, signal = feeds[feed]
            scan.append(Reading(station, signal, value, time, kind, text_verdict(verdict), heat))
        if scan:
            yield scan

    def history(
        self,
        tag: str,
        start: float = 0,
        end: float = math.inf,
        limit: int = -1,
        *,
        newest_first: bool = False,
    ) -> list[Estimate]:
        """What the tag showed from `start` to `end`, both included."""
        rows = self._db.execute(
            "SELECT heat, time, value, low, high, verdict, name FROM estimates"
            " CROSS JOIN names ON names.id = model"
            " WHERE tag = (SELECT id FROM names WHERE name = ?) AND time BETWEEN ? AND ?"
            f" ORDER BY time {'DESC' if newest_first else 'ASC'} LIMIT ?",
            (tag, start, end, limit),
        )
        return [
            Estimate(tag, heat, time, value, low, high, text_verdict(verdict), model)
            for heat, time, value, low, high, verdict, model in rows
        ]

    def heats(self) -> Iterator[Heat]:
        """Every stay that has ended, in time order, with imported results applied."""
        for station, heat, began, summary, results in self._db.execute(
            "SELECT station, heat, began, summary, (SELECT json_group_object(signal, value)"
            " FROM results r WHERE (r.station, r.heat, r.began) = (h.station, h.heat, h.began))"
            " FROM heats h ORDER BY began"
        ):
            row = json.loads(summary) | json.loads(results)
            doubt = row.pop(DOUBT, "")
            yield Heat(station, heat, began, {k: v for k, v in row.items() if v is not None}, doubt)

    def stays_of(self, heat: str) -> list[tuple[str, str, float]]:
        """Station, id and beginning of each ended stay with this id, with any leading zeros."""
        key = heat_key(heat)
        padded = [key.zfill(n) for n in range(_MOST_DIGITS + 1)] if key.isdecimal() else []
        return self._db.execute(
            "SELECT station, heat, began FROM heats WHERE heat IN (SELECT value FROM json_each(?))",
            (json.dumps([heat, *padded]),),
        ).fetchall()

    def labelled(self) -> dict[str, int]:
        """How many heats each station has with a measured end point and inputs beyond doubt."""
        counts = "SELECT station, count(*) FROM heats WHERE labelled {} GROUP BY station"
        doubted = dict(self._db.execute(counts.format(f"AND {_DOUBTED}")))
        return {s: count - doubted.get(s, 0) for s, count in self._db.execute(counts.format(""))}

    def sound_heats(self, station: str, since: float, signals: Collection[str]) -> list[float]:
        """When each stay began that is beyond doubt and has an end point or one of the signals."""
        measured = " OR ".join(["labelled", *["instr(summary, ?)"] * len(signals)])
        rows = self._db.execute(
            "SELECT began FROM heats"
            f" WHERE station = ? AND began >= ? AND NOT {_DOUBTED} AND ({measured})",
            (station, since, *(f"{json.dumps(signal)}:" for signal in signals)),
        )
        return [began for (began,) in rows]

    def imported_results(self) -> list[tuple[str, str, float, str, float | None]]:
        """Station, heat, when its stay began, signal and value."""
        query = "SELECT station, heat, began, signal, value FROM results"
        return self._db.execute(query).fetchall()

    def served(self, span_s: float) -> Iterator[Estimate]:
        """What every tag showed in the last `span_s` of plant time, oldest first."""
        newest = "SELECT id, name, (SELECT max(time) FROM estimates WHERE tag = id) FROM names"
        tags = [row for row in self._db.execute(newest) if row[2] is not None]
        start = max((time for _, _, time in tags), default=0) - span_s

        def of(number: int, tag: str) -> Iterator[Estimate]:
            for heat, time, value, low, high, verdict, model in self._db.execute(
                "SELECT heat, time, value, low, high, verdict, name FROM estimates"
                " CROSS JOIN names ON names.id = model WHERE tag = ? AND time >= ? ORDER BY time",
                (number, start),
            ):
                yield Estimate(tag, heat, time, value, low, high, text_verdict(verdict), model)

        return heapq.merge(*(of(*tag[:2]) for tag in tags), key=lambda estimate: estimate.time)

    def actions(self, latest: int = -1) -> list[tuple[float, str, str, str]]:
        """Time, user, action and detail, newest first."""
        query = "SELECT time, user, action, detail FROM actions ORDER BY rowid DESC LIMIT ?"
        return self._db.execute(query, (latest,)).fetchall()
