"""A station's latest frame, with the baseline and colour that a plugin finds in it."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meltgate.service.gateway import Gateway
from meltgate.web.viewer import Viewer

_POINTS = 900


def view(gateway: Gateway, viewer: Viewer, station: str) -> dict[str, Any] | None:
    if station not in gateway.engine_thread.last_frames:
        return None
    frame, came = gateway.engine_thread.last_frames[station]
    baseline, colour = viewer.look(frame)
    return {
        "age_s": time.monotonic() - came,
        "exposure_s": frame.exposure_s,
        "saturated": bool(frame.saturated),
        "wavelengths_nm": _binned(frame.wavelengths_nm),
        "counts": _binned(frame.counts),
        "baseline": _binned(baseline),
        "colour": colour,
    }


def _binned(values: ArrayLike) -> list[float | None]:
    series = np.asarray(values, dtype=float)
    width = max(1, len(series) // _POINTS)
    means = series[: len(series) // width * width].reshape(-1, width).mean(axis=1)
    return [mean if math.isfinite(mean) else None for mean in means.round(2).tolist()]
