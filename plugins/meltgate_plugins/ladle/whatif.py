"""What a change would do to a heat, down to the caster, with everything else as planned."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from meltgate.api import Argument, Method, Stage, UserError, Verdict, worst
from meltgate_plugins.ladle import balance, converter
from meltgate_plugins.ladle.forecast import Outlook
from meltgate_plugins.ladle.stops import Stop
from meltgate_plugins.ladle.temperature import NO_CHANGE, Temperature

CHANGES = {
    "scrap_kg": ("ScrapKg", "More scrap in the converter"),
    "hot_metal_kg": ("HotMetalKg", "More hot metal"),
    "energy_kwh": ("EnergyKwh", "More energy at the next ladle furnace"),
    "alloy_kg": ("AlloyKg", "More alloys at the next chance"),
    "coolant_kg": ("CoolantKg", "More coolant at the next chance"),
    "aluminium_kg": ("AluminiumKg", "More aluminium burnt at the next degasser"),
    "delay_min": ("DelayMin", "A longer wait before casting"),
}
WHAT_IF = Method(
    "Gateway.WhatIf",
    "The effect of changes to a heat's plan, by the heat balance. Give 0 for no change.",
    inputs=(
        Argument("Heat", "text", "The id of a heat under way"),
        *(Argument(name, "number", meaning) for name, meaning in CHANGES.values()),
    ),
    outputs=(
        Argument("Stations", "text", "The present station and those ahead", array=True),
        Argument("Temperature", "number", "°C at each one's end; at a caster, on arrival", True),
        Argument("Low", "number", "The 90% interval's lower end", array=True),
        Argument("High", "number", "Its upper end", array=True),
        Argument("Change", "number", "K, against the plan", array=True),
        Argument("Valid", "flag", "Whether a person may act on the answer"),
        Argument("ReasonCode", "number", "As for the tags"),
        Argument("Reason", "text", "Why not, in plain words"),
    ),
)
_COEFFICIENT_ERROR = 0.15
"""The relative standard deviation that we allow for the effect of any change."""
_LARGEST = 1e7


class Answer(NamedTuple):
    stations: list[str]
    temperature_c: list[float]
    low_c: list[float]
    high_c: list[float]
    change_k: list[float]
    valid: bool
    reason_code: float
    reason: str


def changes_of(amounts: Sequence[Any]) -> dict[str, float]:
    changes = dict(zip(CHANGES, map(float, amounts), strict=True))
    for signal, amount in changes.items():
        if not math.isfinite(amount) or abs(amount) > _LARGEST:
            raise UserError(
                f"{CHANGES[signal][0]} is {amount:g}: give a number, or 0 for no change"
            )
    return changes


def answer(planned: Outlook, delayed: Outlook, changes: Mapping[str, float]) -> Answer:
    """`delayed` is the outlook with the change to `delay_min`. Later heating stays as planned."""
    heat = planned.heat
    if not planned.stops or (changes["delay_min"] and planned.caster is None):
        raise UserError(f"heat {heat.id} is not on its way to a caster: nothing is left to change")
    pending = {s: amount for s, amount in changes.items() if amount and s != "delay_min"}
    effect, ends = NO_CHANGE, []
    for stop, end, later in zip(planned.stops, planned.ends, delayed.stops, strict=True):
        effect = effect.plus(_change(later.way.c - stop.way.c, later.way.verdict))
        here = {s: pending.pop(s) for s in list(pending) if _takes(stop, s)}
        tap_alloy_kg = here.pop("alloy_kg", 0.0) if stop.stage is Stage.BOF else 0.0
        effect = effect.plus(_effect(planned, stop, here))
        ends.append(end.plus(effect))
        effect = effect.plus(_effect_of_tap_alloy(planned, stop, tap_alloy_kg))
    if pending:
        raise UserError(f"no station left on the route can take {', '.join(pending)}: leave it out")
    verdict = worst(*(end.verdict for end in ends))
    if verdict.bad:
        raise UserError(f"heat {heat.id} has no forecast: {verdict.reason}")
    return Answer(
        [stop.station for stop in planned.stops],
        [end.c for end in ends],
        [end.c - end.margin_k for end in ends],
        [end.c + end.margin_k for end in ends],
        [end.c - unchanged.c for end, unchanged in zip(ends, planned.ends, strict=True)],
        verdict.good,
        float(verdict.cause),
        verdict.reason,
    )


def _takes(stop: Stop, signal: str) -> bool:
    if signal == "alloy_kg":
        return stop.stage is not Stage.CASTER
    if signal in ("scrap_kg", "hot_metal_kg"):
        return stop.stage is Stage.BOF
    return signal in stop.levers


def _effect(outlook: Outlook, stop: Stop, changes: Mapping[str, float]) -> Temperature:
    """No total can fall below nothing. The mass of steel is held, as its own effect is slight."""
    if not changes:
        return NO_CHANGE
    heat, own = outlook.heat, outlook.heat.shop.balances[stop.station].stage
    before = {signal: stop.amounts.get(signal, 0.0) for signal in changes}
    after = {signal: max(before[signal] + change, 0.0) for signal, change in changes.items()}
    if stop.stage is Stage.BOF:
        charge = converter.charge(heat, heat.last)
        if min(charge["hot_metal_kg"], (charge | after)["hot_metal_kg"]) < 1000:
            raise UserError(
                f"heat {heat.id} has no hot metal: give hot_metal_kg, or take less away"
            )
        terms = [balance.blow_terms(charge | totals) for totals in (before, after)]
    else:
        terms = [heat.stay_terms(stop.stage, totals, 0, 0) for totals in (before, after)]
    moved = [name for name, quantity in terms[1].items() if quantity != terms[0][name]]
    levers = [name for name in moved if name != "lime"]
    verdict = worst(own.verdict(after), *map(own.lever_verdict, levers))
    return _change(own.change_k(terms[1]) - own.change_k(terms[0]), verdict)


def _effect_of_tap_alloy(outlook: Outlook, stop: Stop, change_kg: float) -> Temperature:
    if not change_kg:
        return NO_CHANGE
    onward, before_kg = (
        outlook.heat.shop.balances[stop.station].onward,
        stop.amounts.get("alloy_kg", 0.0),
    )
    after_kg = max(before_kg + change_kg, 0.0)
    change_k = onward.change_k({"alloy": (before_kg - after_kg) / outlook.heat.steel_t.value})
    verdict = worst(onward.verdict({"alloy_kg": after_kg}), onward.lever_verdict("alloy"))
    return _change(change_k, verdict)


def _change(change_k: float, verdict: Verdict) -> Temperature:
    sigma_k = _COEFFICIENT_ERROR * change_k
    return Temperature(change_k, sigma_k * sigma_k, verdict)
