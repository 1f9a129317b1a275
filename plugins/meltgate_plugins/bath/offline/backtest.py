"""`meltgate backtest`: every past decision as the gateway would have met it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from meltgate.api import HEAT, Stage, UserError, worst
from meltgate.bundles import Bundle, load_bundle
from meltgate.learning.report import Report
from meltgate.tables import TableOptions, format_time, read_events, write_table
from meltgate_plugins.bath.belief import Belief, Quantity
from meltgate_plugins.bath.card import levers_of
from meltgate_plugins.bath.model import Part, details_of
from meltgate_plugins.bath.offline import savings
from meltgate_plugins.bath.offline.kind import (
    PARTS,
    cells,
    forecast_quantities,
    note_trained_on,
    words,
)
from meltgate_plugins.bath.offline.playback import Case, Decision, Playback
from meltgate_plugins.bath.offline.reading import absent_inputs, note_dropped, read_records
from meltgate_plugins.bath.offline.records import HeatTable, StationLog, stay_print, unused_rows
from meltgate_plugins.bath.offline.report import SCORE_HEADER, Findings, score_rows
from meltgate_plugins.bath.offline.scoring import amounts_of, trials_of
from meltgate_plugins.bath.offline.stages import stages_of
from meltgate_plugins.bath.offline.verdict import NO_VERDICT, Finding, finding_of, of_several

_ADVICE = ("advised", "low", "high", "quality", "used")


def backtest(
    folder: Path,
    path: Path,
    out: Path,
    options: TableOptions,
    stations: Sequence[str],
    prices: Mapping[str, float],
) -> str:
    """Write the decisions and, beside them, the report. Returns its verdict as text."""
    records, bundles = _read(folder, path, options, stations)
    parts = {name: Part.of(bundle) for name, bundle in bundles.items()}
    cases = Playback(records, parts).run()
    _write_decisions(out, records, cases, parts)
    groups = {
        bundle.id: [name for name in bundles if bundles[name] is bundle]
        for bundle in bundles.values()
    }
    found = {
        ", ".join(names): findings_of(
            bundles[names[0]], records, [c for c in cases if c.station in names]
        )
        for names in groups.values()
    }
    title, report = f"Backtest of {path.name}", out.with_suffix(".html")
    worth = savings.of_cases(cases, parts, prices)
    if len(found) == 1:
        (findings,) = found.values()
        page, text = findings.page(title), findings.as_text()
        worth.add_to(page)
        findings.write(report, page)
    else:
        finding = of_several({name: each.finding for name, each in found.items()})
        page, text = Report(title, *finding), "\n".join(finding.paragraphs)
        worth.add_to(page)
        for name, findings in found.items():
            page.heading(name)
            page.table(
                SCORE_HEADER, score_rows(findings.trials), " ".join(findings.finding.paragraphs[:1])
            )
        page.write(report)
    return "\n".join([text, "", *worth.sentences(), "", f"Decisions: {out}", f"Report: {report}"])


def findings_of(bundle: Bundle, records: HeatTable | StationLog, cases: Sequence[Case]) -> Findings:
    """Heats that the model was trained on are not scored, unless there are no others."""
    details, columns, lines = details_of(bundle), dict[str, str](), {}
    if isinstance(records, HeatTable):
        name, seen = records.table.path.name, records.among(details.trained_on).tolist()
        lines = unused_rows(records, forecast_quantities(Part.of(bundle)))
        absent = absent_inputs(bundle, records.table)
        columns = dict.fromkeys(absent, "is not in the file, so it counts as missing")
    else:
        name, logged = records.log.path.name, set(details.logged)
        seen = [stay_print(case.stay) in logged for case in cases]
    unseen = [case for case, trained in zip(cases, seen, strict=True) if not trained]
    scored = unseen if any(case.results for case in unseen) or not any(seen) else cases
    trials = trials_of(scored, details.medians, levers_of(details))
    basis = f"Scored on {name}, heat by heat, as the gateway would have served them."
    if scored is cases and any(seen):
        flatters = (
            f"Every measured heat in {name} was trained on, so the scores below flatter the model."
        )
        finding = Finding(
            [
                f"{NO_VERDICT}: the model was trained on these heats.",
                f"{flatters} Try it on later heats, or read the report in its bundle.",
            ],
            "bad",
        )
    else:
        basis += f" The {sum(seen):,} heats that the model was trained on are not scored." * any(
            seen
        )
        finding = finding_of(trials, basis, bundle.card.origin == "simulated")
    return Findings(bundle, bundle, finding, trials, columns, lines)


def _read(
    folder: Path, path: Path, options: TableOptions, stations: Sequence[str]
) -> tuple[HeatTable | StationLog, dict[str, Bundle]]:
    """`folder` holds one bundle, or one for each station as `train shop` writes them."""
    inner = sorted(card.parent for card in folder.glob("*/card.json"))
    if (folder / "card.json").exists() or not inner:
        bundle = load_bundle(folder)
        records, parts = read_records(bundle, path, options, stations)
        return records, dict.fromkeys(parts, bundle)
    bundles = {each.name: load_bundle(each) for each in inner}
    log = read_events(path, options.over(details_of(next(iter(bundles.values()))).records.table))
    note_dropped(log)
    stages = stages_of(log.readings) | {
        n: Stage(b.card.stage) for n, b in bundles.items() if n in log.stations
    }
    if not (bundles := {name: bundle for name, bundle in bundles.items() if name in stages}):
        raise UserError(f"{folder} has no model for a station of {path}: name one station's folder")
    return StationLog(log, {name: stage for name, stage in stages.items() if stage}), bundles


def _write_decisions(
    out: Path, records: HeatTable | StationLog, cases: Sequence[Case], parts: Mapping[str, Part]
) -> None:
    quantities = list(
        dict.fromkeys(q for part in parts.values() for q in forecast_quantities(part))
    )
    levers = list(
        dict.fromkeys(lever for part in parts.values() for lever in levers_of(part.details))
    )
    header = [
        "time",
        "station",
        HEAT,
        *(f"{q.final}_{part}" for q in quantities for part in PARTS),
        "quality",
        "reason",
    ]
    header += [f"{lever}_{part}" for lever in levers for part in _ADVICE]
    header += [f"{q.final}_measured" for q in quantities]
    if isinstance(records, HeatTable):
        part = next(iter(parts.values()))
        seen = records.among(part.details.trained_on).tolist()
        rows = [
            [
                format_time(heat.time) if case.dated else "",
                *_row(case, case.decisions[0], quantities, levers, trained),
            ]
            for heat, case, trained in zip(records.heats, cases, seen, strict=True)
        ]
        write_table(out, header, (rows[place] for place in records.places.tolist()))
        note_trained_on(seen)
        return
    last = {(case.station, case.heat): case.probes[-1][0].time for case in cases if case.probes}
    decided = [
        (d, case)
        for case in cases
        for d in case.decisions
        if d.time < last[case.station, case.heat] or d is not case.decisions[-1]
    ]
    decided = [each for each in decided if not each[0].at_charge]
    decided.sort(key=lambda each: each[0].time)
    write_table(
        out,
        header,
        ([format_time(d.time), *_row(case, d, quantities, levers)] for d, case in decided),
    )


def _row(
    case: Case,
    decision: Decision,
    quantities: Sequence[Quantity],
    levers: Sequence[str],
    trained: bool = False,
) -> Iterator[object]:
    yield from (case.station, case.heat)
    ends = {
        quantity: decision.ends[quantity] for quantity in quantities if quantity in decision.ends
    }
    for quantity in quantities:
        yield from cells(quantity, ends[quantity]) if quantity in ends else [None] * 3
    yield from words(worst(*(end.verdict for end in ends.values())), trained)
    advice = case.advice.get(decision.time, {})
    for lever in levers:
        yield from (
            _advice_cells(*advice[lever]) if lever in advice else (None, None, None, "bad", None)
        )
    yield from (case.results.get(quantity) for quantity in quantities)


def _advice_cells(advised: Belief, used: float) -> tuple[object, ...]:
    amounts = [None] * 3 if advised.verdict.bad else [round(a, 4) for a in amounts_of(advised)]
    return *amounts, str(advised.verdict.quality), round(used, 4)
