"""Forecasts and advice on real plants' heats, beside the median and CatBoost.

    MELTGATE_PLANT_DATA=FOLDER python -m benchmarks.real_heats [--tuning] [--only lf|log|bof]

Every method is fitted to the first three quarters of a file's heats and scored on the rest, in
order. Ours goes through the commands. Where it serves nothing, it is scored as the median.
Dips under 1500 °C are left out. The advice's gain is measured from outside: every eighth heat's
result is moved by 5 K, up and down in turn, and the advice for it is compared.
"""

import argparse
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from benchmarks import _real_records as records
from benchmarks._commands import meltgate, show
from benchmarks._real_records import (
    ENERGY,
    PROBE,
    Key,
    Questions,
    Row,
    number,
    read_rows,
    write_rows,
)
from catboost import CatBoostRegressor

END, CARBON, MOVED_K = "end_temperature_c", "end_carbon_pct", 5
HEADER = ["Task", "Scored", "Not served", "Median", "CatBoost", "meltgate", "Target", "Good"]
HEADER += ["90% interval holds", "When Good"]
LF_ON_ARRIVAL = ["grade", "steel_t", "start_temperature_c", "tap_to_start_min", "start_carbon_pct"]
BOF_AT_CHARGE = ("grade", "route", "hot_metal_", "scrap_", "lining_", "lance_")
_ROUNDING = 1e-9
Served = Mapping[Key, Row]


class Study:
    """One file, split, with a model trained on its earlier heats."""

    def __init__(self, rows: Sequence[Row], folder: Path, trainer: str, stage: str) -> None:
        self._folder, self._is_log = folder, trainer == "tracker"
        earlier, self.later = records.split(rows)
        self._unseen, self._model = {row["heat"] for row in self.later}, folder / stage / trainer
        taught = write_rows(folder / "earlier.csv", earlier)
        meltgate("train", trainer, taught, "--stage", stage, "--out", self._model)

    def served(self, command: str, rows: Sequence[Row] | None = None) -> Served:
        path = write_rows(self._folder / "later.csv", rows or self.later)
        given = [path, "--model", self._model] if command == "replay" else [self._model, path]
        meltgate(command, *given, "--out", out := self._folder / "out.csv")
        return {(row["heat"], row["time"] if self._is_log else ""): row for row in read_rows(out)}

    def gain(self, served: Served, lever: str) -> float:
        """The median change in the advice, in the lever's unit, for each kelvin of the target."""
        results = {
            row["heat"]: place
            for place, row in enumerate(self.later)
            if not self._is_log or row["signal"] == PROBE
        }
        column, rows, moves_k = "value" if self._is_log else END, list(self.later), {}
        for count, (heat, place) in enumerate(list(results.items())[::8]):
            if cell := rows[place][column]:
                moves_k[heat] = MOVED_K * (-1) ** count
                rows[place] = rows[place] | {column: f"{float(cell) + moves_k[heat]:g}"}
        gains = []
        for key, row in self.served("backtest", rows).items():
            before, after = (number(each[f"{lever}_advised"]) for each in (served[key], row))
            if key[0] in moves_k and before > 0 and after > 0:
                gains.append((after - before) / moves_k[key[0]])
        return float(np.median(gains))

    def contest(self, questions: Questions, served: Served, columns: Sequence[str]) -> "Contest":
        unseen = [heat in self._unseen for heat, _ in questions.keys]
        taught = questions.only([not each for each in unseen])
        return Contest(taught, questions.only(unseen), served, columns)


class Contest:
    """`columns` hold our value, its interval and its quality."""

    def __init__(
        self, taught: Questions, asked: Questions, served: Served, columns: Sequence[str]
    ) -> None:
        texts = [place for place, cell in enumerate(taught.inputs[0]) if isinstance(cell, str)]
        trees = CatBoostRegressor(
            loss_function="MAE", cat_features=texts, verbose=False, allow_writing_files=False
        ).fit(taught.inputs, taught.answers - taught.bases)
        self._taught, self._asked = taught, asked
        self._trees = asked.bases + trees.predict(asked.inputs)
        rows = [served.get(key, {}) for key in asked.keys]
        self._ours = np.array([[number(row.get(c, "")) for row in rows] for c in columns[:3]])
        self._good = np.array([row.get(columns[3]) == "good" for row in rows])

    def row(self, task: str, target: str, digits: int = 2, first: bool = False) -> list[object]:
        """With `first`, only each heat's first decision is scored."""
        known, chosen = (
            _firsts(each.keys) if first else slice(None) for each in (self._taught, self._asked)
        )
        median, answers = np.median(self._taught.answers[known]), self._asked.answers[chosen]
        (value, low, high), good = self._ours[:, chosen], self._good[chosen]
        methods = median, self._trees[chosen], np.where(np.isnan(value), median, value)
        errors = (f"{np.abs(each - answers).mean():.{digits}f}" for each in methods)
        held = (low <= answers + _ROUNDING) & (answers - _ROUNDING <= high)
        shares = (f"{each.mean():.1%}" if len(each) else "–" for each in (good, held, held[good]))
        return [task, f"{len(answers):,}", np.isnan(value).sum(), *errors, target, *shares]


def _firsts(keys: Sequence[Key]) -> np.ndarray:
    return np.unique([heat for heat, _ in keys], return_index=True)[1]


def forecast(name: str) -> list[str]:
    return [f"{name}_predicted", f"{name}_low", f"{name}_high", "quality"]


def advice(lever: str) -> list[str]:
    return [f"{lever}_{part}" for part in ("advised", "low", "high", "quality")]


def inputs_of(rows: Sequence[Row]) -> list[str]:
    return [name for name in rows[0] if name not in ("heat", "time", END, CARBON)]


def ladle_table(rows: Sequence[Row], folder: Path) -> Iterator[list[object]]:
    study, inputs = Study(rows, folder, "endpoint", "lf"), inputs_of(rows)
    decided, final = study.served("backtest"), study.served("predict")
    for task, given, served, target in (
        ("End temperature on arrival, K", LF_ON_ARRIVAL, decided, "5.7"),
        ("The same with final totals", inputs, final, "4.85"),
    ):
        questions = records.of_table(rows, END, given, recall=True)
        yield study.contest(questions, served, forecast(END)).row(task, target)
    given = [END, *(name for name in inputs if name not in ("energy_kwh", "heating_min"))]
    questions = records.of_table(rows, "energy_kwh", given, recall=False)
    task = f"Energy advice, kWh, at {study.gain(decided, 'energy_kwh'):.0f} kWh/K"
    yield study.contest(questions, decided, advice("energy_kwh")).row(task, "400, at 35–65", 0)


def ladle_log(rows: Sequence[Row], folder: Path) -> Iterator[list[object]]:
    study = Study(rows, folder, "tracker", "lf")
    heats = records.probes_of(write_rows(folder / "whole.csv", rows))
    columns = ["predicted", "low", "high", "quality"]
    next_probe = study.contest(records.of_log(heats, "next"), study.served("replay"), columns)
    yield next_probe.row("Next probe, K", "3.65")
    decided = study.served("backtest")
    end = study.contest(records.of_log(heats, "end"), decided, forecast(END))
    yield end.row("End temperature after the first probe, K", "7.6", first=True)
    yield end.row("The same after any", "7.1")
    energy = study.contest(records.of_log(heats, "energy"), decided, advice(ENERGY))
    task = f"Energy advice after the first probe, at {1 / study.gain(decided, ENERGY):.1f} K a unit"
    yield energy.row(task, "0.35, at 16–22", 3, first=True)
    yield energy.row("The same after any", "0.23", 3)


def converter_table(rows: Sequence[Row], folder: Path) -> Iterator[list[object]]:
    study, inputs = Study(rows, folder, "endpoint", "bof"), inputs_of(rows)
    decided, final = study.served("backtest"), study.served("predict")
    charge = [name for name in inputs if name.startswith(BOF_AT_CHARGE)]
    for task, answer, given, served, target, digits in (
        ("End temperature at the charge, K", END, charge, decided, "21.9", 2),
        ("The same with final totals", END, inputs, final, "21.0", 2),
        ("End carbon with final totals, %", CARBON, inputs, final, "0.0274", 4),
    ):
        questions = records.of_table(rows, answer, given, recall=True)
        yield study.contest(questions, served, forecast(answer)).row(task, target, digits)


FILES = {
    "lf": ("lf-heats.csv", ladle_table),
    "log": ("lf-events.csv", ladle_log),
    "bof": ("bof-heats.csv", converter_table),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FILES, nargs="+", default=list(FILES))
    parser.add_argument(
        "--tuning",
        action="store_true",
        help="drop the last quarter and split again: the only figures to see while changing code",
    )
    given = parser.parse_args()
    if not (data := records.data_folder()):
        return
    note = " (tuning: the targets are for other heats)" if given.tuning else ""
    for name, tasks in (FILES[each] for each in given.only):
        rows = records.split(read_rows(data / name))[0] if given.tuning else read_rows(data / name)
        with tempfile.TemporaryDirectory() as folder:
            show(f"{name}, mean absolute errors{note}", HEADER, list(tasks(rows, Path(folder))))


if __name__ == "__main__":
    main()
