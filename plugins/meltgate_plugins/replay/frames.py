"""Any Frames input, heat by heat: recordings, a table, or Ocean Optics text."""

from collections.abc import Iterator
from pathlib import Path

from meltgate.api import UserError
from meltgate.tables import TableOptions
from meltgate_plugins.replay.blow import Blow
from meltgate_plugins.replay.frame_table import read_frame_table
from meltgate_plugins.replay.lab import LabResults
from meltgate_plugins.replay.ocean import is_ocean, read_ocean
from meltgate_plugins.replay.recording import SUFFIX, read_recording, recordings_in
from meltgate_plugins.replay.unrecorded import BETWEEN_HEATS_S

_EXPORTS = (".txt", ".csv", ".tsv", ".xlsx", ".jaz", ".jazirrad", ".scope")


def read_blows(
    path: Path, options: TableOptions | None = None, lab: Path | None = None
) -> Iterator[Blow]:
    """The heats in a file or a folder. Only one recording or table is in memory at a time.

    `lab` is a file of results by heat, which add to the labels and overrule them.
    """
    options = options or TableOptions()
    # Only how dates are written is likely to hold for both files.
    dates = TableOptions(date_format=options.date_format, timezone=options.timezone)
    results = LabResults(lab, dates) if lab else None
    start = None
    for file in _files(path, lab):
        for blow in _read(file, options, start or 0.0):
            start = float(blow.times[-1]) + BETWEEN_HEATS_S
            yield results.label(blow) if results else blow
    if start is None:
        raise UserError(
            f"{path} holds no frames: give recordings that span a blow, a table of spectra, "
            "or a spectrometer's text export"
        )
    if results:
        results.require_use()


def count_blows(path: Path) -> int | None:
    """The most that `read_blows` will give, if that is known without reading them."""
    files = _files(path)
    return len(files) if all(file.suffix == SUFFIX for file in files) else None


def _files(path: Path, lab: Path | None = None) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist: give a file of frames, or a folder of them")
    return recordings_in(path) or [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in _EXPORTS and not (lab and file.samefile(lab))
    ]


def _read(file: Path, options: TableOptions, start: float) -> Iterator[Blow]:
    try:
        if file.suffix == SUFFIX:
            yield from filter(None, [read_recording(file)])
        elif is_ocean(file):
            yield read_ocean(file, options, start)
        else:
            yield from read_frame_table(file, options, start)
    except OSError as error:
        raise UserError(f"{file} can't be read: {error.strerror}") from error
