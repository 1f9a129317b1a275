"""`import`."""

from pathlib import Path
from typing import Any

import click

from meltgate.cli.options import table_options
from meltgate.cli.settings_option import config_option
from meltgate.service.control_client import NotRunning, request


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--station", default="", help="The station, for rows that name none.")
@config_option
@table_options
def import_results(file: Path, station: str, config: Path, options: Any) -> None:
    """Add late or corrected lab results to the journal, by heat."""
    from meltgate.records.lab_file import read_results
    from meltgate.records.lab_results import import_while_stopped
    from meltgate.settings import load_settings

    settings, results = load_settings(config), read_results(file, options, station)
    try:
        click.echo(request(settings.state, "add_results", results=results))
    except NotRunning:
        click.echo(import_while_stopped(settings, results))
