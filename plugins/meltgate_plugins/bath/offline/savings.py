"""What following the advice would have saved, as far as past records can show it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

from meltgate import outcomes
from meltgate.api import SIGNALS, Cause, Stage, UserError
from meltgate.learning.report import Report
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Z90
from meltgate_plugins.bath.model import Part
from meltgate_plugins.bath.offline.playback import Case
from meltgate_plugins.bath.offline.verdict import figure
from meltgate_plugins.bath.units import units

PROBE = "probe"
_FEWEST_HEATS = 20
_BLOCK_HEATS = 5
"""Neighbouring heats are alike, so an interval rests on the means of so many at a time."""
_ASSUMPTIONS = (
    "Heating: each heat is taken to end on the target of its last decision, by giving less heat or "
    "more, in the same time. Heats that ended cold count against the saving, and none saves more "
    "than it used. Intervals are 90%, and hold the scatter between heats alone.",
    "Probes: one between a heat's first and its last counts as foreseen if the Good estimate "
    "before it was as sure as two probes are of each other. Leaving it out would blur later "
    "estimates.",
    "Warnings: a heat is warned of if, at a decision, its Good end forecast was colder than its "
    "target by the tolerance, or higher in carbon than its aim by 0.02%.",
)


class Heating(NamedTuple):
    """Per heat, in the lever's unit."""

    heats: int
    used: float
    saved: float
    margin: float


class Savings(NamedTuple):
    heating: dict[tuple[str, str], Heating]
    """By station and lever."""
    lines: list[str]

    def sentences(self) -> list[str]:
        return ["What it would have saved:", *self.lines]

    def add_to(self, report: Report) -> None:
        report.heading("What it would have saved")
        for text in (*self.lines, *_ASSUMPTIONS):
            report.text(text)


def of_cases(
    cases: Sequence[Case], parts: Mapping[str, Part], prices: Mapping[str, float]
) -> Savings:
    """`prices` are for a unit of each lever, and for a `probe`."""
    by_station = defaultdict(list)
    for case in cases:
        if TEMPERATURE in case.results and case.decisions and case.station in parts:
            by_station[case.station].append(case)
    found = Savings({}, [])
    for station, own in by_station.items():
        details = parts[station].details
        if details.balance is None:
            found.lines.append(f"{station}: nothing can be said without a heat balance.")
            continue
        aimed = [(case, aim_c) for case in own if (aim_c := _target_c(case))]
        if len(aimed) < _FEWEST_HEATS:
            found.lines.append(
                f"{station}: the records hold no aim, so nothing shows what was too hot or too "
                "cold. The column aim_temperature_c would, or a whole shop's log with "
                "aim_superheat_k."
            )
        else:
            if (lever := details.balance.heater) and (heating := _heating(aimed, lever)):
                found.heating[station, lever] = heating
                found.lines.append(_of_heating(station, lever, heating, prices.get(lever)))
            found.lines.append(_of_warnings(station, Stage(details.balance.stage), aimed))
        if details.noise:
            found.lines.extend(_of_probes(station, own, details.noise.probe, prices.get(PROBE)))
        elif not details.balance.unit.blows:
            found.lines.append(f"{station}: an event log would show which probes were foreseen.")
    return found


def prices_of(given: Mapping[str, str]) -> dict[str, float]:
    """The values of `--price`."""
    priced = {PROBE, *(s for unit in units().values() for e in unit.levers for s in e.signals)}
    for name, text in given.items():
        if name not in priced:
            raise UserError(f"--price {name}: choose from {', '.join(sorted(priced))}")
        if not re.fullmatch(r"\d{1,9}(\.\d+)?", text):
            raise UserError(f"--price {name}={text}: give a number such as 0.12")
    return {name: float(text) for name, text in given.items()}


def _target_c(case: Case) -> float | None:
    """As at the last decision; else the plant's own aim."""
    target = next(
        (d.target for d in reversed(case.decisions) if case.ended and d.time < case.ended), None
    )
    # These doubt the model or the heat, and not the temperature that is wanted.
    harmless = (Cause.UNREACHABLE, Cause.SIMULATED_MODEL, Cause.DRIFT)
    if target and (target.verdict.good or target.verdict.cause in harmless):
        return target.mean
    aim_c = case.stay.number("aim_temperature_c")
    return aim_c if TEMPERATURE.possible(aim_c) else None


def _heating(aimed: Sequence[tuple[Case, float]], lever: str) -> Heating | None:
    used, saved = [], []
    for case, aim_c in aimed:
        first = case.advice.get(case.decisions[0].time, {})
        if lever in first and (gain := case.gains.get(lever)):
            # Coolant after heating is heat thrown away too.
            cooled_k = sum(
                case.gains.get(s, 0.0) * amount for s, (_, amount) in first.items() if s != lever
            )
            used.append(first[lever][1])
            saved.append(min((case.results[TEMPERATURE] - cooled_k - aim_c) / gain, used[-1]))
    if len(saved) < _FEWEST_HEATS or not any(used):
        return None
    blocks = [
        fmean(saved[first : first + _BLOCK_HEATS]) for first in range(0, len(saved), _BLOCK_HEATS)
    ]
    return Heating(
        len(saved), fmean(used), fmean(saved), Z90 * stdev(blocks) / math.sqrt(len(blocks))
    )


def _of_heating(station: str, lever: str, heating: Heating, price: float | None) -> str:
    unit, (heats, used, saved, margin) = SIGNALS[lever].unit or "plant units", heating
    spread = (
        f"± {figure(margin, unit)} a heat, of the {figure(used, unit)} given, over {heats:,} heats"
    )
    if abs(saved) <= margin:
        return f"{station}: no saving in {lever} can be shown: {saved:+.3g} {spread}."
    if saved < 0:
        return (
            f"{station}: heats ended below their targets, which would have taken more {lever}: "
            f"{figure(-saved, unit)} {spread}."
        )
    worth = (
        f" That is worth {heats * saved * price:,.0f} ± {heats * margin * price:,.0f} in all."
        if price
        else ""
    )
    return f"{station}: heating above the target took {figure(saved, unit)} {spread}.{worth}"


def _of_warnings(station: str, stage: Stage, aimed: Sequence[tuple[Case, float]]) -> str:
    records = [_record(case, stage, aim_c) for case, aim_c in aimed]
    figures, tolerance_k = outcomes.figures(records), outcomes.END_TOLERANCE_K.get(stage, 5.0)
    early_min, missed, false_alarms = [], 0, 0
    for (case, aim_c), record in zip(aimed, records, strict=True):
        troubled = outcomes.verdicts(record).get("end") == "below" or bool(record.reblows)
        warned = next(_warnings(case, aim_c - tolerance_k, record.aim_carbon_pct), None)
        if troubled and warned is not None and case.ended:
            early_min.append((case.ended - warned) / 60)
        missed += troubled and warned is None
        false_alarms += warned is not None and not troubled
    reblown = f" and {figures.reblown.part:,} were reblown" if figures.reblown.whole else ""
    timed = early_min and any(case.probes for case, _ in aimed)
    lead = f", by a median of {median(early_min):.0f} min before the final probe" if timed else ""
    return (
        f"{station}: of {len(records):,} heats, {figures.ended_cold.part:,} ended cold{reblown}. "
        f"It warned of {len(early_min):,} of those {len(early_min) + missed:,}{lead}, with "
        f"{false_alarms:,} false alarm{'s' * (false_alarms != 1)}."
    )


def _warnings(case: Case, coldest_c: float, aim_pct: float | None) -> Iterator[float]:
    for decision in (d for d in case.decisions if case.ended and d.time < case.ended):
        end, carbon = decision.ends[TEMPERATURE], decision.ends.get(CARBON)
        high = (
            carbon
            and aim_pct
            and carbon.verdict.good
            and CARBON.value(carbon.mean) > aim_pct + CARBON.band
        )
        if high or (end.verdict.good and end.mean < coldest_c):
            yield decision.time


def _record(case: Case, stage: Stage, aim_c: float) -> outcomes.StayRecord:
    stay = case.stay
    return outcomes.StayRecord(
        case.station,
        stage,
        case.heat,
        stay.began,
        end_c=case.results[TEMPERATURE],
        aim_c=aim_c,
        end_carbon_pct=case.results.get(CARBON),
        aim_carbon_pct=stay.number("aim_carbon_pct"),
        reblows=stay.blows - 1 if stay.blows and stage is Stage.BOF else None,
    )


def _of_probes(
    station: str, cases: Sequence[Case], variance: float, price: float | None
) -> Iterator[str]:
    between = [(probe, before) for case in cases for probe, before in case.probes[1:-1]]
    # An estimate's interval is for the next probe, so it holds that probe's own scatter.
    foreseen = [(probe, b) for probe, b in between if b.verdict.good and b.variance <= 2 * variance]
    if between:
        held = sum(
            isinstance(p.value, float) and abs(p.value - b.mean) <= b.margin for p, b in foreseen
        )
        worth = f" They cost {len(foreseen) * price:,.0f}." if price and foreseen else ""
        yield (
            f"{station}: of {len(between):,} probes between a heat's first and its last, "
            f"{len(foreseen):,} were foreseen within a probe's own scatter of "
            f"{math.sqrt(variance):.1f} K, and {held:,} of those came true.{worth}"
        )
