"""`meltgate train balance` and `meltgate what-if`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from meltgate.cli.options import table_options
from meltgate.cli.training import origin_option, out_option

if TYPE_CHECKING:
    from meltgate.tables import TableOptions

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_STAGES = ("bof", "lf", "rh", "caster")


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in given]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter(f"write each as {option.metavar}")
    return {name.strip(): value.strip() for name, _, value in pairs}


@click.command("balance")
@click.argument("records", type=_FILE)
@click.option(
    "--stage",
    type=click.Choice(_STAGES[:3]),
    help="Needed for a heat table. Without it, an event log gives OUT/bof, OUT/lf and OUT/rh.",
)
@out_option
@origin_option
@click.option("--steel-t", type=click.FloatRange(1, 1000), help="For heats with no steel_t.")
@click.option(
    "--station",
    "stations",
    metavar="NAME=STAGE",
    multiple=True,
    callback=_pairs,
    help="The stage of a station in an event log.  [default: told by signals and names]",
)
@table_options
def train(
    records: Path,
    stage: str | None,
    out: Path,
    origin: Literal["plant", "simulated"],
    steel_t: float | None,
    stations: dict[str, str],
    options: "TableOptions",
) -> None:
    """Fit the heat balance to a heat table or an event log."""
    from meltgate.api import Stage
    from meltgate.bundles import write_bundle
    from meltgate_plugins.ladle import training
    from meltgate_plugins.ladle.report import write_report

    if not set(stations.values()) <= set(_STAGES):
        raise click.BadParameter(f"a stage is one of {', '.join(_STAGES)}", param_hint="--station")
    named = {name: Stage(kind) for name, kind in stations.items()}
    recipe = training.Recipe(options, named, steel_t, origin)
    found = training.train(records, Stage(stage) if stage else None, recipe)
    for kind, (bundle, trials, notes) in found.items():
        folder = out if stage else out / kind
        write_bundle(bundle, folder)
        click.echo(f"Wrote {bundle.id}, fitted to {bundle.card.heats:,} heats, to {folder}")
        scored_on = "the last quarter of the heats, by a fit to the others"
        click.echo(write_report(bundle, trials, scored_on, notes, folder / "report.html") + "\n")


@click.command("what-if")
@click.argument("change", metavar="SIGNAL")
@click.option(
    "--by",
    "amounts",
    type=float,
    multiple=True,
    help="How much more; negative for less. Repeat for more.  [default: a range to suit]",
)
@click.option(
    "--route",
    default="bof,lf,rh,caster",
    show_default=True,
    help="The stages, from the one at which the heat has just arrived.",
)
@click.option(
    "--set",
    "values",
    metavar="SIGNAL=VALUE",
    multiple=True,
    callback=_pairs,
    help="Describe the heat, as in steel_t=114 or planned_lf_min=45.  [default: a usual heat]",
)
@click.option("--model", "models", type=_FOLDER, multiple=True, help="A stage's balance bundle.")
@click.option("--network", type=_FOLDER, help="An endpoint bundle, to draw its sweep beside.")
@click.option("--plot", type=_FILE, help="The picture to write: .png, .svg or .pdf.")
def what_if(
    change: str,
    amounts: tuple[float, ...],
    route: str,
    values: dict[str, str],
    models: tuple[Path, ...],
    network: Path | None,
    plot: Path | None,
) -> None:
    """Show what a change does to a heat, down to the caster.

    SIGNAL is scrap_kg, hot_metal_kg, energy_kwh, alloy_kg, coolant_kg, aluminium_kg or delay_min.
    """
    from meltgate.bundles import load_bundle
    from meltgate_plugins.ladle import sweep

    scenario = sweep.Scenario(route, values, [load_bundle(folder) for folder in models])
    swept = scenario.sweep(change, amounts)
    beside = scenario.correlation(load_bundle(network), swept) if network else None
    click.echo(sweep.as_text(swept, beside))
    if plot:
        from meltgate_plugins.ladle.plot import draw

        draw(swept, beside, plot)
