"""How fast `replay`, `backtest` and `train shop` are, each with Python's start.

    MELTGATE_PLANT_DATA=FOLDER python -m benchmarks.offline_speed [--only log|shop]

The peer of the first two is a bare `csv.DictReader` pass over the same real log, which parses its
times and values. Ratios are of processor time, which other programs disturb least. `train shop`
learns from simulated heats: `--lines 3 --heats 3000 30000` ends with a year of a large shop.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from benchmarks._commands import meltgate, show
from benchmarks._real_records import data_folder, read_rows, split, write_rows
from benchmarks._shop import fresh_seed

from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.records import write_records

_RUNS = 3


def bare_pass_s(log: Path) -> float:
    began = time.process_time()
    with log.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            datetime.fromisoformat(row["time"])
            float(row["value"])
    return time.process_time() - began


def log_rows(log: Path, folder: Path) -> Iterator[list[str]]:
    """The least of a few runs, each beside a run of the peer."""
    rows, model, out = read_rows(log), folder / "model", folder / "out.csv"
    earlier = write_rows(folder / "earlier.csv", split(rows)[0])
    meltgate("train", "tracker", earlier, "--stage", "lf", "--out", model)
    for command, *given in (("replay", log, "--model", model), ("backtest", model, log)):
        runs = [(meltgate(command, *given, "--out", out), bare_pass_s(log)) for _ in range(_RUNS)]
        cost, peer_s = min((c for c, _ in runs), key=lambda c: c.cpu_s), min(s for _, s in runs)
        yield [
            *(f"`{command}`", f"{len(rows):,}", f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}"),
            *(f"{len(rows) / cost.cpu_s:,.0f}", f"{cost.cpu_s / peer_s:.0f}× {peer_s:.3f} s"),
            f"{cost.peak_mb:.0f}",
        ]


def shop_rows(seed: int, sizes: Sequence[int], lines: int, folder: Path) -> Iterator[list[str]]:
    first = None
    for heats in sizes:
        records, out = folder / f"records-{heats}", folder / f"models-{heats}"
        write_records(Plant(seed, heats=heats, converters=lines), records)
        cost = meltgate("train", "shop", records, "--origin", "simulated", "--out", out)
        first = first or cost
        growth = heats / sizes[0], cost.cpu_s / first.cpu_s, cost.peak_mb / first.peak_mb
        figures = (f"{each:.0f}" for each in (cost.wall_s, cost.cpu_s, cost.peak_mb))
        yield [f"{heats:,}", *figures, "; ".join(f"{each:.1f}×" for each in growth)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["log", "shop"])
    parser.add_argument("--heats", type=int, nargs="+", default=[300, 1200], help="for train shop")
    parser.add_argument("--lines", type=int, default=1, help="converters, each with its stations")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.only != "shop" and (data := data_folder()):
            header = ["", "Readings", "Seconds", "Processor, s", "Readings/s", "Of a bare pass"]
            rows = list(log_rows(data / "lf-events.csv", Path(scratch)))
            show("lf-events.csv (the aim: 60,000 a second, and 16×)", [*header, "Peak MB"], rows)
        if given.only != "log":
            header = ["Heats", "Seconds", "Processor, s", "Peak MB", "Growth: heats; time; memory"]
            rows = list(shop_rows(seed := fresh_seed(), given.heats, given.lines, Path(scratch)))
            show(f"`train shop`, simulated seed {seed}, lines: {given.lines}", header, rows)


if __name__ == "__main__":
    main()
