"""The report on a fitted balance: whether to trust it, and each coefficient beside the textbook."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from meltgate.api import Stage
from meltgate.bundles import Bundle
from meltgate.learning.report import Report
from meltgate_plugins.ladle.balance import Coefficient
from meltgate_plugins.ladle.fit import COEFFICIENTS, Fit, fits_of
from meltgate_plugins.ladle.fitting import Trial

_PARTS = {"stage": "The stage", "onward": "The way to the next station"}
_ROWS = {"end": "Fitted balance", "textbook": "Textbook balance", "naive": "Guessing the median"}
_COSTS = {
    "arc": "kWh",
    "aluminium": "kg of aluminium",
    "scrap": "kg of scrap",
    "coolant": "kg of coolant",
}


def write_report(
    bundle: Bundle, trials: Mapping[str, Trial], scored_on: str, notes: Sequence[str], path: Path
) -> str:
    """Returns its verdict as text."""
    stage, fits = Stage(bundle.card.stage), fits_of(bundle)
    verdict = [_judgement(part, trial) for part, trial in trials.items()]
    verdict += [_costs(fits["stage"]), f"The scores are of {scored_on}.", *notes]
    simulated = bundle.card.origin == "simulated"
    if simulated:
        verdict.append("It was fitted to simulated heats, so it is Good only in the demo.")
    sound = all(trial.skilled for trial in trials.values()) and not simulated
    report = Report(
        f"Heat balance of the {stage.upper()}", verdict, "good" if sound else "uncertain"
    )
    for part, trial in trials.items():
        fit, table = fits[part], COEFFICIENTS[part][stage]
        report.heading(_PARTS[part])
        report.scores({_ROWS[row]: scores for row, scores in trial.scores.items()}, "°C")
        report.table(
            ["Term", "Fitted", "Textbook", "Bounds", "Unit", "Source"],
            (_row(name, table[name], fit) for name in table),
            "Terms that rise and fall together are pinned down only as a sum.",
        )
        report.text(
            f"The errors' spread is {fit.spread_k:.1f} K with every amount known, "
            f"{fit.steered_spread_k:.1f} K with the additions taken as usual, and "
            f"{fit.ahead_spread_k:.1f} K with the heating and the coolant taken as usual too."
        )
        report.parity(trial.measured_c, trial.predicted_c, "°C", "The balance against the probes")
        with report.figure("Its errors, in the order of the heats") as axes:
            axes.plot(trial.predicted_c - trial.measured_c, ".", markersize=3, alpha=0.6)
            axes.set(xlabel="Heat", ylabel="Predicted less measured, K")
    report.write(path)
    return "\n".join(verdict)


def _judgement(part: str, trial: Trial) -> str:
    ours, textbook, naive = (trial.scores[row]["mae"] for row in _ROWS)
    figures = f"MAE {ours:.1f} K (textbook values {textbook:.1f} K, guessing {naive:.1f} K)"
    held = f"{trial.scores['end']['coverage']:.0%} in the 90% interval"
    warning = "" if trial.skilled else " That is no better than guessing: do not act on it."
    return f"{_PARTS[part]}: {figures}, {held}.{warning}"


def _costs(fit: Fit) -> str:
    """The converter's terms are per tonne of hot metal, the ladles' per tonne of steel."""
    tonnes = fit.usual.get("steel_t") or fit.usual["hot_metal_kg"] / 1000
    costs = (
        f"{tonnes / fit.coefficients[name]:.1f} {unit}"
        + " (not measured)" * (name not in fit.measured)
        for name, unit in _COSTS.items()
        if name in fit.coefficients
    )
    return f"For a usual heat, 1 K takes {', or '.join(costs)}."


def _row(name: str, known: Coefficient, fit: Fit) -> list[str]:
    value = fit.coefficients[name]
    source = "the records" if name in fit.measured else "partly the textbook"
    return [
        known.meaning,
        f"{value:.2f}",
        f"{known.textbook:.2f}",
        f"{known.low:g} to {known.high:g}",
        known.unit,
        "held at a bound" if known.is_at_bound(value) else source,
    ]
