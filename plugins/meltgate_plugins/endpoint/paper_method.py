"""The ladle paper's method, as a baseline: its sections 2.2 and 2.3.

Heats with a value missing or out of limits are screened out, inputs and target are scaled to 0…1,
and one hidden layer is trained by gradient descent with momentum. There is no online correction.
"""

import math
from collections.abc import Sequence

import numpy as np

from meltgate.api import Stage, UserError
from meltgate.learning.fitting import fit_momentum
from meltgate.learning.scores import hits
from meltgate_plugins.endpoint.columns import describe
from meltgate_plugins.endpoint.details import Calibration, Encoding, Scale
from meltgate_plugins.endpoint.features import Past, encode
from meltgate_plugins.endpoint.heats import Heats, is_label
from meltgate_plugins.endpoint.methods import Fit, Settings, Task
from meltgate_plugins.endpoint.model import far_outside
from meltgate_plugins.endpoint.quantities import Array, Mask, Quantity

PUBLISHED: dict[Stage, Settings] = {
    Stage.BOF: {"hidden": 12, "rate": 0.2, "momentum": 0.9},
    Stage.LF: {"hidden": 10, "rate": 0.2, "momentum": 0.95},
    Stage.RH: {"hidden": 11, "rate": 0.15, "momentum": 0.9},
}
_EPOCHS = 2000
_FEWEST_HEATS = 10


def choose(task: Task, folds: Sequence[tuple[Heats, Heats]]) -> Settings:
    """Equation 9: of √(n + m) + 1…10 hidden nodes, the number with the best hit rate."""
    earlier, later = folds[-1]
    least = round(math.sqrt(len(earlier.numbers) + 1)) + 1

    def hit_rate(settings: Settings) -> float:
        values = fit(task, earlier, settings).forecaster.uncorrected(later)
        return float(hits(values - later.measured[task.quantity.name], task.quantity.band).mean())

    sizes = range(least, least + 10)
    return max((PUBLISHED[task.stage] | {"hidden": size} for size in sizes), key=hit_rate)


def fit(task: Task, heats: Heats, settings: Settings) -> Fit:
    quantity = task.quantity
    heats = heats[screen(heats, quantity)]
    if len(heats) < _FEWEST_HEATS:
        raise UserError(
            f"the paper's method takes only heats with every input, and {len(heats)} are left: "
            "--drop the columns that are often empty, or give --empty-means-zero"
        )
    encoding = Encoding(
        name=quantity.name,
        numbers={name: _min_max(values) for name, values in heats.numbers.items()},
        typical={name: float(np.median(values)) for name, values in heats.numbers.items()},
        target=_min_max(heats.measured[quantity.name]).model_copy(
            update={"low": quantity.span[0], "high": quantity.span[1]}
        ),
    )
    features = encode(encoding, heats, Past())
    network = fit_momentum(
        features.rows,
        features.results,
        hidden=int(settings["hidden"]),
        rate=settings["rate"],
        momentum=settings["momentum"],
        rng=np.random.default_rng(task.seed),
        epochs=_EPOCHS,
    )
    return Fit(Calibration(encoding=encoding, noise=1.0, agility=0.0, settings=settings), network)


def screen(heats: Heats, quantity: Quantity) -> Mask:
    """The heats to keep. The paper states no rule for its limits, so they are those of Good."""
    kept = quantity.possible(heats.measured[quantity.name])
    for described in describe(heats, ()):
        if not is_label(described):
            values = heats.numbers[described.name]
            kept &= np.isfinite(values) & ~far_outside(described, values)
    return kept


def _min_max(values: Array) -> Scale:
    """Equation 7."""
    low, high = float(values.min()), float(values.max())
    return Scale(centre=low, spread=high - low or 1.0, low=low, high=high)
