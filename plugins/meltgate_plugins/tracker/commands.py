"""`meltgate train tracker` and `meltgate replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meltgate.cli.offline import refuse_overwriting
from meltgate.cli.options import table_options
from meltgate.cli.training import network_options, origin_option, out_option

if TYPE_CHECKING:
    from meltgate.tables import EventLog, TableOptions

_events = click.argument("events", type=click.Path(dir_okay=False, path_type=Path))
_stations = click.option(
    "--station",
    "stations",
    metavar="NAME",
    multiple=True,
    help="A station of the model's stage. Repeat for more.  [default: told by signals and names]",
)


@click.command("tracker")
@_events
@click.option("--stage", type=click.Choice(["lf", "rh"], case_sensitive=False), required=True)
@out_option
@origin_option
@network_options
@_stations
@table_options
def train(
    events: Path,
    stage: str,
    out: Path,
    stations: tuple[str, ...],
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn the temperature between probes from an event log."""
    from meltgate.api import Stage
    from meltgate.bundles import write_bundle
    from meltgate.tables import read_events
    from meltgate_plugins.tracker import training
    from meltgate_plugins.tracker.replay import stations_of
    from meltgate_plugins.tracker.report import write_report

    log = read_events(events, options)
    _tell_of_dropped_rows(log)
    recipe = training.Recipe(Stage(stage), stations_of(log, Stage(stage), stations), **choices)
    bundle, trial = training.train(log, recipe, options)
    write_bundle(bundle, out)
    scored_on = "of the last quarter of the heats, fitted without them"
    click.echo(write_report(bundle, trial, scored_on, out / "report.html"))
    click.echo(
        f"Wrote {bundle.id}, fitted to all {bundle.card.heats:,} heats of "
        f"{', '.join(recipe.stations)}, and report.html to {out}"
    )


@click.command()
@_events
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    required=True,
    help="The folder that `meltgate train tracker` wrote.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The CSV file to write.",
)
@_stations
@table_options
def replay(
    events: Path, model: Path, out: Path, stations: tuple[str, ...], options: "TableOptions"
) -> None:
    """Write what the gateway would have shown just before each probe of an event log."""
    from meltgate.bundles import load_bundle
    from meltgate_plugins.tracker.offline import read_log, write_replay

    refuse_overwriting(events, out)
    bundle = load_bundle(model)
    log = read_log(bundle, events, options)
    _tell_of_dropped_rows(log)
    write_replay(bundle, log, out, stations)


def _tell_of_dropped_rows(log: "EventLog") -> None:
    """An addition whose row is left out is one that the heat balance never hears of."""
    if log.dropped:
        line, reason = log.dropped[0]
        said = f"{len(log.dropped):,} rows left out, the first at line {line} ({reason})"
        click.echo(f"{log.path}: {said}", err=True)
