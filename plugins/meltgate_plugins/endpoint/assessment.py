"""How one target's forecasts did on a run of heats, beside guesses and the paper's method."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from meltgate.bundles import Input
from meltgate.learning.scores import Impact, beats, impacts, score
from meltgate_plugins.endpoint.details import END
from meltgate_plugins.endpoint.forecaster import Forecaster, Forecasts
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.intervals import early_views
from meltgate_plugins.endpoint.quantities import Array, Mask, Quantity

NAIVE, RUNNING, PAPER = "naive", "running_median", "paper"
RUNNING_HEATS = 30
_IMPACT_HEATS = 1500


@dataclass(frozen=True)
class Assessment:
    quantity: Quantity
    heats: Heats
    measured: Array
    """NaN for the heats that are not scored."""
    forecasts: Mapping[str, Forecasts]
    """By occasion."""
    rivals: Mapping[str, Array]
    impacts: Mapping[str, Impact]

    def score(self, occasion: str = END, rows: Mask | slice = slice(None)) -> dict[str, float]:
        made, unit = self.forecasts[occasion], self.quantity.unit
        return score(self.measured[rows], made.value[rows], unit, made.low[rows], made.high[rows])

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        rivals = {n: score(self.measured, v, self.quantity.unit) for n, v in self.rivals.items()}
        return {occasion: self.score(occasion) for occasion in self.forecasts} | rivals

    @property
    def skilled(self) -> tuple[str, ...]:
        """The occasions on which the model beat both ways of guessing."""
        return tuple(
            occasion
            for occasion, made in self.forecasts.items()
            if all(beats(self.measured, made.value, self.rivals[way]) for way in (NAIVE, RUNNING))
        )


def assess(
    forecaster: Forecaster,
    heats: Heats,
    inputs: Sequence[Input],
    guess: float,
    paper: Forecaster | None,
    scored: Mask | bool = True,
) -> Assessment:
    """Go through the heats as the gateway would. `guess` is the training median."""
    quantity = forecaster.calibration.encoding.quantity
    results = heats.measured[quantity.name]
    results = np.where(quantity.possible(results), results, np.nan)
    forecasts = {END: forecaster.run(heats)[0]}
    for occasion, seen in early_views(heats, inputs).items():
        forecasts[occasion] = forecaster.run(heats, early=(occasion, seen))[0]
    rivals = {NAIVE: np.full(len(heats), guess), RUNNING: _running_median(results, guess)}
    if paper is not None:
        rivals[PAPER] = paper.uncorrected(heats)
    measured = np.where(scored, results, np.nan)
    sample = np.flatnonzero(np.isfinite(measured))[-_IMPACT_HEATS:]
    found = _impacts(forecaster, heats[sample], measured[sample])
    return Assessment(quantity, heats, measured, forecasts, rivals, found)


def _running_median(results: Array, guess: float) -> Array:
    recent, guesses = deque([guess], RUNNING_HEATS), []
    for result in results.tolist():
        guesses.append(median(recent))
        if not math.isnan(result):
            recent.append(result)
    return np.array(guesses)


def _impacts(forecaster: Forecaster, heats: Heats, measured: Array) -> dict[str, Impact]:
    names = list(heats.numbers)

    def predict(rows: Array) -> Array:
        return forecaster.uncorrected(heats.with_numbers(dict(zip(names, rows.T, strict=True))))

    rows = np.column_stack([heats.numbers[name] for name in names])
    return dict(zip(names, impacts(predict, rows, measured), strict=True))
