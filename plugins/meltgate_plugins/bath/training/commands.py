"""`meltgate train endpoint`, `tracker`, `balance` and `shop`: four doors to the one trainer."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meltgate.cli.options import table_options
from meltgate.cli.training import network_options, origin_option, out_option
from meltgate.learning import FEWEST_HEATS
from meltgate_plugins.bath.offline.commands import FILE, pairs, stations_option

if TYPE_CHECKING:
    from meltgate.tables import TableOptions

_Command = Callable[..., Any]
_FEWEST_FOR_TRACKER, _FEWEST_FOR_BALANCE = 20, 40
_steel_t = click.option(
    "--steel-t", type=click.FloatRange(1, 1000), help="For heats with no steel_t."
)
_stages = click.option(
    "--station",
    "stations",
    metavar="NAME=STAGE",
    multiple=True,
    callback=pairs,
    help="The stage of a station.  [default: told by signals and names]",
)


def _stage(
    choices: list[str], meaning: str, required: bool = True
) -> Callable[[_Command], _Command]:
    choice = click.Choice(choices, case_sensitive=False)
    return click.option("--stage", type=choice, required=required, help=meaning)


@click.command()
@click.argument("heats", type=FILE)
@_stage(["bof", "lf", "rh"], "Converter, ladle furnace or degasser.")
@out_option
@click.option("--temperature", metavar="COLUMN", help="The final probe, if not end_temperature_c.")
@click.option("--carbon", metavar="COLUMN", help="The final carbon, if not end_carbon_pct.")
@click.option(
    "--at-start",
    metavar="COLUMNS",
    multiple=True,
    help="Inputs known when the stage starts: names or patterns (*), between commas.",
)
@click.option(
    "--at-end",
    metavar="COLUMNS",
    multiple=True,
    help="Inputs known only when it ends.  [default: amounts, and any name that is not known]",
)
@click.option(
    "--vessel",
    metavar="COLUMN",
    help="The text that tells several vessels apart.  [default: told by its name]",
)
@_steel_t
@origin_option
@network_options
@table_options
def endpoint(
    heats: Path,
    out: Path,
    stage: str,
    temperature: str | None,
    carbon: str | None,
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn a stage's end point, its heat balance and its advice from a table of HEATS."""
    from meltgate.api import UserError
    from meltgate_plugins.bath.training import jobs

    if carbon and stage != "bof":
        raise UserError("only a converter's carbon is forecast: leave out --carbon")
    named = {temperature: "end_temperature_c", carbon: "end_carbon_pct"}
    renames = {column: signal for column, signal in named.items() if column}
    options = options.model_copy(update={"rename": options.rename | renames})
    click.echo(jobs.Job("endpoint", options, FEWEST_HEATS, **choices).from_table(heats, stage, out))


@click.command()
@click.argument("events", type=FILE)
@_stage(["bof", "lf", "rh", "caster"], "The kind of station to learn.")
@out_option
@_steel_t
@origin_option
@network_options
@stations_option
@table_options
def tracker(
    events: Path,
    stage: str,
    out: Path,
    stations: tuple[str, ...],
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn the balance, end point and temperature between probes from an event log."""
    from meltgate_plugins.bath.training import jobs

    job = jobs.Job("tracker", options, _FEWEST_FOR_TRACKER, **choices)
    click.echo(job.from_log(events, stage, dict.fromkeys(stations, stage), out, only_named=True))


@click.command()
@click.argument("records", type=FILE)
@_stage(
    ["bof", "lf", "rh", "caster"],
    "Needed for a heat table. Without it, an event log gives a folder in OUT for each.",
    False,
)
@out_option
@origin_option
@_steel_t
@_stages
@table_options
def balance(
    records: Path,
    stage: str | None,
    out: Path,
    stations: dict[str, str],
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn from a heat table or an event log, and insist on a heat balance."""
    from meltgate_plugins.bath.offline.records import is_event_log
    from meltgate_plugins.bath.training import jobs

    job = jobs.Job("balance", options, _FEWEST_FOR_BALANCE, **choices)
    if is_event_log(records, options):
        click.echo(job.from_log(records, stage, stations, out))
    elif stage is None:
        raise click.BadParameter("a heat table needs one", param_hint="--stage")
    else:
        click.echo(job.from_table(records, stage, out))


@click.command()
@click.argument("records", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for each station's bundle, settings.toml and report.html.",
)
@_stages
@click.option(
    "--only", metavar="NAME", multiple=True, help="Train just this station. Repeat for more."
)
@origin_option
@table_options
def shop(
    records: Path,
    out: Path,
    stations: dict[str, str],
    only: tuple[str, ...],
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn all that a folder from `export` or `ingest` can teach, for every station."""
    from meltgate_plugins.bath.training import jobs

    click.echo(
        jobs.Job("bath", options, FEWEST_HEATS, **choices).from_folder(records, stations, only, out)
    )
