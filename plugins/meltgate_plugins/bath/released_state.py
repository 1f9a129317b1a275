"""What the four predictors of journals 1 and 2 had learnt, as the bath model's memory."""

from typing import Any

from pydantic import TypeAdapter

from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Z90
from meltgate_plugins.bath.memory import Memory, Outcome, arrival_of
from meltgate_plugins.bath.monitor import Learnt, Lesson, Watch
from meltgate_plugins.bath.sensors import LOSSES, ONWARD, Question, usual


def adopt(memory: Memory, former: dict[str, Any]) -> None:
    """`former` has each one's saved state, by its name."""
    station = memory.model.station
    of_station = {name: (state or {}).get(station, {}) for name, state in former.items()}
    _trackers(memory, of_station.get("tracker", {}))
    _end_points(memory, of_station.get("endpoint", {}))
    _flames(memory, of_station.get("flame", {}))
    _balances(memory, (former.get("ladle") or {}).get("leanings", {}))


def _end_points(memory: Memory, books: dict[str, Any]) -> None:
    sensors = memory.model.sensors
    for quantity in (q for q in QUANTITIES if q.final in sensors):
        if (book := books.get(sensors[quantity.final].model)) is None:
            continue
        for name in (quantity.final, usual(quantity.final)):
            if settled := book["settled"].get(quantity.final):
                memory.settle(name, TypeAdapter(Learnt).validate_python(settled))
        for entry in (each for each in book["entries"] if not each["forgotten"]):
            key, row = entry["key"], entry["row"]
            result = row.get(quantity.final)
            result = result if quantity.possible(result) else None
            for name in (quantity.final, usual(quantity.final)):
                answer = memory.ask(name, Question(row), key)
                memory.teach(
                    key, {name: sensors[name].lesson([(answer, result and quantity.level(result))])}
                )
            if (
                result
                and (frozen := (entry["frozen"] or {}).get(quantity.final))
                and frozen[3][0] < 2
            ):
                outcome = memory.saved.outcomes.get(key) or Outcome(arrival_of(key))
                errors = {**outcome.errors, quantity.final: frozen[0] - result}
                probes_c = (result,) if quantity is TEMPERATURE else outcome.probes_c
                memory.note(key, outcome._replace(errors=errors, probes_c=probes_c))
    outcomes = memory.saved.outcomes
    memory.saved.outcomes = {key: outcomes[key] for key in sorted(outcomes, key=arrival_of)}


def _trackers(memory: Memory, saved: dict[str, Any]) -> None:
    for key, (time, end_c, bias_k, *_) in (
        saved.get("outcomes", {}).get(memory.model.own.id, {}).items()
    ):
        memory.note(key, Outcome(time, end_c, (end_c,), bias_k=bias_k))


def _flames(memory: Memory, saved: dict[str, Any]) -> None:
    for network, lessons in dict(saved.get("learnt", {})).get(memory.model.flame, {}).items():
        name = f"flame {network}"
        noise = memory.model.sensors[name].calibration.noise
        for _, (stay, mean, sd, bias_sds, measured) in lessons:
            error = (mean - measured) / (Z90 * sd)
            lesson = Lesson(
                measured, "", (), (), (measured - mean) / noise, [error + bias_sds / Z90], error
            )
            memory.teach(stay, {name: lesson})


def _balances(memory: Memory, leanings: dict[str, Any]) -> None:
    station, sensors = memory.model.station, memory.model.sensors
    for name, what in ((LOSSES, station), (ONWARD, f"the way from {station}")):
        if leaning := leanings.get(f"{what}/{sensors[name].model}"):
            memory.settle(name, Learnt(watch=Watch(offset=-leaning[0] / Z90, drifting=leaning[1])))
