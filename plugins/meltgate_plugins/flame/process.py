"""What Level 2 says of one blow: its clock, its oxygen, its off-gas and its charge."""

import bisect
import math
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from meltgate.api import PHASE, Phase, Reading, Stay

OXYGEN, COOLANT, PLAN, CLOCK = "oxygen_nm3", "coolant_kg", "planned_oxygen_nm3", "blow_s"
GASES = ("offgas_co_pct", "offgas_co2_pct")
_AS_READ = (
    OXYGEN, PLAN, *GASES, "hot_metal_kg", "hot_metal_temperature_c", "hot_metal_c_pct",
    "hot_metal_si_pct", "scrap_kg", "vessel_idle_min",
)  # fmt: skip
FEATURES = {
    **{signal: (signal,) for signal in _AS_READ},
    "melted_coolant_kg": (COOLANT,),
    "carbon_gas_nm3": (OXYGEN, *GASES),
}
"""Each with the signals that it is made of."""

_MELTING_S = 60.0
"""Ore takes about a minute to chill the bath."""
_MOST_BLIND_NM3 = 300.0
_SAME_SCAN_S = 1.0
_TRAIL_S = 2.0


class Point(NamedTuple):
    """How far a blow had got. Oxygen that is not known is NaN."""

    blown_s: float
    oxygen_nm3: float
    melted_kg: float


@dataclass(slots=True)
class Process:
    since: float | None = None
    """When the oxygen last came on, if it is on."""
    earlier_s: float = 0.0
    """The length of the blows that are over."""
    good: dict[str, float] = field(default_factory=dict)
    """The latest value of each signal, while it is Good."""
    gases_before: dict[str, tuple[float, float]] = field(default_factory=dict)
    """When each last changed, and from what."""
    oxygen_nm3: float = 0.0
    carbon_gas_nm3: float = 0.0
    """The oxygen blown, weighted by the CO and CO₂ in the off-gas: a measure of carbon burnt."""
    blind_nm3: float = 0.0
    coolant_kg: float = 0.0
    unmelted_kg: float = 0.0
    cooled: float = 0.0
    trail: list[tuple[float, float, float, float]] = field(default_factory=list)
    """A time and its point every few seconds, for results that come late."""

    def hear(self, reading: Reading) -> None:
        signal, value, time = reading.signal, reading.value, reading.time
        if signal == PHASE:
            self._switch(value == Phase.BLOWING, time)
        elif isinstance(value, float) and reading.verdict.good:
            if signal == OXYGEN:
                self._blow(value)
            elif signal == COOLANT:
                self.unmelted_kg = self.pending_kg(time) + value - self.coolant_kg
                self.coolant_kg, self.cooled = value, time
            elif signal in GASES:
                self.gases_before[signal] = (time, self.good.get(signal, value))
            self.good[signal] = value
        else:
            self.good.pop(signal, None)
        last = self.trail[-1][0] if self.trail else -math.inf
        if signal == PHASE or (signal in (OXYGEN, COOLANT) and time >= last + _TRAIL_S):
            time = max(time, last)
            self.trail.append((time, self.blown_s(time), self.oxygen_nm3, self._melted_kg(time)))

    def set_clock(self, blown_s: float, time: float) -> None:
        """Take Level 2's word for how long this blow has run. What came before can't be placed."""
        self.earlier_s, self.since = blown_s, time
        self.trail = [(time, blown_s, self.oxygen_nm3, self._melted_kg(time))]

    def covers(self, time: float) -> bool:
        """Whether `point_at` knows this time."""
        return bool(self.trail) and self.trail[0][0] < time

    def blown_s(self, time: float) -> float:
        return self.earlier_s + (0.0 if self.since is None else max(time - self.since, 0.0))

    def pending_kg(self, time: float) -> float:
        """The coolant that is in the bath but has yet to chill it."""
        return self.unmelted_kg * math.exp(-max(time - self.cooled, 0.0) / _MELTING_S)

    def point(self, now: float) -> Point:
        return Point(self.blown_s(now), self.good.get(OXYGEN, math.nan), self._melted_kg(now))

    def point_at(self, time: float, now: float) -> Point:
        """Like `point`, for a time that has passed."""
        later = bisect.bisect_right(self.trail, time, key=itemgetter(0))
        start, *before = self.trail[max(later - 1, 0)]
        present = (now, self.blown_s(now), self.oxygen_nm3, self._melted_kg(now))
        end, *after = self.trail[later] if later < len(self.trail) else present
        share = min((time - start) / (end - start), 1.0) if end > start else 0.0
        return Point(*(a + share * (b - a) for a, b in zip(before, after, strict=True)))

    def features(self, stay: Stay, now: float) -> list[float]:
        """In the order of `FEATURES`, with NaN for each that is absent or not Good."""
        cooling_known = stay.verdict(COOLANT).good and (COOLANT in self.good or not stay.joined)
        gas_known = self.blind_nm3 <= _MOST_BLIND_NM3 and OXYGEN in self.good
        return [
            *(self.good.get(signal, math.nan) for signal in _AS_READ),
            self._melted_kg(now) if cooling_known else math.nan,
            self.carbon_gas_nm3 if gas_known else math.nan,
        ]

    def _melted_kg(self, time: float) -> float:
        return self.coolant_kg - self.pending_kg(time)

    def _switch(self, blowing: bool, time: float) -> None:
        if blowing and self.since is None:
            self.since = time
        elif not blowing and self.since is not None:
            self.earlier_s, self.since = self.blown_s(time), None
            # An analyser that reads 0 as soon as the lance closes says nothing of the bath.
            for gas, (changed, before) in self.gases_before.items():
                if changed >= time - _SAME_SCAN_S and gas in self.good:
                    self.good[gas] = before

    def _blow(self, total_nm3: float) -> None:
        added_nm3, self.oxygen_nm3 = total_nm3 - self.oxygen_nm3, total_nm3
        self.carbon_gas_nm3 += added_nm3 * sum(self.good.get(gas, 0.0) for gas in GASES) / 100
        if not all(signal in self.good for signal in (OXYGEN, *GASES)):
            self.blind_nm3 += abs(added_nm3)
