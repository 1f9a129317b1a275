"""Rebuild the shipped flame bundle from the simulator.

It is shown several instruments, one after another, so that it is judged on one that it has not
seen. Every frame is labelled with the true bath, which only a simulator can do: a plant's own
model has a few probes a heat, and is Good only late in the blow.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from meltgate_plugins.flame.training.trainer import Recipe, train_on
from meltgate_plugins.replay.blow import Blow
from meltgate_plugins.simulator.flame_blows import simulate_blows
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.usb4000_firmware import USB4000_GRID_NM

SEEDS = range(101, 111)
HEATS_EACH = 24
_FIRST_START_S, _WEEK_S = 1_700_000_000, 7 * 86_400


def blows() -> Iterator[Blow]:
    for week, seed in enumerate(SEEDS):
        plant = Plant(seed, heats=HEATS_EACH, step_s=2, start=_FIRST_START_S + week * _WEEK_S)
        for blow in simulate_blows(HEATS_EACH, seed, USB4000_GRID_NM, frame_rate_hz=1, plant=plant):
            yield replace(blow, labels=blow.truth)


def build_flame(out: Path = Path(__file__).parent / "bof-flame") -> None:
    with threadpool_limits(1):
        print(train_on(blows(), out, Recipe(), len(SEEDS) * HEATS_EACH))
    (out / "report.html").unlink()


if __name__ == "__main__":
    build_flame()
