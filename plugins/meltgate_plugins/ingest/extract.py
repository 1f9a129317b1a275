"""What one of a plant's tables has to say, once the recipe has been applied to it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.tables import Table
from meltgate_plugins.ingest.recipe import TableSpec

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]


class Series(NamedTuple):
    """Values of one signal, and the rows that they came from."""

    signal: str
    rows: Rows
    values: NDArray[Any]
    """Numbers in the signal's unit, or texts."""
    times: Numbers | None
    """Each value's earliest and latest possible time, as two rows. None for a per-heat value."""
    summed: bool = False
    """The values add up within a heat: batches, or +1 and -1 as intervals start and end."""


class Fault(NamedTuple):
    """Rows without which their heats' signal is not known."""

    signal: str
    rows: Rows
    reason: str


@dataclass(eq=False)
class Extract:
    name: str
    """The table's name in the recipe."""
    spec: TableSpec
    table: Table
    heats: list[str]
    stations: list[str]
    """By row. Empty if the table holds for whichever stations a heat was at."""
    usable: Mask
    """The rows that have not been skipped."""
    arrivals: Numbers | None = None
    series: list[Series] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    skipped: dict[str, Rows] = field(default_factory=dict)
    """Rows that are of no use and do no harm, by the reason."""
    unpaired: list[str] = field(default_factory=list)
    """Heats that have times in the twin table, and no amounts in this one."""
    placing: set[str] = field(default_factory=set)
    """The columns that give a row's heat, station, time or material."""
    used: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each signal."""
    other_codes: Counter[str] = field(default_factory=Counter)
    """Materials that no signal takes, with their numbers of rows."""

    def skip(self, which: Mask, reason: str) -> None:
        if (rows := np.flatnonzero(which & self.usable)).size:
            self.skipped[reason] = rows
            self.usable = self.usable & ~which

    def fault(self, signal: str, which: Mask, reason: str) -> None:
        if (rows := np.flatnonzero(which & self.usable)).size:
            self.faults.append(Fault(signal, rows, reason))
