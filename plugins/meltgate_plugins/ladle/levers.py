"""What a station can still do to a heat's temperature, within the configured limits."""

from typing import NamedTuple

from meltgate.api import Phase, Stage, Verdict
from meltgate_plugins.ladle import converter
from meltgate_plugins.ladle.balance import Amounts
from meltgate_plugins.ladle.fit import HEATING, Balance
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.journeys import Visit

_LAST_ARC_MIN = 5.0
"""A stay that is out of time can always be stretched by this much."""


class Lever(NamedTuple):
    k_per_unit: float
    """Negative for what cools."""
    room: float
    """How much more of it may be given."""
    verdict: Verdict

    @property
    def reach_k(self) -> float:
        return self.k_per_unit * self.room

    def amount_for(self, change_k: float) -> float:
        return min(max(change_k / self.k_per_unit, 0.0), self.room) + 0.0


def converter_levers(heat: Heat, visit: Visit) -> dict[str, Lever]:
    """By signal. Scrap's room is for the whole charge, and is there only while charging."""
    limits, stay, blow = heat.shop.settings.limits, visit.stay, heat.stage_balance(visit)
    rooms = {}
    if stay.phase is not Phase.TAPPING:
        most_kg = limits.ore_kg_per_t * heat.steel_t.value
        rooms["coolant"] = max(most_kg - (stay.number("coolant_kg") or 0.0), 0.0)
    if stay.phase is Phase.CHARGING and not stay.number("oxygen_nm3"):
        rooms["scrap"] = limits.scrap_kg_per_t * (stay.number("hot_metal_kg") or 0.0) / 1000
    return {
        f"{name}_kg": Lever(
            converter.chill_k_per_kg(heat, visit, name), max(room, 0.0), blow.lever_verdict(name)
        )
        for name, room in rooms.items()
    }


def ladle_levers(
    heat: Heat, stage: Stage, own: Balance, given: Amounts, minutes: float
) -> dict[str, Lever]:
    """By signal, with `minutes` of the stay left."""
    limits, steel_t = heat.shop.settings.limits, heat.steel_t.value
    heating, signal = HEATING[stage]
    most = limits.energy_kwh_per_t if stage is Stage.LF else limits.aluminium_kg_per_t
    room = most * steel_t - given.get(signal, 0.0)
    if stage is Stage.LF:
        room = min(room, limits.arc_kw_per_t * steel_t * max(minutes, _LAST_ARC_MIN) / 60)
    coolant_room = limits.coolant_kg_per_t * steel_t - given.get("coolant_kg", 0.0)
    per_t = own.fit.coefficients
    return {
        signal: Lever(per_t[heating] / steel_t, max(room, 0.0), own.lever_verdict(heating)),
        "coolant_kg": Lever(
            -per_t["coolant"] / steel_t, max(coolant_room, 0.0), own.lever_verdict("coolant")
        ),
    }
