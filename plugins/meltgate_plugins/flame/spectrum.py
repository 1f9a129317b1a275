"""A spectrometer file's first frame, with its baseline."""

from pathlib import Path

import numpy as np

from meltgate.api import UserError
from meltgate.tables import TableOptions, write_table
from meltgate_plugins.flame.beads import beads
from meltgate_plugins.replay.frames import read_blows


def write_spectrum(file: Path, out: Path, plot: Path | None, options: TableOptions) -> None:
    blow = next(read_blows(file, options))
    # The shortest decimal that gives each stored value is the one that the file held.
    wavelengths_nm, intensity = blow.wavelengths_nm, blow.counts[0].astype(str).astype(float)
    known = np.isfinite(intensity)
    if not known.any():
        raise UserError(f"{file}: its first frame is empty. Remove that row")
    baseline = beads(np.interp(wavelengths_nm, wavelengths_nm[known], intensity[known]))
    rounded = [float(f"{value:.7g}") for value in baseline]
    rows = zip(wavelengths_nm.round(6), intensity, rounded, strict=True)
    write_table(out, ["wavelength_nm", "intensity", "baseline"], rows)
    if plot is not None:
        from matplotlib.figure import Figure

        from meltgate_plugins.flame.paper.plots import draw_baseline

        figure = Figure(figsize=(9.6, 4), layout="tight")
        draw_baseline(figure.add_subplot(), wavelengths_nm, intensity, baseline)
        try:
            figure.savefig(plot, dpi=120)
        except ValueError as error:
            raise UserError(f"--plot {plot}: name a .png, .svg or .pdf file") from error
