"""End-point accuracy and speed, beside guessing, the paper's method and CatBoost.

    MELTGATE_PLANT_DATA=FOLDER python -m benchmarks.endpoint [--only accuracy|speed]

Every method is fitted to the first three quarters of a table and scored on the rest, in order.
Ours and the paper's go through the commands, as a user runs them.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from catboost import CatBoostRegressor
from numpy.lib.stride_tricks import sliding_window_view

from meltgate.learning.network import Array
from meltgate.learning.report import score_table
from meltgate.learning.scores import score
from meltgate.tables import Table, format_time, read_table
from meltgate_plugins.endpoint.features import REMEMBERED_HEATS
from meltgate_plugins.endpoint.quantities import FORECAST_AT, TEMPERATURE

STAGES = ("bof", "lf")
BIAS_HEATS = 30


class Cost(NamedTuple):
    wall_s: float
    peak_mb: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    only = parser.parse_known_args()[0].only
    if not (data := os.environ.get("MELTGATE_PLANT_DATA")):
        print("Skipped: set MELTGATE_PLANT_DATA to the folder of real plant records.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        if only != "speed":
            for stage in STAGES:
                accuracy(Path(data) / f"{stage}-heats.csv", stage, Path(scratch))
        if only != "accuracy":
            speed(Path(data) / "lf-heats.csv", Path(scratch))


def accuracy(path: Path, stage: str, scratch: Path) -> None:
    header, *rows = path.read_text(encoding="utf-8").splitlines(keepends=True)
    cut = len(rows) * 3 // 4
    earlier, later = scratch / "earlier.csv", scratch / "later.csv"
    earlier.write_text("".join([header, *rows[:cut]]), encoding="utf-8")
    later.write_text("".join([header, *rows[cut:]]), encoding="utf-8")
    predicted = {}
    for title, method in (("The paper's method", "paper"), ("meltgate", "default")):
        bundle, out = scratch / stage / method, scratch / f"{method}.csv"
        meltgate(
            "train", "endpoint", earlier, "--stage", stage, "--method", method, "--out", bundle
        )
        meltgate("predict", bundle, later, "--out", out)
        predicted[title] = read_table(out)
    table = read_table(path)
    inputs, labels = catboost_inputs(table)
    for quantity in FORECAST_AT[stage]:
        results, unit = table.numbers(quantity.name), quantity.unit
        measured = results[cut:]
        trees, remembering = (
            catboost(labels).fit(given[:cut], results[:cut]).predict(given[cut:])
            for given in (inputs, np.hstack([inputs, previous_heats(table, results)]))
        )
        scores = {
            "Training median": score(measured, np.median(results[:cut]), unit),
            "CatBoost": score(measured, trees, unit),
            "CatBoost + running bias": score(
                measured, trees + running_bias(measured - trees), unit
            ),
            "CatBoost + previous heats": score(measured, remembering, unit),
        }
        for title, made in predicted.items():
            value, low, high = (
                made.numbers(f"{quantity.name}_{part}") for part in ("predicted", "low", "high")
            )
            scores[title] = score(measured, value, unit, low, high)
        show(f"{stage.upper()} end {quantity.word}", *score_table(scores, unit))
    good = np.mean(np.array(predicted["meltgate"].texts("quality")) == "good")
    print(f"meltgate marks {good:.1%} of these {stage.upper()} heats Good.\n")


def speed(path: Path, scratch: Path) -> None:
    table = read_table(path)
    inputs, labels = catboost_inputs(table)
    began = time.perf_counter()
    catboost(labels).fit(inputs, table.numbers(TEMPERATURE.name))
    peer_s = time.perf_counter() - began
    bundle, tenfold, many = scratch / "bundle", scratch / "tenfold.csv", scratch / "many.csv"
    lengthen(path, 10 * len(table), tenfold)
    lengthen(path, 100_000, many)
    large = meltgate("train", "endpoint", tenfold, "--stage", "lf", "--out", bundle)
    plain = meltgate("train", "endpoint", path, "--stage", "lf", "--out", bundle)
    lf = meltgate("predict", bundle, many, "--out", scratch / "predicted.csv")
    converter = path.with_name("bof-heats.csv")
    lengthen(converter, 100_000, many)
    meltgate("train", "endpoint", converter, "--stage", "bof", "--out", bundle)
    bof = meltgate("predict", bundle, many, "--out", scratch / "predicted.csv")
    growth = f"{large.wall_s / plain.wall_s:.1f}× the time, {large.peak_mb / plain.peak_mb:.1f}×"
    costs = [
        (
            f"`train`, {len(table):,} heats, with report",
            plain,
            f"{plain.wall_s / peer_s:.2f}× CatBoost",
        ),
        (f"`train`, {10 * len(table):,} heats, with report", large, f"{growth} the memory"),
        ("`predict`, 100,000 LF heats", lf, ""),
        ("`predict`, 100,000 BOF heats, two targets", bof, ""),
    ]
    show(
        "End-point speed",
        ["", "Seconds", "Peak MB", ""],
        [
            [f"CatBoost's fit alone, {len(table):,} heats", f"{peer_s:.2f}", "–", ""],
            *([what, f"{c.wall_s:.2f}", f"{c.peak_mb:.0f}", note] for what, c, note in costs),
        ],
    )


def meltgate(*arguments: object) -> Cost:
    """Run a command. The time includes starting Python."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(time.perf_counter() - began, int(done.stdout.split()[-2]) / 1024)


# A child's ru_maxrss starts at its parent's, which holds CatBoost; VmHWM is its own.
_MEASURED = """
from meltgate.cli import main
main(standalone_mode=False)
print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def catboost(labels: Sequence[int]) -> CatBoostRegressor:
    return CatBoostRegressor(
        loss_function="MAE", cat_features=list(labels), verbose=False, allow_writing_files=False
    )


def catboost_inputs(table: Table) -> tuple[np.ndarray, list[int]]:
    """Every input as a column, and which of them are text."""
    names = [n for n in table.names if n not in ("heat", "time") and not n.startswith("end_")]
    columns = [table.numbers(n) if table.is_numeric(n) else table.texts(n) for n in names]
    labels = [place for place, name in enumerate(names) if not table.is_numeric(name)]
    return np.array(columns, object).T, labels


def previous_heats(table: Table, results: Array) -> Array:
    """What our network is told of the heats before: their results, and the run of one grade."""
    earlier = np.concatenate([np.full(REMEMBERED_HEATS, np.nan), results[:-1]])
    recent = sliding_window_view(earlier, REMEMBERED_HEATS)
    places = [place for _, run in groupby(table.texts("grade")) for place, _ in enumerate(run)]
    return np.column_stack([recent[:, -3:], recent.mean(axis=1), places])


def running_bias(errors: Array) -> Array:
    earlier = (errors[max(n - BIAS_HEATS, 0) : n] for n in range(1, len(errors)))
    return np.array([0.0, *map(np.median, earlier)])


def lengthen(path: Path, heats: int, out: Path) -> None:
    """The table again and again, with new ids and times and its amounts moved by a little."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    noise = np.random.default_rng(0)
    with out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for heat in range(heats):
            row = rows[heat % len(rows)] | {"heat": str(heat)}
            if "time" in row:
                row["time"] = format_time(1.7e9 + 3000 * heat)
            for name in row:
                if row[name] and name.endswith(("_kg", "_kwh")):
                    row[name] = f"{float(row[name]) * noise.normal(1, 0.005):.1f}"
            writer.writerow(row)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


if __name__ == "__main__":
    main()
