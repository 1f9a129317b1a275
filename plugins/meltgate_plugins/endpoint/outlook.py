"""The forecast for a heat in the shop, from its readings as they stand."""

from collections.abc import Mapping

import numpy as np

from meltgate.api import (
    GOOD,
    PHASE,
    Cause,
    Kind,
    Phase,
    Reading,
    Stage,
    Stay,
    Verdict,
    uncertain,
    worst,
)
from meltgate.bundles import Input
from meltgate_plugins.endpoint.details import END, START, UNPLANNED
from meltgate_plugins.endpoint.heats import Heats, anticipated, is_probe, plan_for
from meltgate_plugins.endpoint.ledger import Forecast, Memories
from meltgate_plugins.endpoint.model import Model

_WORK = ("oxygen_nm3", "blow_s", "energy_kwh", "arc_energy", "heating_min", "aluminium_kg")


class Outlook:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._asked: object = None
        self._answer: dict[str, Forecast] = {}

    def forecast(
        self, stay: Stay, readings: Mapping[str, Reading], memories: Memories
    ) -> dict[str, Forecast]:
        """By target. `readings` are the stay's values, now or before its final probe."""
        model = self._model
        finished = PHASE in readings and readings[PHASE].value in (Phase.FINISHED, Phase.TAPPING)
        given = {signal: r.value for signal, r in readings.items() if r.value is not None}
        values = model.as_meant(given, final=finished and not stay.joined)
        pending = [] if finished else _pending(model, readings)
        heat = Heats.of_one(
            {i.name: values[i.name] for i in model.inputs if i.name in values}, model.inputs
        )
        plans = {each.name: _plan(values, each.name) for each in pending}
        seen = heat.with_numbers(
            {
                i.name: anticipated(i, heat.numbers[i.name], np.array([plans[i.name]]))
                for i in pending
            }
        )
        unplanned = any(not plans[i.name] for i in pending if plan_for(i.name) in heat.numbers)
        occasion = END if not pending else UNPLANNED if unplanned else START
        used = [PHASE, *(i.name for i in model.inputs), *(plan_for(i.name) for i in pending)]
        of_inputs = worst(
            _of_joining(model, stay, values),
            *(_of_gap(stay, readings.get(i.name)) for i in model.inputs if i not in pending),
            *(_of_reading(readings[signal]) for signal in used if signal in readings),
            *(_of_type(name, values.get(name)) for name in heat.numbers),
        )
        # Most readings leave this as it was, since a total stands at its plan until it passes it.
        if (asked := (seen.contents(), occasion, memories)) != self._asked:
            self._answer, self._asked = _by_model(model, seen, occasion, memories), asked
        return {
            target: made._replace(verdict=worst(of_inputs, made.verdict))
            for target, made in self._answer.items()
        }


def _by_model(model: Model, seen: Heats, occasion: str, memories: Memories) -> dict[str, Forecast]:
    drifting = np.array([any(memory.watch.drifting for memory in memories.values())])
    found = {}
    for target, forecaster in model.forecasters.items():
        made = forecaster.ahead(seen, memories[target], occasion)
        (verdict,) = model.judge(target, seen, made, drifting, occasion)
        found[target] = Forecast(made.value.item(), made.low.item(), made.high.item(), verdict)
    return found


def reworked(stay: Stay, before: Mapping[str, Reading], blows: int) -> bool:
    """Whether the heat has been blown or heated since its values were `before`."""
    grown = (
        (now, then.value)
        for signal in _WORK
        if (now := stay.number(signal)) and (then := before.get(signal))
    )
    # A meter's last count may trail the probe.
    return stay.blows > blows or any(isinstance(a, float) and b > 1.005 * a for b, a in grown)


def _pending(model: Model, readings: Mapping[str, Reading]) -> list[Input]:
    """The inputs that are not final while the work goes on. An event is final once it is in."""
    late = [each for each in model.inputs if each.known == "end"]
    settled = {signal for signal, reading in readings.items() if reading.kind is Kind.EVENT}
    if model.stage is not Stage.BOF and any(each.name not in settled for each in late):
        # A ladle is probed again and again, and the model knows only the probe before the last.
        settled = {signal for signal in settled if not is_probe(signal)}
    return [each for each in late if each.name not in settled]


def _plan(values: Mapping[str, float | str], signal: str) -> float:
    planned = values.get(plan_for(signal))
    return planned if isinstance(planned, float) else 0.0


def _of_joining(model: Model, stay: Stay, values: Mapping[str, float | str]) -> Verdict:
    unknown = [each.name for each in model.inputs if each.name not in values]
    if unknown and (stay.joined or stay.gap_ended is not None):
        return uncertain(Cause.JOINED_MIDWAY, f"the heat was joined midway, without {unknown[0]}")
    return GOOD


def _of_gap(stay: Stay, reading: Reading | None) -> Verdict:
    """The model takes a probe to be the latest."""
    if reading and reading.signal.startswith("probe_") and reading.time < (stay.gap_ended or 0):
        return uncertain(Cause.JOINED_MIDWAY, f"a later {reading.signal} may have gone unseen")
    return GOOD


def _of_reading(reading: Reading) -> Verdict:
    """A Bad reading that never had a value was not used: its input is merely missing."""
    verdict = reading.verdict
    return uncertain(verdict.cause, verdict.reason) if reading.value is None else verdict


def _of_type(signal: str, value: float | str | None) -> Verdict:
    if isinstance(value, str):
        return uncertain(Cause.BAD_INPUT, f"{signal} is text, not a number")
    return GOOD
