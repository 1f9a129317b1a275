"""`meltgate simulate` and `meltgate demo`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from meltgate.cli.options import table_options
from meltgate.errors import UserError

_PORT = click.IntRange(0, 65535)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_SHOP_SPEED = 10.0
_RECORDED_HEATS = 400


def _above_zero(_context: click.Context, _option: click.Parameter, speed: float | None) -> Any:
    if speed is not None and not speed > 0:
        raise click.BadParameter("must be above 0")
    return speed


@click.command()
@click.option("--port", type=_PORT, default=4840, show_default=True, help="The OPC UA port.")
@click.option(
    "--web-port",
    type=_PORT,
    default=0,
    help="The pages' port.  [default: a free one, which --state keeps]",
)
@click.option("--speed", type=float, callback=_above_zero, help="Simulated seconds a second.")
@click.option(
    "--state",
    type=_FOLDER,
    help="Keep the gateway's state in this folder. Each start begins a new journal.",
)
def demo(port: int, web_port: int, speed: float | None, state: Path | None) -> None:
    """Run the gateway on a simulated shop, on loopback."""
    from meltgate_plugins.simulator.demo import run_demo

    run_demo(port, web_port, speed, state)


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--port", type=_PORT, default=4841, show_default=True, help="0 takes any free port.")
@click.option(
    "--speed",
    type=float,
    callback=_above_zero,
    help=f"Simulated seconds a second.  [default: {_SHOP_SPEED:g}; for FILE, as fast as read]",
)
@click.option(
    "--stage",
    type=click.Choice(["bof", "lf", "rh", "caster"]),
    help="The kind of station in FILE.  [default: from the station's name]",
)
@click.option("--station", help="A heat table's station.  [default: BOF1, LF1, RH1 or Caster1]")
@click.option(
    "--settings",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the settings with which `meltgate run` follows this server.",
)
@click.option(
    "--model",
    "models",
    type=_FOLDER,
    multiple=True,
    help="A bundle for those settings to serve. Repeat for more.",
)
@click.option(
    "--manner",
    type=click.Choice(["plain", "s7-1500"]),
    default="plain",
    show_default=True,
    help="Serve a tag for each signal, or a PLC's words, arrays and strobes, read once a second.",
)
@click.option("--write", type=_FOLDER, help="Serve nothing; write heat tables and an event log.")
@click.option(
    "--heats",
    type=click.IntRange(1),
    help=f"How many heats the shop makes.  [default: no end; {_RECORDED_HEATS} with --write]",
)
@click.option("--converters", type=click.IntRange(1, 50), default=1, help="Lines in the shop.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed, the same heats.")
@click.option(
    "--design", type=click.IntRange(0), default=0, help="The same design, the same plant."
)
@click.option(
    "--without",
    type=click.Choice(["sublance", "offgas", "planned-totals"]),
    multiple=True,
    help="What the simulated plant lacks. Repeat for more.",
)
@table_options
def simulate(
    file: Path | None,
    port: int,
    speed: float | None,
    stage: str | None,
    station: str | None,
    settings: Path | None,
    models: tuple[Path, ...],
    manner: str,
    write: Path | None,
    heats: int | None,
    converters: int,
    seed: int,
    design: int,
    without: tuple[str, ...],
    options: Any,
) -> None:
    """Serve simulated heats from a mock Level-2 server, or play back a heat table or event log.

    Play waits for a gateway to subscribe, and ends after the last heat.
    """
    from meltgate_plugins.simulator.plant import Plant

    if write and (file or settings):
        raise UserError("--write only records the simulated shop: leave out FILE and --settings")
    if models and not settings:
        raise UserError("--model goes into the gateway's settings: give --settings FILE too")
    if file and heats:
        raise UserError("--heats is for the simulated shop: a file is played to its end")
    if file and (design or without):
        raise UserError("--design and --without describe the simulated shop: leave out FILE")
    if not file and (stage or station):
        raise UserError("--stage and --station describe a file: give FILE, or leave them out")
    build = partial(
        Plant,
        seed,
        design=design,
        converters=converters,
        sublance="sublance" not in without,
        offgas="offgas" not in without,
        planned_totals="planned-totals" not in without,
    )
    if write:
        from meltgate_plugins.simulator.records import write_records

        write.mkdir(parents=True, exist_ok=True)
        for path in write_records(build(heats=heats or _RECORDED_HEATS), write):
            click.echo(f"Wrote {path}")
        return

    from meltgate_plugins.simulator import playback, serving

    if file:
        played, usual = serving.of_file(file, options, station, stage), float("inf")
    else:
        played, usual = playback.of_plant(build(heats=heats, step_s=1)), _SHOP_SPEED
    serving.serve(played, port, speed or usual, settings, models, manner)
