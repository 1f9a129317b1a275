"""A heat's report as one table, with a row for each thing that the page shows."""

from collections.abc import Iterator, Sequence
from typing import Any

from meltgate.outcomes import Forecast
from meltgate.tables import csv_text, format_time
from meltgate.web.levers import LEVERS
from meltgate.web.reports.heat import grade, unit_of
from meltgate.web.reports.stay import StayReport

COLUMNS = (
    *("heat", "grade", "station", "time", "kind", "name", "unit"),
    *("actual", "aim", "estimate", "low", "high", "quality"),
)
_Row = dict[str, Any]


def text(stays: Sequence[StayReport]) -> str:
    rows = [
        {"heat": report.record.heat, "grade": grade(stays), "station": report.record.station}
        | row
        | {"time": format_time(row["time"])}
        for report in stays
        for row in _rows(report)
    ]
    return csv_text(COLUMNS, ([_rounded(row.get(name)) for name in COLUMNS] for row in rows))


def _rows(report: StayReport) -> Iterator[_Row]:
    record, balance = report.record, report.balance
    end = record.ended or record.began
    for name, unit, actual, aim in _results(report):
        if actual is not None or aim is not None:
            yield _row(end, "result", name, unit, actual=actual, aim=aim)
    for probe in record.probes or ():
        unit, kind = unit_of(probe.signal), "doubted_probe" if probe.quality else "probe"
        yield _row(probe.time, kind, probe.signal, unit, probe.forecast, actual=probe.value)
    for advice in record.advice:
        unit = LEVERS[advice.lever].unit
        yield _row(advice.time, "advice", advice.lever, unit, advice.advised, actual=advice.used)
    if balance:
        terms = [(label, "K", value) for label, value in balance.terms]
        for name, unit, value in [
            ("Start", "°C", balance.start_c),
            *terms,
            ("End", "°C", balance.end_c),
        ]:
            yield _row(end, "balance", name, unit, estimate=value, quality=balance.quality)
    lines = [("ladle", way) for way in report.way_in]
    for name, points in [*lines, ("station", report.points), ("tundish", report.tundish)]:
        for time, estimate, low, high, quality in points:
            if estimate is not None:
                shown = {"estimate": estimate, "low": low, "high": high, "quality": quality}
                yield _row(time, "curve", name, "°C") | shown


def _results(report: StayReport) -> Iterator[tuple[str, str, float | None, float | None]]:
    record = report.record
    yield "arrival_temperature_c", "°C", record.arrival_c, record.arrival_aim_c
    yield "end_temperature_c", "°C", record.end_c, record.aim_c
    yield "end_carbon_pct", "%", record.end_carbon_pct, record.aim_carbon_pct
    if (liquidus_c := report.liquidus_c) is not None:
        actual, aim = (c and c - liquidus_c for c in (record.arrival_c, record.arrival_aim_c))
        yield "superheat_k", "K", actual, aim
    yield "steel_t", "t", record.steel_t, None
    yield "energy_kwh", "kWh", record.energy_kwh, None
    yield "reblows", "", record.reblows, None


def _row(
    time: float, kind: str, name: str, unit: str, shown: Forecast | None = None, **cells: Any
) -> _Row:
    row = {"time": time, "kind": kind, "name": name, "unit": unit} | cells
    if shown is None:
        return row
    bounds = {"low": shown.low, "high": shown.high}
    return row | bounds | {"estimate": shown.value, "quality": str(shown.quality)}


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
