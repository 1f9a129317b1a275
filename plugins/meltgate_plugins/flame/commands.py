"""`meltgate train flame` and `meltgate spectrum`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meltgate.cli.options import table_options
from meltgate.cli.training import network_options, out_option

if TYPE_CHECKING:
    from meltgate.tables import TableOptions

_INPUT = click.Path(exists=True, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("flame")
@click.argument("frames", type=_INPUT)
@out_option
@click.option("--lab", type=_INPUT, help="A table of results by heat, to label the frames with.")
@click.option(
    "--published-channels",
    is_flag=True,
    help="With --method paper: its own eight channels, in place of a search.",
)
@click.option(
    "--origin",
    type=click.Choice(["plant", "simulated"]),
    help="A simulated model is Good only in the demo.  [default: what the recordings say]",
)
@network_options
@table_options
def train(
    frames: Path, out: Path, lab: Path | None, options: "TableOptions", **choices: Any
) -> None:
    """Learn the converter's temperature and carbon from its flame.

    FRAMES is a folder of the gateway's recordings, a table of spectra, or spectrometer exports.
    """
    from meltgate_plugins.flame.training.trainer import Recipe, train_on
    from meltgate_plugins.replay.frames import count_blows, read_blows

    recipe = Recipe(**choices, table=options.model_dump(mode="json"))
    click.echo(train_on(read_blows(frames, options, lab), out, recipe, count_blows(frames)))


@click.command()
@click.argument("file", type=_INPUT)
@click.option("--out", type=_FILE, required=True, help="The CSV file to write.")
@click.option(
    "--plot",
    type=_FILE,
    is_flag=False,
    flag_value="-",
    help="Also draw it, in this file.  [default: the CSV's name with .png]",
)
@table_options
def spectrum(file: Path, out: Path, plot: Path | None, options: "TableOptions") -> None:
    """Write a spectrometer file's first frame and its BEADS baseline as CSV."""
    from meltgate_plugins.flame.spectrum import write_spectrum

    if out.exists() and out.samefile(file):
        raise click.BadParameter("that would overwrite the spectrum", param_hint="--out")
    write_spectrum(file, out, out.with_suffix(".png") if plot == Path("-") else plot, options)
