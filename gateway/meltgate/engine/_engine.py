"""Running the predictors in order, and vetting all that they say."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

from meltgate.api import (
    Cause,
    Estimate,
    Event,
    Output,
    Predictor,
    Scan,
    Shape,
    StationSettings,
    Step,
    UserError,
    bad,
    uncertain,
    worst,
)
from meltgate.engine._shop import Shop

_NOT_A_NUMBER = bad(Cause.IMPLAUSIBLE, "the model gave no usable value")


class Engine:
    def __init__(
        self,
        stations: Mapping[str, StationSettings],
        predictors: Mapping[str, Predictor],
        max_width: Mapping[str, float] | None = None,
    ) -> None:
        self.shop = Shop(stations)
        self.predictors = predictors
        self.outputs: dict[str, Output] = {}
        self.owners: dict[str, str] = {}
        self.latest: dict[str, dict[str, Estimate]] = {}
        """Each predictor's standing estimates, also of tags that a later one refines."""
        self.last_step = Step(0.0, self.shop.stations, (), frozenset(), {})
        self._max_width = max_width or {}
        self._declared: dict[str, dict[str, Output]] = {}
        self._upstream: dict[str, Mapping[str, Estimate]] = {}
        for name, predictor in predictors.items():
            self._upstream[name] = ChainMap(*reversed(self.latest.values()))
            self.latest[name] = {}
            self._declared[name] = {output.tag: output for output in predictor.outputs}
            for output in predictor.outputs:
                if output.tag in self.owners and not output.refines:
                    raise UserError(
                        f"the predictors {self.owners[output.tag]} and {name} both serve "
                        f"{output.tag}: remove one, or swap their order in the settings"
                    )
                self.outputs[output.tag], self.owners[output.tag] = output, name
        self.estimates: Mapping[str, Estimate] = ChainMap(*reversed(self.latest.values()))
        """The standing estimate of each tag."""

    def step(self, scan: Scan, orders: Sequence[Event] = ()) -> list[Estimate]:
        """Apply a scan and any operator's orders; return the served estimates that it renewed."""
        events, due = self.shop.apply(scan)
        events.extend(orders)
        step = self.last_step = Step(self.shop.now, self.shop.stations, events, due, self.estimates)
        served = []
        for name, predictor in self.predictors.items():
            latest, declared = self.latest[name], self._declared[name]
            given = {e.tag: e for e in predictor.update(self.view(name, step))}
            for tag, estimate in latest.items():
                # What the predictor left standing may be about a heat that has just gone.
                if tag not in given and declared[tag].follows in due:
                    checked = self._follow(declared[tag], estimate)
                    if checked is not estimate:
                        given[tag] = checked
            for tag, estimate in given.items():
                latest[tag] = self._vet(declared[tag], estimate)
                if self.owners[tag] == name:
                    served.append(latest[tag])
        return served

    def view(self, predictor: str, step: Step) -> Step:
        """The step as one predictor sees it."""
        return Step(step.now, step.stations, step.events, step.due, self._upstream[predictor])

    def save(self) -> Any:
        states = {name: predictor.save() for name, predictor in self.predictors.items()}
        return {"shop": self.shop.save(), "predictors": states}

    def restore(self, state: Any) -> None:
        self.shop.restore(state["shop"])
        for name, saved in state["predictors"].items():
            if name in self.predictors and saved is not None:
                self.predictors[name].restore(saved)

    def _vet(self, output: Output, estimate: Estimate) -> Estimate:
        value, low, high, verdict = estimate.value, estimate.low, estimate.high, estimate.verdict
        if verdict.bad:
            return estimate if value is None else _without_value(estimate)
        if value is None:
            verdict = _NOT_A_NUMBER
        elif output.shape in (Shape.ESTIMATE, Shape.NUMBER):
            if type(value) is not float:
                estimate = estimate._replace(value=float(value))
            value, span = float(value), output.span
            if not math.isfinite(value + (low or 0) + (high or 0)):
                verdict = _NOT_A_NUMBER
            elif span and not span[0] <= value <= span[1]:
                outside = f"{value:.6g} {output.unit} is outside {span[0]:g} to {span[1]:g}"
                verdict = bad(Cause.IMPLAUSIBLE, outside)
            elif low is not None and high is not None and output.tag in self._max_width:
                widest = self._max_width[output.tag]
                if high - low > widest:
                    wide = f"the interval is wider than {widest:g} {output.unit}"
                    verdict = worst(verdict, uncertain(Cause.WIDE_INTERVAL, wide))
        if verdict.bad:
            return _without_value(estimate._replace(verdict=verdict))
        if verdict is not estimate.verdict:
            estimate = estimate._replace(verdict=verdict)
        return self._follow(output, estimate)

    def _follow(self, output: Output, estimate: Estimate) -> Estimate:
        """An estimate is no better than our knowledge that its heat is the one at the station."""
        if output.follows is None:
            return estimate
        station = self.shop.stations[output.follows]
        verdict = worst(estimate.verdict, station.verdict)
        if not verdict.bad and (station.stay is None or station.present != estimate.heat):
            verdict = bad(Cause.NO_HEAT, f"heat {estimate.heat} has left {station.name}")
        if verdict is estimate.verdict:
            return estimate
        estimate = estimate._replace(verdict=verdict)
        return _without_value(estimate) if verdict.bad else estimate


def _without_value(estimate: Estimate) -> Estimate:
    return estimate._replace(value=None, low=None, high=None)
