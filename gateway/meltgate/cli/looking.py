"""`status` and `watch`."""

import json
import sys
import time
from pathlib import Path

import click

from meltgate.cli.settings_option import config_option, state_of
from meltgate.service.control_client import NoAnswer, NotRunning, request


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print everything, for a script.")
@config_option
def status(as_json: bool, config: Path) -> None:
    """Show a running gateway's heats, faults and models. Exits with 1 if it is not healthy."""
    from rich.console import Console

    from meltgate.cli.terminal import full_view

    state = request(state_of(config), "status")
    if as_json:
        click.echo(json.dumps(state, indent=1))
    else:
        Console().print(full_view(state))
    sys.exit(0 if state["healthy"] else 1)


@click.command()
@config_option
def watch(config: Path) -> None:
    """Keep the status on the screen until Ctrl-C."""
    from rich.live import Live

    from meltgate.cli.terminal import full_view, plain

    state = state_of(config)
    with Live(full_view(request(state, "status")), auto_refresh=False, screen=True) as screen:
        try:
            while True:
                time.sleep(1)
                try:
                    screen.update(full_view(request(state, "status")), refresh=True)
                except (NotRunning, NoAnswer, OSError) as error:
                    screen.update(plain(error, "red"), refresh=True)
        except KeyboardInterrupt:
            pass
