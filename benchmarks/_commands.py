"""Running the commands as a user does, and printing tables."""

import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A child's ru_maxrss starts at its parent's, which may hold CatBoost; VmHWM is its own.
_MEASURED = """
import os
from meltgate.cli import main
main(standalone_mode=False)
print(sum(os.times()[:4]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def meltgate(*arguments: object) -> Cost:
    """Run a command. The time includes starting Python."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    cpu_s, peak_kb = map(float, done.stdout.split()[-2:])
    return Cost(time.perf_counter() - began, cpu_s, peak_kb / 1024)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n")
    table(header, rows)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
