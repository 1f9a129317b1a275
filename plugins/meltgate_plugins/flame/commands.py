"""`meltgate train flame` and `meltgate spectrum`."""

from pathlib import Path

import click

_INPUT = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("frames", type=_INPUT)
def train(frames: Path) -> None:
    """Learn the bath's temperature and carbon from the converter's flame."""
    raise click.ClickException("not built yet")


@click.command()
@click.argument("file", type=_INPUT)
def spectrum(file: Path) -> None:
    """Write a spectrometer file's first frame and its baseline as CSV."""
    raise click.ClickException("not built yet")
