"""`install`, `backup` and `restore`."""

import json
import sys
from pathlib import Path

import click

from meltgate.cli.settings_option import TEMPLATES, config_option

_FILES = {
    "meltgate.service": "etc/systemd/system/meltgate.service",
    "meltgate.sysusers": "etc/sysusers.d/meltgate.conf",
    "60-meltgate-spectrometer.rules": "etc/udev/rules.d/60-meltgate-spectrometer.rules",
    "meltgate.toml": "etc/meltgate/meltgate.toml",
}


@click.command()
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    default="/",
    help="Write under this folder instead, to look first.",
)
def install(root: Path) -> None:
    """Write the systemd unit, its user, the udev rule and, if there are none, settings."""
    program = Path(sys.executable).with_name("meltgate")
    quoted = json.dumps(str(program), ensure_ascii=False).replace("%", "%%")
    for name, place in _FILES.items():
        path, text = root / place, (TEMPLATES / name).read_text(encoding="utf-8")
        if name.endswith(".toml") and path.exists():
            click.echo(f"Kept {path}")
            continue
        text = text.replace("/opt/meltgate/bin/meltgate", quoted)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace('state = "state"', 'state = "/var/lib/meltgate"'), "utf-8")
        click.echo(f"Wrote {path}")
    for needed in (program, Path(sys.executable).resolve()):
        if needed.is_relative_to("/home") or needed.is_relative_to("/root"):
            click.echo(f"The service cannot read {needed}: install outside the home folders.")
    click.echo(
        "Next: systemd-sysusers && udevadm control --reload\n"
        "Then wire your tags in the settings, and run\n"
        "  meltgate check --connect && systemctl enable --now meltgate"
    )


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
@config_option
def backup(archive: Path, config: Path) -> None:
    """Pack the settings, journal, models and certificates into a zip file."""
    from meltgate.maintenance.backup import back_up

    back_up(config, archive)
    click.echo(f"Wrote {archive}. It holds the gateway's private key: keep it safe.")


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(archive: Path, config: Path) -> None:
    """Unpack a backup onto this computer, before the gateway first runs."""
    from meltgate.maintenance import backup

    click.echo(f"Restored {backup.restore(archive, config)}")
