"""The maximal information coefficient, by the approximation of Reshef and others (2011)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]


def mic(x: ArrayLike, y: ArrayLike, alpha: float = 0.6, clumps: int = 15) -> float:
    """The most mutual information, from 0 to 1, on any grid of at most nᵅ cells.

    One axis is cut into equal shares and the other is cut where it gains most, among at most
    `clumps` candidate cuts for each column.
    """
    first, second = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    cells = max(len(first) ** alpha, 4)
    best = 0.0
    for across, up in ((first, second), (second, first)):
        order = np.argsort(across, kind="stable")
        for rows in range(2, int(cells / 2) + 1):
            columns = int(cells / rows)
            row = _equal_shares(up, rows)[order]
            clump = _clumps(across[order], row)
            if clump[-1] >= clumps * columns:
                clump = _equal_shares(clump, clumps * columns)
            best = max(best, _best_columns(clump, row, columns))
    return best


def _equal_shares(values: NDArray[np.generic], parts: int) -> Indices:
    """Each value's part, counted upwards. Equal values stay together."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    part_of, part, held, left = [], 0, 0, len(values)
    share = left / parts
    for size in sizes.tolist():
        if held and abs(held + size - share) >= abs(held - share):
            part, held = part + 1, 0
            share = left / (parts - part)
        part_of.append(part)
        held, left = held + size, left - size
    return np.array(part_of, dtype=np.intp)[group]


def _clumps(across: NDArray[np.float64], row: Indices) -> Indices:
    """Number the runs of neighbours in one row, since no best cut falls inside such a run."""
    _, starts, tie = np.unique(across, return_index=True, return_inverse=True)
    mixed = np.minimum.reduceat(row, starts) != np.maximum.reduceat(row, starts)
    label = np.where(mixed[tie], -1 - tie, row)
    return np.concatenate([[0], np.cumsum(label[1:] != label[:-1])])


def _best_columns(clump: Indices, row: Indices, columns: int) -> float:
    """The highest normalised information for up to so many columns, by dynamic programming."""
    n, rows = len(row), int(row.max()) + 1
    if rows < 2:
        return 0.0
    counts = np.zeros((rows, clump[-1] + 2), dtype=np.intp)
    np.add.at(counts, (row, clump + 1), 1)
    before = counts.cumsum(axis=1)
    k_log_k = np.arange(n + 1) * np.log(np.maximum(np.arange(n + 1), 1))
    # cost[s, t] is the entropy of the rows within one column from cut s to cut t, times its size.
    inside = np.maximum(before[:, None, :] - before[:, :, None], 0)
    cost = k_log_k[inside.sum(axis=0)] - k_log_k[inside].sum(axis=0)
    cost[np.tril_indices(len(cost), -1)] = np.inf
    least, best = cost[0], 0.0
    for used in range(2, columns + 1):
        least = (least[:, None] + cost).min(axis=0)
        best = max(best, (cost[0, -1] - least[-1]) / n / np.log(min(used, rows)))
    return float(best)
