"""The closed loop on the simulator: following the ladle advice against the best fixed targets.

Balances are fitted, and fixed targets searched for, on the heats of one seed. Both are then scored
on the heats of another. `--tuning` scores on a third, the only one to look at while changing code.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from meltgate.api import HEAT, PHASE, PROBES, Estimate, Reading, Scan, Site, Stage
from meltgate.bundles import Bundle, load_bundle
from meltgate.engine import Engine
from meltgate.tables import TableOptions
from meltgate_plugins.ladle.predictor import LadlePredictor
from meltgate_plugins.ladle.settings import LadleSettings
from meltgate_plugins.ladle.tags import ADVICE
from meltgate_plugins.ladle.training import Recipe, train
from meltgate_plugins.simulator.heats import Outcome
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.policy import Decision, FixedTargets, Order
from meltgate_plugins.simulator.records import write_records
from meltgate_plugins.tracker.predictor import TrackerPredictor

TRAINING_SEED, TUNING_SEED, SCORING_SEED = 101, 202, 303
SETTINGS = LadleSettings(advice=True, probe_spread_k=2, ladles=tuple(range(1, 7)))
GROUPINGS = {"station": 1, "station and grade": 2, "station, grade and route": 3}
"""How many of a decision's station, grade and onward route choose its fixed target."""


def fit_balances(heats: int, folder: Path) -> dict[Stage, Bundle]:
    """As a plant would: from an event log of its operators' own practice."""
    write_records(Plant(TRAINING_SEED, heats=heats), folder)
    trained = train(folder / "events.csv", None, Recipe(TableOptions(), {}, None, "simulated"))
    return {stage: each.bundle for stage, each in trained.items()}


def fit_trackers(folder: Path) -> dict[Stage, Bundle]:
    """From the log that `fit_balances` left."""
    for stage in (Stage.LF, Stage.RH):
        command = [
            "train",
            "tracker",
            folder / "events.csv",
            "--stage",
            stage,
            "--origin=simulated",
        ]
        meltgate = [sys.executable, "-m", "meltgate", *command, "--out", folder / stage]
        subprocess.run(meltgate, check=True, stdout=subprocess.DEVNULL)
    return {stage: load_bundle(folder / stage) for stage in (Stage.LF, Stage.RH)}


class Gateway:
    """The ladle predictor on a simulated shop, whose operators may follow its advice."""

    def __init__(self, bundles: Sequence[Bundle], seed: int, heats: int, heeded: bool) -> None:
        self.plant = Plant(seed, heats=heats, policy=self._order if heeded else None)
        stations = self.plant.stations
        placed = {
            (name, bundle.card.kind): bundle
            for name, station in stations.items()
            for bundle in bundles
            if bundle.card.stage == station.stage
        }
        site, predictors = Site(stations, placed, demo=True), {}
        if any(bundle.card.kind == "tracker" for bundle in bundles):
            tracker = predictors["tracker"] = TrackerPredictor(TrackerPredictor.Settings(), site)
            site = replace(site, upstream={output.tag: output for output in tracker.outputs})
        self.engine = Engine(stations, predictors | {"ladle": LadlePredictor(SETTINGS, site)})
        self._unread: list[Reading] = []

    def run(self) -> list[Outcome]:
        for scan in self.plant.scans():
            self.take(scan)
        return self.plant.outcomes

    def take(self, scan: Scan) -> None:
        """To save time, totals wait until something happens or somebody looks at the tags."""
        self._unread += scan
        if any(reading.signal in (HEAT, PHASE, *PROBES) for reading in scan):
            self.tags()

    def tags(self) -> Mapping[str, Estimate]:
        if self._unread:
            self.engine.step(self._unread)
            self._unread = []
        return self.engine.estimates

    def _order(self, decision: Decision) -> Order:
        """Whatever the tags show, Good or Uncertain. With Bad ones, operators do as they did."""
        tags = {signal: tag for signal, (tag, *_) in ADVICE[decision.stage].items()}
        tags["target_c"] = "TargetTemperature"
        shown = {key: self.tags()[f"{decision.station}.{t}"] for key, t in tags.items()}
        return Order(**{key: estimate.number for key, estimate in shown.items()})


def search_targets(detail: int, heats: int, rounds: int) -> FixedTargets:
    """The fixed targets with the least superheat RMSE on the training heats.

    Each starts from the shop's standard. A pattern search moves it while that helps, and turns
    round with a shorter step when it does not. Grades share no heats, so each run tries one move
    for every grade.
    """
    standards_c = defaultdict(list)

    def watch(decision: Decision) -> Order:
        key = (decision.station, decision.grade, decision.onward)[:detail]
        standards_c[key].append(decision.standard_c)
        return Order()

    def policy_of(targets_c: Mapping[tuple[str, ...], float]) -> FixedTargets:
        return FixedTargets({key if detail > 1 else key[0]: c for key, c in targets_c.items()})

    def costs(targets_c: Mapping[tuple[str, ...], float]) -> dict[tuple[str, ...], float]:
        by_grade = defaultdict(list)
        for outcome in Plant(TRAINING_SEED, heats=heats, policy=policy_of(targets_c)).run():
            by_grade[(outcome.grade,)[: detail - 1]].append(outcome)
        return {grade: rmse_k(outcomes) for grade, outcomes in by_grade.items()}

    Plant(TRAINING_SEED, heats=heats, policy=watch).run()
    best_c = {key: float(np.mean(each)) for key, each in standards_c.items()}
    least, steps_k = costs(best_c), dict.fromkeys(best_c, 8.0)
    turns = {grade: cycle([key for key in best_c if key[1:2] == grade]) for grade in least}
    for _ in range(rounds * max(Counter(key[1:2] for key in best_c).values())):
        moved = {key: best_c[key] + steps_k[key] for key in map(next, turns.values())}
        found = costs(best_c | moved)
        for key, target_c in moved.items():
            if found[key[1:2]] < least[key[1:2]]:
                best_c[key], least[key[1:2]] = target_c, found[key[1:2]]
            else:
                steps_k[key] *= -0.7
    return policy_of(best_c)


def misses_k(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.array([outcome.superheat_k - outcome.aim_superheat_k for outcome in outcomes])


def rmse_k(outcomes: Sequence[Outcome]) -> float:
    return float(np.sqrt(np.mean(misses_k(outcomes) ** 2)))


def forecast_errors(gateway: Gateway) -> dict[str, list[tuple[float, bool, bool]]]:
    """Every third minute, against the truth: the error, whether inside, and whether Good."""
    engine, plant = gateway.engine, gateway.plant
    found, forecasts = defaultdict(list), []
    for count, scan in enumerate(plant.scans()):
        gateway.take(scan)
        if count % 12:
            continue
        tags, true_c = gateway.tags(), plant.temperatures_c()
        place = {s.present: s.stage.upper() for s in engine.shop.stations.values()}
        for number in SETTINGS.ladles:
            now = tags[f"Ladle{number}.Temperature"]
            later = tags[f"Ladle{number}.CasterTemperature"]
            where = place.get(later.heat, "between stations")
            if now.number and now.heat in true_c:
                found[f"Now, {where}"].append(_error(now, true_c[now.heat]))
            if later.number and where != "CASTER":
                forecasts.append((f"At the caster, seen from {where}", later))
    arrivals_c = {outcome.heat: outcome.arrival_c for outcome in plant.outcomes}
    for row, estimate in forecasts:
        if estimate.heat in arrivals_c:
            found[row].append(_error(estimate, arrivals_c[estimate.heat]))
    return found


def _error(estimate: Estimate, true_c: float) -> tuple[float, bool, bool]:
    return estimate.value - true_c, estimate.low <= true_c <= estimate.high, estimate.verdict.good


def _loop_row(name: str, outcomes: Sequence[Outcome]) -> str:
    misses = misses_k(outcomes)
    energy = np.mean([outcome.energy_kwh_per_t for outcome in outcomes])
    aluminium = np.mean([outcome.aluminium_kg / outcome.steel_t for outcome in outcomes])
    tap = np.mean([outcome.ends[0].temperature_c for outcome in outcomes])
    figures = f"{rmse_k(outcomes):.2f} | {misses.mean():+.1f} | {np.mean(abs(misses) <= 5):.0%}"
    return f"| {name} | {len(outcomes)} | {figures} | {energy:.1f} | {aluminium:.2f} | {tap:.0f} |"


def print_forecasts(gateway: Gateway) -> None:
    print("| Ladle temperature, advice unheeded | Good | RMSE when Good, K | In 90% interval |")
    print("|---|--:|--:|--:|")
    for row, errors in sorted(forecast_errors(gateway).items()):
        error_k, inside, good = (np.array(column) for column in zip(*errors, strict=True))
        rmse = np.sqrt(np.mean(error_k[good] ** 2))
        print(f"| {row} | {good.mean():.0%} | {rmse:.1f} | {inside[good].mean():.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heats", type=int, default=500, help="to train on, and to score on")
    parser.add_argument("--rounds", type=int, default=12, help="of the search for fixed targets")
    parser.add_argument("--tuning", action="store_true", help="score on the tuning seed")
    given = parser.parse_args()
    seed, heats = TUNING_SEED if given.tuning else SCORING_SEED, given.heats
    with tempfile.TemporaryDirectory() as folder:
        balances = list(fit_balances(heats, Path(folder)).values())
        both = [*balances, *fit_trackers(Path(folder)).values()]

    print(f"Simulated heats: trained on seed {TRAINING_SEED}, scored on seed {seed}.\n")
    print("| Steering | Heats | Superheat RMSE, K | Bias, K | ±5 K | kWh/t | Al, kg/t | Tap, °C |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    print(_loop_row("The shop's standard targets", Plant(seed, heats=heats).run()))
    fixed_k = {}
    for name, detail in GROUPINGS.items():
        policy = search_targets(detail, heats, given.rounds)
        outcomes = Plant(seed, heats=heats, policy=policy).run()
        fixed_k[name] = rmse_k(outcomes)
        print(_loop_row(f"Best fixed targets by {name}", outcomes), flush=True)
    for name, bundles in (("textbook", []), ("fitted balance", balances), ("with tracker", both)):
        advised = Gateway(bundles, seed, heats, heeded=True).run()
        print(_loop_row(f"Advice, {name}", advised), flush=True)
    shares = (f"{rmse_k(advised) / k:.2f} of that by {name}" for name, k in fixed_k.items())
    print(f"\nThe last RMSE is {'; '.join(shares)}. The aim is at most 0.50.\n")

    print_forecasts(Gateway(both, seed, heats // 2, heeded=False))


if __name__ == "__main__":
    main()
