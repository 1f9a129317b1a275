"""The converter's errors and intervals on the simulator, as one instrument after another is added.

Each set of instruments is a plant of its own, trained by `train shop` on its operators' heats of
one seed and scored on another's. The flame is trained as a plant would train it: on the first
blows of that seed, through the same spectrometer, labelled by their probes alone. With the flame,
every scan is also checked for Good tags that contradict each other.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks._commands import show
from benchmarks._trial import Bundles, Trial, Watcher, add_options, bundles_in, trials
from tests.bath.simulated import disagreements, lit
from threadpoolctl import threadpool_limits

from meltgate.api import Estimate, Reading, Scan
from meltgate.bundles import load_bundle
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Quantity
from meltgate_plugins.flame.training.trainer import Recipe, train_on
from meltgate_plugins.simulator.flame_blows import simulate_blows
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.policy import Decision, Order
from meltgate_plugins.simulator.usb4000_firmware import USB4000_GRID_NM

STATION, FLAME_HEATS, FLAME_RATE_HZ = "BOF1", 200, 0.2
INSTRUMENTS = {
    "Level-2 alone": {"sublance": False, "offgas": False},
    "+ off-gas": {"sublance": False},
    "+ sublance": {},
    "+ flame": {},
}
WITH_FLAME = "+ flame"
LATE_S, LATE_BELOW_PCT, FALSE_DIP_K = 120, 1.2, 25
NOW, CHARGE, TRIM, LAST, STOPPED = MOMENTS = (
    f"`{{}}`, the blow's last {LATE_S} s",
    "`End{}` at the charge",
    "`End{}` after the sublance, or when it would be",
    "`End{}` at the blow's last scan",
    "`End{}` with the oxygen off, before the probe",
)
_ASKED = {"entry": CHARGE, "trim": TRIM}


class Said(NamedTuple):
    estimate: Estimate
    true: float
    probed: float | None


Scores = dict[tuple[Quantity, str], list[Said]]
"""By quantity and moment."""


class Run:
    """The operators work as they always do, and the tags are noted up to each first turndown."""

    def __init__(self, trial: Trial, bundles: Bundles, wired: Mapping[str, bool]) -> None:
        self._plant = Plant(policy=self._asked, **trial.scored, **wired)
        self._gateway = Watcher(self._plant, bundles)
        self._flame_seed = trial.training_seed if (STATION, "flame") in bundles else None
        self._ends: defaultdict[str, dict[str, list[Estimate]]] = defaultdict(dict)
        self._late: defaultdict[str, list[tuple[float, list[Said]]]] = defaultdict(list)
        self._probes: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self.compared, self.breaches = Counter[str](), Counter[str]()

    def scores(self) -> Scores:
        plant, seed, found = self._plant, self._flame_seed, defaultdict(list)
        for scan in plant.scans() if seed is None else lit(plant, seed, FLAME_HEATS):
            self._take(scan)
        for outcome in plant.outcomes:
            heat, end = outcome.heat, outcome.ends[0]
            dips = self._probes[heat, TEMPERATURE.final]
            probed_c = next((c for c in dips if c > end.temperature_c - FALSE_DIP_K), None)
            probed_pct = next(iter(self._probes[heat, CARBON.final]), None)
            results = (end.temperature_c, probed_c), (end.carbon_pct, probed_pct)
            for moment, estimates in self._ends[heat].items():
                for quantity, estimate, result in zip(QUANTITIES, estimates, results, strict=True):
                    found[quantity, moment].append(Said(estimate, *result))
            for time, both in self._late[heat]:
                for quantity, said in zip(QUANTITIES, both, strict=True):
                    found[quantity, NOW] += [said] * (self._late[heat][-1][0] - time < LATE_S)
        return found

    def _take(self, scan: Scan) -> None:
        self._gateway.take(scan)
        bath = self._plant.bath(STATION)
        for each in scan:
            final = type(each) is Reading and each.signal in (TEMPERATURE.final, CARBON.final)
            if final and each.station == STATION and each.value is not None:
                self._probes[each.heat or bath.heat, each.signal].append(each.value)
        ends = self._ends[bath.heat]
        if STOPPED not in ends and bath.blowing and bath.carbon_pct < LATE_BELOW_PCT:
            ends[LAST] = self._read("End")
            now = zip(self._read(""), (bath.temperature_c, bath.carbon_pct), strict=True)
            self._late[bath.heat].append((self._plant.now, [Said(*each, None) for each in now]))
        elif STOPPED not in ends and LAST in ends:
            ends[STOPPED] = self._read("End")
        if self._flame_seed is not None:
            self._gateway.tags()
            broken = disagreements(self._gateway.engine, self.compared)
            self.breaches.update(each.partition(":")[0] for each in broken)

    def _asked(self, decision: Decision) -> Order:
        if decision.station == STATION and decision.moment in _ASKED:
            self._ends[decision.heat][_ASKED[decision.moment]] = self._read("End")
        return Order()

    def _read(self, prefix: str) -> list[Estimate]:
        return [self._gateway.tags()[f"{STATION}.{prefix}{q.word}"] for q in QUANTITIES]


def flame_model(trial: Trial) -> Path:
    out = trial.folder / "flame"
    if not (out / "card.json").exists():
        plant = trial.training_plant(FLAME_HEATS, step_s=1 / FLAME_RATE_HZ)
        seed = trial.training_seed
        blows = simulate_blows(FLAME_HEATS, seed, USB4000_GRID_NM, FLAME_RATE_HZ, plant=plant)
        with threadpool_limits(1):
            train_on(blows, out, Recipe(), FLAME_HEATS)
    return out


def run_for(trial: Trial, instruments: str) -> Run:
    wired = INSTRUMENTS[instruments]
    bundles = dict(bundles_in(trial.models(STATION if wired else None, **wired)))
    if instruments == WITH_FLAME:
        bundles[STATION, "flame"] = load_bundle(flame_model(trial))
    return Run(trial, bundles, wired)


def rows(quantity: Quantity, scores: Mapping[str, Sequence[Scores]]) -> Iterator[list[str]]:
    """The plants are pooled, but for the last cell."""
    digits = 4 if quantity is CARBON else 1
    for moment in MOMENTS:
        for instruments, plants in scores.items():
            by_plant = [each[quantity, moment] for each in plants]
            every = [said for each in by_plant for said in each]
            cells = [moment.format(quantity.word), instruments]
            cells.append(f"{np.mean([said.estimate.verdict.good for said in every]):.0%}")
            for against in ("true", "probed"):
                misses, held = _misses(every, against)
                rmse = f"{np.sqrt(np.mean(misses**2)):.{digits}f}" if len(misses) else "–"
                cells += [rmse, _share(held)]
            against = "true" if moment == NOW else "probed"
            good = ([said for said in each if said.estimate.verdict.good] for each in by_plant)
            yield [*cells, "; ".join(_share(_misses(each, against)[1]) for each in good)]


def _misses(said: Sequence[Said], against: str) -> tuple[np.ndarray, list[bool]]:
    pairs = [(each.estimate, getattr(each, against)) for each in said]
    pairs = [(e, right) for e, right in pairs if e.number is not None and right is not None]
    held = [estimate.low <= right <= estimate.high for estimate, right in pairs]
    return np.array([estimate.value - right for estimate, right in pairs]), held


def _share(held: Sequence[bool]) -> str:
    return f"{np.mean(held):.0%}" if held else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, heats=200)
    scores, compared, breaches = defaultdict(list), Counter[str](), Counter[str]()
    with trials(parser.parse_args()) as plants:
        for trial in plants:
            for instruments in INSTRUMENTS:
                run = run_for(trial, instruments)
                scores[instruments].append(run.scores())
                compared += run.compared
                breaches += run.breaches
    header = ["Tag", "Instruments", "Good", "RMSE to the truth", "90% interval holds it"]
    header += ["RMSE to the final probe", "Holds it", "Holds when Good, by plant"]
    for quantity in QUANTITIES:
        show(f"{quantity.word}, {quantity.error_unit}", header, rows(quantity, scores))
    show(
        f"The tags agree: every scan of {sum(trial.heats for trial in plants)} heats with a flame",
        ["Rule", "Compared", "Broken"],
        ([rule, f"{count:,}", breaches[rule]] for rule, count in sorted(compared.items())),
    )


if __name__ == "__main__":
    main()
