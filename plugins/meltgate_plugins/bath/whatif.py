"""What a change would do to a heat, down to the caster, with everything else as planned."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from meltgate.api import GOOD, Argument, Method, Step, UserError, Verdict, worst
from meltgate_plugins.bath import checks
from meltgate_plugins.bath.balance import with_more
from meltgate_plugins.bath.belief import NO_CHANGE, TEMPERATURE, Belief
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.outlook import look_ahead
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.shop import MeltShop
from meltgate_plugins.bath.units import Amounts, transfer
from meltgate_plugins.bath.units.converter import OXYGEN, REFERENCE_BLOW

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
LARGEST = 1e7
_TEXTBOOK_K_PER_NM3 = 0.055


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
        if not math.isfinite(amount) or abs(amount) > LARGEST:
            raise UserError(
                f"{CHANGES[signal][0]} is {amount:g}: give a number, or 0 for no change"
            )
    return changes


def answer(shop: MeltShop, heat: Heat, step: Step, changes: Mapping[str, float]) -> Answer:
    """Each change goes to the first station left that can take it. Later heating is kept."""
    delay_min = changes.get("delay_min", 0.0)
    planned, delayed = (look_ahead(shop, heat, step.stations, step.now, m) for m in (0, delay_min))
    here = planned.here if not heat.unit.tundish else None
    if not (here or planned.ahead) or (delay_min and planned.caster is None):
        raise UserError(f"heat {heat.id} is not on its way to a caster: nothing is left to change")
    stays = [(heat.last.stay.station, planned.start, here.plan.amounts, NO_CHANGE)] if here else []
    for each, end, later in zip(planned.ahead, planned.ends, delayed.ahead, strict=True):
        waited = later.way._replace(mean=later.way.mean - each.way.mean)
        stays.append((each.station, end, shop.models[each.station].balance.usual, waited))
    pending = {s: amount for s, amount in changes.items() if amount and s != "delay_min"}
    effect, ends = NO_CHANGE, list[Belief]()
    for station, end, amounts, waited in stays:
        model = shop.models[station]
        effect = effect.plus(_change(waited.mean, waited.verdict))
        takes = {*model.unit.reads, *([OXYGEN, transfer.TAP_ALLOY] if model.unit.blows else ())}
        taken = {signal: pending.pop(signal) for signal in list(pending) if signal in takes}
        tap_alloy_kg = taken.pop(transfer.TAP_ALLOY, 0.0) if model.unit.blows else 0.0
        if here and here.blown and here.finished and not ends and "coolant_kg" in here.levers:
            # With the oxygen off, ore only chills. In a blow it also saves some oxygen's heat.
            ore = here.levers["coolant_kg"]
            if ore_kg := taken.pop("coolant_kg", 0.0):
                effect = effect.plus(_change(ore.k_per_unit * ore_kg, ore.verdict))
        effect = effect.plus(_effect(shop, heat, station, amounts, taken))
        ends.append(end.plus(effect))
        if tap_alloy_kg:
            mass_t = heat.setting.steel.mass_t or model.balance.steel_t
            tap_alloy_kg = max(tap_alloy_kg, -model.onward.usual_alloy_kg)
            effect = effect.plus(
                _change(-model.onward.coefficients["alloy"] * tap_alloy_kg / mass_t, GOOD)
            )
    if pending:
        raise UserError(f"no station left on the route can take {', '.join(pending)}: leave it out")
    verdict = worst(*(end.verdict for end in ends))
    verdict = verdict if verdict.bad else worst(*map(_of_possibility, ends), verdict)
    if verdict.bad:
        raise UserError(f"heat {heat.id} has no forecast: {verdict.reason}")
    return Answer(
        [station for station, *_ in stays],
        [end.mean for end in ends],
        [end.mean - end.margin for end in ends],
        [end.mean + end.margin for end in ends],
        [end.mean - unchanged.mean for end, (_, unchanged, *_) in zip(ends, stays, strict=True)],
        verdict.good,
        float(verdict.cause),
        verdict.reason,
    )


def _effect(
    shop: MeltShop, heat: Heat, station: str, amounts: Amounts, more: dict[str, float]
) -> Belief:
    """The mass of steel is held, as its own effect is slight."""
    model, effect = shop.models[station], NO_CHANGE
    balance = model.balance
    if oxygen_nm3 := more.pop(OXYGEN, 0.0):
        blow = shop.forecaster(heat)
        assert isinstance(blow, Blow)
        kinetics = blow.dynamics().kinetics
        fitted = kinetics.fitted and kinetics.clock == OXYGEN
        warming_k = kinetics.warming_k if kinetics.clock == OXYGEN else _TEXTBOOK_K_PER_NM3
        effect = _change(
            warming_k * oxygen_nm3, GOOD if fitted else Rule.UNMEASURED_EFFECT(signal=OXYGEN)
        )
    if not more:
        return effect
    if "energy_kwh" in more and balance.energy != "energy_kwh":
        raise UserError(
            f"{station} counts its energy as {balance.energy}, not in kWh: leave it out"
        )
    if model.unit.blows:
        amounts = {**{s: c for s, c in REFERENCE_BLOW.items() if s in more}, **amounts}
    after, steel = with_more(amounts, more), balance.steel(heat.setting.steel)
    if model.unit.blows and min(amounts["hot_metal_kg"], after["hot_metal_kg"]) < 1000:
        raise UserError(f"heat {heat.id} has no hot metal: give hot_metal_kg, or take less away")
    change_k = balance.change_k(after, 0.0, steel) - balance.change_k(amounts, 0.0, steel)
    unseen = (Rule.UNMEASURED_EFFECT(signal=s) for s in more if s not in balance.counted)
    limits = checks.of_values(model.own.details.limits, after, more, False)
    return effect.plus(
        _change(change_k, worst(model.fitted, limits, *unseen, *map(model.lever_verdict, more)))
    )


def _of_possibility(end: Belief) -> Verdict:
    if TEMPERATURE.possible(end.mean):
        return GOOD
    return Rule.IMPOSSIBLE_END(value=end.mean)


def _change(change_k: float, verdict: Verdict) -> Belief:
    return Belief(change_k, (_COEFFICIENT_ERROR * change_k) ** 2, verdict)
