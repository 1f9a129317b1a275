"""Rebuild the shipped bundles from the simulator: `make models`.

Each folder is named `<stage>-<kind>`. All but the flame are trained as a plant would train them.
"""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_flame import build_flame

from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.records import write_records

SEED = 1
TABLE_HEATS, LOGGED_HEATS = 2000, 500
MODELS = Path(__file__).parent


def train(kind: str, records: Path, stage: str) -> None:
    out = MODELS / f"{stage}-{kind}"
    shutil.rmtree(out, ignore_errors=True)
    options = ["--stage", stage, "--origin", "simulated", "--out", str(out)]
    subprocess.run([sys.executable, "-m", "meltgate", "train", kind, records, *options], check=True)
    (out / "report.html").unlink()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        write_records(Plant(SEED, heats=LOGGED_HEATS), folder)
        write_records(Plant(SEED, heats=TABLE_HEATS), folder, events=False)
        jobs = [("endpoint", folder / f"{stage}-heats.csv", stage) for stage in ("bof", "lf", "rh")]
        jobs += [("tracker", folder / "events.csv", stage) for stage in ("lf", "rh")]
        jobs += [("balance", folder / "events.csv", stage) for stage in ("bof", "lf", "rh")]
        trained = pool.map(lambda job: train(*job), jobs)
        build_flame()
        list(trained)


if __name__ == "__main__":
    main()
