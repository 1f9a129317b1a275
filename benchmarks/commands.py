"""Each command's wall time and peak memory, from the start of its process to the end.

The small shop has one converter. The other has 30, which is ten times a large shop's. Each has a
running gateway whose journal holds a simulated day. A command that takes under a second is run
three times, and the median is shown.
"""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from benchmarks._shop import DAY_S, FastForward, fresh_seed, journalled
from tests.support import MELTGATE, until

from meltgate.bundles import SHIPPED, Bundle, load_bundle, write_bundle
from meltgate.journal import JournalReader
from meltgate.tables import write_table
from meltgate_plugins.simulator.plant import Plant

CONVERTERS = (1, 30)
_PIXELS, _HEATS_A_CONVERTER = 3648, 10
_QUICK_S, _RUNS = 1.0, 3
_TIMER = """
import os, sys, time
began = time.perf_counter()
_, ended, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - began, used.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(ended))
"""
"""A child's peak memory starts from its parent's, so a small process stands between."""


def once(command, folder, env):
    line = [sys.executable, "-S", "-c", _TIMER, *command]
    done = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    took_s, peak_kb = map(float, done.stdout.split()[-2:])
    return took_s, peak_kb * 1024e-6


def timed(command, folder, env):
    """`{run}` in an argument stands for the run's number, where a command can't be repeated."""
    runs = []
    while not runs or (len(runs) < _RUNS and runs[0][0] < _QUICK_S):
        runs.append(once([word.format(run=len(runs)) for word in command], folder, env))
    took_s, peak_mb = map(median, zip(*runs, strict=True))
    return f"{took_s:.2f} | {peak_mb:.0f}"


def write_inputs(folder, gateway, frames):
    with JournalReader(gateway.state) as journal:
        results = [(*heat[:2], 1600.0) for heat in journal.heats() if heat.station[:2] == "LF"]
    write_table(folder / "lab.csv", ["station", "heat", "end_temperature_c"], results)
    wavelengths_nm = np.linspace(345, 1040, _PIXELS)
    glow = 30_000 * np.exp(-(((wavelengths_nm - 750) / 150) ** 2))
    spectra = np.random.default_rng().poisson(glow + 100, (frames, _PIXELS)).tolist()
    write_table(folder / "spectra.csv", [f"{nm:.2f}" for nm in wavelengths_nm], spectra)
    bundle = load_bundle(SHIPPED / "lf-bath")
    for run in range(_RUNS):
        card = bundle.card.model_copy(update={"heats": bundle.card.heats + run + 1})
        write_bundle(Bundle.of(card, bundle.networks), folder / f"candidate{run}")
    return len(results)


def commands(converters):
    heats = _HEATS_A_CONVERTER * converters
    amounts = " ".join(f"--by {100 * (n + 1)}" for n in range(converters))
    return {
        "--help": "",
        "init": "new{run}.toml",
        "check": "",
        "status": "",
        "tags": "--out tags.csv",
        "tags --out tags.xml": "",
        "export": "--out exported",
        "backup": "backup.zip",
        "import": "lab.csv",
        "promote": "LF1 candidate{run} --force",
        "what-if": f"scrap_kg {amounts}",
        "spectrum": "spectra.csv --out spectrum.csv",
        "simulate --write": f"made --converters {converters} --heats {heats}",
    }


async def measure(folder, seed, converters):
    plant = Plant(seed, converters=converters)
    async with FastForward(folder, plant).running() as shop:
        await shop.live(DAY_S, batch_s=1800)
        gateway = shop.gateway
        await until(lambda: sum(journalled(gateway)) >= shop.readings, 120)
        results = write_inputs(folder, gateway, frames=10 * converters)
        print(
            f"{len(plant.stations)} stations: {shop.readings:,} readings to export, {results:,} "
            f"results to import, {converters} amounts for what-if, {10 * converters} spectra in "
            f"the file, {_HEATS_A_CONVERTER * converters:,} heats to simulate.",
            flush=True,
        )
        env = os.environ | gateway.env | {"MELTGATE_CONFIG": str(gateway.config)}
        lines = {"Python, importing click alone": [sys.executable, "-c", "import click"]} | {
            f"`{name}`": [*MELTGATE, *f"{name} {rest}".split()]
            for name, rest in commands(converters).items()
        }
        return {
            name: await asyncio.to_thread(timed, line, folder, env) for name, line in lines.items()
        }


def main():
    logging.disable(logging.WARNING)
    print(f"Simulated shops, seed {(seed := fresh_seed())}\n")
    columns = []
    for converters in CONVERTERS:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(asyncio.run(measure(Path(folder), seed, converters)))
    print("\n| Command | Small shop, s | MB | Ten large shops, s | MB |\n|---|---|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
