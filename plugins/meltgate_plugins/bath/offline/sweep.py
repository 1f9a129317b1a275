"""What-if for a heat that the user describes: the live predictor, asked once for each amount."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meltgate.api import HEAT, SIGNALS, Reading, Site, Stage, StationSettings, UserError, kind_of
from meltgate.bundles import Bundle
from meltgate.engine import Engine
from meltgate_plugins.bath import whatif
from meltgate_plugins.bath.balance import MINUTES
from meltgate_plugins.bath.belief import TEMPERATURE
from meltgate_plugins.bath.model import Part, details_of
from meltgate_plugins.bath.monitor import Learnt
from meltgate_plugins.bath.outlook import look_ahead
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.sensors import Question
from meltgate_plugins.bath.settings import BathSettings, LadleSettings, Times
from meltgate_plugins.bath.units import Steel, unit_of
from meltgate_plugins.bath.whatif import Answer

_PLAUSIBLE = {
    "start_temperature_c": TEMPERATURE.end_span,
    "hot_metal_kg": (1e3, 1e6),
    "steel_t": (1, 1e3),
}
_NAMES = {Stage.BOF: "BOF", Stage.LF: "LF", Stage.RH: "RH", Stage.CASTER: "Caster"}
_STATIONS = {name: StationSettings(stage=stage) for stage, name in _NAMES.items()}
_STEPS = {
    "scrap_kg": (2500, -2),
    "hot_metal_kg": (5000, -2),
    "hot_metal_si_pct": (0.1, -2),
    "oxygen_nm3": (100, -2),
    "lime_kg": (500, -2),
    "energy_kwh": (500, -2),
    "alloy_kg": (250, 0),
    "coolant_kg": (400, 0),
    "aluminium_kg": (30, 0),
    "delay_min": (10, 0),
}
"""The default amounts are five steps: their size, and the first one's number."""
_USUAL_HEAT: Mapping[Stage, Mapping[str, float]] = {
    Stage.BOF: {"hot_metal_kg": 178_000, "scrap_kg": 39_000, "hot_metal_temperature_c": 1350},
    Stage.LF: {"steel_t": Steel().mass_t, "start_temperature_c": 1610},
    Stage.RH: {"steel_t": Steel().mass_t, "start_temperature_c": 1620},
}
_USUAL_GRADE = {"grade_c_pct": 0.15, "grade_mn_pct": 1.0, "aim_superheat_k": 25.0}


class Sweep(NamedTuple):
    signal: str
    heat: Mapping[str, float | str]
    amounts: list[float]
    answers: list[Answer]
    steering_k: dict[str, float]
    """By station: the heating, less any cooling, that the forecast takes operators to give."""


class Correlation(NamedTuple):
    """How an end-point network's forecast moves with the same amounts."""

    station: str
    change_k: list[float]


class Scenario:
    """A heat that has just arrived at the first stage of its route."""

    def __init__(self, route: str, values: Mapping[str, str], bundles: Sequence[Bundle]) -> None:
        self._first, *ahead = _stages(route)
        fitted = {_NAMES[Stage(bundle.card.stage)]: bundle for bundle in bundles}
        self._site = Site(
            _STATIONS, {(name, each.card.kind): each for name, each in fitted.items()}
        )
        self._given = {signal: _value(signal, text) for signal, text in values.items()}
        self._heat: dict[str, float | str] = {**_USUAL_HEAT[self._first], **_USUAL_GRADE}
        for name, bundle in fitted.items():
            details, stage = details_of(bundle), _STATIONS[name].stage
            if (balance := details.balance) is None:
                raise UserError(f"--model names {bundle.id}, which has no heat balance")
            if stage is self._first:
                usual = {
                    each.name: each.typical for each in bundle.card.inputs if each.known == "start"
                }
                self._heat |= {
                    s: v
                    for s, v in usual.items()
                    if not s.startswith(("planned_", "aim_", "grade_")) or s == "aim_carbon_pct"
                }
                self._heat |= {} if unit_of(stage).blows else {"steel_t": round(balance.steel_t, 2)}
            if MINUTES in balance.usual and f"planned_{stage}_min" in SIGNALS:
                self._heat[f"planned_{stage}_min"] = round(balance.usual[MINUTES])
        self._heat |= self._given
        self._route = tuple(_NAMES[stage] for stage in ahead)

    def sweep(self, signal: str, amounts: Sequence[float]) -> Sweep:
        if signal not in _STEPS:
            raise UserError(f"{signal} is nothing that can be changed: choose {', '.join(_STEPS)}")
        step, first = _STEPS[signal]
        amounts = sorted({0.0, *(amounts or (round(step * n, 6) for n in range(first, first + 5)))})
        if not all(abs(amount) <= whatif.LARGEST for amount in amounts):
            raise UserError(f"--by takes a number of at most {whatif.LARGEST:g}")
        station = _NAMES[self._first]
        ladle = LadleSettings(routes={station: self._route}, times=Times(**dict(Times())))
        predictor = BathPredictor(BathSettings(ladle=ladle), self._site)
        step_, shop = _shown(predictor, station, self._heat).last_step, predictor.shop
        heat = shop.heat(shop.heats.journeys["1"])
        answers = [whatif.answer(shop, heat, step_, {signal: amount}) for amount in amounts]
        outlook = look_ahead(shop, heat, step_.stations, step_.now)
        assert outlook.here is not None
        steering_k = {station: outlook.here.end.mean - outlook.here.no_action.mean}
        for ahead, arrival, end in zip(outlook.ahead, outlook.arrivals, outlook.ends, strict=True):
            if not ahead.unit.tundish:
                steering_k[ahead.station] = end.mean - arrival.mean - ahead.stay.mean
        return Sweep(signal, self._heat, amounts, answers, steering_k)

    def correlation(self, network: Bundle, sweep: Sweep) -> Correlation:
        """The ladle paper's way: one input of a network is moved while the others stay typical."""
        station, signal, part = _NAMES[Stage(network.card.stage)], sweep.signal, Part.of(network)
        if TEMPERATURE.final not in part.details.sensors:
            raise UserError(
                f"--network names {network.id}: give one from `meltgate train endpoint`"
            )
        heat: dict[str, float | str] = {each.name: each.typical for each in network.card.inputs}
        if not isinstance(typical := heat.get(signal), float):
            raise UserError(f"{network.id} does not take {signal}: leave out --network")
        if station not in sweep.answers[0].stations:
            raise UserError(f"{network.id} is for a stage that is not on the route: add it")
        if station == _NAMES[self._first]:
            heat |= self._given
        sensor = part.sensor(TEMPERATURE.final, station)
        rows = (heat | {signal: max(typical + amount, 0.0)} for amount in sweep.amounts)
        ends_c = [sensor.ask(Question(row), Learnt()).raw for row in rows]
        return Correlation(station, [end_c - ends_c[sweep.amounts.index(0)] for end_c in ends_c])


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
    steering = ", ".join(f"{k:+.0f} K at the {name}" for name, k in sweep.steering_k.items())
    said = (
        f"The heat: {heat}",
        f"The heating, less cooling, that is assumed in every row: {steering}",
    )
    return "\n".join(
        [*(textwrap.fill(each, 100) for each in said), "", *table, "", *doubts(sweep)]
    ).rstrip()


def doubts(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(f"Uncertain: {a.reason}." for a in sweep.answers if not a.valid))


def _shown(predictor: BathPredictor, station: str, heat: Mapping[str, float | str]) -> Engine:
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


def _value(signal: str, text: str) -> float | str:
    if signal.removeprefix("planned_") not in SIGNALS and signal not in SIGNALS:
        raise UserError(f"--set {signal}: no such signal; try steel_t or planned_energy_kwh")
    if signal == "grade":
        return text
    try:
        value = float(text)
    except ValueError:
        raise UserError(f"--set {signal}={text}: give a number") from None
    low, high = _PLAUSIBLE.get(signal, (-math.inf, math.inf))
    if not (math.isfinite(value) and low <= value <= high):
        span = f" from {low:g} to {high:g}" if signal in _PLAUSIBLE else ""
        raise UserError(f"--set {signal}={text}: give a number{span}")
    return value
