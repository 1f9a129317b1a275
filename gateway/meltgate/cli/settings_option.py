"""The option by which a command finds a gateway's settings."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    default="/etc/meltgate/meltgate.toml",
    show_default=True,
    envvar="MELTGATE_CONFIG",
    help="The gateway's settings file.",
)


def state_of(config: Path) -> Path:
    from meltgate.settings import load_settings

    return load_settings(config).state
