"""`init` and `check`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from meltgate.cli.settings_option import TEMPLATES, config_option
from meltgate.errors import UserError
from meltgate.system.files import write_whole

if TYPE_CHECKING:
    from meltgate.api import Finding
    from meltgate.service.gateway import Gateway


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="meltgate.toml")
def init(file: Path) -> None:
    """Write a commented settings file to start from."""
    if file.exists():
        raise UserError(f"{file} exists already: name another file")
    write_whole(file, (TEMPLATES / "meltgate.toml").read_bytes())
    click.echo(f"Wrote {file}. Find your tags with `meltgate browse URL`, paste them in, then run")
    click.echo(f"  meltgate check --connect --config {file}")


@click.command()
@config_option
@click.option(
    "--connect", is_flag=True, help="Also read each tag and device, and judge the values."
)
def check(config: Path, connect: bool) -> None:
    """Check the settings, the bundles and their wiring."""
    import asyncio

    from meltgate.maintenance.checkup import wiring
    from meltgate.service.gateway import Gateway
    from meltgate.settings import load_settings
    from meltgate.system.credentials import credentials_from
    from meltgate.system.logs import start_logging
    from meltgate.system.ownership import handing_back

    start_logging()
    settings = load_settings(config)
    with credentials_from(settings.folder), handing_back(settings.state):
        gateway = Gateway(settings)
        findings = list(wiring(gateway.active_models.models.site(), gateway.sources))
        if connect:
            findings += _connect(gateway)
        for name, source in gateway.sources.items():
            found = asyncio.run(source.findings())
            findings += (each._replace(text=f"source {name}: {each.text}") for each in found)
    for finding in findings:
        if not finding.fatal:
            click.echo(f"Note: {finding.text}")
    if faults := [finding.text for finding in findings if finding.fatal]:
        raise UserError("\n".join(faults))
    click.echo(f"{config} is sound, and gives {len(gateway.outputs)} tags.")


def _connect(gateway: "Gateway") -> Iterator["Finding"]:
    import asyncio

    from rich.console import Console

    from meltgate.api import Cause, Finding, Frame
    from meltgate.cli.terminal import plain, table
    from meltgate.maintenance.checkup import doubt, left_running, sample, unheard, unit_of
    from meltgate.service.sources import described

    site = gateway.active_models.models.site()
    for name, source in gateway.sources.items():
        try:
            items = asyncio.run(sample(source, gateway.clock))
        except Exception as error:
            yield Finding(f"the source {name} cannot be read: {described(error)}", fatal=True)
            continue
        rows = table("Station", "Signal", "Value", "Unit", "Status", "Age", "Remark")
        for item in items:
            age = f"{max(0, gateway.clock.now() - item.time):.0f} s"
            if isinstance(item, Frame):
                peak, state = (
                    f"peak {item.counts.max():.0f}",
                    "saturated" if item.saturated else "good",
                )
                rows.add_row(plain(item.station), "frame", peak, "counts", state, age)
                continue
            if odd := doubt(item, site):
                yield Finding(f"{item.station} {item.signal} is {item.value!r}, but {odd}", True)
            elif item.verdict.bad:
                yield Finding(item.verdict.reason, item.verdict.cause is not Cause.MISSING_INPUT)
            value = f"{item.value:.10g}" if isinstance(item.value, float) else item.value or ""
            remark = "implausible" if odd else item.verdict.reason
            cells = (
                item.station,
                item.signal,
                value,
                unit_of(item, site),
                item.verdict.quality,
                age,
                remark,
            )
            rows.add_row(*map(plain, cells))
        Console().print(rows)
        yield from unheard(source, items)
        yield from left_running(items)
