"""`meltgate backtest`, `replay` and `what-if`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from meltgate.cli.offline import refuse_overwriting
from meltgate.cli.options import table_options

if TYPE_CHECKING:
    from meltgate.tables import TableOptions

FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_out = click.option("--out", type=FILE, required=True, help="The CSV file to write.")
stations_option = click.option(
    "--station",
    "stations",
    metavar="NAME",
    multiple=True,
    help="A station of the model's stage. Repeat for more.  [default: told by signals and names]",
)


def pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    split = [pair.partition("=") for pair in given]
    if not all(name and value for name, _, value in split):
        raise click.BadParameter(f"write each as {option.metavar}")
    return {name.strip(): value.strip() for name, _, value in split}


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("records", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_out
@stations_option
@click.option(
    "--price",
    "prices",
    metavar="SIGNAL=PRICE",
    multiple=True,
    callback=pairs,
    help="What a unit costs, as in energy_kwh=0.12, aluminium_kg=2.5 or probe=9.",
)
@table_options
def backtest(
    model: Path,
    records: Path,
    out: Path,
    stations: tuple[str, ...],
    prices: dict[str, str],
    options: "TableOptions",
) -> None:
    """Write the forecast and the advice at each past decision, and a report beside them.

    RECORDS is a heat table or an event log. MODEL is a bundle or, for a log, the folder
    that `train shop` wrote.
    """
    from meltgate_plugins.bath.offline import backtest

    refuse_overwriting(records, out)
    if out.suffix.lower() == ".html":
        raise click.BadParameter("the report takes that name: end it in .csv", param_hint="--out")
    from meltgate_plugins.bath.offline.savings import prices_of

    costs = prices_of(prices)
    click.echo(backtest.backtest(model, records, out, options, stations, costs))


@click.command()
@click.argument("events", type=FILE)
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    required=True,
    help="A bundle that was trained on an event log.",
)
@_out
@stations_option
@table_options
def replay(
    events: Path, model: Path, out: Path, stations: tuple[str, ...], options: "TableOptions"
) -> None:
    """Write what the gateway would have shown just before each probe of an event log."""
    from meltgate.bundles import load_bundle
    from meltgate.tables import read_events
    from meltgate_plugins.bath.model import details_of
    from meltgate_plugins.bath.offline.kind import write_replay
    from meltgate_plugins.bath.offline.reading import read_log

    refuse_overwriting(events, out)
    bundle = load_bundle(model)
    log = read_events(events, options.over(details_of(bundle).records.table))
    write_replay(*read_log(bundle, log, stations), out)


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
    callback=pairs,
    help="Describe the heat, as in steel_t=114 or planned_lf_min=45.  [default: a usual heat]",
)
@click.option("--model", "models", type=_FOLDER, multiple=True, help="A stage's bundle.")
@click.option("--network", type=_FOLDER, help="A bundle, to draw its network beside.")
@click.option("--plot", type=FILE, help="The picture to write: .png, .svg or .pdf.")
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

    SIGNAL is scrap_kg, hot_metal_kg, hot_metal_si_pct, oxygen_nm3, lime_kg, energy_kwh, alloy_kg,
    coolant_kg, aluminium_kg or delay_min.
    """
    from meltgate.bundles import load_bundle
    from meltgate_plugins.bath.offline import sweep

    scenario = sweep.Scenario(route, values, [load_bundle(folder) for folder in models])
    swept = scenario.sweep(change, amounts)
    beside = scenario.correlation(load_bundle(network), swept) if network else None
    click.echo(sweep.as_text(swept, beside))
    if plot:
        from meltgate_plugins.bath.offline.plot import draw

        draw(swept, beside, plot)
