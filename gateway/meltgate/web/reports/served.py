"""What a station's tags showed during one stay, read back from the journal."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from meltgate.api import Estimate, Output, Quality
from meltgate.journal import ReportReader, StayKey
from meltgate.outcomes import Forecast

LONGEST_WAY_S = 4 * 3600
"""A ladle is followed for this long between two stations."""
_POINTS_PER_LINE = 100
_MOST_ROWS = 20_000
_LAG_S = 5.0
"""The last estimates for a stay may be stamped a little after the reading that ends it."""
Point = tuple[float, float | None, float | None, float | None, str]
"""Time, value, low, high and quality. A Bad one has no value, and breaks the line."""


class Term(NamedTuple):
    label: str
    value: float


@dataclass(frozen=True)
class Balance:
    """A waterfall: the start in °C, the terms in K, and the forecast that they add up to."""

    start_c: float
    terms: list[Term]
    end_c: float
    quality: str


class Served:
    def __init__(
        self, journal: ReportReader, outputs: Mapping[str, Output], key: StayKey, end: float
    ) -> None:
        """`end` is infinite while the stay goes on."""
        self._journal, self._outputs, self._end = journal, outputs, end
        self._station, self._heat, self._began = key

    def has(self, part: str, unit: str) -> bool:
        output = self._outputs.get(self._tag(part))
        return output is not None and output.unit == unit

    def standing(self, part: str, at: float) -> Estimate | None:
        """What the tag showed at a time, Bad or not. None if it was about another heat."""
        rows = self._journal.history(self._tag(part), self._began, at, 1, newest_first=True)
        return next((e for e in rows if e.heat == self._heat or e.verdict.bad), None)

    def last(self, part: str, until: float = math.inf) -> Estimate | None:
        """The tag's last value for this heat."""
        end = min(until, self._end + _LAG_S)
        return self._journal.last_value(self._tag(part), self._heat, self._began, end)

    def before_probe(self, signal: str, time: float) -> Estimate | None:
        """What the tag that predicts such a probe showed just before it."""
        for output in self._outputs.values():
            if output.follows == self._station and output.scored_by == signal:
                # An estimate that has seen a probe is never stamped earlier than that probe.
                part = output.tag.removeprefix(self._tag(""))
                return self.standing(part, math.nextafter(time, 0))
        return None

    def line(self, part: str) -> list[Point]:
        return line(self._journal, self._tag(part), self._heat, self._began, self._end)

    def balance(self) -> Balance | None:
        prefix = self._tag("Balance.")
        parts = {
            tag.removeprefix(self._tag("")): output.description
            for tag, output in self._outputs.items()
            if tag.startswith(prefix) and tag != f"{prefix}Start"
        }
        start, end = self.last("Balance.Start"), self.last("EndTemperature")
        if start is None or start.number is None or end is None or end.number is None:
            return None
        given = [(label, e) for part, label in parts.items() if (e := self.last(part))]
        quality = max(e.verdict.quality for e in (start, end, *(e for _, e in given)))
        final = self.standing("EndTemperature", self._end - _LAG_S)
        if final is not None and final.verdict.bad and final.time > end.time:
            quality = Quality.UNCERTAIN  # It stops where a fault began, short of the stay's end.
        terms = [Term(label, e.number) for label, e in given if e.number is not None]
        return Balance(start.number, terms, end.number, str(quality))

    def liquidus_c(self) -> float | None:
        """The gap between a Good superheat and the temperature that was served with it."""
        for superheat, temperature in (
            ("Superheat", "TundishTemperature"),
            ("Incoming.Superheat", "Incoming.Temperature"),
        ):
            start, end = self._began - LONGEST_WAY_S, self._end
            above = self._journal.last_value(
                self._tag(superheat), self._heat, start, end, good=True
            )
            if above is not None and above.number is not None:
                steel = self._journal.last_value(
                    self._tag(temperature), self._heat, start, above.time
                )
                if steel is not None and steel.number is not None:
                    return steel.number - above.number
        return None

    def _tag(self, part: str) -> str:
        return f"{self._station}.{part}"


def forecast(estimate: Estimate | None) -> Forecast | None:
    if estimate is None or estimate.number is None:
        return None
    quality = estimate.verdict.quality
    return Forecast(estimate.number, estimate.low, estimate.high, quality, estimate.model)


def point(estimate: Estimate, heat: str) -> Point:
    value, low, high = (
        None if each is None or estimate.heat != heat else round(each, 1)
        for each in (estimate.number, estimate.low, estimate.high)
    )
    return round(estimate.time, 1), value, low, high, str(estimate.verdict.quality)


def line(journal: ReportReader, tag: str, heat: str, start: float, end: float) -> list[Point]:
    """Few enough points to draw, with both sides of every break and change of quality."""
    rows = journal.history(tag, start, end, _MOST_ROWS, newest_first=True)[::-1]
    every = len(rows) // _POINTS_PER_LINE + 1
    looks = [None, *((e.heat == heat, e.verdict.quality) for e in rows), None]
    return [
        point(estimate, heat)
        for index, estimate in enumerate(rows)
        if index % every == 0 or not looks[index] == looks[index + 1] == looks[index + 2]
    ]


def in_ladle(journal: ReportReader, heat: str, start: float, end: float) -> list[list[Point]]:
    """The heat's temperature between two stations, from each ladle that held it."""
    return [
        line(journal, tag, heat, start, end)
        for tag in (f"{ladle}.Temperature" for ladle in journal.ladles())
        if journal.last_value(tag, heat, start, math.nextafter(end, 0))
    ]
