"""The HTML report of `train endpoint` and `evaluate`."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from meltgate.learning.report import GREY, ORANGE, Report, amount
from meltgate.learning.scores import hits
from meltgate_plugins.endpoint.assessment import Assessment
from meltgate_plugins.endpoint.details import END, START, Details
from meltgate_plugins.endpoint.findings import TITLES, Findings, titled_scores
from meltgate_plugins.endpoint.quantities import CARBON, QUANTITIES, Array
from meltgate_plugins.endpoint.watch import COVERAGE

_CARBON_EDGES_PCT = (0.0, 0.04, 0.06, 0.1, 0.2, 0.5, CARBON.span[1])
_JOINT_BANDS = ((10, 0.02), (15, 0.02), (10, 0.05), (15, 0.05), (20, 0.05), (20, 0.1))
_GRADES_SHOWN, _LINES_SHOWN = 12, 12


def write_report(findings: Findings, path: Path) -> None:
    card = findings.bundle.card
    report = Report(f"{card.stage.upper()} end-point model", findings.verdict, findings.tone)
    for each in findings.assessments:
        report.heading(f"End {each.quantity.word}")
        report.scores(titled_scores(each), each.quantity.unit)
        _figures(report, each)
        _by_grade(report, each)
        _by_carbon(report, each)
    if len(findings.assessments) == 2:
        _together(report, *findings.assessments)
    _inputs(report, findings)
    _left_out(report, findings)
    _bundle(report, findings)
    report.write(path)


def _figures(report: Report, assessment: Assessment) -> None:
    quantity, scored = assessment.quantity, np.isfinite(assessment.measured)
    measured = assessment.measured[scored]
    for occasion in (END, START):
        values = assessment.forecasts[occasion].value[scored]
        report.parity(measured, values, quantity.unit, TITLES[occasion])
    made = assessment.forecasts[END]
    errors = made.value[scored] - measured
    window = max(min(50, len(errors) // 4), len(errors) // 200, 1)
    middles = np.arange(len(errors) - window + 1) + window / 2
    with report.figure("Error over time at the stage's end: forecast less result") as axes:
        axes.axhline(0, color=GREY, linewidth=1)
        axes.plot(errors, ".", markersize=2.5, alpha=0.45)
        axes.plot(middles, _rolling(errors, window), color=ORANGE, label=f"Mean of {window}")
        axes.set(xlabel="Heats scored, in order", ylabel=f"Error, {quantity.error_unit}")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1))
    with report.figure(f"Results inside the 90% interval, over {window} heats at a time") as axes:
        axes.axhline(100 * COVERAGE, color=GREY, linewidth=1)
        for occasion in (END, START):
            made = assessment.forecasts[occasion]
            inside = (made.low[scored] <= measured) & (measured <= made.high[scored])
            axes.plot(
                middles, _rolling(np.where(inside, 100.0, 0.0), window), label=f"At the {occasion}"
            )
        axes.set(xlabel="Heats scored, in order", ylabel="Inside, %")
        axes.set_ylim(min(50, axes.get_ylim()[0]), 101)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _rolling(values: Array, window: int) -> Array:
    return np.convolve(values, np.ones(window) / window, "valid").astype(np.float64)


def _by_grade(report: Report, assessment: Assessment) -> None:
    labels = assessment.heats.labels
    name = "grade" if "grade" in labels else next(iter(labels), None)
    if name is None:
        return
    counts = Counter(labels[name][np.isfinite(assessment.measured)])
    shown = [grade for grade, _ in counts.most_common(_GRADES_SHOWN)]
    groups = {grade or "(none given)": labels[name] == grade for grade in shown}
    if len(counts) > len(shown):
        groups["(all others)"] = ~np.any(list(groups.values()), axis=0)
    scores = {grade: assessment.score(END, rows) for grade, rows in groups.items()}
    report.scores(scores, assessment.quantity.unit, f"By {name}, at the stage's end")


def _by_carbon(report: Report, assessment: Assessment) -> None:
    heats = assessment.heats
    columns = {**heats.numbers, **heats.measured}
    name = next((n for n in (CARBON.name, "start_carbon_pct") if n in columns), None)
    if name is None:
        return
    scores = {
        f"{low:g} to {high:g} %": assessment.score(
            END, (low <= columns[name]) & (columns[name] < high)
        )
        for low, high in pairwise(_CARBON_EDGES_PCT)
    }
    filled = {band: found for band, found in scores.items() if found["count"]}
    report.scores(filled, assessment.quantity.unit, f"By measured {name}, at the stage's end")


def _together(report: Report, temperature: Assessment, carbon: Assessment) -> None:
    # Each target has its own last quarter; both end with the table.
    count = min(len(temperature.heats), len(carbon.heats))

    def errors(each: Assessment, name: str) -> Array:
        values = each.forecasts[name].value if name in each.forecasts else each.rivals[name]
        return (values - each.measured)[-count:]

    both = np.isfinite(errors(temperature, END) + errors(carbon, END))
    if not both.any():
        return
    rows = []
    for name, title in TITLES.items():
        if all(name in each.forecasts or name in each.rivals for each in (temperature, carbon)):
            in_k, in_pct = errors(temperature, name)[both], errors(carbon, name)[both]
            shares = (np.mean(hits(in_k, k) & hits(in_pct, pct)) for k, pct in _JOINT_BANDS)
            rows.append([title, *(f"{share:.1%}" for share in shares)])
    report.heading("Temperature and carbon together")
    header = ["", *(f"±{k} K, ±{pct} %" for k, pct in _JOINT_BANDS)]
    report.table(header, rows, f"Both within their bands, of {both.sum():,} heats")


def _inputs(report: Report, findings: Findings) -> None:
    report.heading("Inputs")
    report.text(
        "The mean impact value (MIV) is how far the network's output moves as an input goes from "
        "10% below its value to 10% above, within its training range. It shows what the model "
        "leans on. It does not show what changing the input would do to a heat, because operators "
        "steer these inputs towards the aim."
    )
    header = ["Input", "Known at", "Lowest", "Typical", "Highest"]
    for each in findings.assessments:
        header += [f"{m}, {each.quantity.error_unit}" for m in ("MIV", "RMSE at ±10%")]
    rows = []
    for described in findings.bundle.card.inputs:
        figures = (described.low, described.typical, described.high)
        row = [described.name, described.known, *map(_shown, figures)]
        for each in findings.assessments:
            impact = each.impacts.get(described.name)
            row += (
                [amount(v, each.quantity.unit).split()[0] for v in impact] if impact else ["–"] * 2
            )
        rows.append(row)
    report.table(header, rows)


def _shown(value: float | str | None) -> str:
    return "–" if value is None else value if isinstance(value, str) else f"{value:,.6g}"


def _left_out(report: Report, findings: Findings) -> None:
    report.heading("What was left out")
    rows = [(why, len(lines), _listed(lines)) for why, lines in findings.dropped.items() if lines]
    if findings.left_out:
        report.table(["Column", "Why"], findings.left_out.items())
    if rows:
        report.table(["Rows", "Count", "Lines of the file"], rows)
    if not rows and not findings.left_out:
        report.text("Nothing: every row and column was used.")


def _listed(lines: Sequence[int]) -> str:
    more = " and more" if len(lines) > _LINES_SHOWN else ""
    return ", ".join(map(str, sorted(lines)[:_LINES_SHOWN])) + more


def _bundle(report: Report, findings: Findings) -> None:
    card = findings.bundle.card
    facts = [
        ("Id", findings.bundle.id),
        ("Method", card.method),
        ("Trained on", f"{card.heats:,} {card.origin} heats, {card.period[0]} to {card.period[1]}"),
    ]
    for target in card.targets:
        quantity = QUANTITIES[target.name]
        settings = Details.of(card).targets[target.name].settings
        added = f"at most {target.quantisation_error:.2g} {quantity.error_unit}"
        chosen = ", ".join(f"{name} {value:g}" for name, value in settings.items())
        facts.append((f"Settings for {quantity.word}", chosen))
        facts.append((f"Quantisation error in {quantity.word}", added))
    report.heading("The bundle")
    report.table(["Fact", "Value"], facts)
