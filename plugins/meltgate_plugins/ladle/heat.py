"""What is known of one heat from all the stations it has called at, and how surely."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from meltgate.api import (
    ELEMENTS,
    GOOD,
    Arrived,
    Cause,
    Changed,
    Departed,
    Probe,
    Probed,
    Renamed,
    Site,
    Stage,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.balance import Amounts, Ladle, Terms
from meltgate_plugins.ladle.fit import Balance, Balances
from meltgate_plugins.ladle.journeys import Journey, Visit
from meltgate_plugins.ladle.settings import LadleSettings
from meltgate_plugins.ladle.temperature import Temperature

_FACTS = ("steel_t", "hot_metal_kg", "scrap_kg", "grade", "aim_", "liquidus_c", "ladle")
_YIELD = 0.92
"""Steel tapped for each tonne charged."""
_NO_MASS = uncertain(Cause.MISSING_INPUT, "no steel_t in a tag or in the settings")
_HIGH_CARBON = uncertain(Cause.OUTSIDE_TRAINING, "above 0.5% C, give the grade's liquidus_c")
_NO_MANGANESE = uncertain(Cause.MISSING_INPUT, "the liquidus lacks grade_mn_pct")


class Fact(NamedTuple):
    value: float
    verdict: Verdict


class MeltShop(NamedTuple):
    """What holds for every heat."""

    site: Site
    settings: LadleSettings
    balances: Mapping[str, Balances]


class Heat:
    """A view of a journey, which holds until an event outdates it."""

    def __init__(self, journey: Journey, shop: MeltShop) -> None:
        self.journey, self.shop = journey, shop
        self.last = journey[-1]
        self.id = self.last.stay.heat
        self.exits: dict[tuple[int, float], Temperature] = {}
        """Temperatures on leaving, by visit and time, so that the past is worked out only once."""

    def outdated_by(self, event: Arrived | Changed | Probed | Renamed | Departed) -> bool:
        """Everything does, except the news of the work at the present station."""
        if not (isinstance(event, Changed) and event.stay is self.last.stay and self.last.here):
            return True
        return event.reading.signal.startswith(_FACTS)

    def tagged(self, signal: str, zero_is_unset: bool = False) -> Fact | None:
        """The number as the latest station that has it gave it."""
        for visit in reversed(self.journey):
            if (reading := visit.stay.values.get(signal)) is None:
                continue
            value = reading.value if isinstance(reading.value, float) else 0.0
            if value > 0 or not zero_is_unset or reading.verdict.bad:
                return Fact(value, reading.verdict)
        return None

    def aim(self, signal: str) -> Fact:
        """From the latest station that has it in a tag, else from the grade table."""
        stays = [visit.stay for visit in reversed(self.journey)]
        tagged = (stay for stay in stays if stay.number(signal))
        graded = (stay for stay in stays if "grade" in stay.values)
        value, verdict = self.shop.site.aim(next(tagged, None) or next(graded, stays[0]), signal)
        return Fact(value or 0.0, verdict)

    @cached_property
    def liquidus_c(self) -> Fact:
        given = self.aim("liquidus_c")
        c, verdict = given if given.value else self._liquidus_by_chemistry()
        if not (verdict.bad or 1350 <= c <= 1540):
            verdict = bad(Cause.IMPLAUSIBLE, f"a liquidus of {c:.4g} °C is no steel's")
        return Fact(c, verdict)

    def _liquidus_by_chemistry(self) -> Fact:
        found = {element: self.aim(f"grade_{element}_pct") for element in ELEMENTS}
        known = {e: fact for e, fact in found.items() if fact.verdict.cause is not Cause.NO_AIM}
        if "c" not in known:
            return found["c"]
        verdict = worst(
            *(fact.verdict for fact in known.values()),
            GOOD if known["c"].value <= 0.5 else _HIGH_CARBON,
            GOOD if "mn" in known else _NO_MANGANESE,
        )
        return Fact(balance.liquidus_c({e: fact.value for e, fact in known.items()}), verdict)

    @cached_property
    def caster_aim_c(self) -> Fact:
        superheat, liquidus = self.aim("aim_superheat_k"), self.liquidus_c
        verdict = worst(superheat.verdict, liquidus.verdict)
        if not verdict.bad and not 0 < superheat.value <= 100:
            verdict = bad(Cause.IMPLAUSIBLE, f"aim_superheat_k {superheat.value:g} is no superheat")
        return Fact(liquidus.value + superheat.value, verdict)

    @cached_property
    def steel_t(self) -> Fact:
        weighed = self.tagged("steel_t", zero_is_unset=True)
        if weighed and (weighed.value >= 1 or weighed.verdict.bad):
            return weighed._replace(value=max(weighed.value, 1.0))
        if self.shop.settings.steel_t:
            return Fact(self.shop.settings.steel_t, GOOD)
        first = self.journey[0].stay
        if (hot_metal_kg := first.number("hot_metal_kg") or 0.0) < 1000:
            return Fact(balance.USUAL_STEEL_T, _NO_MASS)
        scrap_kg = max(first.number("scrap_kg") or balance.USUAL_SCRAP_SHARE * hot_metal_kg, 0.0)
        verdict = worst(first.verdict("hot_metal_kg"), first.verdict("scrap_kg"))
        return Fact(_YIELD * (hot_metal_kg + scrap_kg) / 1000, verdict)

    @property
    def in_converter(self) -> bool:
        return self.last.stage is Stage.BOF and self.last.here

    @cached_property
    def ladle(self) -> Ladle:
        return Ladle.of({signal: fact.value for signal, fact in self._ladle_facts.items()})

    @cached_property
    def ladle_number(self) -> tuple[int, Verdict] | None:
        """From the latest station that names one: `7` and `L07` are both ladle 7."""
        for visit in reversed(self.journey):
            digits = re.search(r"[1-9]\d{0,5}", visit.stay.text("ladle") or "")
            if digits:
                return int(digits[0]), visit.stay.verdict("ladle")
        return None

    @cached_property
    def verdict(self) -> Verdict:
        """On the mass and the ladle's state, which every balance after the converter uses."""
        return worst(self.steel_t.verdict, *(fact.verdict for fact in self._ladle_facts.values()))

    def filled_min(self, time: float) -> float:
        """How long the steel will have been in the ladle at `time`."""
        first = self.journey[0]
        if first.stage is Stage.BOF:
            return max(time - (first.notes.left or time), 0.0) / 60
        return max(time - first.stay.began, 0.0) / 60 + balance.USUAL_FILLED_MIN

    def planned(self, visit: Visit, signals: Iterable[str]) -> dict[str, float]:
        """The totals planned for a stay. A plan that is in doubt is not used."""
        stay = visit.stay
        return {
            signal: total
            for signal in signals
            if (total := stay.number(f"planned_{signal}"))
            and stay.verdict(f"planned_{signal}").good
        }

    def stage_balance(self, visit: Visit) -> Balance:
        return self.shop.balances[visit.stay.station].stage

    def stay_terms(self, stage: Stage, amounts: Amounts, began: float, time: float) -> Terms:
        """From the arrival at an LF or RH until `time`, when the stay's numbers are `amounts`."""
        minutes, filled_min = max(time - began, 0.0) / 60, self.filled_min(began)
        steel_t = self.steel_t.value
        return balance.treatment_terms(stage, amounts, minutes, steel_t, self.ladle, filled_min)

    def way_terms(
        self, origin: Stage, to: Stage | None, left: float, minutes: float, tap_alloy_kg: float
    ) -> Terms:
        alloy = tap_alloy_kg / self.steel_t.value
        return balance.way_terms(origin, to, minutes, self.ladle, self.filled_min(left), alloy)

    def probe(self, probe: Probe, c: float) -> Temperature:
        return Temperature(c, self.shop.settings.probe_spread_k**2, probe.verdict)

    def variance(self, of: Balance, spread_k: float, minutes: float) -> float:
        return of.variance(spread_k, self.shop.settings.probe_spread_k, minutes)

    @cached_property
    def _ladle_facts(self) -> dict[str, Fact]:
        signals = (f"ladle_{field}" for field in Ladle._fields)
        return {signal: fact for signal in signals if (fact := self.tagged(signal))}
