"""A stay's moments of decision: what was advised at each, and what was then used."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from meltgate.api import Cause, Estimate, Stage
from meltgate.journal import DEPARTED, STARTED, StayEvent
from meltgate.outcomes import AdviceRecord, Forecast
from meltgate.web.levers import LEVERS, SCRAP
from meltgate.web.reports.served import Served, forecast

_SETTLING_S = 2.0
"""Advice is read this long after a probe: the journal keeps a tag's moves a second apart."""


def decisions(
    stage: Stage, events: Sequence[StayEvent], summary: Mapping[str, Any], served: Served
) -> Iterator[AdviceRecord]:
    """One for each lever after each probe but the final ones, and when a blow begins."""
    start = [event for event in events if event.what == STARTED][:1]
    departure = next((event for event in events if event.what == DEPARTED), None)
    probes = [e for e in events if e.what in ("start_temperature_c", "probe_temperature_c")]
    if start and served.has(SCRAP.tags[0], SCRAP.unit):
        advised = forecast(served.last(SCRAP.tags[0], start[0].known_at))
        yield AdviceRecord(start[0].time, SCRAP.signal, advised, summary.get(SCRAP.signal))
    moments = start + probes if stage is Stage.BOF else probes or start
    # Probes that became known together, as when a heat is joined midway, make one decision.
    for moment in {moment.known_at: moment for moment in moments}.values():
        for lever in LEVERS.values():
            at = moment.known_at + _SETTLING_S
            shown = [
                served.standing(part, at) for part in lever.tags if served.has(part, lever.unit)
            ]
            too_late = any(e and e.verdict.cause is Cause.WRONG_PHASE for e in shown)
            if shown and lever is not SCRAP and not too_late:
                used = _used(lever.signal, moment, departure)
                yield AdviceRecord(moment.time, lever.signal, _largest(shown), used)


def _largest(shown: Sequence[Estimate | None]) -> Forecast | None:
    amounts = [amount for estimate in shown if (amount := forecast(estimate))]
    if len(amounts) < len(shown):
        return None
    largest = max(amounts, key=lambda amount: amount.value)
    return replace(largest, quality=max(amount.quality for amount in amounts))


def _used(signal: str, moment: StayEvent, departure: StayEvent | None) -> float | None:
    if departure is None or not moment.in_sight:
        return None
    before, after = moment.totals.get(signal, 0.0), departure.totals.get(signal)
    return None if before is None or after is None else after - before
