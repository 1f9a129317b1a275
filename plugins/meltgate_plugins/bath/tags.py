"""The tags that the bath model serves."""

from collections.abc import Iterator
from functools import partial

from meltgate.api import Output, Shape
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Quantity
from meltgate_plugins.bath.forecast import WATERFALL
from meltgate_plugins.bath.history import TUNDISH_PROBE
from meltgate_plugins.bath.memory import SCORED_HEATS
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.units import Unit

OTHER_DEPARTURES_MIN = {"IfEarly": -5.0, "IfLate": 5.0}
_STEEL_C = (1400.0, 1850.0)
_OXYGEN_NM3 = (0.0, 30_000.0)
_TERMS = {
    "Start": ("On arrival", "Hot metal"),
    "Heating": ("Heating", "Reactions"),
    "Additions": ("Additions", "Scrap, ore and fluxes"),
    "Losses": ("Losses", "Standing"),
    "Corrections": ("Probes and recent heats", "Probes and recent heats"),
    "ToCome": ("Still to come", "Still to come"),
}
"""Each term's label in a ladle, and in a converter."""


def quantities_of(unit: Unit) -> tuple[Quantity, ...]:
    """Those that have an end point."""
    return QUANTITIES if unit.blows else () if unit.tundish else (TEMPERATURE,)


def of_bath(model: Model) -> Iterator[Output]:
    """What the steel at a station is, and will be."""
    name, unit = model.station, model.unit
    here = partial(Output, follows=name)
    if unit.blows:
        for q in QUANTITIES:
            yield here(
                f"{name}.{q.word}",
                f"The bath's {q.word.lower()}",
                q.unit,
                q.span,
                scored_by=f"probe_{q.name}",
            )
    else:
        probe = None if unit.tundish else "probe_temperature_c"
        yield here(
            f"{name}.Temperature", "The steel in the ladle now", "°C", _STEEL_C, scored_by=probe
        )
    if unit.tundish:
        yield here(
            f"{name}.TundishTemperature",
            "The steel being cast",
            "°C",
            _STEEL_C,
            scored_by=TUNDISH_PROBE,
        )
        yield here(
            f"{name}.Superheat", "The steel being cast, above its liquidus", "K", (-100.0, 300.0)
        )
        return
    for q in quantities_of(unit):
        word, width = q.word.lower(), q.end_span[1] - q.end_span[0]
        probably = f"The {word} that the stage will probably end with"
        yield here(
            f"{name}.End{q.word}",
            probably,
            q.unit,
            _STEEL_C if q is TEMPERATURE else q.end_span,
            scored_by=q.final,
        )
        lately, scores = (
            f"end {word} forecasts for the last {SCORED_HEATS} heats",
            f"{name}.Endpoint.{q.word}",
        )
        within = f"The share of {lately} within ±{q.band:g} {q.error_unit}"
        yield Output(f"{scores}HitRate", within, "%", (0, 100), Shape.NUMBER)
        above = f"The mean excess of {lately} over the results"
        yield Output(f"{scores}Bias", above, q.error_unit, (-width, width), Shape.NUMBER)
    drifted = "Results have drifted from the model, which needs training again"
    yield Output(f"{name}.Endpoint.Drift", drifted, shape=Shape.ALARM)
    unsteered = "The end temperature if no more of any advised lever is given"
    yield here(f"{name}.EndTemperatureNoAction", unsteered, "°C", (1300.0, 1900.0))
    assumed = "The time left that the forecast and the advice assume"
    yield here(f"{name}.MinutesToDeparture", assumed, "min", (0.0, 1440.0))
    for term in WATERFALL:
        unit_name = "°C" if term == WATERFALL[0] else "K"
        yield here(
            f"{name}.Balance.{term}", _TERMS[term][unit.blows], unit_name, shape=Shape.NUMBER
        )


def of_oxygen(name: str) -> Iterator[Output]:
    for q in QUANTITIES:
        meaning = f"The oxygen still to blow until the {q.word.lower()} meets its aim"
        yield Output(f"{name}.OxygenTo{q.word}", meaning, "Nm³", _OXYGEN_NM3, follows=name)
    after = "After the final probe: `tap`, `reblow` or `cool`"
    yield Output(f"{name}.Action", after, shape=Shape.TEXT, follows=name)


def of_advice(model: Model) -> Iterator[Output]:
    name, balance = model.station, model.balance
    if model.unit.tundish:
        return
    meets = "The end temperature that all advice here steers to"
    yield Output(f"{name}.TargetTemperature", meets, "°C", _STEEL_C, follows=name)
    for signal, lever in balance.levers.items():
        unit = (
            lever.unit if signal == lever.signals[0] else "min" if signal.endswith("_min") else ""
        )
        advised = partial(Output, unit=unit, span=(0.0, float(lever.most)), follows=name)
        yield advised(f"{name}.{lever.word}ToTarget", f"{lever.meaning}, to end on target")
        for part, minutes in OTHER_DEPARTURES_MIN.items() if not model.unit.blows else ():
            when = f"{abs(minutes):g} minutes {'later' if minutes > 0 else 'earlier'}"
            meaning = f"{lever.meaning}, were the ladle to leave {when}"
            yield advised(f"{name}.{part}.{lever.word}ToTarget", meaning, shape=Shape.NUMBER)
    if balance.energy:
        minutes_of = "`EnergyToTarget` at the usual power"
        yield Output(f"{name}.ArcMinutesToTarget", minutes_of, "min", (0.0, 1440.0), follows=name)


def of_incoming(name: str, unit: Unit) -> Iterator[Output]:
    if not unit.blows:
        yield Output(f"{name}.Incoming.Temperature", "The next ladle, on arrival", "°C", _STEEL_C)
    if unit.tundish:
        above = "The next ladle on arrival, above its liquidus"
        yield Output(f"{name}.Incoming.Superheat", above, "K", (-100.0, 300.0))
        for side in ("Cold", "Hot"):
            meaning = f"A ladle will be cast too {side.lower()}, whatever is still done"
            yield Output(f"{name}.Incoming.Too{side}", meaning, shape=Shape.ALARM)


def of_ladle(number: int) -> Iterator[Output]:
    ladle = f"Ladle{number}"
    yield Output(f"{ladle}.HeatId", "The heat in the ladle, or meant for it", shape=Shape.TEXT)
    yield Output(f"{ladle}.Temperature", "The steel in the ladle now", "°C", _STEEL_C)
    yield Output(f"{ladle}.CasterTemperature", "Its steel on arrival at the caster", "°C", _STEEL_C)
