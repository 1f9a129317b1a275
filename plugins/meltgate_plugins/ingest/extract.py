"""What one of a plant's tables has to say, once the recipe has been applied to it."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.tables import Table
from meltgate_plugins.ingest.recipe import TableSpec

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]


class Labels:
    """A column of texts that repeat, such as heat ids. Work on it is done once for each text."""

    def __init__(self, texts: list[str]) -> None:
        numbers = dict(zip(dict.fromkeys(texts), itertools.count()))
        self.distinct = list(numbers)
        self.codes = np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts))
        """Each row's place in `distinct`."""

    def __getitem__(self, row: int | np.intp) -> str:
        return self.distinct[int(self.codes[row])]

    def respelt(self, spelling: Callable[[str], str]) -> "Labels":
        new = Labels(list(map(spelling, self.distinct)))
        new.codes = new.codes[self.codes]
        return new

    def where(self, holds: Callable[[str], object]) -> Mask:
        return np.fromiter(map(holds, self.distinct), bool, len(self.distinct))[self.codes]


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
    heats: Labels
    keys: Labels
    """Each row's `heat_key`."""
    stations: Labels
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
