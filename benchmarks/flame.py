"""The flame's numerics beside pybaselines, and our method beside the paper's on simulated heats.

Every accuracy figure is a simulation result. The method was tuned on other seeds than `SEED`.
"""

import argparse
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks._commands import meltgate, table
from pybaselines import Baseline
from threadpoolctl import threadpool_limits

from meltgate.api import Estimate, Frame, Site, Stage, StationSettings, Step
from meltgate.engine import Shop
from meltgate_plugins.bath.belief import QUANTITIES
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.flame.beads import Array, beads
from meltgate_plugins.flame.model import View
from meltgate_plugins.flame.paper import training as paper
from meltgate_plugins.flame.paper.reduct import discretise, find_reduct
from meltgate_plugins.flame.training import ours
from meltgate_plugins.flame.training.examples import LATE_S, Example, example_of, usable
from meltgate_plugins.flame.training.fitted import Fitted
from meltgate_plugins.replay.blow import PAPER_GRID_NM, Blow, scans_of
from meltgate_plugins.simulator.flame_blows import simulate_blows, write_recordings
from meltgate_plugins.simulator.usb4000_firmware import USB4000_GRID_NM

SEED, TRAINED_ON, SCORED_ON = 2027, 200, 104
SOLVES, BATCH = 30, 256
_STATIONS = {"BOF1": StationSettings(stage=Stage.BOF)}
_ABORTED_ABOVE_PCT = 0.5
_PROBES, _EVERY_FRAME = "A heat's probes", "Every frame"
_PAPER, _SERVED = "The paper's method", "Ours, as served, with the sublance"
_VIEWS = {View.BOTH: "flame and Level 2", View.FLAME: "flame alone", View.LEVEL2: "Level 2 alone"}


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The least wall time, which is the one that other programs disturbed least."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def theirs(frame: Array) -> Array:
    """Its `max_iter` counts the solves after the first, and a negative `tol` never stops it."""
    penalties = {"lam_0": 40, "lam_1": 400, "lam_2": 320, "eps_0": 0.1, "eps_1": 0.1}
    return Baseline().beads(frame, 0.005, asymmetry=6, max_iter=SOLVES - 1, tol=-1, **penalties)[0]


def mine(frames: Array) -> Array:
    return beads(frames, lambdas=(40, 400, 320), epsilon=0.1, iterations=SOLVES)


def beads_row(grid_nm: Array) -> list[object]:
    counts = next(simulate_blows(1, SEED, grid_nm)).counts
    frames = counts[:: len(counts) // BATCH][:BATCH].astype(float)
    peer_s = seconds(lambda: theirs(frames[100]), 30)
    one_s = seconds(lambda: mine(frames[100]), 200)
    batch_s = seconds(lambda: mine(frames), 10) / BATCH
    gap = np.abs(mine(frames[::8]) - [theirs(frame) for frame in frames[::8]]).max()
    timings = [f"{1000 * s:.2f} ms, {peer_s / s:.1f}×" for s in (one_s, batch_s)]
    return [len(grid_nm), f"{1000 * peer_s:.1f} ms", *timings, f"{gap:.4f}"]


def speeds() -> None:
    header = ["Points", "pybaselines with numba", "One frame", f"Each of {BATCH}", "Gap, counts"]
    table(header, map(beads_row, (PAPER_GRID_NM, USB4000_GRID_NM)))
    blow = next(simulate_blows(1, SEED))
    frames = np.linspace(0, len(blow.times) - 1, 975).astype(int)
    lines = blow.counts[frames] - beads(blow.counts[frames])
    codes, decisions = discretise(lines, 4), discretise(blow.truth["temperature_c"][frames], 9)
    search_s = seconds(lambda: find_reduct(codes, decisions, np.random.default_rng(0)), 1)
    print(f"The reduct search on 975 × 2048 simulated values takes {search_s:.2f} s.\n")


class Scored:
    """The frames that are scored: every few seconds of a whole blow's last three minutes."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.examples: list[Example] = []
        self.lines: list[Example] = []

    def noting(self, blows: Iterable[Blow]) -> Iterator[Blow]:
        for blow in blows:
            if blow.truth["carbon_pct"][-1] < _ABORTED_ABOVE_PCT:
                whole = example_of(replace(blow, labels=blow.truth))
                assert whole is not None
                late = whole.only(np.flatnonzero(whole.to_go_s <= LATE_S)[::-2][::-1])
                self.times += blow.times[late.frames].tolist()
                self.examples.append(late)
                self.lines.append(paper.with_lines(late, blow))
            yield blow


def examples_of(blow: Blow) -> dict[tuple[str, str], Example]:
    """By kind of labels and by method."""
    probed = example_of(blow)
    assert probed is not None
    true = replace(probed, labels={q: values[probed.frames] for q, values in blow.truth.items()})
    return {
        (labels, method): paper.with_lines(example, blow) if method == "paper" else example
        for labels, example in ((_PROBES, probed), (_EVERY_FRAME, true))
        for method in ("ours", "paper")
    }


class Contest:
    """Both methods, trained on the same heats with the same labels."""

    def __init__(self, own: list[Example], published: list[Example]) -> None:
        own, rng = usable(own), np.random.default_rng(0)
        self.ours = ours.train(own, rng).final
        outcome, steps = paper.train(usable(published), rng)
        self.paper, self.shuffled = outcome.final, steps.shuffled
        bundle = self.ours.bundle(own, defaultdict(dict), "plant")
        self.live = BathPredictor(BathSettings(), Site(_STATIONS, {("BOF1", "flame"): bundle}))
        self.served: dict[float, list[Estimate]] = {}

    def step(self, step: Step, frame_time: float) -> None:
        estimates = {e.tag: e for e in self.live.update(step)}
        if step.due:
            self.served[frame_time] = [estimates[f"BOF1.{q.word}"] for q in QUANTITIES]

    def report(self, labels: str, scored: Scored) -> None:
        """The paper's method has no answer for a hidden flame, so those frames stand apart."""
        served = np.array(
            [[(e.number, e.low, e.high) for e in self.served[t]] for t in scored.times], float
        )
        bands = paper.in_bands(scored.lines, self.paper.details.channels)
        predictions = {_PAPER: _predicted(self.paper, View.FLAME, bands)}
        predictions[_SERVED] = served[:, :, 0]
        for view, name in _VIEWS.items():
            predictions[f"Ours with no probe: {name}"] = _predicted(
                self.ours, view, scored.examples
            )
        truth = np.array(
            [np.concatenate([e.labels[q.name] for e in scored.examples]) for q in QUANTITIES]
        ).T
        predictions["No model: the mean of the scored values"] = 0 * truth + truth.mean(axis=0)
        common = np.isfinite(sum(predictions.values())).all(axis=1)
        errors = {name: _rmse((each - truth)[common]) for name, each in predictions.items()}
        rows = [
            [
                name,
                f"{k:.1f}",
                f"{k / errors[_PAPER][0]:.2f}",
                f"{c:.4f}",
                f"{c / errors[_PAPER][1]:.2f}",
            ]
            for name, (k, c) in errors.items()
        ]
        print(f"Labels for training: {labels.lower()}.\n")
        table(["", "RMSE, K", "Of the paper's", "RMSE, % C", "Of the paper's"], rows)
        held = ((served[:, :, 1] <= truth) & (truth <= served[:, :, 2])).mean(axis=0)
        everywhere = _rmse((served[:, :, 0] - truth)[np.isfinite(served).all(axis=(1, 2))])
        good = np.mean([all(e.verdict.good for e in self.served[t]) for t in scored.times])
        shuffled = [float(_rmse(np.subtract(*self.shuffled[q]))) for q in QUANTITIES]
        print(
            f"Scored on {common.sum():,} of {len(common):,} frames of {len(scored.lines)} heats. "
            f"With those that show no flame, ours as served has {everywhere[0]:.1f} K and "
            f"{everywhere[1]:.4f}% C; its intervals hold {held[0]:.0%} and {held[1]:.0%}, and "
            f"{good:.0%} of its estimates are Good. The paper's method with all training frames "
            f"shuffled has {shuffled[0]:.1f} K and {shuffled[1]:.3f}% C over the whole blow.\n"
        )


def _predicted(fitted: Fitted, view: View, examples: Sequence[Example]) -> Array:
    rows = np.vstack([fitted.rows_of(example) for example in examples])
    return np.array([fitted.predict(view, quantity, rows) for quantity in QUANTITIES]).T


def _rmse(errors: Array) -> Array:
    return np.sqrt(np.mean(errors**2, axis=0))


def shuffled_heat(blow: Blow) -> None:
    """The paper's own test: the frames of one heat, split at random."""
    example, rng = example_of(replace(blow, labels=blow.truth)), np.random.default_rng(0)
    assert example is not None
    lines = paper.with_lines(example, blow, most=len(blow.times))
    channels = paper.channels_of(paper.search_channels([lines], rng))
    fitting = paper.Fitting(paper.in_bands([lines], channels), channels)
    errors = []
    for quantity in QUANTITIES:
        choices = itertools.product(paper.RATES, paper.HIDDEN)
        errors.append(min(_rmse(np.subtract(*fitting.shuffled(quantity, c, rng))) for c in choices))
    print(
        f"The paper's method on {len(lines.frames)} shuffled frames of one heat, at the best point "
        f"of its grid: {errors[0]:.1f} K and {errors[1]:.3f}% C over the whole blow.\n"
    )


def accuracy(seed: int, folder: Path) -> None:
    blows = simulate_blows(TRAINED_ON + SCORED_ON, seed)
    examples: dict[tuple[str, str], list[Example]] = defaultdict(list)
    for blow in itertools.islice(blows, TRAINED_ON):
        write_recordings(folder, [blow])
        for key, example in examples_of(blow).items():
            examples[key].append(example)
    training = meltgate("train", "flame", folder, "--out", folder / "model")
    contests = {
        labels: Contest(examples.pop((labels, "ours")), examples.pop((labels, "paper")))
        for labels in (_PROBES, _EVERY_FRAME)
    }

    shop, scored = Shop(_STATIONS), Scored()
    for scan in scans_of(scored.noting(blows)):
        last, events = scan[-1], shop.apply(scan)[0]
        due = isinstance(last, Frame) and last.time in scored.times[-100:]
        step = Step(shop.now, shop.stations, events, {"BOF1"} if due else set(), {})
        for contest in contests.values():
            contest.step(step, last.time)
    for labels, contest in contests.items():
        contest.report(labels, scored)
    shuffled_heat(next(simulate_blows(1, seed)))

    print(
        f"`train flame` on {TRAINED_ON} recorded heats: {training.peak_mb:.0f} MB at most, "
        f"and {training.cpu_s:.0f} s of processor time."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED, help="another one, for tuning")
    parser.add_argument("--speed-only", action="store_true")
    arguments = parser.parse_args()
    speeds()
    if not arguments.speed_only:
        with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
            accuracy(arguments.seed, Path(folder))


if __name__ == "__main__":
    main()
