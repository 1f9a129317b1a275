"""`run`."""

from pathlib import Path

import click

from meltgate.cli.settings_option import config_option


@click.command()
@config_option
@click.option("--verbose", is_flag=True, help="Log each failed attempt, with its traceback.")
def run(config: Path, verbose: bool) -> None:
    """Run the gateway."""
    from meltgate.cli.serve import serve
    from meltgate.service.gateway import Gateway
    from meltgate.settings import load_settings
    from meltgate.system.logs import start_logging

    start_logging(verbose=verbose)
    serve(Gateway(load_settings(config)), config)
