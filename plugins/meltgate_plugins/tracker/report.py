"""The page that says how far a tracker can be trusted."""

from itertools import pairwise
from math import inf
from pathlib import Path

from meltgate.api import SIGNALS
from meltgate.bundles import Bundle
from meltgate.learning.report import Report, Tone, amount
from meltgate_plugins.ladle.balance import STAGE_COEFFICIENTS
from meltgate_plugins.tracker.model import Fit, Model
from meltgate_plugins.tracker.scoring import Trial

_ROWS = {
    "next_probe": "The tracker",
    "balance": "Its heat balance alone",
    "naive": "The last probe",
    "median": "The median probe",
}
_WAITS_MIN = (0, 1.5, 5, 10, 20, inf)


def write_report(bundle: Bundle, trial: Trial, scored_on: str, path: Path) -> str:
    """Returns the verdict as text. `scored_on` says which probes the trial holds."""
    card, scores = bundle.card, trial.scores()
    verdict, tone = _verdict(trial, scored_on)
    if card.origin == "simulated":
        verdict.append("It was trained on simulated heats, so it is Good only in the demo.")
    report = Report(f"{card.stage.upper()} temperature between probes", verdict, tone)
    report.heading("Scores")
    caption = "Each probe after a heat's first, foreseen from what came before it."
    report.scores({title: scores[name] for name, title in _ROWS.items()}, "°C", caption)
    parts = {"Served as Good": trial.good, "Served as Uncertain": ~trial.good}
    for start, end in pairwise(_WAITS_MIN):
        title = f"{start:g} to {end:g} min" if end < inf else f"Over {start:g} min"
        parts[f"{title} after a probe"] = (trial.waited_min >= start) & (trial.waited_min < end)
    report.scores({t: trial.score_where(part) for t, part in parts.items() if part.any()}, "°C")
    report.parity(trial.measured_c, trial.predicted_c, "°C", "The tracker against the probes")
    with report.figure("Errors by the time since the last probe") as axes:
        axes.plot(trial.waited_min, trial.predicted_c - trial.measured_c, ".", ms=3, alpha=0.45)
        axes.set(xlabel="Minutes since the last probe", ylabel="Error, K")
        axes.set_xscale("symlog", linthresh=1)
    _describe_balance(report, Model.from_bundle(bundle).fit)
    report.heading("The model")
    report.text(
        f"{bundle.id}: the {card.method} method, fitted to {card.heats:,} heats from "
        f"{card.period[0]} to {card.period[1]}. Quantisation moved no training prediction by more "
        f"than {card.targets[0].quantisation_error:.3f} K."
    )
    report.table(
        ["Input", "Unit", "Lowest", "Typical", "Highest"],
        [(i.name, i.unit, *(f"{n:.6g}" for n in (i.low, i.typical, i.high))) for i in card.inputs],
    )
    report.write(path)
    return "\n".join(verdict)


def _verdict(trial: Trial, scored_on: str) -> tuple[list[str], Tone]:
    scores = trial.scores()
    ours = scores["next_probe"]
    figures = (
        f"On {ours['count']:,} probes {scored_on}, its MAE is {amount(ours['mae'], '°C')}, against "
        f"{amount(scores['naive']['mae'], '°C')} for the last probe and "
        f"{amount(scores['median']['mae'], '°C')} for the median. Its 90% intervals are "
        f"{amount(ours['width'], '°C')} wide and hold {ours['coverage']:.1%}."
    )
    if not trial.skilled:
        return ["The tracker is not shown to be better than guessing.", figures], "bad"
    if ours["coverage"] < 0.8:
        return [
            "The tracker beats guessing, but its intervals are too narrow.",
            figures,
        ], "uncertain"
    return ["The tracker foresees the next probe better than guessing.", figures], "good"


def _describe_balance(report: Report, fit: Fit) -> None:
    ledger, rows = fit.ledger, []
    for name, value in ledger.coefficients.items():
        if known := STAGE_COEFFICIENTS[ledger.stage].get(name):
            bounds = f"{known.low:g} to {known.high:g}"
            rows.append(
                (known.meaning, f"{value:.3g}", f"{known.textbook:.3g}", bounds, known.unit)
            )
        else:
            unit = (SIGNALS[name].unit if name in SIGNALS else "") or "unit"
            rows.append((name, f"{value:+.3g}", "–", "–", f"K per {unit}"))
    report.heading("The heat balance")
    report.table(
        ["Term", "Fitted", "Textbook", "Bounds", "Unit"],
        rows,
        "A term whose signal the log lacks keeps its textbook value.",
    )
    report.text(
        f"A sound probe scatters by {fit.noise.probe**0.5:.1f} K. {fit.noise.poor_share:.0%} of "
        f"probes seem poorly dipped, and scatter by {fit.noise.poor**0.5:.0f} K."
    )
