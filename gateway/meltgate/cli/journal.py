"""`export`."""

from pathlib import Path

import click

from meltgate.cli.settings_option import config_option


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder to write to.",
)
@click.option(
    "--days",
    type=click.FloatRange(min=0),
    default=30,
    show_default=True,
    help="How far back the event log goes. Heat tables hold every labelled heat.",
)
@config_option
def export(out: Path, days: float, config: Path) -> None:
    """Write the journal as heat tables and an event log to train on."""
    from meltgate.records import exchange
    from meltgate.settings import load_settings

    for line in exchange.export(load_settings(config), out, days):
        click.echo(line)
