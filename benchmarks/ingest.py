"""`meltgate ingest` against a script in pandas that writes the same files from the same tables.

Each runs as a process of its own, start included, and the least CPU time of three counts.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks._ingest_by_pandas import SPELLINGS

HERE = Path(__file__).parent
RECIPE = HERE.parent / "examples/records/ladle-furnace.toml"


def write_tables(folder, heats, spelling):
    """Made-up heats, 40 minutes apart, in the recipe's tables."""
    separator, decimal, dates = SPELLINGS[spelling]
    chance, keys = np.random.default_rng(heats), np.arange(1, heats + 1)

    def during(key, low_s, high_s):
        seconds = 2400 * key + chance.integers(low_s, high_s, np.shape(key))
        return pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, "s")

    def save(name, columns):
        date_format = dates if "%" in dates else None
        options = {"sep": separator, "decimal": decimal, "date_format": date_format}
        pd.DataFrame(columns).to_csv(folder / f"data_{name}.csv", index=False, **options)

    folder.mkdir()
    key, slot_s = keys.repeat(5), np.tile(400 * np.arange(5), heats)
    arcs = {
        "Arc heating start": during(key, slot_s, slot_s + 100),
        "Arc heating end": during(key, slot_s + 150, slot_s + 300),
        "Active power": chance.uniform(0.1, 2, len(key)),
        "Reactive power": chance.uniform(0.1, 2, len(key)),
    }
    save("arc", {"key": key, **arcs})
    sampled, temperatures = (
        during(key, slot_s + 300, slot_s + 400),
        chance.normal(1590, 20, len(key)),
    )
    save("temp", {"key": key, "Sampling time": sampled, "Temperature": temperatures.round()})
    for name, materials in (("bulk", 15), ("wire", 9)):
        used = {f"{name.title()} {n + 1}": chance.random(heats) < 0.2 for n in range(materials)}
        kg = {
            c: np.where(u, chance.uniform(5, 400, heats).round(1), np.nan) for c, u in used.items()
        }
        save(name, {"key": keys, **kg})
        save(
            f"{name}_time",
            {"key": keys} | {c: during(keys, 0, 2200).where(u) for c, u in used.items()},
        )
    return folder


def cost(*command):
    """The least CPU seconds of three runs, and the peak memory in MB."""
    runs = []
    for _ in range(3):
        # A child's peak starts from its parent's size, so a small process stands between.
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *map(str, command)],
            stdout=subprocess.PIPE,
            check=True,
        )
        runs.append(tuple(map(float, done.stdout.split())))
    return min(runs)


_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""


def require_same(ours, theirs):
    """Returns the number of readings."""
    for name, keys in (
        ("LF1-heats.csv", ["heat"]),
        ("events.csv", ["time", "heat", "signal", "value"]),
    ):
        a, b = (pd.read_csv(f / name).sort_values(keys, ignore_index=True) for f in (ours, theirs))
        pd.testing.assert_frame_equal(a, b, check_like=True, check_dtype=False, atol=1e-6)
    return len(a)


def main():
    # An installed package is compiled once. A checkout must not pay for that in every run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Tables | Readings | meltgate, s | pandas, s | Ratio | meltgate, MB | pandas, MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        cases = [
            (
                f"{heats:,} made-up heats, {spelling}",
                write_tables(work / f"{heats}{spelling}", heats, spelling),
                spelling,
            )
            for heats, spelling in ((3000, "plain"), (30_000, "plain"), (30_000, "german"))
        ]
        if data := os.environ.get("MELTGATE_PLANT_DATA"):
            cases.insert(0, ("2,477 real heats", Path(data, "lf-raw"), "plain"))
        recipe = work / "recipe.toml"
        recipe.write_text(RECIPE.read_text().replace("[defaults]", '[defaults]\ntimezone = "UTC"'))
        for title, folder, spelling in cases:
            ours = cost(
                "-m", "meltgate", "ingest", recipe, "--from", folder, "--out", work / "ours"
            )
            theirs = cost(HERE / "_ingest_by_pandas.py", folder, work / "theirs", spelling)
            readings = require_same(work / "ours", work / "theirs")
            times = f"{ours[0]:.2f} | {theirs[0]:.2f} | {theirs[0] / ours[0]:.1f}"
            print(
                f"| {title} | {readings:,} | {times} | {ours[1]:.0f} | {theirs[1]:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
