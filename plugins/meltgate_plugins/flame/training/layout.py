"""What a card records of the heats that it was fitted to, whatever the method."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meltgate_plugins.bath.belief import CARBON
from meltgate_plugins.flame.bands import Array
from meltgate_plugins.flame.model import Column
from meltgate_plugins.flame.training.examples import Example


def columns_of(rows: Array, names: Sequence[str], usual: Array) -> tuple[Column, ...]:
    """Each column's range over `rows`, with the mean and deviation of the `usual` ones."""
    found = []
    for name, values, usual_values in zip(names, rows.T, usual.T, strict=True):
        seen, common = _known(values), _known(usual_values)
        # What hardly varies among the usual rows must not grow huge in the others.
        scale = max(common.std(), np.ptp(seen) / 30) or 1.0
        found.append(
            Column(name=name, low=seen.min(), high=seen.max(), centre=common.mean(), scale=scale)
        )
    return tuple(found)


def extent_of(examples: Sequence[Example]) -> dict[str, Any]:
    """The part of a blow that was measured, and how long and bright blows usually are."""
    labelled = [(e, rows) for e in examples if len(rows := e.labelled(CARBON))]
    first_s = [e.column("blown_s")[rows[0]] for e, rows in labelled]
    highest_pct = [e.labels[CARBON.name][rows].max() for e, rows in labelled]
    lights = [e.peak_light for e in examples if e.peak_light]
    return {
        "earliest_s": 0.9 * np.quantile(first_s, 0.05) if labelled else 0.0,
        "highest_carbon_pct": 1.25 * np.quantile(highest_pct, 0.95) if labelled else 0.0,
        "usual_light": np.median(lights) if lights else None,
        "usual_blow_s": np.median([e.column("blown_s")[-1] for e in examples]),
    }


def _known(values: Array) -> Array:
    known = values[np.isfinite(values)]
    return known if len(known) else np.zeros(1)
