"""Blows from files that hold frames but no record of the stay: tables and exported spectra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from meltgate.api import PHASE, Kind, Phase, Reading, UserError
from meltgate_plugins.replay.blow import QUANTITIES, UNNAMED_STATION, Blow, Known, Series, arrival

BETWEEN_HEATS_S = 1800.0
"""How far apart heats are placed when their files give no dates."""
_LOWEST_CEILING = 4000
"""No spectrometer saturates below the full scale of a 12-bit converter."""
_CEILING_PIXELS = 5
_MOST_PROBES = 8
"""A heat with more labels than this was labelled by interpolation, not by as many probes."""
_MOMENT_S = 0.001


def bare_blow(
    path: Path,
    heat: str,
    wavelengths_nm: Series,
    times: Series,
    counts: ArrayLike,
    exposures_s: ArrayLike = 1.0,
    labels: Mapping[str, Series] | None = None,
    signals: Sequence[Known] = (),
) -> Blow:
    """A blow that lasts from the first frame to the last, with its labels as its probes."""
    if (falls := np.flatnonzero(np.diff(wavelengths_nm) <= 0)).size:
        was, then = wavelengths_nm[falls[0] : falls[0] + 2]
        raise UserError(f"{path}: the wavelengths must rise, but {then:g} follows {was:g}")
    if (np.diff(times) < 0).any():
        raise UserError(f"{path}: its frames are not in time order. Sort them")
    labels = {q: (labels or {}).get(q, np.full(len(times), np.nan)) for q in QUANTITIES}
    first, over = float(times[0]), float(times[-1]) + _MOMENT_S

    def entered(at: float, phase: Phase) -> Known:
        return Known(at, Reading(UNNAMED_STATION, PHASE, phase.value, at, heat=heat))

    during = [*signals, entered(over, Phase.FINISHED), *_probes(heat, times, labels)]
    readings = [
        arrival(UNNAMED_STATION, heat, first),
        entered(first, Phase.BLOWING),
        *sorted(during, key=lambda each: each.at),
        entered(over + 2 * _MOMENT_S, Phase.IDLE),
    ]
    frames = np.asarray(counts, np.float32)
    # These files have no flag, but a clipped peak is flat, and noise leaves no other peak so.
    peaks = frames.max(axis=1, keepdims=True)
    saturated = ((frames == peaks) & (peaks >= _LOWEST_CEILING)).sum(axis=1) >= _CEILING_PIXELS
    exposures = np.broadcast_to(np.asarray(exposures_s, float), times.shape)
    return Blow(
        UNNAMED_STATION, heat, wavelengths_nm, times, frames, exposures, saturated, readings, labels
    )


def _probes(heat: str, times: Series, labels: Mapping[str, Series]) -> list[Known]:
    """Each comes in just after its frame, so that no prediction sees its own measurement."""
    probes, last = [], len(times) - 1
    for quantity, values in labels.items():
        frames = np.flatnonzero(np.isfinite(values))
        for frame in frames if len(frames) <= _MOST_PROBES else frames[frames == last]:
            role, delay = ("end", 2) if frame == last else ("probe", 1)
            at, value = float(times[frame]) + delay * _MOMENT_S, float(values[frame])
            probe = Reading(UNNAMED_STATION, f"{role}_{quantity}", value, at, Kind.EVENT, heat=heat)
            probes.append(Known(at, probe))
    return probes
