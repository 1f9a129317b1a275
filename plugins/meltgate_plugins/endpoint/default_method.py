"""Our method: robust networks that see the last heats' results, under an online correction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from meltgate.learning.fitting import fit_robust
from meltgate.learning.network import Network, mean_of
from meltgate_plugins.endpoint.columns import describe
from meltgate_plugins.endpoint.details import Calibration, Encoding, Label, Scale
from meltgate_plugins.endpoint.features import Past, encode, family, with_balance_terms
from meltgate_plugins.endpoint.heats import Heats, Labels, is_age, is_probe
from meltgate_plugins.endpoint.methods import Fit, Settings, Task
from meltgate_plugins.endpoint.quantities import Array, Quantity

PENALTIES = (0.3, 1.0, 3.0, 10.0, 25.0, 60.0, 150.0)
"""Weight decay times the number of heats, so that a choice holds as the table grows."""
LINEAR_SHARES = (2.0, 0.2)
"""The linear path's decay, as a multiple of the hidden layer's."""
AGILITIES = (0.3, 1.0, 3.0)
_MEMBERS, _TRIAL_MEMBERS, _HIDDEN = 8, 2, 8
_COMMON_FROM_HEATS, _MOST_COMMON = 5, 40
_SHRINKAGE_HEATS = 8
_RIDGE = 5.0
_MARGIN = 0.2
"""How far past its usual range, as a share of that range, an input is followed before clipping."""


def choose(task: Task, folds: Sequence[tuple[Heats, Heats]]) -> Settings:
    @cache
    def fits(penalty: float, linear: float) -> list[Fit]:
        settings = {"penalty": penalty, "linear": linear, "agility": 1, "members": _TRIAL_MEMBERS}
        return [fit(task, earlier, settings) for earlier, _ in folds]

    @cache
    def error(penalty: float, linear: float = LINEAR_SHARES[0], agility: float = 1.0) -> float:
        missed = 0.0
        for (calibration, network), (_, later) in zip(fits(penalty, linear), folds, strict=True):
            trial = Fit(calibration.model_copy(update={"agility": agility}), network)
            made, _ = trial.forecaster.run(later)
            # For carbon these are ratios, so that a few high-carbon heats do not make the choice.
            missed += np.nansum(np.abs(made.errors)) * calibration.encoding.target.spread
        return float(missed)

    def neighbourhood(penalty: float) -> Sequence[float]:
        place = PENALTIES.index(penalty)
        return PENALTIES[max(place - 1, 0) : place + 2]

    # The error has one valley along the penalty, so walking downhill spares most of the fits.
    penalty = 25.0
    while (best := min(neighbourhood(penalty), key=error)) != penalty:
        penalty = best
    linear = min(LINEAR_SHARES, key=lambda linear: error(penalty, linear))
    agility = min(AGILITIES, key=lambda agility: error(penalty, linear, agility))
    return {"penalty": penalty, "linear": linear, "agility": agility, "members": _MEMBERS}


def fit(task: Task, heats: Heats, settings: Settings) -> Fit:
    encoding = _encoding(heats, task.quantity)
    encoding = encoding.model_copy(update={"stand_ins": _stand_ins(encoding, heats)})
    features = encode(encoding, heats, Past())
    known = np.isfinite(features.results)
    rows, results = features.rows[known], features.results[known]
    rng, decay = np.random.default_rng(task.seed), settings["penalty"] / len(rows)

    def ensemble(members: int, emphasis: Array) -> Network:
        network = mean_of(
            [
                fit_robust(
                    rows * emphasis,
                    results,
                    hidden=_HIDDEN,
                    decay=decay,
                    skip_decay=settings["linear"] * decay,
                    rng=rng,
                    iterations=120,
                )
                for _ in range(members)
            ]
        )
        return replace(
            network,
            hidden_weights=network.hidden_weights * emphasis[:, None],
            skip_weights=network.skip_weights * emphasis[:, None],
        )

    scout = ensemble(1, np.ones(rows.shape[1]))
    network = ensemble(int(settings["members"]), _emphasis(scout, rows, len(encoding.numbers)))
    noise = max(1.5 * float(np.median(np.abs(network(rows)[:, 0] - results))), 0.01)
    return Fit(
        Calibration(encoding=encoding, noise=noise, agility=settings["agility"], settings=settings),
        network,
    )


def _emphasis(scout: Network, rows: Array, numbers: int) -> Array:
    """A scale for each input that eases the decay on those that a first network leant on."""
    slopes = (1 - scout.hidden(rows) ** 2) * scout.output_weights.T @ scout.hidden_weights.T
    pull = np.sqrt(np.mean((slopes + scout.skip_weights.T) ** 2, axis=0)) + 1e-6
    emphasis: Array = np.sqrt(pull / pull[:numbers].mean()).clip(0.1, 3)
    return emphasis


def _encoding(heats: Heats, quantity: Quantity) -> Encoding:
    typical = {i.name: i.typical for i in describe(heats, ()) if isinstance(i.typical, float)}
    measured = heats.measured[quantity.name]
    known = quantity.possible(measured)
    plain = np.log(measured[known]) if quantity.skewed else measured[known]
    low, high = np.quantile(plain, [0.005, 0.995])
    centre, spread = float(np.median(plain)), float(plain.clip(low, high).std()) or 1.0
    limits = np.array([low, high]) + np.array([-0.25, 0.5]) * (high - low)
    scaled = (plain.clip(*limits) - centre) / spread
    limits = np.exp(limits) if quantity.skewed else limits
    return Encoding(
        name=quantity.name,
        numbers={name: _scale(name, v) for name, v in with_balance_terms(typical, heats).items()},
        typical=typical,
        labels={name: _label(texts[known], scaled) for name, texts in heats.labels.items()},
        target=Scale(centre=centre, spread=spread, low=limits[0], high=limits[1]),
        logarithmic=quantity.skewed,
        remembers=True,
    )


def _stand_ins(encoding: Encoding, heats: Heats) -> dict[str, tuple[float, ...]]:
    """A ridge regression for each in-process probe. A network leans on one so hard that a merely
    typical value in its place would spoil every forecast until it is taken.
    """
    numbers = encode(encoding, heats, Past()).numbers
    probes = np.array([is_probe(name) for name in encoding.numbers])
    others = np.column_stack([numbers * ~probes, np.ones(len(heats))])
    found = {}
    for place, name in enumerate(encoding.numbers):
        if probes[place]:
            taken = ~heats.missing(name)
            gram = others[taken].T @ others[taken] + _RIDGE * np.eye(others.shape[1])
            found[name] = tuple(np.linalg.solve(gram, numbers[taken, place] @ others[taken]))
    return found


def _scale(name: str, values: Array) -> Scale:
    low, high = np.quantile(values, [0.005, 0.995])
    if low == high:
        low, high = values.min(), values.max()
    clipped = values.clip(low, high)
    # A rare addition has next to no deviation, and would shout down every other input when made.
    spread = max(clipped.std(), (high - low) / 12) or 1.0
    margin = 0.0 if is_age(name) else _MARGIN * (high - low)
    return Scale(centre=clipped.mean(), spread=spread, low=low - margin, high=high + margin)


def _label(texts: Labels, scaled: Array) -> Label:
    texts, scaled = texts[texts != ""], scaled[texts != ""]
    kin = np.array([family(text) for text in texts], object)
    families = _shrunk_means(kin, scaled)
    own = _shrunk_means(texts, scaled - [families[name] for name in kin])
    ranked = Counter(texts).most_common(_MOST_COMMON)
    return Label(
        common=tuple(name for name, count in ranked if count >= _COMMON_FROM_HEATS),
        effects={name: families[family(name)] + effect for name, effect in own.items()},
        families=families,
    )


def _shrunk_means(texts: Labels, scaled: Array) -> dict[str, float]:
    names, places, counts = np.unique(texts, return_inverse=True, return_counts=True)
    means = np.bincount(places, scaled) / (counts + _SHRINKAGE_HEATS)
    return dict(zip(names, means.tolist(), strict=True))
