"""One heat from charge to tundish, as its page shows it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from meltgate.api import Phase, Stage, Stay
from meltgate.journal import SAME_HEAT_S, StayKey
from meltgate.outcomes import Forecast, StayRecord, verdicts
from meltgate.web import rounding
from meltgate.web.levers import LEVERS
from meltgate.web.live import Live
from meltgate.web.reports.served import LONGEST_WAY_S, Point, in_ladle
from meltgate.web.reports.stay import Reporter, StayReport


def reports(
    reporter: Reporter, heat: str, at: float | None, held: Sequence[Stay] = ()
) -> list[StayReport]:
    """The stays of the heat that had this id around a time, or of the last one to have it.

    `held` are the engine's stays, which include those that go on.
    """
    held = [stay for stay in held if stay.heat == heat]
    if at is None:
        times = [reporter.journal.latest_stay(heat), *(stay.began for stay in held)]
        at = max((time for time in times if time is not None), default=math.inf)
    stored = {each.key: each for each in reporter.journal.stays_near(heat, at)}
    found = [report for each in stored.values() if (report := reporter.of_ended(each))]
    found += [
        reporter.of_held(stay)
        for stay in held
        if StayKey(stay.station, heat, stay.began) not in stored
        and abs(stay.began - at) <= SAME_HEAT_S
    ]
    return sorted(found, key=lambda report: report.record.began)


def view(
    reporter: Reporter, stays: Sequence[StayReport], held: Sequence[Stay], live: Live
) -> dict[str, Any]:
    last = stays[-1].record
    aborted = {(s.station, s.began) for s in held if s.phase is Phase.ABORTED}
    ways = [way for report in stays for way in report.way_in]
    if last.ended is not None and last.stage is not Stage.CASTER:
        until = last.ended + LONGEST_WAY_S
        ways += in_ladle(reporter.journal, last.heat, last.ended, until)
    return {
        "time": live["time"],
        "heat": last.heat,
        "grade": grade(stays),
        "legs": [
            _leg(each, live) | {"aborted": (each.record.station, each.record.began) in aborted}
            for each in stays
        ],
        "ways": ways,
    }


def grade(stays: Sequence[StayReport]) -> str | None:
    return next((each.record.grade for each in reversed(stays) if each.record.grade), None)


def results(report: StayReport) -> dict[str, Any]:
    """A stay's measurements beside their aims."""
    record = report.record
    names = (name for name in StayRecord.__slots__ if name not in ("probes", "advice"))
    found = {name: getattr(record, name) for name in names}
    return found | {"liquidus_c": report.liquidus_c, "verdicts": verdicts(record)}


def unit_of(signal: str) -> str:
    return "%" if signal.endswith("_pct") else "°C"


def _leg(report: StayReport, live: Live) -> dict[str, Any]:
    record, probes = report.record, report.record.probes or ()
    return results(report) | {
        "points": _until_now(report.points, record, "Temperature", live),
        "tundish": _until_now(report.tundish, record, "TundishTemperature", live),
        "target": report.target,
        "balance": report.balance and asdict(report.balance),
        "probes": [
            (probe.time, probe.value, str(probe.quality))
            for probe in probes
            if unit_of(probe.signal) == "°C"
        ],
        "measurements": record.probes
        and [
            {
                "time": probe.time,
                "signal": probe.signal,
                "measured": _shown(Forecast(probe.value, quality=probe.quality), unit),
                "forecast": _shown(probe.forecast, unit),
            }
            for probe in probes
            for unit in [unit_of(probe.signal)]
        ],
        "advice": [
            {
                "time": advice.time,
                "lever": lever.name,
                "advised": _shown(advice.advised, lever.unit),
                "used": None if advice.used is None else _shown(Forecast(advice.used), lever.unit),
                "followed": advice.followed,
            }
            for advice in record.advice
            for lever in [LEVERS[advice.lever]]
        ],
    }


def _until_now(points: list[Point], record: StayRecord, part: str, live: Live) -> list[Point]:
    """The journal keeps only moves, and runs a little behind."""
    now = live["tags"].get(f"{record.station}.{part}")
    if record.ended is not None or now is None or now["heat"] != record.heat:
        return points
    at = max(live["time"], points[-1][0] if points else record.began)
    return [*points, (at, now["value"], now["low"], now["high"], now["quality"])]


def _shown(forecast: Forecast | None, unit: str) -> dict[str, Any] | None:
    """In the form of a live tag, so that the pages write both alike."""
    if forecast is None:
        return None
    value, low, high = forecast.value, forecast.low, forecast.high
    return asdict(forecast) | {
        "quality": str(forecast.quality),
        "unit": unit,
        "figure": rounding.figure(value, unit),
        "interval": rounding.interval(value, low, high, unit),
    }
