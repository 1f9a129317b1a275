"""A unit's heat balance with one plant's coefficients, in that plant's own signals."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from meltgate.api import SIGNALS, Kind, kind_of
from meltgate_plugins.bath.belief import Record, clip
from meltgate_plugins.bath.history import ARC_ON, TUNDISH_PROBE, History
from meltgate_plugins.bath.units import Amounts, Lever, Steel, Terms, Unit, transfer, unit_of
from meltgate_plugins.bath.units.base import USUAL_STEEL_T, textbook, weighed
from meltgate_plugins.bath.units.caster import LAST_TUNDISH

MINUTES = "minutes"
"""Among usual amounts, the time that a stay or a way takes."""
USUAL_KWH_PER_T_MIN = 1.5
_TUNDISH_STEP_K = 35.0


class Moment(NamedTuple):
    """The balance at one time of a stay. Changes in K count from the heat's arrival."""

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


class Balance(Record):
    stage: str
    coefficients: dict[str, float]
    """The unit's own, and one for each total that it has no term for, in K per unit."""
    signals: dict[str, float] | None = None
    """Those that count, each with the share of the stays in training that had it. None stands
    for the textbook, which counts whatever the unit reads."""
    usual: dict[str, float] = {}  # noqa: RUF012
    """The mean of each total over a stay, with `minutes`."""
    energy: str | None = None
    """The total that measures the arc."""
    power_per_min: float | None = None
    """The usual energy of a minute's arc, in that total's unit."""
    steel_t: float = USUAL_STEEL_T
    """The usual mass of a heat."""
    knows_ladles: bool = True
    """It was fitted with each ladle's own state, not the usual one."""

    @classmethod
    def from_textbook(cls, unit: Unit) -> "Balance":
        energy = "energy_kwh" if "arc" in unit.coefficients else None
        coefficients, usual = textbook(unit.coefficients), dict(unit.usual)
        return cls(stage=unit.stage, coefficients=coefficients, usual=usual, energy=energy)

    @cached_property
    def unit(self) -> Unit:
        return unit_of(self.stage)

    @cached_property
    def counted(self) -> frozenset[str]:
        """A lever counts even if no heat in training used it: its textbook effect beats none."""
        own = (*self.unit.reads, "steel_t") if self.signals is None else self.signals
        return frozenset({*own, *self.levers, *[ARC_ON] * bool(self.energy)})

    @cached_property
    def levers(self) -> dict[str, Lever]:
        """By the signal that measures each at this plant."""
        return {
            self.energy if self.energy and self.energy in each.signals else each.signals[0]: each
            for each in self.unit.levers
        }

    @cached_property
    def heater(self) -> str | None:
        return next((signal for signal, lever in self.levers.items() if lever.heats), None)

    def steel(self, steel: Steel) -> Steel:
        """The heat as this balance saw heats in training."""
        mass_t = steel.mass_t if steel.mass_t and "steel_t" in self.counted else self.steel_t
        return Steel(mass_t, *steel[1:]) if self.knows_ladles else Steel(mass_t)

    def amounts(self, history: History, time: float) -> dict[str, float]:
        trace, counted = history.trace, self.counted
        found = {s: series.at(time) for s, series in trace.totals.items() if s in counted}
        for signal in self._conditions.intersection(trace.levels):
            if trace.levels[signal].changed(time):
                found[signal] = trace.levels[signal].at(time)
        if self.unit.tundish:
            entries = [d.value for d in trace.dips if d.signal != TUNDISH_PROBE and d.time <= time]
            usual_k = self.usual.get(LAST_TUNDISH, 0.0)
            step_k = trace.previous_c - entries[-1] if trace.previous_c and entries else usual_k
            # A larger step comes of a false dip, here or in the cast before.
            found[LAST_TUNDISH] = (
                clip(step_k, usual_k - _TUNDISH_STEP_K, usual_k + _TUNDISH_STEP_K)
                if LAST_TUNDISH in self.usual
                else step_k
            )
        return self._timers | found

    def at(self, history: History, time: float, steel: Steel) -> Moment:
        amounts, arc, unreported_min = self.amounts(history, time), history.trace.arc, 0.0
        if arc.times and ARC_ON in self.counted:
            # Some plants report an arc's energy only when it ends, but the steel warms meanwhile.
            reports = history.trace.totals.get(energy := self.energy or "energy_kwh")
            reported_min = arc.minutes_on(reports.changed(time) if reports else 0.0)
            if unreported_min := arc.minutes_on(time) - reported_min:
                amounts[energy] = amounts.get(energy, 0.0) + self.power(steel) * unreported_min
        minutes, weights = history.minutes(time), self.coefficients
        terms = self.terms(amounts, minutes, steel)
        heating_k = sum([weights[name] * terms.get(name, 0.0) for name in self._heating])
        additions_k = sum([abs(weights[n] * q) for n, q in terms.items() if n in self.additions])
        change_k = weighed(weights, terms)
        return Moment(
            time, minutes, amounts, unreported_min, terms, change_k, heating_k, additions_k
        )

    def terms(self, amounts: Amounts, minutes: float, steel: Steel) -> Terms:
        terms, dilution = self.unit.terms(amounts, minutes, steel), self.steel_t / steel.mass_t
        if unnamed := self.unnamed:
            terms |= {s: amount * dilution for s, amount in amounts.items() if s in unnamed}
        return terms

    def change_k(self, amounts: Amounts, minutes: float, steel: Steel) -> float:
        return weighed(self.coefficients, self.terms(amounts, minutes, steel))

    def gain(self, signal: str, amounts: Amounts, steel: Steel) -> float:
        """What one more of a signal's unit does to the steel, in K."""
        if signal in self.unnamed:
            return self.coefficients[signal] * self.steel_t / steel.mass_t
        lever = self.levers[signal]
        basis_t = amounts["hot_metal_kg"] / 1000 if self.unit.blows else steel.mass_t
        return self.coefficients[lever.coefficient] / basis_t * (1 if lever.heats else -1)

    def power(self, steel: Steel) -> float:
        return self.power_per_min or USUAL_KWH_PER_T_MIN * steel.mass_t

    def kwh(self, steel: Steel) -> float:
        """One of the plant's units of energy. If that is not the kWh, its effect tells roughly."""
        if self.energy not in self.unnamed:
            return 1.0
        return (
            self.coefficients[self.energy] * self.steel_t / self.unit.coefficients["arc"].textbook
        )

    @staticmethod
    def is_timed(signal: str) -> bool:
        """Whether a total grows with the clock."""
        return is_timer(signal) or signal.startswith(("argon", "nitrogen"))

    def usual_amount(self, signal: str, steel: Steel) -> float:
        scales = signal.endswith(("_kg", "_kwh", "_nm3"))
        return self.usual.get(signal, 0.0) * (steel.mass_t / self.steel_t if scales else 1)

    @property
    def usual_min(self) -> float:
        return max(self.usual.get(MINUTES, self.unit.usual[MINUTES]), 1.0)

    @cached_property
    def to_come(self) -> list[str]:
        """The totals that grow during a stay whether or not anybody steers it."""
        steering = {s for lever in self.unit.levers for s in (*lever.signals, *lever.twins)}
        totals = (s for s in self.usual if s in self.counted and kind_of(s) is Kind.TOTAL)
        return [signal for signal in totals if signal not in steering]

    @cached_property
    def unnamed(self) -> frozenset[str]:
        """The totals that the unit has no term for."""
        return frozenset(self.coefficients.keys() - self.unit.coefficients.keys())

    @cached_property
    def additions(self) -> frozenset[str]:
        """The coefficients of what is put into the bath."""
        return self.unit.additions | (self.unnamed - {self.energy})

    @cached_property
    def _heating(self) -> list[str]:
        named = [lever.coefficient for lever in self.unit.levers if lever.heats]
        return [*named, *(self.unnamed & {self.energy})]

    @cached_property
    def _conditions(self) -> frozenset[str]:
        return self.counted.intersection(self.unit.reads)

    @cached_property
    def _timers(self) -> dict[str, float]:
        """A unit takes a timer that is absent to run all the time. Ours have yet to start."""
        return {signal: 0.0 for signal in self.signals or () if is_timer(signal)}


class Way(Record):
    """The balance of the way onward from a station."""

    coefficients: dict[str, float]
    usual_min: float = 15.0
    longest_min: float | None = None
    usual_alloy_kg: float = 0.0
    """Added while tapping."""
    alloy_spread_k: float = 0.0
    """The doubt that this adds while its amount is not known."""
    destinations: tuple[str, ...] = ()
    """The stages that enough of its records led to."""

    @classmethod
    def from_textbook(cls, unit: Unit) -> "Way":
        coefficients = textbook(transfer.coefficients(unit))
        return cls(coefficients=coefficients, usual_alloy_kg=2000 * unit.blows)


def is_addition(signal: str) -> bool:
    """Whether a total is of something put into the bath. Any that we have no name for may be."""
    return signal not in SIGNALS or signal in ("alloy_kg", "coolant_kg", "lime_kg")


def is_timer(signal: str) -> bool:
    return signal.endswith("_min") and signal != "vessel_idle_min"


def with_more(amounts: Amounts, more: Mapping[str, float]) -> dict[str, float]:
    """No total can fall below nothing."""
    return {**amounts, **{s: max(amounts.get(s, 0.0) + change, 0.0) for s, change in more.items()}}
