"""Serving each station's end forecast, with its rolling scores and its drift flag."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    GOOD,
    Arrived,
    Cause,
    Estimate,
    Framed,
    Output,
    Predictor,
    Reset,
    Section,
    Shape,
    Site,
    Stay,
    Step,
    bad,
    worst,
)
from meltgate_plugins.endpoint.desk import Desk
from meltgate_plugins.endpoint.ledger import KEPT_HEATS, Book, Ledger
from meltgate_plugins.endpoint.model import Model
from meltgate_plugins.endpoint.quantities import FORECAST_AT, QUANTITIES, Quantity

_BOOKS = TypeAdapter(dict[str, dict[str, Book]])
_KEPT_BOOKS = 4
_TOO_FEW = bad(Cause.STARTING, "too few heats have been measured yet")


class EndpointPredictor(Predictor):
    def __init__(self, settings: Section, site: Site) -> None:
        self._site = site
        self._quantities = {
            name: FORECAST_AT[site.stations[name].stage] for name in site.named(*FORECAST_AT)
        }
        self._desks = {
            name: Desk(Ledger(Model(site.bundles[name, "endpoint"]), Book()))
            for name in self._quantities
            if (name, "endpoint") in site.bundles
        }
        self._shelf: dict[str, dict[str, Book]] = {}
        """By station and bundle id: what models that no longer serve had learnt, for a rollback."""
        self.outputs = [
            output
            for name, quantities in self._quantities.items()
            for output in _outputs(name, quantities)
        ]

    def update(self, step: Step) -> Iterator[Estimate]:
        touched: dict[Stay, bool] = {}
        for event in step.events:
            if isinstance(event, Reset):
                self._shelf.pop(event.station, None)
                if event.station in self._desks:
                    self._desks[event.station].reset(step.stations[event.station])
            elif not isinstance(event, Framed) and event.stay.station in self._desks:
                touched.setdefault(event.stay, isinstance(event, Arrived))
        for stay, arrived in touched.items():
            self._desks[stay.station].note(stay, arrived)
        for name, quantities in self._quantities.items():
            if name in step.due:
                for quantity in quantities:
                    yield from self._estimates(step, name, quantity)
                yield self._drift(step.now, name)

    def save(self) -> Any:
        books = {station: dict(shelved) for station, shelved in self._shelf.items()}
        for station, desk in self._desks.items():
            books.setdefault(station, {})[desk.ledger.model.id] = desk.ledger.book.abridged()
        return _BOOKS.dump_python(books, mode="json")

    def restore(self, state: Any) -> None:
        for station, books in _BOOKS.validate_python(state).items():
            if station in self._desks:
                model = self._desks[station].ledger.model
                self._desks[station] = Desk(Ledger(model, books.pop(model.id, Book())))
            for book in books.values():
                book.shelved = True
            self._shelf[station] = dict(list(books.items())[-_KEPT_BOOKS:])

    def _estimates(self, step: Step, name: str, quantity: Quantity) -> Iterator[Estimate]:
        end, hit_rate, bias = _tags(name, quantity)
        desk, stay, now = self._desks.get(name), step.stations[name].stay, step.now
        ceiling = self._site.model_verdict(name, "endpoint")
        if desk is not None and quantity.name not in desk.ledger.model.forecasters:
            ceiling = bad(Cause.NO_MODEL, f"{name}'s model was trained without {quantity.name}")
        if desk is None or ceiling.bad:
            yield from (Estimate.none(tag, now, ceiling) for tag in (end, hit_rate, bias))
            return
        model = desk.ledger.model.id
        if stay is None:
            yield Estimate.none(end, now, bad(Cause.NO_HEAT, f"no heat is at {name}"))
        else:
            value, low, high, verdict = desk.forecasts(stay)[quantity.name]
            yield Estimate(end, stay.heat, now, value, low, high, worst(verdict, ceiling), model)
        record = desk.record(quantity)
        for tag, figure in zip((hit_rate, bias), record or (None, None), strict=True):
            yield Estimate(tag, "", now, figure, verdict=GOOD if record else _TOO_FEW, model=model)

    def _drift(self, now: float, name: str) -> Estimate:
        tag, desk = _drift_tag(name), self._desks.get(name)
        if desk is None:
            return Estimate.none(tag, now, self._site.model_verdict(name, "endpoint"))
        words = " and ".join(QUANTITIES[target].word for target in desk.ledger.drifting())
        reason = words and f"{name}'s end {words} has drifted from its model: train it again"
        verdict = GOOD._replace(reason=reason)
        return Estimate(tag, "", now, bool(words), verdict=verdict, model=desk.ledger.model.id)


def _tags(station: str, quantity: Quantity) -> tuple[str, str, str]:
    word = quantity.word.title()
    scores = f"{station}.Endpoint.{word}"
    return f"{station}.End{word}", f"{scores}HitRate", f"{scores}Bias"


def _drift_tag(station: str) -> str:
    return f"{station}.Endpoint.Drift"


def _outputs(station: str, quantities: tuple[Quantity, ...]) -> Iterator[Output]:
    for quantity in quantities:
        end, hit_rate, bias = _tags(station, quantity)
        word, span, unit = quantity.word, quantity.span, quantity.error_unit
        meaning = f"The {word} forecast for the end of this stage"
        yield Output(end, meaning, quantity.unit, span, follows=station, scored_by=quantity.name)
        lately = f"end {word} forecasts for the last {KEPT_HEATS} heats"
        within = f"The share of {lately} within ±{quantity.band:g} {unit}"
        yield Output(hit_rate, within, "%", (0, 100), Shape.NUMBER)
        width = span[1] - span[0]
        above = f"The mean excess of {lately} over the results"
        yield Output(bias, above, unit, (-width, width), Shape.NUMBER)
    drifted = "End results have drifted from the model, which needs training again"
    yield Output(_drift_tag(station), drifted, shape=Shape.ALARM)
