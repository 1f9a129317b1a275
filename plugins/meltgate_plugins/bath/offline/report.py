"""The HTML report of training, `evaluate` and `backtest`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from meltgate.bundles import Bundle
from meltgate.learning.network import Array
from meltgate.learning.report import GREY, ORANGE, Report
from meltgate.learning.scores import BANDS, hits, impacts, score
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, Quantity
from meltgate_plugins.bath.card import Details, baseline_network
from meltgate_plugins.bath.encoding import Row, spelling
from meltgate_plugins.bath.model import Part, details_of
from meltgate_plugins.bath.monitor import COVERAGE, Learnt
from meltgate_plugins.bath.offline.playback import Case
from meltgate_plugins.bath.offline.scoring import RUNNING_HEATS, Trial
from meltgate_plugins.bath.offline.verdict import Finding, figure
from meltgate_plugins.bath.sensors import Question, SoftSensor
from meltgate_plugins.bath.units import Coefficient, Steel, transfer, unit_of
from meltgate_plugins.bath.units.converter import OXYGEN_COEFFICIENTS

_CARBON_EDGES_PCT = (0.0, 0.04, 0.06, 0.1, 0.2, 0.5, CARBON.end_span[1])
_JOINT_BANDS = ((10, 0.02), (15, 0.02), (10, 0.05), (15, 0.05), (20, 0.05), (20, 0.1))
_GRADES_SHOWN, _LINES_SHOWN, _IMPACT_HEATS = 12, 12, 100
SCORE_HEADER = ["", "Count", "Mean error", "Guessing", "In interval", "Good"]


@dataclass(frozen=True)
class Findings:
    bundle: Bundle
    scored: Bundle
    """The one that the scores are of. In training, it was fitted without the scored heats."""
    finding: Finding
    trials: Mapping[str, Trial]
    columns_left_out: Mapping[str, str] = field(default_factory=dict)
    lines_left_out: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def as_text(self) -> str:
        table = [SCORE_HEADER, *score_rows(self.trials)]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [*self.finding.paragraphs, ""]
        lines += [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
            for name, *cells in table
            if self.trials
        ]
        lines += [
            "",
            *(f"Column left out: {name} {why}" for name, why in self.columns_left_out.items()),
        ]
        lines += [f"Rows left out: {len(n)} ({why})" for why, n in self.lines_left_out.items()]
        return "\n".join(lines).rstrip()

    def page(self, title: str) -> Report:
        report = Report(title, self.finding.paragraphs, self.finding.tone)
        report.heading("Scores")
        guessing = (
            f"Guessing is the better of the training median and that of the last {RUNNING_HEATS} "
            "heats"
        )
        report.table(SCORE_HEADER, score_rows(self.trials), guessing)
        return report

    def write(self, path: Path, report: Report | None = None) -> None:
        card = self.bundle.card
        report = report or self.page(f"The model of a {unit_of(card.stage).name}")
        for name, trial in self.trials.items():
            if not name.endswith(" first"):
                _one_trial(report, trial, self._published(name, trial))
        if all(q.final in self.trials for q in QUANTITIES):
            _together(report, *(self.trials[q.final] for q in QUANTITIES))
        _balances(report, details_of(self.bundle))
        self._inputs(report)
        self._left_out(report)
        self._facts(report)
        report.write(path)

    def _published(self, name: str, trial: Trial) -> Array | None:
        """What the ladle paper's method makes of the same heats."""
        if (calibration := details_of(self.scored).baselines.get(name)) is None:
            return None
        sensor = SoftSensor("", calibration, self.scored.runner(baseline_network(name)))
        quantity = next(q for q in QUANTITIES if q.final == name)
        return _answers(sensor, quantity, [_row(case) for case in trial.cases])

    def _inputs(self, report: Report) -> None:
        part, inputs = Part.of(self.scored), self.bundle.card.inputs
        found, header = [], ["Input", "Known at", "Lowest", "Typical", "Highest"]
        for quantity in (
            q for q in QUANTITIES if q.final in self.trials and q.final in part.details.sensors
        ):
            trial, sensor = self.trials[quantity.final], part.sensor(quantity.final, "")
            found.append(
                _impacts(
                    sensor, quantity, trial.cases[-_IMPACT_HEATS:], trial.actual[-_IMPACT_HEATS:]
                )
            )
            header += [f"{measure}, {quantity.error_unit}" for measure in ("MIV", "RMSE at ±10%")]
        report.heading("Inputs")
        if found:
            report.text(
                "The mean impact value (MIV) is how far the end point's network moves as an "
                "input goes from 10% below its value to 10% above. It shows what the network "
                "leans on. What the input does to the steel is in the heat balance, since "
                "operators steer towards the aim."
            )
        rows = [
            [
                each.name,
                each.known,
                *map(_shown, (each.low, each.typical, each.high)),
                *(_shown(v, 3) for own in found for v in own.get(each.name, (None, None))),
            ]
            for each in inputs
        ]
        report.table(header, rows)

    def _left_out(self, report: Report) -> None:
        report.heading("What was left out")
        rows = [(why, len(lines), _listed(lines)) for why, lines in self.lines_left_out.items()]
        if self.columns_left_out:
            report.table(["Column", "Why"], self.columns_left_out.items())
        if rows:
            report.table(["Rows", "Count", "Lines of the file"], rows)
        if not rows and not self.columns_left_out:
            report.text("Nothing: every row and column was used.")

    def _facts(self, report: Report) -> None:
        card = self.bundle.card
        facts = [
            ("Id", self.bundle.id),
            ("Method", card.method),
            (
                "Trained on",
                f"{card.heats:,} {card.origin} heats, {card.period[0]} to {card.period[1]}",
            ),
        ]
        for name, sensor in details_of(self.bundle).sensors.items():
            if sensor.settings:
                facts.append(
                    (
                        f"Settings for {name}",
                        ", ".join(f"{k} {v:g}" for k, v in sensor.settings.items()),
                    )
                )
        facts += [
            (f"Quantisation error in {t.name}", f"at most {figure(t.quantisation_error, t.unit)}")
            for t in card.targets
        ]
        report.heading("The bundle")
        report.table(["Fact", "Value"], facts)


def score_rows(trials: Mapping[str, Trial]) -> list[list[str]]:
    return [
        [
            t.title,
            f"{len(t.actual):,}",
            figure(t.mae, t.unit),
            figure(t.guessed_mae, t.unit),
            f"{t.coverage:.1%}",
            f"{t.good.mean():.1%}",
        ]
        for t in trials.values()
    ]


def _one_trial(report: Report, trial: Trial, published: Array | None) -> None:
    report.heading(trial.title)
    if trial.unit in BANDS:
        rows = {
            "This model": _score(trial),
            "Guessing the training median": score(trial.actual, trial.guesses[0], trial.unit),
        }
        if published is not None:
            rows["The ladle paper's method"] = score(trial.actual, published, trial.unit)
        report.scores(rows, trial.unit)
    with report.figure("Each case, and the line on which the two agree") as axes:
        axes.plot(trial.actual, trial.value, ".", markersize=3, alpha=0.45)
        ends = np.quantile([*trial.actual, *trial.value], [0.002, 0.998])
        axes.plot(ends, ends, color=GREY, linewidth=1)
        said = ("Used", "Advised") if trial.is_advice else ("Measured", "Predicted")
        axes.set(xlabel=f"{said[0]}, {trial.unit}", ylabel=f"{said[1]}, {trial.unit}")
        if trial.unit == CARBON.unit:
            report.logarithmic(axes, "xy")
    errors, inside = (
        trial.value - trial.actual,
        (trial.low <= trial.actual) & (trial.actual <= trial.high),
    )
    window = max(min(50, len(errors) // 4), len(errors) // 200, 1)
    with report.figure(f"The error in order of time, with its mean over {window} cases") as axes:
        axes.axhline(0, color=GREY, linewidth=1)
        axes.plot(
            np.flatnonzero(inside),
            errors[inside],
            ".",
            markersize=2.5,
            alpha=0.45,
            label="Inside the interval",
        )
        axes.plot(
            np.flatnonzero(~inside),
            errors[~inside],
            "x",
            markersize=3,
            color=GREY,
            label=f"Outside (aim {1 - COVERAGE:.0%})",
        )
        means = np.convolve(errors, np.ones(window) / window, "valid")
        axes.plot(np.arange(len(means)) + window / 2, means, color=ORANGE)
        reach = 2 * float(np.quantile(np.abs(errors), 0.95)) or 1.0
        axes.set(
            xlabel="Cases scored",
            ylabel=f"Error, {'K' if trial.unit == '°C' else trial.unit}",
            ylim=(-reach, reach),
        )
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    if trial.unit in BANDS and "final totals" in trial.title:
        _by_group(report, trial)


def _by_group(report: Report, trial: Trial) -> None:
    rows = [_row(case) for case in trial.cases]
    grades = np.array([spelling(row.get("grade", "")) for row in rows], object)
    if len(counts := Counter(grades)) > 1:
        groups = {
            grade or "(none given)": grades == grade
            for grade, _ in counts.most_common(_GRADES_SHOWN)
        }
        if len(counts) > len(groups):
            groups["(all others)"] = ~np.any(list(groups.values()), axis=0)
        report.scores(
            {name: _score(trial, own) for name, own in groups.items()}, trial.unit, "By grade"
        )
    carbon = np.array(
        [
            c.results.get(CARBON, row.get("start_carbon_pct", np.nan))
            for c, row in zip(trial.cases, rows, strict=True)
        ],
        float,
    )
    bands = {
        f"{low:g} to {high:g} %": (low <= carbon) & (carbon < high)
        for low, high in pairwise(_CARBON_EDGES_PCT)
    }
    if filled := {name: _score(trial, own) for name, own in bands.items() if own.any()}:
        report.scores(filled, trial.unit, "By measured carbon")


def _together(report: Report, temperature: Trial, carbon: Trial) -> None:
    in_pct = dict(zip(carbon.cases, carbon.value - carbon.actual, strict=True))
    both = [
        (k, in_pct[case])
        for case, k in zip(temperature.cases, temperature.value - temperature.actual, strict=True)
        if case in in_pct
    ]
    if both:
        errors_k, errors_pct = np.transpose(both)
        shares = [
            f"{np.mean(hits(errors_k, k) & hits(errors_pct, pct)):.1%}" for k, pct in _JOINT_BANDS
        ]
        report.heading("Temperature and carbon together")
        header = ["", *(f"±{k} K, ±{pct} %" for k, pct in _JOINT_BANDS)]
        report.table(
            header,
            [["With final totals", *shares]],
            f"Both within their bands, of {len(both):,} heats",
        )


def _balances(report: Report, details: Details) -> None:
    if (balance := details.balance) is None:
        report.heading("No heat balance")
        report.text(
            "A heat balance needs the documented signals: hot_metal_kg and scrap_kg at a "
            "converter; start_temperature_c, treatment_min and the energy at a ladle furnace. "
            "Without one there is no advice, and nothing notices a heat whose heating failed. "
            "Name them with --rename."
        )
        return
    report.heading("The heat balance")
    if balance.energy and balance.energy in balance.usual:
        gain = balance.gain(balance.energy, {}, Steel(balance.steel_t))
        unit = "kWh" if balance.energy == "energy_kwh" else f"of {balance.energy}"
        report.text(
            f"A kelvin costs {1 / gain:.3g} {unit} for a heat of {balance.steel_t:.0f} t, before "
            "losses."
        )
    _coefficients(report, balance.coefficients, balance.unit.coefficients, "The stay")
    if details.onward:
        _coefficients(
            report,
            details.onward.coefficients,
            transfer.coefficients(balance.unit),
            "The way onward",
        )
    if details.oxygen:
        _coefficients(report, details.oxygen, OXYGEN_COEFFICIENTS, "The oxygen")


def _coefficients(
    report: Report, fitted: Mapping[str, float], table: Mapping[str, Coefficient], caption: str
) -> None:
    rows = [
        [name, f"{value:.3g}", f"{known.textbook:.3g}", known.unit, known.meaning]
        if (known := table.get(name))
        else [name, f"{value:.3g}", "–", "K a unit", "A total of the plant's own"]
        for name, value in fitted.items()
    ]
    report.table(["Coefficient", "Fitted", "Textbook", "Unit", "Meaning"], rows, caption)


def _score(trial: Trial, rows: Any = slice(None)) -> dict[str, float]:
    return score(
        trial.actual[rows], trial.value[rows], trial.unit, trial.low[rows], trial.high[rows]
    )


def _row(case: Case) -> Row:
    return {signal: r.value for signal, r in case.stay.values.items() if r.value is not None}


def _answers(sensor: SoftSensor, quantity: Quantity, rows: Sequence[Row]) -> Array:
    blank = Learnt()
    return np.array([quantity.value(sensor.ask(Question(row), blank).raw) for row in rows])


def _impacts(
    sensor: SoftSensor, quantity: Quantity, cases: Sequence[Case], actual: Array
) -> dict[str, tuple[float, float]]:
    assert sensor.encoding is not None
    names, rows = list(sensor.encoding.typical), [_row(case) for case in cases]

    def predict(numbers: Array) -> Array:
        changed = [
            {**row, **dict(zip(names, own, strict=True))}
            for row, own in zip(rows, numbers.tolist(), strict=True)
        ]
        return _answers(sensor, quantity, changed)

    numbers = np.array([sensor.encoding.plain(row)[0][: len(names)] for row in rows])
    return dict(zip(names, impacts(predict, numbers, actual), strict=True))


def _shown(value: float | str | None, digits: int = 6) -> str:
    return "–" if value is None else value if isinstance(value, str) else f"{value:,.{digits}g}"


def _listed(lines: Sequence[int]) -> str:
    more = " and more" if len(lines) > _LINES_SHOWN else ""
    return ", ".join(map(str, sorted(lines)[:_LINES_SHOWN])) + more
