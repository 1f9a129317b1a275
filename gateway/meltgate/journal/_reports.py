"""The stays' reports: which are due, storing them, finding them and adding up their counts."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from meltgate.api import Estimate
from meltgate.journal._reader import JournalReader
from meltgate.journal._schema import text_verdict
from meltgate.journal._stay_events import StayEvent
from meltgate.outcomes import Counts, add

SAME_HEAT_S = 12 * 3600
"""Plants use an id again. Stays with one id that begin further apart are of different heats."""
_DAY_S = 86_400
_THIS_STAY = "(station, heat, began) = (?, ?, ?)"
_COUNTED = "SELECT station, counts FROM reports WHERE began >= ? AND began < ? AND counts NOT NULL"


class StayKey(NamedTuple):
    station: str
    heat: str
    began: float


class StoredReport(NamedTuple):
    key: StayKey
    revision: int
    """Rises whenever the stay's row of `heats` is written."""
    due: bool
    """The report is absent, or older than this revision."""
    body: bytes | None


class NewReport(NamedTuple):
    """With no body, it says that none could be made. An earlier one then stays."""

    key: StayKey
    revision: int
    grade: str | None = None
    counts: Counts | None = None
    body: bytes | None = None


class ReportReader(JournalReader):
    def due(self, most: int) -> list[StoredReport]:
        """Stays whose report is still to be made, newest first."""
        return self._stored("reported < revision ORDER BY began DESC LIMIT ?", most)

    def due_between(self, start: float, end: float) -> int:
        query = "SELECT count(*) FROM reports INDEXED BY due_reports WHERE reported < revision"
        found = self._db.execute(f"{query} AND began >= ? AND began < ?", (start, end))
        return int(found.fetchone()[0])

    def stays_near(self, heat: str, near: float) -> list[StoredReport]:
        """The stays with this id that began within `SAME_HEAT_S` of a time, oldest first."""
        where = "heat = ? AND began BETWEEN ? AND ? ORDER BY began"
        return self._stored(where, heat, near - SAME_HEAT_S, near + SAME_HEAT_S)

    def latest_stay(self, heat: str) -> float | None:
        """When the last stay with this id began."""
        found = self._db.execute("SELECT max(began) FROM reports WHERE heat = ?", (heat,))
        began: float | None = found.fetchone()[0]
        return began

    def search(
        self, part_of_id: str, grade: str, start: float, end: float, before: float, most: int
    ) -> list[tuple[str, float]]:
        """Each heat with a stay that fits, and when the first of those began. Newest first."""

        def fits(stay: str) -> str:
            return (
                f"{stay}.began >= :start AND {stay}.began < :end"
                f" AND (:grade = '' OR {stay}.grade = :grade COLLATE NOCASE)"
            )

        query = (
            f"SELECT heat, began FROM reports a INDEXED BY reports_by_time WHERE {fits('a')}"
            " AND began < :before AND instr(lower(heat), lower(:id)) AND NOT EXISTS ("
            f" SELECT 1 FROM reports b WHERE b.heat = a.heat AND {fits('b')}"
            " AND b.began < a.began AND b.began > a.began - :same)"
            " GROUP BY began, heat ORDER BY began DESC, heat DESC LIMIT :most"
        )
        given = {"id": part_of_id, "grade": grade, "start": start, "end": end, "before": before}
        return self._db.execute(query, given | {"same": SAME_HEAT_S, "most": most}).fetchall()

    def counts(self, start: float, end: float) -> dict[str, Counts]:
        """By station, of the stays that began from `start` until `end`."""
        first, last = math.ceil(start / _DAY_S), math.floor(end / _DAY_S)
        days = "SELECT station, counts FROM day_counts WHERE day >= ? AND day < ?"
        asked: list[tuple[str, float, float]] = [(_COUNTED, start, end)]
        if first < last:
            edges = [(_COUNTED, start, first * _DAY_S), (_COUNTED, last * _DAY_S, end)]
            asked = [*edges, (days, first, last)]
        # One row a station: each row fetched would wait for a busy engine's thread.
        whole = "SELECT station, '[' || group_concat(counts) || ']' FROM ({}) GROUP BY station"
        parts: dict[str, list[Counts]] = defaultdict(list)
        for query, *limits in asked:
            for station, counts in self._db.execute(whole.format(query), limits):
                parts[station] += json.loads(counts)
        return {station: add(each) for station, each in parts.items()}

    def summary(self, key: StayKey) -> dict[str, Any] | None:
        """The stay's row of a heat table, with imported results applied."""
        row = self._db.execute(f"SELECT summary FROM heats WHERE {_THIS_STAY}", key).fetchone()
        results = self._db.execute(f"SELECT signal, value FROM results WHERE {_THIS_STAY}", key)
        return None if row is None else dict(json.loads(row[0]) | dict(results))

    def events(self, key: StayKey) -> list[StayEvent]:
        query = f"SELECT event FROM stay_events WHERE {_THIS_STAY} ORDER BY time"
        return [StayEvent.from_json(text) for (text,) in self._db.execute(query, key)]

    def ladles(self) -> list[str]:
        """Each that has had tags. Only ladles have a `CasterTemperature`."""
        names = self._db.execute("SELECT name FROM names WHERE name GLOB '*.CasterTemperature'")
        return [name.rpartition(".")[0] for (name,) in names]

    def last_value(
        self, tag: str, heat: str, start: float, end: float, *, good: bool = False
    ) -> Estimate | None:
        """The last value that a tag showed for a heat; with `good`, the last Good one."""
        row = self._db.execute(
            "SELECT time, value, low, high, verdict, name FROM estimates"
            " CROSS JOIN names ON names.id = model"
            " WHERE tag = (SELECT id FROM names WHERE name = ?) AND time BETWEEN ? AND ?"
            " AND heat = ? AND value NOT NULL AND (verdict IS NULL OR NOT ?)"
            " ORDER BY time DESC LIMIT 1",
            (tag, start, end, heat, good),
        ).fetchone()
        if row is None:
            return None
        time, value, low, high, verdict, model = row
        return Estimate(tag, heat, time, value, low, high, text_verdict(verdict), model)

    def actions_between(
        self, start: float, end: float, named: Sequence[str], most: int
    ) -> list[tuple[float, str, str, str]]:
        """Time, user, action and detail of the actions with these names, newest first."""
        return self._db.execute(
            "SELECT time, user, action, detail FROM actions WHERE time >= ? AND time < ?"
            " AND action IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC LIMIT ?",
            (start, end, json.dumps(named), most),
        ).fetchall()

    def _stored(self, where: str, *values: object) -> list[StoredReport]:
        query = "SELECT station, heat, began, revision, reported < revision, body FROM reports"
        return [
            StoredReport(StayKey(station, heat, began), revision, bool(due), body)
            for station, heat, began, revision, due, body in self._db.execute(
                f"{query} WHERE {where}", values
            )
        ]


def store_reports(reports: Sequence[NewReport], db: sqlite3.Connection) -> None:
    """Store the reports, and add up their days again."""
    for key, revision, grade, counts, body in reports:
        db.execute(
            "UPDATE reports SET reported = ?, grade = ifnull(?, grade),"
            f" counts = ifnull(?, counts), body = ifnull(?, body) WHERE {_THIS_STAY}",
            (revision, grade, json.dumps(counts) if counts else None, body, *key),
        )
    for station, day in {(each.key.station, each.key.began // _DAY_S) for each in reports}:
        (whole,) = db.execute(
            f"SELECT json_group_array(json(counts)) FROM ({_COUNTED} AND station = ?)",
            (day * _DAY_S, (day + 1) * _DAY_S, station),
        ).fetchone()
        summed = json.dumps(add(json.loads(whole)))
        db.execute("REPLACE INTO day_counts VALUES (?, ?, ?)", (day, station, summed))
