"""The ladle paper's method, as a baseline: its sections 2.2 and 2.3.

Heats with a value missing or out of limits are screened out, inputs and target are scaled to 0…1,
and one hidden layer is trained by gradient descent with momentum. There is no online correction.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from meltgate.api import UserError
from meltgate.learning.fitting import fit_momentum
from meltgate.learning.network import Array, Network
from meltgate.learning.scores import hits
from meltgate_plugins.bath.encoding import Encoding, Scale

Settings = dict[str, float]
PUBLISHED: dict[str, Settings] = {
    "bof": {"hidden": 12, "rate": 0.2, "momentum": 0.9},
    "lf": {"hidden": 10, "rate": 0.2, "momentum": 0.95},
    "rh": {"hidden": 11, "rate": 0.15, "momentum": 0.9},
}
_EPOCHS = 2000
_FEWEST_HEATS = 10


def searched(
    stage: str, names: Sequence[str], rows: Array, results: Array, band: float, seed: int
) -> Settings:
    """Equation 9: of √(n + m) + 1…10 hidden nodes, the number with the best hit rate."""
    cut, least = 3 * len(rows) // 4, round(math.sqrt(len(names) + 1)) + 1

    def hit_rate(settings: Settings) -> float:
        encoding, network = fit(names, rows[:cut], results[:cut], settings, seed)
        return float(hits(answers(encoding, network, rows[cut:]) - results[cut:], band).mean())

    return max(
        (PUBLISHED[stage] | {"hidden": size} for size in range(least, least + 10)), key=hit_rate
    )


def fit(
    names: Sequence[str], rows: Array, results: Array, settings: Settings, seed: int
) -> tuple[Encoding, Network]:
    """`rows` have a column for each name, with NaN for what is missing."""
    kept = screen(rows)
    if kept.sum() < _FEWEST_HEATS:
        raise UserError(
            f"the paper's method takes only heats with every input, and {kept.sum()} are left: "
            "--drop the columns that are often empty, or give --empty-means-zero"
        )
    rows, results = rows[kept], results[kept]
    encoding = Encoding(
        numbers=dict(zip(names, map(_min_max, rows.T), strict=True)),
        typical=dict(zip(names, np.median(rows, axis=0).tolist(), strict=True)),
        target=_min_max(results),
    )
    network = fit_momentum(
        scaled(encoding, rows),
        (results - encoding.target.centre) / encoding.target.spread,
        hidden=int(settings["hidden"]),
        rate=settings["rate"],
        momentum=settings["momentum"],
        rng=np.random.default_rng(seed),
        epochs=_EPOCHS,
    )
    return encoding, network


def screen(rows: Array) -> NDArray[np.bool_]:
    """The heats to keep. The paper states no rule for its limits, so they are those of Good."""
    whole = np.isfinite(rows).all(axis=1)
    if not whole.any():
        return np.asarray(whole)
    low, high = np.quantile(rows[whole], [0.001, 0.999], axis=0, method="nearest")
    return np.asarray(whole & (np.abs(rows - (low + high) / 2) <= high - low).all(axis=1))


def scaled(encoding: Encoding, rows: Array) -> Array:
    filled = np.where(np.isnan(rows), list(encoding.typical.values()), rows)
    centre, spread, low, high = np.transpose(
        [tuple(dict(s).values()) for s in encoding.numbers.values()]
    )
    return np.asarray((filled.clip(low, high) - centre) / spread)


def answers(encoding: Encoding, network: Network, rows: Array) -> Array:
    return encoding.target.centre + encoding.target.spread * network(scaled(encoding, rows))[:, 0]


def _min_max(values: Array) -> Scale:
    """Equation 7."""
    low, high = float(values.min()), float(values.max())
    return Scale(centre=low, spread=high - low or 1.0, low=low, high=high)
