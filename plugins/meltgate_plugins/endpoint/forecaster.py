"""One target's forecasts. Training, `predict` and the live gateway all come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meltgate_plugins.endpoint.correction import Belief, correct
from meltgate_plugins.endpoint.details import END, Calibration, Interval
from meltgate_plugins.endpoint.features import Features, Past, encode, to_units
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.quantities import Array, Mask
from meltgate_plugins.endpoint.watch import Watch, follow

_BATCH = 4096
_UNWATCHED, _UNWATCHED_HEATS = 1.4, 6
"""With no results, the half-width grows to this multiple of the base over so many heats."""


class Memory(NamedTuple):
    """All that has been learnt in service."""

    past: Past = Past()
    belief: Belief = Belief()
    watch: Watch = Watch()


BLANK = Memory()


class Forecasts(NamedTuple):
    value: Array
    low: Array
    high: Array
    drifting: Mask
    shifted: Mask
    errors: Array
    """In the scaled target; NaN where no result was believed."""
    stretch: Array
    doubt: Array
    """What the heat's circumstances add to the square of the scaled half-width."""
    changeover: Mask


@dataclass(frozen=True)
class Forecaster:
    calibration: Calibration
    network: Callable[[Array], Array]

    def run(
        self,
        heats: Heats,
        memory: Memory = BLANK,
        early: tuple[str, Heats] | None = None,
    ) -> tuple[Forecasts, Memory]:
        """Forecast each heat, then learn from its result; one heat at a time gives the same.

        With `early`, an occasion and the heats as they looked on it, the forecasts are those made
        then. What is learnt is always learnt from the final inputs.
        """
        batches = []
        for first in range(0, len(heats), _BATCH):
            rows = slice(first, first + _BATCH)
            occasion, seen = (early[0], early[1][rows]) if early else (END, None)
            forecasts, memory = self._batch(heats[rows], memory, occasion, seen)
            batches.append(forecasts)
        return Forecasts._make(map(np.concatenate, zip(*batches, strict=True))), memory

    def ahead(self, heat: Heats, memory: Memory, occasion: str) -> Forecasts:
        """Forecast one heat as it looks on an occasion, and learn nothing."""
        return self._batch(heat, memory, occasion, None)[0]

    def uncorrected(self, heats: Heats) -> Array:
        """The network's own answers, in the target's unit."""
        encoding = self.calibration.encoding
        return to_units(encoding, self.network(encode(encoding, heats, Past()).rows)[:, 0])

    def _batch(
        self, heats: Heats, memory: Memory, occasion: str, seen: Heats | None
    ) -> tuple[Forecasts, Memory]:
        encoding, interval = self.calibration.encoding, self.calibration.interval
        features = encode(encoding, heats, memory.past)
        shown = features if seen is None else encode(encoding, seen, memory.past)
        raw = self.network(features.rows)[:, 0]
        shown_raw = raw if seen is None else self.network(shown.rows)[:, 0]
        corrections, belief = correct(self.calibration, features, raw, shown, memory.belief)
        doubt = self._doubt(heats, features)
        half = np.sqrt(interval.base**2 + doubt)
        missed = raw - features.results
        (stretch, drifting, shifted, age), watch = follow(
            (missed + corrections[0]) / half, missed / half, memory.watch
        )
        if seen is not None:
            doubt = self._doubt(seen, shown)
        centre = shown_raw + corrections[1]
        # The stretch follows errors at the end, which say nothing of the work still to come.
        to_come = interval.early.get(occasion, 0.0)
        aged = _aged(interval, stretch, features.unmeasured, age)
        reach = np.sqrt(stretch**2 * (interval.base**2 + doubt) + aged + to_come**2)
        value, low, high = (to_units(encoding, centre + side) for side in (0, -reach, reach))
        errors = centre - features.results
        made = Forecasts(
            value, low, high, drifting, shifted, errors, stretch, doubt, features.changeover
        )
        return made, Memory(features.past, belief, watch)

    def _doubt(self, heats: Heats, features: Features) -> Array:
        interval, labels = self.calibration.interval, self.calibration.encoding.labels
        doubt = np.where(features.changeover, interval.changeover**2, 0.0)
        doubt += features.unmeasured * interval.unmeasured**2
        for name, part in interval.missing.items():
            if name in labels:
                unknown = np.array(
                    [text not in labels[name].effects for text in heats.labels[name]]
                )
            else:
                unknown = heats.missing(name)
            doubt += unknown * part**2
        return doubt


def _aged(interval: Interval, stretch: Array, unmeasured: Array, age: Array) -> Array:
    """What the last result's age adds to the squared half-width, for drift that nothing shows.

    A model that leans on the last results may be wide enough from the lack of them alone.
    """
    now, with_none = (
        stretch**2 * (interval.base**2 + times * interval.unmeasured**2)
        for times in (unmeasured, 2)
    )
    # One result is often still at the laboratory.
    share = np.clip((age - 1) / (_UNWATCHED_HEATS - 1), 0, 1)
    aged: Array = share * (np.maximum(with_none, (_UNWATCHED * interval.base) ** 2) - now)
    return aged
