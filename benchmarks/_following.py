"""Operators who do as the tags say."""

from collections import Counter
from typing import Any

from benchmarks._trial import Bundles, Watcher

from meltgate.api import Estimate, Reading, Stage
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.policy import Decision, Order

_LADLE_TAGS = {
    Stage.LF: {"energy_kwh": "EnergyToTarget", "coolant_kg": "CoolantToTarget"},
    Stage.RH: {"aluminium_kg": "AluminiumToTarget", "coolant_kg": "CoolantToTarget"},
}


class FollowingPlant(Plant):
    """They follow Good and Uncertain tags alike, and their own rules where a tag is Bad.

    After the converter's final probe they judge for themselves, as they do without advice.
    With `cautious`, they blow to the upper end of `OxygenToCarbon`'s interval.
    """

    def __init__(
        self, bundles: Bundles, tap_target: str = "aim", cautious: bool = False, **plant: Any
    ) -> None:
        super().__init__(policy=self._order, **plant)
        self._gateway = Watcher(self, bundles, tap_target)
        self._own_aim, self._cautious = tap_target == "aim", cautious
        self.read: Counter[tuple[str, str, str]] = Counter()
        """How often each tag was read at each moment, by its quality and cause."""

    def scan(self) -> list[Reading]:
        self._gateway.take(scan := super().scan())
        return scan

    @property
    def share_good(self) -> float:
        return sum(n for (*_, said), n in self.read.items() if said == "good") / self.read.total()

    def _order(self, decision: Decision) -> Order:
        if decision.moment == "result":
            return Order()
        blows = decision.stage is Stage.BOF
        # Ordering the plant's own aim back would stop it from following the sequence.
        own = blows and self._own_aim
        target_c = None if own else self._read(decision, "TargetTemperature").number
        if not blows:
            tags = _LADLE_TAGS[decision.stage].items()
            return Order(target_c, **{key: self._read(decision, tag).number for key, tag in tags})
        if decision.moment == "charge":
            return Order(target_c, scrap_kg=self._read(decision, "ScrapToTarget").number)
        coolant_kg = self._read(decision, "CoolantToTarget").number
        return Order(target_c, coolant_kg=coolant_kg, oxygen_nm3=self._oxygen_nm3(decision))

    def _oxygen_nm3(self, decision: Decision) -> float | None:
        to_carbon = self._read(decision, "OxygenToCarbon")
        if to_carbon.number is None:
            return None
        to_temperature = self._read(decision, "OxygenToTemperature").number or 0.0
        needed_nm3 = max(to_carbon.high if self._cautious else to_carbon.number, to_temperature)
        stay = self._gateway.engine.shop.stations[decision.station].stay
        return needed_nm3 - (decision.blown_nm3 - (stay.number("oxygen_nm3") or 0.0))

    def _read(self, decision: Decision, tag: str) -> Estimate:
        estimate = self._gateway.tags()[f"{decision.station}.{tag}"]
        verdict = estimate.verdict
        said = "good" if verdict.good else f"{verdict.quality}: {verdict.cause.name.lower()}"
        self.read[estimate.tag, decision.moment, said] += 1
        return estimate
