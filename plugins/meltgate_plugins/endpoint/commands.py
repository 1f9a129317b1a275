"""`meltgate train endpoint`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meltgate.cli.options import table_options
from meltgate.cli.training import network_options, origin_option, out_option

if TYPE_CHECKING:
    from meltgate.tables import TableOptions


@click.command("endpoint")
@click.argument("heats", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--stage",
    type=click.Choice(["bof", "lf", "rh"], case_sensitive=False),
    required=True,
    help="Converter, ladle furnace or degasser.",
)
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
    help="Inputs known only when it ends.  [default: amounts, such as energy_kwh]",
)
@origin_option
@network_options
@table_options
def train(
    heats: Path,
    out: Path,
    stage: str,
    temperature: str | None,
    carbon: str | None,
    options: "TableOptions",
    **choices: Any,
) -> None:
    """Learn a stage's end temperature, and a converter's end carbon, from a table of HEATS."""
    from meltgate.api import Stage, UserError
    from meltgate_plugins.endpoint import training
    from meltgate_plugins.endpoint.quantities import CARBON, TEMPERATURE

    if carbon and stage != Stage.BOF:
        raise UserError("only a converter's carbon is forecast: leave out --carbon")
    named = ((temperature, TEMPERATURE), (carbon, CARBON))
    renames = {column: quantity.name for column, quantity in named if column}
    options = options.model_copy(update={"rename": options.rename | renames})
    click.echo(training.train(heats, out, training.Recipe(Stage(stage), **choices), options))
    click.echo(f"\nThe bundle is {out}, and its report {out / 'report.html'}")
