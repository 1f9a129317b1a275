"""The heat balance, kept in one plant's signals: its unit of energy and its unnamed additions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from meltgate.api import SIGNALS, Stage
from meltgate_plugins.ladle.balance import (
    STAGE_COEFFICIENTS,
    USUAL_STEEL_T,
    Terms,
    change_k,
    textbook,
    treatment_terms,
)
from meltgate_plugins.tracker.course import ARC_ON, Course

KWH = "energy_kwh"
ENERGIES = (KWH, "arc_energy", "heating_min")
"""The totals that can tell how much the arc gave, the best first."""
CONDITIONS = ("steel_t", "vessel_idle_min")
USUAL_KWH_PER_T_MIN = 1.5
_NAMED_ADDITIONS = ("alloy", "coolant", "lime")


class Entry(NamedTuple):
    """The ledger at one moment. Changes in K count from the heat's arrival."""

    time: float
    minutes: float
    amounts: dict[str, float]
    unreported_min: float
    """Arc time whose energy is still an estimate."""
    terms: Terms
    change_k: float
    heating_k: float
    additions_k: float
    """The sizes of the additions' effects, summed whether they chill or heat."""


@dataclass(frozen=True)
class Ledger:
    stage: Stage
    coefficients: dict[str, float]
    """The balance's own, and one for each total that it has no term for, in K per unit."""
    signals: dict[str, float] | None = None
    """Those that count, each with the share of the stays in training that had it.

    None stands for whichever a heat has."""
    energy: str | None = KWH
    """With none, only the arc's time is known."""
    power_per_min: float | None = None
    """The usual energy of a minute's arc, in the unit of `energy`."""
    steel_t: float = USUAL_STEEL_T

    @classmethod
    def from_textbook(cls, stage: Stage) -> "Ledger":
        return cls(stage, textbook(STAGE_COEFFICIENTS[stage]))

    @property
    def fitted(self) -> bool:
        return self.signals is not None

    def counts(self, signal: str) -> bool:
        return self.signals is None or signal in self.signals

    def entry(self, course: Course, time: float) -> Entry:
        conditions = {s: value for s, value in course.conditions.items() if self.counts(s)}
        steel_t = mass if (mass := conditions.get("steel_t", 0.0)) > 0 else self.steel_t
        weights, dilution = self.coefficients, self.steel_t / steel_t
        amounts = {s: series.at(time) for s, series in course.totals.items() if self.counts(s)}
        if unreported_min := self._unreported_min(course, time):
            energy, power = self.energy or KWH, self.power_per_min or USUAL_KWH_PER_T_MIN * steel_t
            amounts[energy] = amounts.get(energy, 0.0) + power * unreported_min

        minutes = max(time - course.began, 0.0) / 60
        terms = treatment_terms(self.stage, self._timers | amounts | conditions, minutes, steel_t)
        heating_k = weights[self._heater] * terms[self._heater]
        additions_k = sum([abs(weights[n] * terms[n]) for n in _NAMED_ADDITIONS if n in terms])
        for signal, amount in amounts.items():
            if signal in weights and signal not in terms:
                terms[signal] = amount * dilution
                if signal == self.energy:
                    heating_k += weights[signal] * terms[signal]
                else:
                    additions_k += abs(weights[signal] * terms[signal])
        change = change_k(weights, terms)
        return Entry(time, minutes, amounts, unreported_min, terms, change, heating_k, additions_k)

    @cached_property
    def _timers(self) -> dict[str, float]:
        """The balance takes a timer that is absent to run all the time. Ours have yet to start."""
        return {signal: 0.0 for signal in self.signals or () if is_timer(signal)}

    @cached_property
    def _heater(self) -> str:
        return "arc" if self.stage is Stage.LF else "aluminium"

    def _unreported_min(self, course: Course, time: float) -> float:
        """Some plants report an arc's energy only when it ends, but the steel warms meanwhile."""
        if not (course.arcs.times and self.counts(ARC_ON)):
            return 0.0
        reports = course.totals.get(self.energy or "")
        return course.arc_min(time) - course.arc_min(reports.changed(time) if reports else 0.0)


def is_addition(signal: str) -> bool:
    """Whether a total is of something put into the ladle. Any that we have no name for may be."""
    return signal not in SIGNALS or signal.removesuffix("_kg") in _NAMED_ADDITIONS


def is_timer(signal: str) -> bool:
    return signal.endswith("_min") and signal not in CONDITIONS
