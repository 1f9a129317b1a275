"""What-if for a heat that the user describes: the live predictor, asked once for each amount."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meltgate.api import (
    HEAT,
    PHASE,
    SIGNALS,
    Phase,
    Predictor,
    Reading,
    Section,
    Site,
    Stage,
    StationSettings,
    UserError,
    kind_of,
)
from meltgate.bundles import Bundle
from meltgate.engine import Engine
from meltgate_plugins.endpoint.predictor import EndpointPredictor
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.fit import INPUTS, KIND, MINUTES, fits_of
from meltgate_plugins.ladle.predictor import LadlePredictor
from meltgate_plugins.ladle.records import PLAUSIBLE
from meltgate_plugins.ladle.settings import LadleSettings, Times
from meltgate_plugins.ladle.whatif import CHANGES, WHAT_IF, Answer

_NAMES = {Stage.BOF: "BOF", Stage.LF: "LF", Stage.RH: "RH", Stage.CASTER: "Caster"}
_STATIONS = {name: StationSettings(stage=stage) for stage, name in _NAMES.items()}
_STEPS = {
    "scrap_kg": (2500, -2),
    "hot_metal_kg": (5000, -2),
    "energy_kwh": (500, -2),
    "alloy_kg": (250, 0),
    "coolant_kg": (400, 0),
    "aluminium_kg": (30, 0),
    "delay_min": (10, 0),
}
"""The default amounts are five steps: their size, and the first one's number."""
_USUAL_HEAT: Mapping[Stage, Mapping[str, float]] = {
    Stage.BOF: {"hot_metal_kg": 178_000, "scrap_kg": 39_000, "hot_metal_temperature_c": 1350},
    Stage.LF: {"steel_t": balance.USUAL_STEEL_T, "start_temperature_c": 1610, "energy_kwh": 0},
    Stage.RH: {"steel_t": balance.USUAL_STEEL_T, "start_temperature_c": 1620},
}
_USUAL_GRADE = {"grade_c_pct": 0.15, "grade_mn_pct": 1.0, "aim_superheat_k": 25.0}


class Sweep(NamedTuple):
    signal: str
    heat: Mapping[str, float | str]
    amounts: list[float]
    answers: list[Answer]


class Correlation(NamedTuple):
    """How an end-point network's forecast moves with the same amounts."""

    station: str
    change_k: list[float]


class Scenario:
    """A heat that has just arrived at the first stage of its route."""

    def __init__(self, route: str, values: Mapping[str, str], bundles: Sequence[Bundle]) -> None:
        self._first, *ahead = _stages(route)
        fitted = {_station_for(bundle, KIND, "--model"): bundle for bundle in bundles}
        self._site = Site(_STATIONS, {(name, KIND): bundle for name, bundle in fitted.items()})
        self._given = {signal: _value(signal, text) for signal, text in values.items()}
        self._heat: dict[str, float | str] = {**_USUAL_HEAT[self._first], **_USUAL_GRADE}
        for name, bundle in fitted.items():
            usual, stage = fits_of(bundle)["stage"].usual, _STATIONS[name].stage
            if stage is self._first:
                settled = INPUTS[stage] if stage is Stage.BOF else ("steel_t",)
                self._heat |= {s: round(usual[s], 2) for s in settled if s in usual}
            if MINUTES in usual:
                self._heat[f"planned_{stage}_min"] = round(usual[MINUTES])
        self._heat |= self._given
        self._route = tuple(_NAMES[stage] for stage in ahead)

    def sweep(self, signal: str, amounts: Sequence[float]) -> Sweep:
        if signal not in CHANGES:
            raise UserError(f"{signal} is nothing that can be changed: choose {', '.join(CHANGES)}")
        step, first = _STEPS[signal]
        amounts = sorted({0.0, *(amounts or (step * n for n in range(first, first + 5)))})
        station = _NAMES[self._first]
        settings = LadleSettings(routes={station: self._route}, times=Times(**dict(Times())))
        predictor = LadlePredictor(settings, self._site)
        arrived = _shown(predictor, station, self._heat).last_step
        asked = (["1", *(amount * (name == signal) for name in CHANGES)] for amount in amounts)
        answers = [Answer(*predictor.call(WHAT_IF.tag, arrived, arguments)) for arguments in asked]
        return Sweep(signal, self._heat, amounts, answers)

    def correlation(self, network: Bundle, sweep: Sweep) -> Correlation:
        """The ladle paper's way: one input of a network is moved while the others stay typical."""
        station, signal = _station_for(network, "endpoint", "--network"), sweep.signal
        heat: dict[str, float | str] = {each.name: each.typical for each in network.card.inputs}
        if not isinstance(typical := heat.get(signal), float):
            raise UserError(f"{network.id} does not take {signal}: leave out --network")
        if station not in sweep.answers[0].stations:
            raise UserError(f"{network.id} is for a stage that is not on the route: add it")
        if station == _NAMES[self._first]:
            heat |= self._given
        site, ends_c = Site(_STATIONS, {(station, "endpoint"): network}), []
        for amount in sweep.amounts:
            heat[signal], heat[PHASE] = max(typical + amount, 0.0), Phase.FINISHED.value
            engine = _shown(EndpointPredictor(Section(), site), station, heat)
            ends_c.append(engine.estimates[f"{station}.EndTemperature"].number or math.nan)
        unchanged_c = ends_c[sweep.amounts.index(0)]
        return Correlation(station, [end_c - unchanged_c for end_c in ends_c])


def as_text(sweep: Sweep, correlation: Correlation | None) -> str:
    stations = sweep.answers[0].stations
    rows = [[f"More {sweep.signal}", *(f"{station}, °C" for station in stations), "Change, K"]]
    for amount, answer in zip(sweep.amounts, sweep.answers, strict=True):
        ends = zip(answer.temperature_c, answer.high_c, strict=True)
        cells = (f"{c:.0f} ± {high - c:.0f}" for c, high in ends)
        rows.append([f"{amount:+g}", *cells, f"{answer.change_k[-1]:+.1f}"])
    if correlation:
        column = ["Network (correlation), K", *(f"{k:+.1f}" for k in correlation.change_k)]
        rows = [[*row, cell] for row, cell in zip(rows, column, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["   ".join(map(str.rjust, row, widths)) for row in rows]
    heat = ", ".join(
        f"{s}={v:g}" if not isinstance(v, str) else f"{s}={v}" for s, v in sweep.heat.items()
    )
    return "\n".join(
        [textwrap.fill(f"The heat: {heat}", 100), "", *table, "", *doubts(sweep)]
    ).rstrip()


def doubts(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(f"Uncertain: {a.reason}." for a in sweep.answers if not a.valid))


def _shown(predictor: Predictor, station: str, heat: Mapping[str, float | str]) -> Engine:
    """An engine that has seen an empty shop, and then this heat arrive."""
    engine = Engine(_STATIONS, {"only": predictor})
    engine.step([Reading(name, HEAT, "", 0.0) for name in _STATIONS])
    readings = [Reading(station, s, value, 60.0, kind_of(s), heat="1") for s, value in heat.items()]
    engine.step([Reading(station, HEAT, "1", 60.0), *readings])
    return engine


def _stages(route: str) -> list[Stage]:
    names = [name.strip().lower() for name in route.split(",")]
    known = set(names) <= set(Stage)
    if not known or "bof" in names[1:] or "caster" in names[:-1] or names == ["caster"]:
        raise UserError(f"--route {route} is no way through a shop: write it like lf,rh,caster")
    return [Stage(name) for name in names]


def _station_for(bundle: Bundle, kind: str, option: str) -> str:
    if bundle.card.kind != kind:
        raise UserError(f"{option} names {bundle.id}: give one from `meltgate train {kind}`")
    return _NAMES[Stage(bundle.card.stage)]


def _value(signal: str, text: str) -> float | str:
    if signal.removeprefix("planned_") not in SIGNALS and signal not in SIGNALS:
        raise UserError(f"--set {signal}: no such signal; try steel_t or planned_energy_kwh")
    if signal == "grade":
        return text
    try:
        value = float(text)
    except ValueError:
        raise UserError(f"--set {signal}={text}: give a number") from None
    low, high = PLAUSIBLE.get(signal, (-math.inf, math.inf))
    if not (math.isfinite(value) and low <= value <= high):
        span = f" from {low:g} to {high:g}" if signal in PLAUSIBLE else ""
        raise UserError(f"--set {signal}={text}: give a number{span}")
    return value
