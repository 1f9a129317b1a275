"""Each heat's way through the shop, as its temperature tags showed it at the time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from meltgate.api import Stay
from meltgate.engine import Engine
from meltgate.journal import JournalReader
from meltgate.web.live import Live

GONE_HEATS = 4
"""How many heats are listed beyond those under way."""
_POINTS_PER_LEG = 160
_MOST_ROWS = 20_000
Point = tuple[float, Any, float | None, float | None, str]
"""Time, value, low, high and quality. A Bad one has no value, and breaks the line."""


def copy_stays(engine: Engine) -> list[Stay]:
    """On the engine's thread: copies that other threads may read, oldest first."""
    return sorted(
        (
            replace(stay, values=stay.values.copy(), probes=stay.probes.copy())
            for station in engine.shop.stations.values()
            for stay in (*station.gone, *station.stays.values())
            if stay.began <= engine.shop.now  # The rest are from before a playback was rewound.
        ),
        key=lambda stay: stay.began,
    )


def listed(stays: Sequence[Stay], live: Live) -> list[dict[str, Any]]:
    """The heats under way, newest first, and then the last few that have gone."""
    held = {each["value"] for tag, each in live["tags"].items() if tag.endswith(".HeatId")}
    held |= {stay.heat for stay in stays if stay.ended is None}
    grades: dict[str, str | None] = {}
    for stay in stays:
        grades[stay.heat] = stay.text("grade") or grades.get(stay.heat)
    found: list[dict[str, Any]] = [
        {"heat": heat, "grade": grades[heat], "gone": heat not in held} for heat in grades
    ]
    found.reverse()
    last_seen = {stay.heat: stay.began for stay in stays}
    gone = sorted((h for h in found if h["gone"]), key=lambda h: -last_seen[h["heat"]])
    return [h for h in found if not h["gone"]] + gone[:GONE_HEATS]


def curve(stays: Sequence[Stay], live: Live, journal: JournalReader) -> dict[str, Any]:
    """One heat's legs: each stay at a station, and each way between two in its ladle."""
    heat, tags = stays[0].heat, live["tags"]

    def points(tag: str, start: float, end: float | None) -> list[Point]:
        rows = journal.history(tag, start, end or math.inf, _MOST_ROWS, newest_first=True)
        found: list[Point] = [
            (e.time, e.value if e.heat == heat else None, e.low, e.high, str(e.verdict.quality))
            for e in reversed(rows)
        ]
        # The journal keeps only moves, and runs a little behind.
        if end is None and (now := tags.get(tag)) and now["heat"] == heat:
            at = max(live["time"], found[-1][0] if found else start)
            found.append((at, now["value"], now["low"], now["high"], now["quality"]))
        return found

    ladles = list(_ladles_of(heat, stays[0].began, live, journal))
    legs, ways = [], []
    for stay, following in zip(stays, [*stays[1:], None], strict=True):
        targets = points(f"{stay.station}.TargetTemperature", stay.began, stay.ended)
        if stay.ended is not None:
            targets = [point for point in targets if point[1] is not None]
        legs.append(
            {
                "station": stay.station,
                "began": stay.began,
                "ended": stay.ended,
                "points": _thinned(points(f"{stay.station}.Temperature", stay.began, stay.ended)),
                "target": targets[-1] if targets and targets[-1][1] is not None else None,
                "probes": [
                    (probe.time, probe.value, str(probe.verdict.quality))
                    for probe in stay.probes
                    if probe.quantity == "temperature_c" and probe.value is not None
                ],
            }
        )
        if stay.ended is not None and live["stations"].get(stay.station) != "caster":
            until = following.began if following else None
            ways += [_thinned(points(f"{name}.Temperature", stay.ended, until)) for name in ladles]
    return {"time": live["time"], "legs": legs, "ways": ways}


def _ladles_of(heat: str, since: float, live: Live, journal: JournalReader) -> Iterator[str]:
    for tag, now in live["tags"].items():
        name = tag.removesuffix(".HeatId")
        if name != tag and name not in live["stations"]:
            held = (e.value for e in journal.history(tag, since, limit=_MOST_ROWS))
            if heat == now["value"] or heat in held:
                yield name


def _thinned(points: list[Point]) -> list[Point]:
    """Few enough to draw, with both sides of every break and change of quality."""
    every = len(points) // _POINTS_PER_LEG + 1
    looks = [None, *((point[1] is None, point[4]) for point in points), None]
    return [
        point
        for index, point in enumerate(points)
        if index % every == 0 or not looks[index] == looks[index + 1] == looks[index + 2]
    ]
