"""Simulated blows as a plant would have recorded them, with the truth alongside."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from meltgate.api import Arrived, Changed, Departed, Probed, Stay, UserError
from meltgate.engine import Shop
from meltgate_plugins.replay.blow import PAPER_GRID_NM, QUANTITIES, Blow, Known, Series, arrival
from meltgate_plugins.replay.labels import label_frames
from meltgate_plugins.replay.recording import write_recording
from meltgate_plugins.replay.tape import reading_of
from meltgate_plugins.simulator.converter import Bath
from meltgate_plugins.simulator.flame import REFERENCE_EXPOSURE_S, Flame, as_row
from meltgate_plugins.simulator.flame_detector import DARK_COUNTS, FULL_SCALE, Detector
from meltgate_plugins.simulator.plant import Plant

_STATION = "BOF1"
_STEP_S = 2.0
_CHUNK_FRAMES = 64
"""Few enough to stay in the processor's cache."""


@dataclass
class _Watched:
    heat: str
    readings: list[Known]
    baths: list[tuple[float, Bath]] = field(default_factory=list)


def simulate_blows(
    heats: int,
    seed: int = 0,
    wavelengths_nm: Series = PAPER_GRID_NM,
    frame_rate_hz: float = 2.0,
    brightness: float = 1.0,
    plant: Plant | None = None,
) -> Iterator[Blow]:
    """One converter's next heats, seen by one instrument at a fixed exposure.

    `seed` fixes the instrument, the flames and, unless a `plant` is given, the heats.
    """
    if not 0 < frame_rate_hz <= 10:
        raise UserError("simulated blows have above 0 and at most 10 frames a second")
    detector = Detector(seed, wavelengths_nm)
    watched = _watch(plant or Plant(seed, heats=heats, step_s=_STEP_S))
    for number, heat in enumerate(itertools.islice(watched, heats)):
        flame = Flame(seed, number, detector.true_nm)
        times, baths, truth = _while_blowing(heat.baths, frame_rate_hz)
        counts = np.empty((len(times), len(wavelengths_nm)), np.float32)
        for start in range(0, len(times), _CHUNK_FRAMES):
            rows = slice(start, start + _CHUNK_FRAMES)
            light = flame.light(baths[rows], times[rows])
            counts[rows] = detector.expose(light, brightness * REFERENCE_EXPOSURE_S)
        # Fewer pixels than this at the ceiling are a spike or a hot pixel, and not light.
        saturated = (counts >= FULL_SCALE).sum(axis=1) >= 3
        np.rint(np.minimum(counts, FULL_SCALE, out=counts) - DARK_COUNTS, out=counts)
        yield Blow(
            _STATION,
            heat.heat,
            wavelengths_nm,
            times,
            counts,
            np.full(len(times), REFERENCE_EXPOSURE_S),
            saturated,
            heat.readings,
            label_frames(times, heat.readings),
            truth,
            simulated=True,
        )


def write_recordings(folder: Path, blows: Iterable[Blow]) -> list[Path]:
    """Store blows as the recorder would have: marked as simulated, and without their truth."""
    folder.mkdir(parents=True, exist_ok=True)
    return [write_recording(folder, blow) for blow in blows]


def _watch(plant: Plant) -> Iterator[_Watched]:
    """Each heat, once the next has come and gone and so its lab results are in."""
    shop = Shop({_STATION: plant.stations[_STATION]})
    heats: dict[Stay, _Watched] = {}
    for scan in plant.scans():
        events, _ = shop.apply([r for r in scan if r.station in ("", _STATION)])
        for event in events:
            if isinstance(event, Arrived):
                heat, began = event.stay.heat, event.stay.began
                heats[event.stay] = _Watched(heat, [arrival(_STATION, heat, began)])
            elif isinstance(event, Changed | Probed | Departed) and event.stay in heats:
                heats[event.stay].readings.append(Known(shop.now, reading_of(event)))
        if stay := shop.stations[_STATION].stay:
            heats[stay].baths.append((plant.now, plant.bath(_STATION)))
        if len(heats) > 2:
            yield heats.pop(next(iter(heats)))
    yield from heats.values()


def _while_blowing(
    baths: list[tuple[float, Bath]], rate_hz: float
) -> tuple[Series, Series, dict[str, Series]]:
    """The frames' times, and at each the bath as the flame knows it and as it is."""
    scanned = np.array([time for time, _ in baths])
    times = np.arange(scanned[0], scanned[-1], 1 / rate_hz)
    latest = np.searchsorted(scanned, times, side="right") - 1
    blowing = np.array([bath.blowing for _, bath in baths])
    times = times[blowing[latest]]
    # The gas stops with the oxygen, so only scans of the blow itself are drawn between.
    rows = np.array([as_row(bath) for _, bath in baths])[blowing]
    seen = np.array([np.interp(times, scanned[blowing], column) for column in rows.T]).T
    truth = {
        quantity: np.interp(times, scanned, [getattr(bath, quantity) for _, bath in baths])
        for quantity in QUANTITIES
    }
    return times, seen, truth
