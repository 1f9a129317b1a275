"""Which heats are under way, and which have just gone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from meltgate.api import Phase, Stage, Stay
from meltgate.engine import Engine
from meltgate.web.live import Live

GONE_HEATS = 4
"""How many heats are listed beyond those under way."""
AWAITED_S = 2 * 3600
"""A heat that no tag names is taken to be travelling for this long after its last station."""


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
    last = {stay.heat: stay for stay in stays}
    held |= {heat for heat, stay in last.items() if _travels_on(stay, live)}
    grades: dict[str, str | None] = {}
    for stay in stays:
        grades[stay.heat] = stay.text("grade") or grades.get(stay.heat)
    found: list[dict[str, Any]] = [
        {"heat": heat, "grade": grades[heat], "gone": heat not in held} for heat in grades
    ]
    found.reverse()
    gone = sorted((h for h in found if h["gone"]), key=lambda h: -last[h["heat"]].began)
    return [h for h in found if not h["gone"]] + gone[:GONE_HEATS]


def _travels_on(stay: Stay, live: Live) -> bool:
    """It has lately left a station that is not of the shop's last stage."""
    last_stage = max(live["stations"].values(), key=list(Stage).index)
    return (
        stay.ended is not None
        and stay.phase is not Phase.ABORTED
        and live["stations"][stay.station] is not last_stage
        and live["time"] - stay.ended < AWAITED_S
    )
