"""Rough-set attribute reduction, searched by a genetic algorithm.

A subset's dependency degree γ is the share of rows whose decision is settled by their values of
those attributes. Its fitness is the paper's: the share of attributes dropped, plus γ.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

Subset = frozenset[int]
Indices = NDArray[np.intp]

_MOST_ATTRIBUTES = 32
_MUTATION = 0.3


class Reduct(NamedTuple):
    attributes: list[int]
    dependency: float
    fitness: list[float]
    """The best of each generation."""


def discretise(values: ArrayLike, levels: int) -> NDArray[np.uint8]:
    """Each column as codes from 0, with an equal share of the rows to each."""
    columns = np.asarray(values, dtype=float)
    cuts = np.quantile(columns, np.arange(1, levels) / levels, axis=0)
    codes: NDArray[np.uint8] = (columns > cuts[:, None]).sum(axis=0, dtype=np.uint8)
    return codes


def find_reduct(
    codes: ArrayLike,
    decisions: ArrayLike,
    rng: np.random.Generator,
    population: int = 40,
    generations: int = 50,
) -> Reduct:
    """The fittest subset found of the columns of `codes`, which are integers from 0 to 255.

    Blind mutation seldom hits the few attributes that matter among thousands, so in each
    generation one child is completed greedily and then pruned.
    """
    table = _Table(np.asarray(codes), np.asarray(decisions), rng)

    def some(count: int) -> Subset:
        return frozenset(rng.integers(table.attributes, size=count).tolist())

    def part_of(subset: Subset, share: float) -> Subset:
        return frozenset(a for a in sorted(subset) if rng.random() < share)

    def parent() -> Subset:
        # They are kept fittest first, so the lower of two places wins the tournament.
        return subsets[int(rng.integers(population, size=2).min())]

    def child() -> Subset:
        mother, father = parent(), parent()
        crossed: Subset = mother & father | part_of(mother ^ father, 0.5)
        return part_of(crossed, 0.9) | some(1) if rng.random() < _MUTATION else crossed

    subsets: list[Subset] = [table.repaired(frozenset()), *(some(8) for _ in range(population - 1))]
    subsets.sort(key=table.fitness, reverse=True)
    history = []
    for _ in range(generations):
        guided = table.repaired(part_of(parent(), rng.random()))
        subsets = [subsets[0], guided, *(child() for _ in range(population - 2))]
        subsets.sort(key=table.fitness, reverse=True)
        history.append(table.fitness(subsets[0]))
    return Reduct(sorted(subsets[0]), table.dependency(subsets[0]), history)


class _Table:
    """A decision table."""

    def __init__(
        self, codes: NDArray[np.integer], decisions: NDArray[np.generic], rng: np.random.Generator
    ) -> None:
        self._codes = np.ascontiguousarray(codes.T, dtype=np.uint8)
        self._decisions = np.unique(decisions, return_inverse=True)[1]
        self.attributes = len(self._codes)
        self._hashes = rng.integers(2**64, size=self.attributes, dtype=np.uint64)
        self._known: dict[Subset, float] = {}
        self._attainable = self.dependency(frozenset(range(self.attributes)))

    def fitness(self, subset: Subset) -> float:
        return 1 - len(subset) / self.attributes + self.dependency(subset)

    def dependency(self, subset: Subset) -> float:
        if subset not in self._known:
            self._known[subset] = 1 - len(self._unsettled(subset)[0]) / len(self._decisions)
        return self._known[subset]

    def repaired(self, subset: Subset) -> Subset:
        """Add the most telling attributes until γ is reached, then drop those not needed."""
        while self.dependency(subset) < self._attainable and len(subset) < _MOST_ATTRIBUTES:
            rows, classes = self._unsettled(subset)
            agreement = _agreement(self._codes.take(rows, axis=1), classes, self._decisions[rows])
            agreement[list(subset)] = -1
            subset |= {int(agreement.argmax())}
        for attribute in sorted(subset):
            subset = max(subset, subset - {attribute}, key=self.fitness)
        return subset

    def _unsettled(self, subset: Subset) -> tuple[Indices, Indices]:
        """The rows outside the positive region, and the indiscernibility class of each."""
        chosen = list(subset)
        keys = self._hashes[chosen] @ self._codes[chosen]
        _, first, classes = np.unique(keys, return_index=True, return_inverse=True)
        mixed = np.bincount(classes, self._decisions != self._decisions[first][classes]) > 0
        rows = np.flatnonzero(mixed[classes])
        return rows, (mixed.cumsum() - 1)[classes[rows]]


@njit(nogil=True, cache=True)
def _agreement(
    codes: NDArray[np.uint8], classes: Indices, decisions: Indices
) -> NDArray[np.float64]:
    """For each attribute: of the pairs of rows that it leaves alike, the share decided alike."""
    levels, outcomes = int(codes.max()) + 1, decisions.max() + 1
    alike = np.zeros((classes.max() + 1) * levels, np.int32)
    decided = np.zeros((len(alike), outcomes), np.int32)
    shares = np.empty(len(codes))
    for attribute in range(len(codes)):
        pairs = agreeing = 1
        for row in range(len(classes)):
            cell = classes[row] * levels + codes[attribute, row]
            pairs += alike[cell]
            agreeing += decided[cell, decisions[row]]
            alike[cell] += 1
            decided[cell, decisions[row]] += 1
        shares[attribute] = agreeing / pairs
        alike.fill(0)
        decided.fill(0)
    return shares
