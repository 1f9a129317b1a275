"""A balance's coefficients for one plant, with how far they can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from meltgate.api import GOOD, Cause, Site, Stage, Stay, UserError, Verdict, uncertain, worst
from meltgate.bundles import Bundle
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.balance import Amounts, Coefficient, Terms

KIND = "balance"
MINUTES = "minutes"
"""Among a passage's amounts, the time that it took."""

HEATING = {Stage.LF: ("arc", "energy_kwh"), Stage.RH: ("aluminium", "aluminium_kg")}
"""How a station heats: the coefficient and the signal."""
LEVERS = frozenset({"energy_kwh", "aluminium_kg", "coolant_kg", "scrap_kg", "hot_metal_kg"})
TIMED = ("treatment_min", "argon_min", "argon_nm3")
"""Totals that grow with the clock."""
SIGNALS: Mapping[Stage, tuple[str, ...]] = {
    Stage.BOF: ("hot_metal_kg", "scrap_kg", "coolant_kg", "lime_kg", *balance.REFERENCE_BLOW),
    Stage.LF: ("energy_kwh", "coolant_kg", "alloy_kg", "lime_kg", "argon_min", "argon_nm3"),
    Stage.RH: ("aluminium_kg", "coolant_kg", "alloy_kg", "treatment_min", "vessel_idle_min"),
}
"""What each stage's balance reads."""
ONWARD_SIGNALS = {stage: ("alloy_kg",) if stage is Stage.BOF else () for stage in SIGNALS}


class Fit(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One balance, as a bundle's card holds it. Spreads are standard deviations between probes."""

    coefficients: dict[str, float]
    usual: dict[str, float]
    """The mean of each amount that the records held, with `minutes` and `steel_t`."""
    spread_k: float
    """With every amount known."""
    steered_spread_k: float
    """With the heating and the coolant known, and the other amounts as usual."""
    ahead_spread_k: float
    """With every amount as usual."""
    ranges: dict[str, tuple[float, float]] = {}
    measured: tuple[str, ...] = ()
    """The coefficients that the records pinned down, within their bounds."""
    destinations: tuple[Stage, ...] = ()
    """For a way, the kinds of station that enough of its records led to."""
    skilled: bool = True


@dataclass(slots=True, eq=False)
class Balance:
    """A fit in service."""

    fit: Fit
    name: str
    """As it is called in a reason: `LF1`, or `the way from LF1`."""
    signals: tuple[str, ...]
    model: str = "textbook"
    trust: Verdict = GOOD
    drift: Verdict = GOOD

    def __post_init__(self) -> None:
        if self.fit.ranges:
            # The effect of an amount that the records lacked is in the other coefficients already.
            self.signals = tuple(s for s in self.signals if s in self.fit.ranges or s in LEVERS)

    def change_k(self, terms: Terms) -> float:
        return balance.change_k(self.fit.coefficients, terms)

    def variance(self, spread_k: float, probe_spread_k: float, minutes: float | None) -> float:
        """The error that `minutes` add, less that of the probes by which the spread was measured.

        It grows like a random walk within the usual time, and like a wrong rate beyond it.
        """
        whole = max(spread_k**2 - 2 * probe_spread_k**2, spread_k**2 / 4)
        share = 1.0 if minutes is None else max(minutes, 0.0) / self.fit.usual[MINUTES]
        return whole * max(share, share * share)

    def read(self, amounts: Amounts) -> dict[str, float]:
        """Those of a stay's numbers that this balance reads. A PLC's 0 is no hot metal analysis."""
        return {
            signal: amounts[signal]
            for signal in self.signals
            if signal in amounts and (amounts[signal] or not signal.startswith("hot_metal"))
        }

    def inputs_verdict(self, stay: Stay) -> Verdict:
        return worst(*map(stay.verdict, self.signals))

    def verdict(self, amounts: Amounts) -> Verdict:
        """The best that a result can be. Totals grow, so only a negative one is too small."""
        verdict = worst(self.trust, self.drift)
        if not verdict.good:
            return verdict
        for signal, value in amounts.items():
            low, high = self.fit.ranges.get(signal, (0.0, 0.0))
            margin = (high - low) / 2 or 0.1 * high
            settled = signal == "steel_t" or signal.startswith("hot_metal")
            if not (low - margin if settled else 0.0) <= value <= high + margin:
                reason = f"{self.name}: {signal} {value:g} is outside the fitted {low:g}–{high:g}"
                return uncertain(Cause.OUTSIDE_TRAINING, reason)
        return GOOD

    def still_to_come(
        self, amounts: Amounts, minutes: float, share: float, planned: Amounts
    ) -> dict[str, float]:
        """The totals after `minutes` more, the last `share` of the stay, if nobody steers it."""
        usual, totals = self.fit.usual, dict(amounts)
        for signal in self.signals:
            if signal in LEVERS or (signal not in usual and signal not in planned):
                continue
            given = amounts.get(signal, 0.0)
            if signal in TIMED and signal in usual:
                totals[signal] = given + usual[signal] * minutes / usual[MINUTES]
            elif not signal.endswith("_kg"):
                totals.setdefault(signal, usual.get(signal, given))
            elif share and signal in planned:
                totals[signal] = max(given, planned[signal])
            else:
                totals[signal] = given + share * max(usual.get(signal, 0.0) - given, 0.0)
        return totals

    def lever_verdict(self, coefficient: str) -> Verdict:
        if coefficient in self.fit.measured:
            return GOOD
        reason = f"{self.name}: the records did not show the effect of {coefficient}"
        return worst(self.trust, uncertain(Cause.UNFITTED_MODEL, reason))


class Balances(NamedTuple):
    """A station's own balance, and that of the way from it to the next station."""

    stage: Balance
    onward: Balance


def textbook_stage(stage: Stage) -> Fit:
    usual, spreads_k = _TEXTBOOK[stage]
    return _textbook(balance.STAGE_COEFFICIENTS[stage], usual, *spreads_k)


def textbook_onward(stage: Stage) -> Fit:
    coefficients = balance.ONWARD_COEFFICIENTS[stage]
    if stage is Stage.BOF:
        return _textbook(coefficients, {MINUTES: 12, "alloy_kg": 2000}, 14, 17, 17)
    return _textbook(coefficients, {MINUTES: 15}, 7, 7, 7)


def fits_of(bundle: Bundle) -> dict[str, Fit]:
    """`stage`, and `onward` if the bundle has it."""
    details, stage = bundle.card.details, Stage(bundle.card.stage)
    tables = {"stage": balance.STAGE_COEFFICIENTS, "onward": balance.ONWARD_COEFFICIENTS}
    try:
        fits = {part: Fit.model_validate(details[part]) for part in tables if part in details}
    except ValidationError:
        fits = {}
    if not fits or any(f.coefficients.keys() != tables[p][stage].keys() for p, f in fits.items()):
        raise UserError(f"{bundle.id} is no heat balance that this version knows: train it again")
    return fits


def balances_of(site: Site) -> dict[str, Balances]:
    """For every station but the casters: its bundle's fits, else the textbook's."""
    return {name: _balances_at(site, name) for name in site.named(*balance.STAGE_COEFFICIENTS)}


def _balances_at(site: Site, station: str) -> Balances:
    stage, bundle = site.stations[station].stage, site.bundles.get((station, KIND))
    if bundle and bundle.card.stage != stage:
        wanted = f"give it one trained with --stage {stage}"
        raise UserError(f"{station}'s balance is for the stage {bundle.card.stage}: {wanted}")
    fits = fits_of(bundle) if bundle else {}

    def in_service(part: str, name: str, signals: tuple[str, ...], textbook: Fit) -> Balance:
        if bundle is None or part not in fits:
            unfitted = f"the heat balance of {name} has textbook values, not this plant's"
            reason = site.refused.get((station, KIND), unfitted)
            return Balance(textbook, name, signals, trust=uncertain(Cause.UNFITTED_MODEL, reason))
        guessing = uncertain(Cause.NO_SKILL, f"the balance of {name} did no better than guessing")
        trust = worst(site.model_verdict(station, KIND), GOOD if fits[part].skilled else guessing)
        return Balance(fits[part], name, signals, bundle.id, trust)

    return Balances(
        in_service("stage", station, SIGNALS[stage], textbook_stage(stage)),
        in_service(
            "onward", f"the way from {station}", ONWARD_SIGNALS[stage], textbook_onward(stage)
        ),
    )


_TEXTBOOK: Mapping[Stage, tuple[dict[str, float], tuple[float, float, float]]] = {
    Stage.BOF: ({MINUTES: 35, "lime_kg": 8000}, (28, 30, 35)),
    Stage.LF: (
        {MINUTES: 35, "energy_kwh": 3500, "alloy_kg": 600, "lime_kg": 500, "argon_nm3": 15},
        (11, 13, 20),
    ),
    Stage.RH: ({MINUTES: 25, "alloy_kg": 300}, (9, 11, 13)),
}


def _textbook(
    coefficients: Mapping[str, Coefficient],
    usual: dict[str, float],
    spread_k: float,
    steered_spread_k: float,
    ahead_spread_k: float,
) -> Fit:
    return Fit(
        coefficients=balance.textbook(coefficients),
        usual=usual | {"steel_t": balance.USUAL_STEEL_T},
        spread_k=spread_k,
        steered_spread_k=steered_spread_k,
        ahead_spread_k=ahead_spread_k,
    )
