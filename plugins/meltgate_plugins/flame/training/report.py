"""The report on a flame model: what both methods have to say."""

from collections.abc import Sequence

import numpy as np

from meltgate.bundles import Bundle
from meltgate.learning.report import BLUE, GREY, Report, amount, error_unit
from meltgate_plugins.bath.belief import QUANTITIES, Quantity
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.flame.colour import colour
from meltgate_plugins.flame.model import View, network_name
from meltgate_plugins.flame.training.fitted import Outcome
from meltgate_plugins.flame.training.palette import Palette
from meltgate_plugins.flame.training.trials import PERIODS, Trial
from meltgate_plugins.replay.blow import PAPER_GRID_NM

SIMULATED = "These are simulation results: the model has seen no real flame."
_OCCASIONS = {
    View.BOTH.value: "Last three minutes: flame and Level 2",
    View.FLAME.value: "Last three minutes: flame alone",
    View.LEVEL2.value: "Last three minutes: Level 2 alone",
    "naive": "Last three minutes: guessing from the time blown",
    **{period: f"{period.capitalize()} in the blow" for period in PERIODS},
}
_MOST_POINTS = 3000


def training_report(bundle: Bundle, outcome: Outcome, palette: Palette) -> tuple[list[str], Report]:
    """The verdict, and the page that opens with it."""
    card, details = bundle.card, outcome.final.details
    best = next(iter(details.views))
    skilled = {q: any(details.outputs[network_name(best, q)].skilled) for q in QUANTITIES}
    verdict = [
        _sentence(quantity, target.scores[best], target.scores["naive"], skilled[quantity])
        for quantity, target in zip(QUANTITIES, card.targets, strict=True)
    ]
    verdict.append(
        f"Scored on the last {len(outcome.held_out)} of {card.heats} heats by a model fitted "
        "without them, and with no help from their probes."
    )
    verdict += [SIMULATED] if card.origin == "simulated" else []
    sound = all(skilled.values()) and card.origin == "plant"
    title = "Flame model" + (": the paper's method" if card.method == "paper" else "")
    page = Report(title, verdict, "good" if sound else "uncertain")
    for quantity, target in zip(QUANTITIES, card.targets, strict=True):
        page.heading(quantity.word)
        rows = {_OCCASIONS[key]: found for key, found in target.scores.items() if found["count"]}
        moved = amount(target.quantisation_error, quantity.unit)
        page.scores(rows, quantity.unit, f"Against the labels. Quantisation adds at most {moved}.")
        add_errors(page, quantity, outcome.trials[network_name(best, quantity)])
    if details.kinetics:
        _add_kinetics(page, details.kinetics)
    _add_colours(page, palette)
    page.heading("Where it may be trusted")
    page.text(
        f"Estimates are Uncertain before {details.earliest_s:.0f} s of blowing and above "
        f"{details.highest_carbon_pct:.2f}% carbon, where training had no measurements."
    )
    if card.inputs:
        ranges = [(i.name, i.unit, f"{i.low:,.5g}", f"{i.high:,.5g}") for i in card.inputs]
        page.table(["Level-2 signal", "Unit", "Lowest", "Highest"], ranges)
    return verdict, page


def add_errors(page: Report, quantity: Quantity, trial: Trial) -> None:
    shown = np.arange(len(trial.heat)) % (len(trial.heat) // _MOST_POINTS + 1) == 0
    trial, late = trial.where(shown), trial.where(shown).late()
    page.parity(late.measured, late.predicted, quantity.unit, "The last three minutes.")
    with page.figure("Errors through the blow.") as axes:
        axes.axhline(0, color=GREY, linewidth=1)
        axes.plot(
            trial.blown_s, trial.predicted - trial.measured, ".", ms=3, alpha=0.45, color=BLUE
        )
        axes.set(xlabel="Time blown, s", ylabel=f"Error, {error_unit(quantity.unit)}")


def _sentence(
    quantity: Quantity, own: dict[str, float], naive: dict[str, float], skilled: bool
) -> str:
    if not own["count"]:
        return f"{quantity.word}: the last heats have no label to score against."
    errors: Sequence[str] = [amount(found["rmse"], quantity.unit) for found in (own, naive)]
    return (
        f"{quantity.word}: RMSE {errors[0]} over the last three minutes of the blow, "
        f"against {errors[1]} by guessing."
        + ("" if skilled else " That may be luck, so its estimates will be Uncertain.")
    )


def _add_kinetics(page: Report, kinetics: Kinetics) -> None:
    per, size = ("1,000 Nm³", 1000) if kinetics.clock == "oxygen_nm3" else ("minute", 60)
    page.heading("The end of the blow")
    rows = [
        (f"Carbon burnt while there is plenty, % per {per}", f"{size * kinetics.rate_pct:.3f}"),
        ("Carbon below which burning slows, %", f"{kinetics.knee_pct:.3f}"),
        ("Carbon that no blow removes, %", f"{kinetics.floor_pct:.3f}"),
        (f"Warming, K per {per}", f"{size * kinetics.warming_k:.1f}"),
        ("Chill, K per t of coolant", f"{1000 * kinetics.chill_k_per_kg:.1f}"),
    ]
    source = "Fitted to" if kinetics.fitted else "Textbook figures, for want of"
    page.table(["", "Value"], rows, f"{source} heats with two measurements late in the blow.")


def _add_colours(page: Report, palette: Palette) -> None:
    page.heading("The flame")
    colours = {period: colour(PAPER_GRID_NM, light) for period, light in palette.spectra().items()}
    with page.figure("The usual spectrum, drawn in its own colour.", wide=True) as axes:
        for (period, light), style in zip(palette.spectra().items(), (":", "--", "-"), strict=True):
            red, green, blue = colours[period]
            axes.plot(
                PAPER_GRID_NM,
                light,
                style,
                color=(red / 255, green / 255, blue / 255),
                label=f"{period}: RGB {red}, {green}, {blue}",
            )
        axes.set(xlabel="Wavelength, nm", ylabel="Counts")
        axes.legend()
