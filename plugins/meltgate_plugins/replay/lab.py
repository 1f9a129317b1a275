"""Labels from a file of lab results, for frames that were recorded without their probes."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meltgate.api import HEAT, Kind, Reading, UserError
from meltgate.tables import TableOptions, read_table
from meltgate_plugins.replay.blow import QUANTITIES, Blow, Known
from meltgate_plugins.replay.labels import end_of_first_blow, label_frames


class _Result(NamedTuple):
    signal: str
    time: float | None
    """None for a result at the end of the blow."""


class LabResults:
    """A table of `heat` with `end_temperature_c` or `end_carbon_pct` or both.

    `temperature_c` and `carbon_pct` mean the same, unless there is a `time`: then they, like
    `probe_temperature_c` and `probe_carbon_pct`, were sampled at that time.
    """

    def __init__(self, path: Path, options: TableOptions) -> None:
        self._path = path
        self._results: dict[str, dict[_Result, float]] = defaultdict(dict)
        self._labelled: set[str] = set()
        table = read_table(path, options)
        columns = {f"{role}_{q}": f"{role}_{q}" for role in ("end", "probe") for q in QUANTITIES}
        columns |= {q: f"{'probe' if 'time' in table else 'end'}_{q}" for q in QUANTITIES}
        if not any(name in table for name in columns):
            raise UserError(f"{path} holds no results: add end_temperature_c or end_carbon_pct")
        heats = table.texts(HEAT)
        for name in filter(table.__contains__, columns):
            signal, values = columns[name], table.numbers(name)
            times = table.times("time") if signal.startswith("probe") else None
            for row in np.flatnonzero(np.isfinite(values)):
                where, value = f"{path}, line {table.lines[row]}", float(values[row])
                if times is not None and np.isnan(times[row]):
                    raise UserError(f"{where}: {name} has no time. Fill it in")
                result = _Result(signal, None if times is None else float(times[row]))
                if self._results[heats[row]].setdefault(result, value) != value:
                    raise UserError(
                        f"{where}: heat {heats[row]} has a second, different {name}. "
                        "Keep the one from before any reblow"
                    )

    def label(self, blow: Blow) -> Blow:
        """The blow with its results as late probes. They correct any that it had."""
        results = self._results.get(blow.heat)
        if not results:
            return blow
        if blow.heat in self._labelled:
            raise UserError(
                f"two blows have the heat id {blow.heat}, so its results in {self._path} could "
                "belong to either: remove one of them, or the results"
            )
        self._labelled.add(blow.heat)
        readings, last = list(blow.readings), blow.readings[-1].at
        for (signal, time), value in results.items():
            if time is None:
                recorded = (r.time for _, r in blow.readings if r.signal == signal)
                time = next(recorded, end_of_first_blow(blow.readings))
            if time is not None:
                probe = Reading(blow.station, signal, value, time, Kind.EVENT, heat=blow.heat)
                readings.append(Known(last, probe))
        found = label_frames(blow.times, readings)
        labels = {q: np.where(np.isnan(found[q]), blow.labels[q], found[q]) for q in QUANTITIES}
        return replace(blow, readings=readings, labels=labels)

    def require_use(self) -> None:
        if not self._labelled:
            raise UserError(
                f"no heat in {self._path} is among the frames: spell the heat ids alike in both"
            )
