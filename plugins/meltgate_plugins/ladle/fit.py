"""A balance's coefficients for one plant, with how far they can be trusted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from meltgate.api import GOOD, Cause, Site, Stage, Stay, UserError, Verdict, uncertain, worst
from meltgate.bundles import Bundle
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.balance import Amounts, Terms
from meltgate_plugins.ladle.temperature import Temperature

KIND = "balance"
MINUTES = "minutes"
"""Among a passage's amounts, the time that it took."""

HEATING = {Stage.LF: ("arc", "energy_kwh"), Stage.RH: ("aluminium", "aluminium_kg")}
"""How a station heats: the coefficient and the signal."""
LEVERS = frozenset({"energy_kwh", "aluminium_kg", "coolant_kg", "scrap_kg", "hot_metal_kg"})
TIMED = ("treatment_min", "argon_min", "argon_nm3")
"""Totals that grow with the clock."""
INPUTS: Mapping[Stage, tuple[str, ...]] = {
    Stage.BOF: ("hot_metal_kg", "scrap_kg", "coolant_kg", "lime_kg", *balance.REFERENCE_BLOW),
    Stage.LF: ("energy_kwh", "coolant_kg", "alloy_kg", "lime_kg", "argon_min", "argon_nm3"),
    Stage.RH: ("aluminium_kg", "coolant_kg", "alloy_kg", "treatment_min", "vessel_idle_min"),
}
"""What each stage's balance reads."""
COEFFICIENTS = {"stage": balance.STAGE_COEFFICIENTS, "onward": balance.ONWARD_COEFFICIENTS}
"""By the part of a bundle: the station's own balance, and that of the way onward from it."""

_LF_USUAL = {"energy_kwh": 3500, "alloy_kg": 600, "lime_kg": 500, "argon_nm3": 15}
_TEXTBOOK: Mapping[tuple[Stage, str], tuple[dict[str, float], tuple[float, float, float]]] = {
    (Stage.BOF, "stage"): ({"lime_kg": 8000}, (28, 30, 35)),
    (Stage.BOF, "onward"): ({MINUTES: 12, "alloy_kg": 2000}, (14, 17, 17)),
    (Stage.LF, "stage"): ({MINUTES: 35, **_LF_USUAL}, (11, 13, 20)),
    (Stage.LF, "onward"): ({MINUTES: 15}, (7, 7, 7)),
    (Stage.RH, "stage"): ({MINUTES: 25, "alloy_kg": 300}, (9, 11, 13)),
    (Stage.RH, "onward"): ({MINUTES: 15}, (7, 7, 7)),
}
"""Usual amounts, and the three spreads, until a plant's own are known."""


class Fit(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One balance, as a bundle's card holds it. Spreads are standard deviations between probes."""

    coefficients: dict[str, float]
    usual: dict[str, float]
    """The mean of each amount that the records held, with `minutes` and `steel_t`."""
    median_c: float
    """Of the temperatures that it was fitted to: the guess that it has to beat."""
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

    @property
    def usual_min(self) -> float:
        return max(self.fit.usual[MINUTES], 1.0)

    def change_k(self, terms: Terms) -> float:
        return balance.change_k(self.fit.coefficients, terms)

    def variance(self, spread_k: float, probe_spread_k: float, minutes: float) -> float:
        """The error that `minutes` add, less that of the probes by which the spread was measured.

        It grows like a random walk within the usual time, and like a wrong rate beyond it.
        """
        whole = max(spread_k**2 - 2 * probe_spread_k**2, spread_k**2 / 4)
        share = max(minutes, 0.0) / self.usual_min
        return whole * max(share, share * share)

    def read(self, amounts: Amounts) -> dict[str, float]:
        return known_amounts(self.signals, amounts)

    def inputs_verdict(self, stay: Stay) -> Verdict:
        return worst(*map(stay.verdict, self.signals))

    @property
    def indispensable(self) -> list[str]:
        """The signals that were never 0 in the records, so their absence cannot mean "none"."""
        return [s for s in self.signals if self.fit.ranges.get(s, (0, 0))[0] > 0]

    def presence_verdict(self, stay: Stay, needed: Iterable[str]) -> Verdict:
        for signal in needed:
            if signal in self.signals and stay.number(signal) is None:
                return uncertain(Cause.MISSING_INPUT, f"{stay.station} has given no {signal}")
        return GOOD

    def verdict(self, amounts: Amounts) -> Verdict:
        """The best that a result can be. Totals grow, so only a negative one is too small."""
        verdict = worst(self.trust, self.drift)
        if not verdict.good:
            return verdict
        for signal, value in amounts.items():
            low, high = self.fit.ranges.get(signal, (0.0, 0.0))
            margin = (high - low) / 2 or 0.1 * high
            settled = signal in ("steel_t", "scrap_kg") or signal.startswith("hot_metal")
            if not (low - margin if settled else 0.0) <= value <= high + margin:
                reason = f"{self.name}: {signal} {value:g} is outside the fitted {low:g}–{high:g}"
                return uncertain(Cause.OUTSIDE_TRAINING, reason)
        return GOOD

    def usual(self, signal: str, steel_t: float) -> float:
        """An amount in proportion to the heat's mass, where the fit knows the usual one."""
        usual = self.fit.usual
        scales = signal.endswith(("_kg", "_kwh", "_nm3"))
        return usual.get(signal, 0.0) * (steel_t / usual.get("steel_t", steel_t) if scales else 1)

    def still_to_come(
        self, given: Amounts, planned: Amounts, steel_t: float, minutes: float, share: float
    ) -> dict[str, float]:
        """The totals after `minutes` more, the last `share` of the stay, if nobody steers it."""
        totals = dict(given)
        for signal in self.signals:
            if signal in LEVERS or not (signal in self.fit.usual or signal in planned):
                continue
            if signal in TIMED and signal in self.fit.usual:
                so_far, usual = given.get(signal, 0.0), self.usual(signal, steel_t)
                even = usual * minutes / self.usual_min
                # Stirring is uneven, so what is left of a plan counts, as far as the time allows.
                left = planned[signal] - so_far if signal in planned else even
                totals[signal] = so_far + min(max(left, even / 3), 1.5 * even)
            elif signal.endswith("_kg"):
                totals[signal] = self.expected(signal, given, planned, steel_t, share)
            elif signal in self.fit.usual:
                totals.setdefault(signal, self.fit.usual[signal])
        return totals

    def expected(
        self, signal: str, given: Amounts, planned: Amounts, steel_t: float, share: float
    ) -> float:
        """An addition's total. What is planned will come; a shortfall, ever less likely."""
        so_far = given.get(signal, 0.0)
        if share and not so_far and signal in planned:
            return planned[signal]
        return so_far + share * max(planned.get(signal, self.usual(signal, steel_t)) - so_far, 0.0)

    def through(self, amounts: Amounts, terms: Terms) -> Temperature:
        """The change from one probe to another, with every amount known."""
        return Temperature(self.change_k(terms), self.fit.spread_k**2, self.verdict(amounts))

    def lever_verdict(self, coefficient: str) -> Verdict:
        if coefficient in self.fit.measured:
            return GOOD
        reason = f"{self.name}: the records did not show the effect of {coefficient}"
        return worst(self.trust, uncertain(Cause.UNFITTED_MODEL, reason))


class Balances(NamedTuple):
    """A station's own balance, and that of the way from it to the next station."""

    stage: Balance
    onward: Balance


def known_amounts(signals: Iterable[str], amounts: Amounts) -> dict[str, float]:
    """PLCs leave an analysis or an aim that nobody has entered at 0."""
    return {
        signal: amounts[signal]
        for signal in signals
        if signal in amounts and (amounts[signal] or not signal.startswith(("hot_metal", "aim")))
    }


def textbook_balance(stage: Stage, part: str, name: str, reason: str) -> Balance:
    usual, (known_k, steered_k, ahead_k) = _TEXTBOOK[stage, part]
    fit = Fit(
        coefficients=balance.textbook(COEFFICIENTS[part][stage]),
        usual=usual | {"steel_t": balance.USUAL_STEEL_T},
        median_c=0.0,
        spread_k=known_k,
        steered_spread_k=steered_k,
        ahead_spread_k=ahead_k,
    )
    return Balance(fit, name, _signals(stage, part), trust=uncertain(Cause.UNFITTED_MODEL, reason))


def fitted_balance(bundle: Bundle, part: str, name: str, origin: Verdict) -> Balance:
    fit, signals = fits_of(bundle)[part], _signals(Stage(bundle.card.stage), part)
    guessing = uncertain(Cause.NO_SKILL, f"the balance of {name} did no better than guessing")
    return Balance(fit, name, signals, bundle.id, worst(origin, GOOD if fit.skilled else guessing))


def fits_of(bundle: Bundle) -> dict[str, Fit]:
    """`stage`, and `onward` if the bundle has it."""
    details, stage = bundle.card.details, Stage(bundle.card.stage)
    try:
        fits = {part: Fit.model_validate(details[part]) for part in COEFFICIENTS if part in details}
    except ValidationError:
        fits = {}
    if not fits or any(
        f.coefficients.keys() != COEFFICIENTS[p][stage].keys() for p, f in fits.items()
    ):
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

    def in_service(part: str, name: str) -> Balance:
        if bundle and part in bundle.card.details:
            return fitted_balance(bundle, part, name, site.model_verdict(station, KIND))
        unfitted = f"the heat balance of {name} has textbook values, not this plant's"
        return textbook_balance(stage, part, name, site.refused.get((station, KIND), unfitted))

    return Balances(in_service("stage", station), in_service("onward", f"the way from {station}"))


def _signals(stage: Stage, part: str) -> tuple[str, ...]:
    if part == "stage":
        return INPUTS[stage]
    return ("alloy_kg",) if stage is Stage.BOF else ()
