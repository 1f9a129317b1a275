"""The picture of a what-if."""

from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meltgate.api import UserError
from meltgate.learning.report import BLUE, GREY, ORANGE
from meltgate_plugins.bath.offline.sweep import Correlation, Sweep, doubts


def draw(sweep: Sweep, correlation: Correlation | None, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"{path} is no kind of picture that we write: end it in .png, .svg or .pdf")
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    journey, effect = figure.subplots(1, 2)
    _journey(journey, sweep)
    _effect(effect, sweep, correlation)
    for axes in (journey, effect):
        axes.spines[["top", "right"]].set_visible(False)
        axes.ticklabel_format(axis="y", useOffset=False)
    if uncertain := doubts(sweep):
        figure.supxlabel(uncertain[0], color=ORANGE, fontsize=9)
    figure.savefig(path, dpi=120)


def _journey(axes: Axes, sweep: Sweep) -> None:
    planned = sweep.answers[sweep.amounts.index(0)]
    places = range(len(planned.stations))
    axes.fill_between(places, planned.low_c, planned.high_c, color=GREY, alpha=0.15, linewidth=0)
    for n, (amount, answer) in enumerate(zip(sweep.amounts, sweep.answers, strict=True)):
        colour = colormaps["viridis"](0.9 * n / len(sweep.amounts)) if amount else "black"
        label = f"{amount:+g}" if amount else "as planned"
        axes.plot(places, answer.temperature_c, "o-", color=colour, markersize=4, label=label)
    ticks = [f"{name} {'arrival' if name == 'Caster' else 'end'}" for name in planned.stations]
    axes.set_xticks(places, ticks)
    axes.set(ylabel="Steel, °C", title="Down the route, with the plan's 90% interval")
    axes.legend(title=sweep.signal, frameon=False, fontsize=8)


def _effect(axes: Axes, sweep: Sweep, correlation: Correlation | None) -> None:
    axes.axhline(0, color=GREY, linewidth=0.8)
    changes_k = [answer.change_k[-1] for answer in sweep.answers]
    axes.plot(sweep.amounts, changes_k, "o-", color=BLUE, label="Heat balance: the effect")
    if correlation:
        label = f"{correlation.station} network: a correlation, not an effect"
        axes.plot(sweep.amounts, correlation.change_k, "s--", color=ORANGE, label=label)
    axes.set(xlabel=f"Change in {sweep.signal}", ylabel="Change, K", title="With all else the same")
    axes.locator_params(axis="x", nbins=6)
    axes.legend(frameon=False)
