"""Reading a laboratory's file of late or corrected results."""

import math
from pathlib import Path

from meltgate.api import HEAT, UserError
from meltgate.records.lab_results import Result
from meltgate.records.training_files import TARGETS
from meltgate.tables import TableOptions, read_table

VOID = "void"
_PLAUSIBLE = {"end_temperature_c": (1300.0, 1850.0), "end_carbon_pct": (0.0, 5.0)}


def read_results(path: Path, options: TableOptions, station: str) -> list[Result]:
    """An empty cell changes nothing; the word `void` withdraws a result."""
    missing = options.model_copy(update={"missing": (*options.missing, VOID)})
    table = read_table(path, missing)
    signals = [signal for signal in TARGETS if signal in table]
    if HEAT not in table or not signals:
        raise UserError(
            f"{path} needs the columns {HEAT} and {' or '.join(TARGETS)}, "
            f"but has {', '.join(table.names)}: name them with --rename OLD=NEW"
        )
    words = read_table(path, options.model_copy(update={"text": (*options.text, *signals)}))
    voided = {
        (line, signal)
        for signal in signals
        for line, text in zip(words.lines, words.texts(signal), strict=True)
        if text.lower() == VOID
    }
    stations = table.texts("station") if "station" in table else [""] * len(table)
    times = table.times("time").tolist() if "time" in table else [math.nan] * len(table)
    results: dict[Result, tuple[int, Result]] = {}
    for signal in signals:
        low, high = _PLAUSIBLE[signal]
        cells = (table.lines, stations, table.texts(HEAT), times, table.numbers(signal).tolist())
        for line, named, heat, time, value in zip(*cells, strict=True):
            void = (line, signal) in voided
            if math.isnan(value) and not void:
                continue
            sample = Result(
                named or station, heat, signal, None, None if math.isnan(time) else time
            )
            result = sample if void else sample._replace(value=value)
            first_line, first = results.setdefault(sample, (line, result))
            if not (void or low < value < high):
                fault = (
                    f"{signal} is {value:g}, not between {low:g} and {high:g}. "
                    "Correct it, or pass --zero-means-missing"
                )
            elif not heat:
                fault = f"{signal} has no {HEAT}. Fill it in"
            elif first != result:
                fault = f"heat {heat} has another {signal} on line {first_line}. Keep one"
            else:
                continue
            raise UserError(f"{path}, line {line}: {fault}. Nothing was imported")
    if not results:
        raise UserError(f"{path} holds no results: fill in {' or '.join(signals)}")
    return [result for _, result in results.values()]
