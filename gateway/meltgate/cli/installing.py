"""`install`, `backup`, `restore` and `repair`."""

import json
import sys
from pathlib import Path

import click

from meltgate.cli.settings_option import TEMPLATES, config_option, state_of
from meltgate.system.files import write_whole

_FILES = {
    "meltgate.service": "etc/systemd/system/meltgate.service",
    "meltgate.sysusers": "etc/sysusers.d/meltgate.conf",
    "meltgate.tmpfiles": "etc/tmpfiles.d/meltgate.conf",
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
    """Write the systemd unit, its user and folder, the udev rule and any missing settings."""
    program = Path(sys.executable).with_name("meltgate")
    quoted = json.dumps(str(program), ensure_ascii=False).replace("%", "%%")
    for name, place in _FILES.items():
        path, text = root / place, (TEMPLATES / name).read_text(encoding="utf-8")
        if name.endswith(".toml") and path.exists():
            click.echo(f"Kept {path}")
            continue
        text = text.replace("/opt/meltgate/bin/meltgate", quoted)
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
            path.parent.chmod(0o755)  # Root's umask may shut out the service's user.
        text = text.replace('state = "state"', 'state = "/var/lib/meltgate"')
        write_whole(path, text.encode(), mode=0o644)
        click.echo(f"Wrote {path}")
    for needed in (program, Path(sys.executable).resolve()):
        if needed.is_relative_to("/home") or needed.is_relative_to("/root"):
            click.echo(f"The service cannot read {needed}: install outside the home folders.")
    click.echo(
        "Next, run\n"
        "  systemd-sysusers && systemd-tmpfiles --create meltgate.conf && systemctl daemon-reload\n"
        "  udevadm control --reload && udevadm trigger --subsystem-match=usb\n"
        "Then wire your tags in the settings, and run\n"
        "  meltgate check --connect && systemctl enable --now meltgate"
    )


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
@config_option
def backup(archive: Path, config: Path) -> None:
    """Pack the settings, journal, models and certificates into a zip file."""
    from meltgate.maintenance.backup import back_up

    back_up(config, state_of(config), archive)
    click.echo(f"Wrote {archive}. It holds the gateway's private key: keep it safe.")


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(archive: Path, config: Path) -> None:
    """Unpack a backup onto this computer, before the gateway first runs."""
    from meltgate.maintenance import restore

    click.echo(restore.restore(archive, config))


@click.command()
@click.option(
    "--backup",
    "archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also add the heats, results and actions that only this backup holds.",
)
@config_option
def repair(archive: Path | None, config: Path) -> None:
    """Check a stopped gateway's journal. If it is damaged, save what it holds into a new one."""
    from contextlib import nullcontext

    from meltgate.journal import repair, require_journal
    from meltgate.maintenance.restore import journal_in
    from meltgate.settings import load_settings

    settings = load_settings(config)
    require_journal(settings.state)
    with journal_in(archive, settings.state) if archive else nullcontext() as backup:
        click.echo(repair.repair(settings, backup))
