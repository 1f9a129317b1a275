"""The report of one stay, made from the journal's events, summary and estimates."""

import functools
import json
import math
import statistics
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import Output, Quality, Stage, Stay, as_text
from meltgate.engine import summarise
from meltgate.journal import (
    ARRIVED,
    DEPARTED,
    STARTED,
    TUNDISH_PROBE,
    ReportReader,
    StayEvent,
    StayKey,
    StoredReport,
)
from meltgate.outcomes import ProbeRecord, StayRecord
from meltgate.settings import Settings
from meltgate.web.reports.advice import decisions
from meltgate.web.reports.served import (
    LONGEST_WAY_S,
    Balance,
    Point,
    Served,
    forecast,
    in_ladle,
    point,
)

_ENDS = {"end_temperature_c": "end_c", "end_carbon_pct": "end_carbon_pct"}
"""Each final probe's field of the record."""


@dataclass(frozen=True)
class StayReport:
    """Journals keep these for years, so a new field needs a default."""

    record: StayRecord
    points: list[Point] = field(default_factory=list)
    tundish: list[Point] = field(default_factory=list)
    way_in: list[list[Point]] = field(default_factory=list)
    """The steel in its ladle, since the last station."""
    target: Point | None = None
    balance: Balance | None = None
    liquidus_c: float | None = None

    def packed(self) -> bytes:
        return zlib.compress(json.dumps(_adapter().dump_python(self, mode="json")).encode())

    @staticmethod
    def unpacked(body: bytes) -> "StayReport":
        return _adapter().validate_json(zlib.decompress(body))


@functools.cache
def _adapter() -> TypeAdapter[StayReport]:
    return TypeAdapter(StayReport)


@dataclass(frozen=True)
class Reporter:
    journal: ReportReader
    settings: Settings
    outputs: Mapping[str, Output]

    def of_ended(self, stored: StoredReport) -> StayReport | None:
        """The stored report, or a new one if that is due. None if the station is not known."""
        old = StayReport.unpacked(stored.body) if stored.body else None
        summary = self.journal.summary(stored.key) if stored.due else None
        if summary is None or stored.key.station not in self.settings.stations:
            return old
        events = self.journal.events(stored.key)
        # The events are deleted before the estimates. After that only the results can change.
        report = old if old and not events else self._make(stored.key, summary, events, None)
        return replace(report, record=_with_results(report.record, summary))

    def of_held(self, stay: Stay) -> StayReport:
        """For a stay that has no row of `heats`: it goes on, has just ended, or was aborted."""
        key, summary = StayKey(stay.station, stay.heat, stay.began), summarise(stay)
        report = self._make(key, summary, self.journal.events(key), stay.ended or math.inf)
        return replace(report, record=_with_results(report.record, summary))

    def _make(
        self, key: StayKey, summary: Mapping[str, Any], events: list[StayEvent], end: float | None
    ) -> StayReport:
        stage = self.settings.stations[key.station].stage
        departure = next((event for event in events if event.what == DEPARTED), None)
        end = end or (departure.time if departure else self._left(key))
        served = Served(self.journal, self.outputs, key, end)
        whole = any(event.what == ARRIVED for event in events)
        events = _without_repeats(events)
        probes = tuple(_probes(events, served))
        grade = as_text(summary["grade"]) if "grade" in summary else None

        def aim(signal: str) -> float | None:
            return summary.get(signal) or self.settings.grades.get(grade or "", {}).get(signal)

        first_final = min((p.time for p in probes if p.signal in _ENDS), default=math.inf)
        target = served.last("TargetTemperature", first_final)
        good_target = target.number if target and target.verdict.good else None
        record = StayRecord(
            key.station,
            stage,
            key.heat,
            key.began,
            ended=None if end == math.inf else end,
            grade=grade,
            steel_t=summary.get("steel_t"),
            arrival_c=summary.get("start_temperature_c"),
            probes=probes if whole else None,
            advice=tuple(decisions(stage, events, summary, served)),
        )
        liquidus_c = None
        if stage is Stage.CASTER:
            liquidus_c = served.liquidus_c()
            record = _at_caster(record, liquidus_c, aim("aim_superheat_k"), served)
        else:
            record = replace(record, aim_c=aim("aim_temperature_c") or good_target)
        if stage is Stage.BOF:
            reblows = departure.blows - 1 if departure and departure.blows else None
            record = replace(record, aim_carbon_pct=aim("aim_carbon_pct"), reblows=reblows)
        if stage is Stage.LF:
            totals = departure.totals if departure else summary
            record = replace(record, energy_kwh=totals.get("energy_kwh"))
        return StayReport(
            record,
            served.line("Temperature"),
            served.line("TundishTemperature"),
            [] if stage is Stage.BOF else self._way_in(key),
            target and point(target, key.heat),
            served.balance(),
            liquidus_c,
        )

    def _left(self, key: StayKey) -> float:
        """When a stay ended, if its events are not in the journal."""
        ids = self.journal.history(f"{key.station}.HeatId", key.began, key.began + LONGEST_WAY_S)
        if not ids or ids[0].value != key.heat:
            return key.began
        return next((e.time for e in ids if e.value != key.heat), ids[-1].time)

    def _way_in(self, key: StayKey) -> list[list[Point]]:
        start = key.began - LONGEST_WAY_S
        for earlier in self.journal.stays_near(key.heat, key.began):
            if earlier.key.began < key.began:
                left = (e.time for e in self.journal.events(earlier.key) if e.what == DEPARTED)
                start = max(start, next(left, None) or self._left(earlier.key))
        return in_ladle(self.journal, key.heat, start, key.began)


def _without_repeats(events: Sequence[StayEvent]) -> list[StayEvent]:
    """Leave out voided probes, and the first name of a probe that was later named final."""
    finals = {(e.time, e.what.removeprefix("end_")) for e in events if e.what in _ENDS}
    return [
        event
        for event in events
        if event.value is not None and (event.time, event.what.removeprefix("probe_")) not in finals
    ]


def _probes(events: Sequence[StayEvent], served: Served) -> Iterator[ProbeRecord]:
    seen = set()
    for event in events:
        if event.what in (STARTED, DEPARTED) or not isinstance(event.value, float):
            continue
        shown = None
        # A second final probe follows a reblow, which no forecast was for.
        if event.in_sight and not (event.what in _ENDS and event.what in seen):
            shown = served.before_probe(event.what, event.time)
            if shown is None and event.what == "start_temperature_c":
                shown = served.standing("Temperature", math.nextafter(event.time, 0))
        seen.add(event.what)
        yield ProbeRecord(event.time, event.what, event.value, forecast(shown), event.quality)


def _at_caster(
    record: StayRecord, liquidus_c: float | None, superheat_k: float | None, served: Served
) -> StayRecord:
    """Where the tundish is followed, the aim is for the tundish and its probes are the measure."""
    if served.has("TundishTemperature", "°C"):
        good = (p for p in record.probes or () if p.quality is Quality.GOOD)
        probed = [p.value for p in good if p.signal == TUNDISH_PROBE]
        record = replace(record, arrival_c=statistics.median(probed) if probed else None)
    if liquidus_c is None or superheat_k is None:
        return record
    return replace(record, arrival_aim_c=liquidus_c + superheat_k)


def _with_results(record: StayRecord, summary: Mapping[str, Any]) -> StayRecord:
    """An imported result overrules the final probe, or voids it."""
    probes = list(record.probes or ())
    for signal, name in _ENDS.items():
        record = replace(record, **{name: summary.get(signal)})  # type: ignore[arg-type]
        first = next((probe for probe in probes if probe.signal == signal), None)
        if first is not None and signal in summary:
            probes[probes.index(first)] = (
                replace(first, quality=Quality.BAD)
                if summary[signal] is None
                else replace(first, value=summary[signal], quality=Quality.GOOD)
            )
    return record if record.probes is None else replace(record, probes=tuple(probes))
