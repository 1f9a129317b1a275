"""Scoring what was foreseen of the probes that followed a heat's first."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meltgate.learning.network import Array
from meltgate.learning.scores import beats, score
from meltgate_plugins.tracker.belief import LIQUID_C
from meltgate_plugins.tracker.model import Fit
from meltgate_plugins.tracker.replay import Foreseen


@dataclass(frozen=True)
class Trial:
    """Arrays with one element for each probe scored."""

    measured_c: Array
    predicted_c: Array
    half_width_k: Array
    balance_c: Array
    last_probe_c: Array
    guess_c: Array
    waited_min: Array
    good: NDArray[np.bool_]

    @classmethod
    def of(cls, foreseen: Iterable[Foreseen], fit: Fit) -> "Trial":
        """Only a probe that no liquid steel could give is left out, not one that we refused."""
        rows = []
        last_c: dict[object, float] = {}
        for probe, estimate, forecast, track in foreseen:
            value = probe.value
            if not (forecast and isinstance(value, float) and LIQUID_C[0] <= value <= LIQUID_C[1]):
                continue
            if track in last_c and not estimate.verdict.bad:
                ours = forecast.value_c, forecast.half_width_k, forecast.balance_c
                others = last_c[track], fit.guess[0]
                rows.append((value, *ours, *others, forecast.waited_min, estimate.verdict.good))
            last_c[track] = value
        measured, predicted, half, balance, last, guess, waited, good = np.reshape(rows, (-1, 8)).T
        return cls(measured, predicted, half, balance, last, guess, waited, good > 0)

    @property
    def skilled(self) -> bool:
        guesses = (self.last_probe_c, self.guess_c)
        return all(beats(self.measured_c, self.predicted_c, guess) for guess in guesses)

    def scores(self) -> dict[str, dict[str, float]]:
        """By the card's names for them."""
        others = {"balance": self.balance_c, "naive": self.last_probe_c, "median": self.guess_c}
        return {
            "next_probe": self.score_where(np.ones_like(self.good)),
            **{name: score(self.measured_c, values, "°C") for name, values in others.items()},
        }

    def score_where(self, chosen: NDArray[np.bool_]) -> dict[str, float]:
        predicted, half = self.predicted_c[chosen], self.half_width_k[chosen]
        return score(self.measured_c[chosen], predicted, "°C", predicted - half, predicted + half)
