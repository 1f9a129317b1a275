"""The temperature at which a heat leaves the converter."""

from meltgate.api import GOOD, PHASE, Cause, Phase, Probe, Role, Verdict, bad, uncertain, worst
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.journeys import Visit
from meltgate_plugins.ladle.temperature import Temperature

_STRAY_OXYGEN_NM3_PER_T = 0.2
"""A meter may count this much after the blow has stopped."""
_NO_CHARGE = bad(Cause.MISSING_INPUT, "neither hot_metal_kg nor a probe is known yet")
_NO_SCRAP = uncertain(Cause.MISSING_INPUT, "the scrap has not been weighed yet")
_BLOWN_SINCE = uncertain(Cause.MISSING_INPUT, "the heat has been blown since its last probe")


def end_as_planned(heat: Heat, visit: Visit) -> Temperature:
    """An end-point model's forecast until the final probe, unless the balance is sounder."""
    own, tracked = end_by_balance(heat, visit).given(scrap_verdict(visit)), visit.tracked
    measured = standing_probe(heat, visit) or any(p.role is Role.FINAL for p, _ in visit.probes())
    if measured or tracked is None:
        return own
    if tracked.temperature.verdict.quality <= own.verdict.quality:
        return tracked.temperature
    return own.instead_of(tracked.temperature)


def end_by_balance(heat: Heat, visit: Visit) -> Temperature:
    """With no more coolant. Advice starts from here, since a network hardly answers to coolant."""
    if not (probes := visit.probes()):
        return _from_charge(heat, visit)
    if measured := standing_probe(heat, visit):
        return _check_on(heat, visit, measured)
    return _blown_on(heat, visit, *probes[-1])


def standing_probe(heat: Heat, visit: Visit) -> Temperature | None:
    """The last probe, if no oxygen has been blown after it or is still to be."""
    stay = visit.stay
    if stay.phase is Phase.BLOWING or not (probes := visit.probes()):
        return None
    probe, c = probes[-1]
    if stay.number("oxygen_nm3") is None:
        stands = probe.role is Role.FINAL and stay.blows <= 1
    else:
        stands = _oxygen_after(heat, visit, probe.serial) < _STRAY_OXYGEN_NM3_PER_T
    return _cooled(heat, visit, probe, c) if stands else None


def scrap_verdict(visit: Visit) -> Verdict:
    """Until the scrap is weighed, a balance can tell how much to charge and nothing else."""
    stay = visit.stay
    awaited = stay.phase is Phase.CHARGING and not (stay.number("scrap_kg") or stay.probes)
    return _NO_SCRAP if awaited else GOOD


def charge(heat: Heat, visit: Visit) -> dict[str, float]:
    """The blow's amounts, with what has yet to be added as planned, else as usual."""
    blow, stay = heat.stage_balance(visit), visit.stay
    planned = heat.planned(visit, blow.signals)
    given, share = blow.read(visit.amounts), 0 if stay.finished else 1
    amounts = blow.still_to_come(given, planned, heat.steel_t.value, 0, share)
    usual = blow.fit.usual
    if not scrap_verdict(visit).good:
        amounts.pop("scrap_kg", None)
    hot_metal_kg = amounts.setdefault("hot_metal_kg", planned.get("hot_metal_kg", 0.0))
    scrap = usual.get("scrap_kg", balance.USUAL_SCRAP_SHARE) / usual.get("hot_metal_kg", 1.0)
    amounts.setdefault("scrap_kg", planned.get("scrap_kg", scrap * hot_metal_kg))
    return amounts


def chill_k_per_kg(heat: Heat, visit: Visit, coefficient: str) -> float:
    """The effect of `scrap` or `coolant` on this charge."""
    hot_metal_t = (visit.stay.number("hot_metal_kg") or 0.0) / 1000
    basis_t = hot_metal_t if hot_metal_t >= 1 else 0.9 * heat.steel_t.value
    return -heat.stage_balance(visit).fit.coefficients[coefficient] / basis_t


def _from_charge(heat: Heat, visit: Visit) -> Temperature:
    blow, stay, amounts = heat.stage_balance(visit), visit.stay, charge(heat, visit)
    if amounts["hot_metal_kg"] < 1000:
        return Temperature.unknown(worst(stay.verdict("hot_metal_kg"), _NO_CHARGE))
    verdict = worst(blow.verdict(amounts), blow.inputs_verdict(stay), stay.verdict(PHASE))
    needed = ["hot_metal_kg", "hot_metal_temperature_c"]
    needed += [] if stay.phase is Phase.CHARGING else ["scrap_kg"]
    needed += blow.indispensable if stay.finished else ()
    verdict = worst(verdict, blow.presence_verdict(stay, needed))
    if stay.joined or stay.blows > 1:
        why = "joined midway" if stay.joined else "reblown"
        verdict = worst(verdict, uncertain(Cause.JOINED_MIDWAY, f"heat {heat.id} was {why}"))
    spread_k = blow.fit.spread_k if stay.finished else blow.fit.steered_spread_k
    return Temperature(blow.change_k(balance.blow_terms(amounts)), spread_k**2, verdict)


def _check_on(heat: Heat, visit: Visit, measured: Temperature) -> Temperature:
    """A probe stands if the one before it or the forecast bears it out, or if there is neither."""
    tracked = visit.tracked
    by_model = tracked.temperature if tracked and tracked.temperature.verdict.good else None
    witnesses = [by_model or _from_charge(heat, visit)]
    witnesses += [_blown_on(heat, visit, *earlier) for earlier in visit.probes()[-2:-1]]
    witnesses = [witness for witness in witnesses if not witness.verdict.bad]
    if witnesses and all(witness.contradicts(measured) for witness in witnesses):
        return witnesses[0].probed(measured)
    return measured


def _blown_on(heat: Heat, visit: Visit, probe: Probe, c: float) -> Temperature:
    rise_k = balance.LATE_OXYGEN_K_PER_NM3_T * _oxygen_after(heat, visit, probe.serial)
    return _cooled(heat, visit, probe, c).after(rise_k, 8 * 8 + rise_k * rise_k / 9, _BLOWN_SINCE)


def _cooled(heat: Heat, visit: Visit, probe: Probe, c: float) -> Temperature:
    """A probe, less the chill of the coolant that has gone in since."""
    then, stay = visit.notes.at_probe[probe.serial], visit.stay
    coolant_kg = (stay.number("coolant_kg") or 0.0) - then.get("coolant_kg", 0.0)
    chill_k = coolant_kg * chill_k_per_kg(heat, visit, "coolant")
    return heat.probe(probe, c).after(
        chill_k,
        chill_k * chill_k / 16,
        *map(stay.verdict, ("coolant_kg", "oxygen_nm3", PHASE)),
        *map(stay.verdict, () if stay.finished else ("planned_oxygen_nm3",)),
        worst(stay.verdict("hot_metal_kg"), heat.steel_t.verdict) if coolant_kg else GOOD,
        heat.stage_balance(visit).lever_verdict("coolant") if coolant_kg else GOOD,
    )


def _oxygen_after(heat: Heat, visit: Visit, serial: int) -> float:
    """In Nm³/t."""
    stay = visit.stay
    total = stay.number("oxygen_nm3") or 0.0
    if not stay.finished and stay.final("temperature_c") is None:
        total = max(total, stay.number("planned_oxygen_nm3") or 0.0)
    return (total - visit.notes.at_probe[serial].get("oxygen_nm3", 0.0)) / heat.steel_t.value
