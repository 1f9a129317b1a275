"""The best fixed targets by station and grade: the practice that advice has to beat."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from benchmarks._trial import Trial

from meltgate_plugins.simulator.heats import Outcome
from meltgate_plugins.simulator.policy import Decision, FixedTargets, Order

_HEATS, _ROUNDS, _FIRST_STEP_K = 300, 10, 12.0
_Key = tuple[str, str]


def misses_k(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.array([outcome.superheat_k - outcome.aim_superheat_k for outcome in outcomes])


def rmse_k(outcomes: Sequence[Outcome]) -> float:
    return float(np.sqrt(np.mean(misses_k(outcomes) ** 2)))


def best_targets(trial: Trial, first_ladle_k: float) -> FixedTargets:
    kept = trial.folder / f"targets-{first_ladle_k:g}.json"
    if not kept.exists():
        found = list(_search(trial, first_ladle_k).items())
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(found))
    return FixedTargets({tuple(key): c for key, c in json.loads(kept.read_text())}, first_ladle_k)


def _search(trial: Trial, first_ladle_k: float) -> dict[_Key, float]:
    """Those with the least superheat RMSE on the training seed.

    Each starts from the shop's standard. A pattern search moves it while that helps, and turns
    round with a shorter step when it does not. Grades share no heats, so each run tries one move
    for every grade.
    """
    standards_c = defaultdict(list)

    def watch(decision: Decision) -> Order:
        allowed_k = first_ladle_k * (decision.sequence_position == 1)
        standards_c[decision.station, decision.grade].append(decision.standard_c - allowed_k)
        return Order()

    def costs(targets_c: Mapping[_Key, float]) -> dict[str, float]:
        by_grade, policy = defaultdict(list), FixedTargets(targets_c, first_ladle_k)
        for outcome in trial.training_plant(_HEATS, policy=policy).run():
            by_grade[outcome.grade].append(outcome)
        return {grade: rmse_k(outcomes) for grade, outcomes in by_grade.items()}

    trial.training_plant(_HEATS, policy=watch).run()
    best_c = {key: float(np.mean(each)) for key, each in standards_c.items()}
    least, steps_k = costs(best_c), dict.fromkeys(best_c, _FIRST_STEP_K)
    turns = {grade: cycle([key for key in best_c if key[1] == grade]) for grade in least}
    for _ in range(_ROUNDS * max(Counter(grade for _, grade in best_c).values())):
        moved = {key: best_c[key] + steps_k[key] for key in map(next, turns.values())}
        found = costs(best_c | moved)
        for (station, grade), target_c in moved.items():
            if found[grade] < least[grade]:
                best_c[station, grade], least[grade] = target_c, found[grade]
            else:
                steps_k[station, grade] *= -0.7
    return best_c
