"""A plant's records as questions with their answers, read without the bath model's help."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meltgate.tables import format_time, read_events

FALSE_BELOW_C, REMEMBERED_HEATS = 1500, 10
PROBE, ENERGY = "probe_temperature_c", "arc_energy"
Row = dict[str, str]
Key = tuple[str, str]
"""The heat and, in a log, the probe's time."""


class Questions(NamedTuple):
    """What a peer is given, what came true, and how each is found among the commands' rows."""

    inputs: list[list[object]]
    answers: np.ndarray
    keys: list[Key]
    bases: np.ndarray
    """A peer learns the answer less this."""

    @classmethod
    def of(cls, each: Sequence[tuple[list[object], float, Key, float]]) -> "Questions":
        inputs, answers, keys, bases = zip(*each, strict=True)
        return cls(list(inputs), np.array(answers), list(keys), np.array(bases))

    def only(self, chosen: Sequence[bool]) -> "Questions":
        rows = zip(*self, strict=True)
        return Questions.of([row for row, keep in zip(rows, chosen, strict=True) if keep])


class Probe(NamedTuple):
    time: str
    celsius: float
    standing: np.ndarray
    """The minutes since the first reading, the arc's minutes and energy, and the additions."""
    rested_min: float


def data_folder() -> Path | None:
    if not (folder := os.environ.get("MELTGATE_PLANT_DATA")):
        print("Skipped: set MELTGATE_PLANT_DATA to the folder of real plant records.")
    return Path(folder) if folder else None


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: Sequence[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def split(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The first three quarters of the heats, and the rest."""
    heats = list(dict.fromkeys(row["heat"] for row in rows))
    later = set(heats[len(heats) * 3 // 4 :])
    return [r for r in rows if r["heat"] not in later], [r for r in rows if r["heat"] in later]


def number(cell: str) -> float:
    return float(cell) if cell else np.nan


def of_table(rows: Sequence[Row], answer: str, given: Sequence[str], recall: bool) -> Questions:
    """With `recall`, the previous heats' answers and the run of one grade are given too."""
    places = [n for _, run in groupby(row["grade"] for row in rows) for n, _ in enumerate(run)]
    earlier, found = [], []
    for row, place in zip(rows, places, strict=True):
        if np.isnan(value := number(row[answer])):
            continue
        failed = number(row["end_temperature_c"]) < FALSE_BELOW_C
        if failed and answer != "end_carbon_pct":
            continue
        inputs = [row[name] if name in ("grade", "route") else number(row[name]) for name in given]
        inputs += [*_recalled(earlier), place] if recall else []
        found.append((inputs, value, (row["heat"], ""), 0.0))
        earlier.append(value)
    return Questions.of(found)


def probes_of(log: Path) -> dict[str, list[Probe]]:
    """By heat, less the false dips."""
    readings = read_events(log).readings
    added = sorted({reading.signal for reading in readings} - {PROBE, ENERGY, "arc_on"})
    states: defaultdict[str, dict[str, float]] = defaultdict(dict)
    found = defaultdict(list)
    for reading in readings:
        state, value = states[reading.heat], float(reading.value or 0)
        minute = reading.time / 60 - state.setdefault("began", reading.time / 60)
        if reading.signal == "arc_on":
            burnt = 0.0 if value else minute - state.get("switched", minute)
            state |= {"arc_min": state.get("arc_min", 0.0) + burnt, "switched": minute}
        elif reading.signal != PROBE:
            state[reading.signal] = value
        elif value >= FALSE_BELOW_C:
            standing = np.array([minute, *(state.get(s, 0.0) for s in ("arc_min", ENERGY, *added))])
            rested_min = minute - state.get("switched", 0.0)
            found[reading.heat].append(
                Probe(format_time(reading.time), value, standing, rested_min)
            )
    return found


def of_log(heats: dict[str, list[Probe]], kind: str) -> Questions:
    """After each probe but a heat's last: the `next` probe, the `end`, or the `energy` to come."""
    return Questions.of(list(_decisions(heats, kind)))


def _decisions(heats: dict[str, list[Probe]], kind: str) -> Iterator[tuple]:
    ends_c: list[float] = []
    for heat, probes in heats.items():
        last = probes[-1]
        for place, probe in enumerate(probes[:-1]):
            rise_k = probe.celsius - probes[max(place - 1, 0)].celsius
            known, key = [probe.celsius, rise_k, place, *probe.standing], (heat, probe.time)
            if kind == "next":
                then = probes[place + 1]
                known += [*(then.standing - probe.standing), then.rested_min]
                yield known, then.celsius, (heat, then.time), probe.celsius
            elif kind == "end":
                yield [*known, *_recalled(ends_c)], last.celsius, key, 0.0
            else:
                minutes, _, energy, *additions = last.standing - probe.standing
                known += [last.celsius - probe.celsius, minutes, *additions]
                yield known, energy, key, 0.0
        ends_c += [last.celsius] * (len(probes) > 1)


def _recalled(earlier: Sequence[float]) -> list[float]:
    recent = earlier[-REMEMBERED_HEATS:]
    return [*[np.nan, np.nan, np.nan, *recent][-3:], float(np.mean(recent)) if recent else np.nan]
