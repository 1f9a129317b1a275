"""What a way of fitting takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from meltgate.api import Stage
from meltgate.learning.network import Network
from meltgate_plugins.endpoint.details import Calibration
from meltgate_plugins.endpoint.forecaster import Forecaster
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.quantities import Quantity

Settings = dict[str, float]


@dataclass(frozen=True)
class Task:
    stage: Stage
    quantity: Quantity
    seed: int


class Fit(NamedTuple):
    calibration: Calibration
    network: Network

    @property
    def forecaster(self) -> Forecaster:
        return Forecaster(*self)


class Method(Protocol):
    def choose(self, task: Task, folds: Sequence[tuple[Heats, Heats]]) -> Settings:
        """The settings that do best on each fold's later heats, when fitted to its earlier ones."""

    def fit(self, task: Task, heats: Heats, settings: Settings) -> Fit: ...


def split(heats: Heats, quantity: Quantity, share: float) -> int:
    """The place before which this share of the heats with a result lie."""
    measured = np.flatnonzero(quantity.possible(heats.measured[quantity.name]))
    return int(measured[int(share * len(measured))])
