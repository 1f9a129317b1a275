"""Rebuild the shipped bundles from the simulator: `make models`.

Each folder is named `<stage>-<kind>`. All but the flame are trained as a plant would train them.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_flame import build_flame

from meltgate.bundles import load_bundle, write_bundle
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.records import write_records

SEED, HEATS = 1, 1000
MODELS = Path(__file__).parent


def build_baths() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        records, trained = Path(scratch, "records"), Path(scratch, "trained")
        plant = Plant(SEED, heats=HEATS)
        write_records(plant, records)
        options = ["--origin", "simulated", "--out", trained]
        subprocess.run(
            [sys.executable, "-m", "meltgate", "train", "shop", records, *options], check=True
        )
        for name, station in plant.stations.items():
            write_bundle(load_bundle(trained / name), MODELS / f"{station.stage}-bath")


def main() -> None:
    with ThreadPoolExecutor(1) as pool:
        baths = pool.submit(build_baths)
        build_flame()
        baths.result()


if __name__ == "__main__":
    main()
