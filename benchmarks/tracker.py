"""The next probe, beside the last probe, the paper's network and CatBoost; and replay's speed.

    MELTGATE_PLANT_DATA=FOLDER python -m benchmarks.tracker [--only accuracy|speed]

Every method is fitted to the first three quarters of the heats, and scored on each probe after a
heat's first in the rest, less the dips under 1500 °C. Ours and the paper's go through the commands.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from benchmarks.endpoint import catboost, meltgate, show

from meltgate.api import Kind, Reading
from meltgate.learning.network import Array
from meltgate.learning.report import score_table
from meltgate.learning.scores import score
from meltgate.tables import read_events, read_table, write_events
from meltgate_plugins.tracker.model import PROBE

FALSE_BELOW_C = 1500
WAITS = {"under 1.5": (0, 1.5), "1.5 to 5": (1.5, 5), "5 to 10": (5, 10), "over 10": (10, np.inf)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    only = parser.parse_known_args()[0].only
    if not (data := os.environ.get("MELTGATE_PLANT_DATA")):
        print("Skipped: set MELTGATE_PLANT_DATA to the folder of real plant records.")
        return
    readings = read_events(Path(data) / "lf-events.csv").readings
    heats = list(dict.fromkeys(reading.heat for reading in readings))
    unseen = set(heats[len(heats) * 3 // 4 :])
    earlier = [reading for reading in readings if reading.heat not in unseen]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_events(scratch / "earlier.csv", earlier)
        trained_s = train("default", scratch)
        if only != "speed":
            accuracy(earlier, [reading for reading in readings if reading.heat in unseen], scratch)
        if only != "accuracy":
            speed(readings, scratch)
            print(f"`train tracker` took {trained_s:.1f} s on {len(earlier):,} readings.\n")


def train(method: str, scratch: Path) -> float:
    options = "--stage", "lf", "--method", method, "--out", scratch / method
    return meltgate("train", "tracker", scratch / "earlier.csv", *options).wall_s


def accuracy(earlier: Sequence[Reading], later: Sequence[Reading], scratch: Path) -> None:
    totals = sorted({reading.signal for reading in earlier if reading.kind is Kind.TOTAL})
    taught, answers_c, _ = next_probes(earlier, totals)
    rows, measured_c, places = next_probes(later, totals)
    last_c, waited_min = rows[:, 0], rows[:, 1]
    trees = catboost([]).fit(taught, answers_c - taught[:, 0])
    scores = {
        "Last probe": score(measured_c, last_c, "°C"),
        "CatBoost": score(measured_c, last_c + trees.predict(rows), "°C"),
    }
    train("paper", scratch)
    log, out = scratch / "later.csv", scratch / "replay.csv"
    write_events(log, later)
    for title, method in (("The paper's network", "paper"), ("meltgate", "default")):
        meltgate("replay", log, "--model", scratch / method, "--out", out)
        table = read_table(out)
        value, low, high = (table.numbers(name)[places] for name in ("predicted", "low", "high"))
        scores[title] = score(measured_c, value, "°C", low, high)
    show("LF next probe", *score_table(scores, "°C"))

    good = np.array(table.texts("quality"))[places] == "good"
    parts = {"Good": good, "Not Good": ~good} | {
        f"Last probe {title} min ago": (waited_min >= start) & (waited_min < end)
        for title, (start, end) in WAITS.items()
    }
    scores = {t: score(measured_c[p], value[p], "°C", low[p], high[p]) for t, p in parts.items()}
    show("meltgate, by occasion", *score_table(scores, "°C"))


def next_probes(
    readings: Sequence[Reading], totals: Sequence[str]
) -> tuple[Array, Array, list[int]]:
    """For each probe scored: CatBoost's inputs, its value, and its place among all the probes.

    The inputs are the last probe; how far the time, the arc's time and each total have moved since
    it; where they stand; the probe before the last; and the time since the last arc.
    """
    amounts: defaultdict[object, dict[str, float]] = defaultdict(dict)
    before: defaultdict[object, list[tuple[float, Array]]] = defaultdict(list)
    rows, answers_c, places, place = [], [], [], -1
    for reading in readings:
        heat, value = amounts[reading.heat], float(reading.value or 0)
        minute = reading.time / 60 - heat.setdefault("began", reading.time / 60)
        if reading.signal == "arc_on":
            burnt = 0.0 if value else minute - heat.get("switched", minute)
            heat |= {"arc_min": heat.get("arc_min", 0.0) + burnt, "switched": minute}
        elif reading.signal != PROBE:
            heat[reading.signal] = value
        place += reading.signal == PROBE
        if reading.signal != PROBE or value < FALSE_BELOW_C:
            continue
        now = np.array([minute, *(heat.get(name, 0.0) for name in ("arc_min", *totals))])
        if probes := before[reading.heat]:
            (last_c, then), older_c = probes[-1], probes[-2:][0][0]
            rested_min = minute - heat.get("switched", 0.0)
            rows.append([last_c, *(now - then), *now, last_c - older_c, len(probes), rested_min])
            answers_c.append(value)
            places.append(place)
        probes.append((value, now))
    return np.array(rows), np.array(answers_c), places


def speed(readings: Sequence[Reading], scratch: Path) -> None:
    log, rows = scratch / "long.csv", []
    period_s = readings[-1].time - readings[0].time + 3600
    for copies in (1, 4, 16):
        repeated = (
            each._replace(time=each.time + copy * period_s, heat=f"{copy}-{each.heat}")
            for copy in range(copies)
            for each in readings
        )
        write_events(log, repeated)
        cost = meltgate("replay", log, "--model", scratch / "default", "--out", scratch / "out.csv")
        count = copies * len(readings)
        rate = f"{count / cost.wall_s:,.0f}"
        rows.append([f"{count:,}", f"{cost.wall_s:.2f}", rate, f"{cost.peak_mb:.0f}"])
    show("`replay`, with Python's start", ["Readings", "Seconds", "Readings/s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
