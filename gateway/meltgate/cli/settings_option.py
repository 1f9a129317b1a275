"""Where commands find a gateway's settings, and the files to start from."""

from pathlib import Path

import click

TEMPLATES = Path(__file__).parent.parent / "systemd"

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
