"""What a gap costs where nothing can be caught up on, at many moments of the simulated shop.

The engine alone is given what a source finds after a gap: each tag's last value, with its time.
Every Good value of the next two hours is compared with that of an unbroken run.
"""

import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from meltgate.api import PROBES, Reading, Shape
from meltgate.service.active_models import ActiveModels
from meltgate.service.models import Models
from meltgate.service.sources import stale
from meltgate.settings import Settings
from meltgate_plugins.simulator.plant import Plant
from whole.faults import RESOLUTION_K
from whole.trial import WORTH_A_KELVIN, as_if_of_a_plant

SEEDS, STRIKES, LENGTHS = (74, 75, 76), 20, (1, 4, 20)
FIRST, LAST, AFTER = 800, 2000, 480
"""These and the lengths are in scans of 15 s."""


def engine_for(plant, models):
    stations = {
        name: {"stage": each.stage, "models": models.get(each.stage, {})}
        for name, each in plant.stations.items()
    }
    settings = Settings(stations=stations, predictors={"ladle": {"advice": True}}, deadline_s=60)
    return ActiveModels.build(settings, Models(settings)).engine


def found_after(plant, before, during):
    """A probe is told only if it is new."""
    old = {r[:2]: r for scan in before for r in scan if r.signal not in PROBES}
    latest = old | {r[:2]: r for scan in during for r in scan}
    now = during[-1][0]
    silent = {feed[:2]: Reading(*feed[:2], None, now.time, feed.kind) for feed in plant.feeds}
    return list((silent | latest).values())


def furthest_k(engine, scans, unbroken):
    worst_k = 0.0
    for scan, right in zip(scans, unbroken, strict=True):
        engine.step(scan)
        for tag, value in right.items():
            if (found := engine.estimates[tag]).verdict.good:
                gap = abs(found.value - value) / WORTH_A_KELVIN[engine.outputs[tag].unit]
                worst_k = max(worst_k, gap)
    return worst_k


def strike(seed, models, results):
    plant = Plant(seed)
    scans = list(itertools.islice(plant.scans(), LAST + max(LENGTHS) + AFTER))
    starts = random.Random(seed).sample(range(FIRST, LAST), STRIKES)
    engine, states, unbroken = engine_for(plant, models), {}, []
    tags = [tag for tag, output in engine.outputs.items() if output.shape is Shape.ESTIMATE]
    for number, scan in enumerate(scans):
        if number in starts:
            states[number] = json.dumps(engine.save())
        engine.step(scan)
        values = {tag: engine.estimates[tag].value for tag in tags}
        unbroken.append({tag: float("inf") if v is None else v for tag, v in values.items()})
    for start, length in itertools.product(starts, LENGTHS):
        engine, end = engine_for(plant, models), start + length
        engine.restore(json.loads(states[start]))
        engine.step(stale(plant.feeds, engine.shop.now, "lost"))
        later = [found_after(plant, scans[:start], scans[start:end]), *scans[end : end + AFTER]]
        results[length].append(furthest_k(engine, later, unbroken[end - 1 : end + AFTER]))


def main():
    results = {length: [] for length in LENGTHS}
    with tempfile.TemporaryDirectory() as folder:
        models = as_if_of_a_plant(Path(folder))
        del models["bof"]["flame"]
        for seed in SEEDS:
            strike(seed, models, results)
    print(f"| Gap, s | Runs with a Good value over {RESOLUTION_K} K off | Furthest, K |")
    print("|---|---|---|")
    for length, runs in results.items():
        off = sum(gap_k > RESOLUTION_K for gap_k in runs)
        print(f"| {15 * length} | {off} of {len(runs)} | {max(runs):.2f} |")


if __name__ == "__main__":
    main()
