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
    help="How far back events.csv and served.csv go. Heat tables hold every labelled heat.",
)
@click.option("--sound-only", is_flag=True, help="Leave out heats whose inputs were in doubt.")
@config_option
def export(out: Path, days: float, sound_only: bool, config: Path) -> None:
    """Write the journal as heat tables and an event log to train on, and what was served."""
    from meltgate.records import exchange
    from meltgate.settings import load_settings

    for line in exchange.export(load_settings(config), out, days, not sound_only):
        click.echo(line)
