"""Following the advice on the simulator: superheat, energy, reblows, and the savings claimed.

Each plant is trained by `train shop` on its operators' heats of one seed, where the fixed targets
are searched for too. All ways of steering then meet the same heats of another seed. No flame is
watched.

A kelvin at tapping and a kilogram of aluminium count as the arc energy that gives the same heat.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from benchmarks._commands import show
from benchmarks._fixed_targets import best_targets, misses_k, rmse_k
from benchmarks._following import FollowingPlant
from benchmarks._trial import Trial, add_options, bundles_in, trials

from meltgate.tables import read_events
from meltgate_plugins.bath.model import Part
from meltgate_plugins.bath.offline import savings
from meltgate_plugins.bath.offline.playback import Playback
from meltgate_plugins.bath.offline.records import StationLog
from meltgate_plugins.simulator.design import Design
from meltgate_plugins.simulator.heats import Outcome
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.records import write_records

FIRST_LADLE_K, REFERENCE_TAP_C = 10, 1650
OPERATORS = "Operators, standard targets by route"
FIXED, FIXED_FIRST = (
    "Best fixed targets",
    f"Best fixed targets, +{FIRST_LADLE_K} K for a first ladle",
)
AIM, SUPERHEAT = "Advice, `aim`", "Advice, `superheat`"
CAUTIOUS = "Advice, `aim`, oxygen to its interval's top"
LEVERS = {"energy_kwh": "LF1", "aluminium_kg": "RH1"}


class Loops(NamedTuple):
    design: Design
    plants: dict[str, Plant]
    """By the way of steering, each run to its end."""
    claims: dict[str, dict[tuple[str, str], savings.Heating]]
    """What `backtest` makes of the operators' log, and of the followers'."""


def run(trial: Trial) -> Loops:
    bundles = bundles_in(trial.models())
    plants = {
        OPERATORS: Plant(**trial.scored),
        FIXED: Plant(policy=best_targets(trial, 0), **trial.scored),
        FIXED_FIRST: Plant(policy=best_targets(trial, FIRST_LADLE_K), **trial.scored),
        AIM: FollowingPlant(bundles, **trial.scored),
        SUPERHEAT: FollowingPlant(bundles, "superheat", **trial.scored),
        CAUTIOUS: FollowingPlant(bundles, cautious=True, **trial.scored),
    }
    parts, claims = {name: Part.of(bundle) for (name, _), bundle in bundles.items()}, {}
    for name, plant in plants.items():
        if name in (OPERATORS, AIM):
            claims[name] = claimed(plant, parts, trial.folder / "scored")
        elif isinstance(plant, FollowingPlant):
            for _ in plant.scans():
                pass
        else:
            plant.run()
    return Loops(plants[OPERATORS].design, plants, claims)


def claimed(
    plant: Plant, parts: dict[str, Part], folder: Path
) -> dict[tuple[str, str], savings.Heating]:
    write_records(plant, folder)
    stages = {name: station.stage for name, station in plant.stations.items()}
    log = StationLog(read_events(folder / "events.csv"), stages)
    return savings.of_cases(Playback(log, parts).run(), parts, {}).heating


def amounts(outcomes: Sequence[Outcome], lever: str) -> np.ndarray:
    """For each heat, in the order of their ids."""
    heats = sorted(outcomes, key=lambda outcome: outcome.heat)
    if lever == "aluminium_kg":
        return np.array([heat.aluminium_kg for heat in heats])
    return np.array([heat.energy_kwh_per_t * heat.steel_t for heat in heats])


def kwh_for_each(design: Design) -> dict[str, float]:
    """Of a lever's units, and of a kelvin in a tonne at tapping."""
    per_mj = 1 / 3.6 / design.arc_efficiency
    return {
        "energy_kwh": 1.0,
        "aluminium_kg": design.aluminium_mj_per_kg * per_mj,
        "tap": design.steel_mj_per_t_k * per_mj,
    }


def energy(outcomes: Sequence[Outcome], design: Design) -> tuple[float, float, float, float]:
    """Arc kWh/t, aluminium kg/t, the tap temperature, and all three in kWh/t."""
    worth, steel_t = kwh_for_each(design), sum(outcome.steel_t for outcome in outcomes)
    arc, aluminium = (amounts(outcomes, lever).sum() / steel_t for lever in LEVERS)
    tap_c = fmean(outcome.tap_temperature_c for outcome in outcomes)
    total = arc + worth["aluminium_kg"] * aluminium + worth["tap"] * (tap_c - REFERENCE_TAP_C)
    return arc, aluminium, tap_c, total


def superheat_rows(loops: Loops) -> Iterator[list[object]]:
    fixed_k = [rmse_k(loops.plants[name].outcomes) for name in (FIXED, FIXED_FIRST)]
    for name in (OPERATORS, FIXED, FIXED_FIRST, AIM, SUPERHEAT):
        plant = loops.plants[name]
        outcomes, error_k = plant.outcomes, rmse_k(plant.outcomes)
        arc, aluminium, tap_c, total = energy(outcomes, loops.design)
        yield [
            *(loops.design.number, name, len(outcomes)),
            *(f"{error_k:.1f}", f"{misses_k(outcomes).mean():+.1f}"),
            "; ".join(f"{error_k / k:.2f}" for k in fixed_k),
            *(f"{arc:.1f}", f"{aluminium:.2f}", f"{tap_c:.0f}", f"{total:.1f}"),
            f"{plant.share_good:.0%}" if isinstance(plant, FollowingPlant) else "–",
        ]


def reblow_rows(loops: Loops) -> Iterator[list[object]]:
    usual = fmean(outcome.reblown for outcome in loops.plants[OPERATORS].outcomes)
    for name in (OPERATORS, AIM, CAUTIOUS):
        outcomes = loops.plants[name].outcomes
        reblown = fmean(outcome.reblown for outcome in outcomes)
        off_k = np.array([o.ends[0].temperature_c - o.ends[0].target_c for o in outcomes])
        off_pct = np.array([o.ends[0].carbon_pct - o.aim_carbon_pct for o in outcomes])
        yield [
            *(loops.design.number, name, f"{reblown:.1%}", f"{reblown / usual:.2f}"),
            f"{off_k.mean():+.1f} ± {off_k.std():.1f}",
            f"{off_pct.mean():+.3f} ± {off_pct.std():.3f}",
        ]


def saving_rows(loops: Loops) -> Iterator[list[object]]:
    before, after = (loops.plants[name].outcomes for name in (OPERATORS, AIM))
    for lever, station in LEVERS.items():
        saved = amounts(before, lever) - amounts(after, lever)
        margin = 1.645 * saved.std() / np.sqrt(len(saved))
        visits = sum(end.station == station for outcome in before for end in outcome.ends)
        stays = visits / len(before)
        claim, left = (loops.claims[name].get((station, lever)) for name in (OPERATORS, AIM))
        yield [
            *(loops.design.number, f"`{lever}`", f"{amounts(before, lever).mean():.0f}"),
            _claim(claim, stays),
            f"{saved.mean():+.0f} ± {margin:.0f}",
            f"{claim.saved * stays / saved.mean():.2f}" if claim else "–",
            _claim(left, stays),
        ]


def _claim(heating: savings.Heating | None, stays: float) -> str:
    """A claim is for each stay at the station, and a heat has `stays` of them on average."""
    return f"{heating.saved * stays:+.0f} ± {heating.margin * stays:.0f}" if heating else "none"


def doubt_rows(loops: Loops) -> Iterator[list[object]]:
    read, totals = loops.plants[AIM].read, Counter[tuple[str, str]]()
    for (tag, moment, _), count in read.items():
        totals[tag, moment] += count
    for (tag, moment, said), count in sorted(read.items()):
        if said != "good" and (share := count / totals[tag, moment]) >= 0.05:
            yield [loops.design.number, f"`{tag}`", moment, said, f"{share:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, heats=200)
    with trials(parser.parse_args()) as plants:
        found = [run(trial) for trial in plants]
    tables = (
        (
            "Tundish superheat and energy (the aim: a ratio of 0.50, for no more in all)",
            "Steering | Heats | RMSE, K | Bias, K | Ratio to fixed; with first ladles | Arc, kWh/t"
            f" | Al, kg/t | Tap, °C | In all, from a {REFERENCE_TAP_C} °C tap, kWh/t | Advice Good",
            superheat_rows,
        ),
        (
            "Reblows with no flame (the aim: a ratio of 0.50), and misses at the first turndown",
            "Steering | Reblown | Ratio | Temperature, K | Carbon, %",
            reblow_rows,
        ),
        (
            "Savings for each heat, with 90% intervals (the aim: a ratio of 0.67 to 1.33)",
            "Lever | Operators use | `backtest` claims | Following saves | Ratio"
            " | Claimed of followers",
            saving_rows,
        ),
        ("Advice that was often not Good when read", "Tag | Moment | Why | Share", doubt_rows),
    )
    for title, header, rows in tables:
        show(title, ["Design", *header.split(" | ")], (row for f in found for row in rows(f)))


if __name__ == "__main__":
    main()
