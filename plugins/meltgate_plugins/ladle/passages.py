"""What a finished visit says about the balances: terms, and the change that probes measured."""

from itertools import pairwise, starmap
from typing import NamedTuple

from meltgate.api import Stage, worst
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.balance import Amounts, Terms
from meltgate_plugins.ladle.converter import standing_probe
from meltgate_plugins.ladle.fit import INPUTS, MINUTES
from meltgate_plugins.ladle.heat import Heat
from meltgate_plugins.ladle.journeys import Visit

_SHORTEST_MIN = 2.0


class Passage(NamedTuple):
    """From one probe to a later one: through a stay, or along the way to the next station."""

    heat: str
    time: float
    station: str
    """Where the stay was, or the way began."""
    amounts: dict[str, float]
    terms: Terms
    before_c: float
    """0 for a blow, whose terms give a temperature and not a change."""
    after_c: float
    destination: Stage | None = None
    steps: tuple[tuple[Terms, float], ...] = ()
    """Its terms and its change from each probe to the next, through a stay in an event log."""


def through_stay(heat: Heat) -> Passage | None:
    """The journey's last visit, from its first probe to its last; a blow, up to its final probe."""
    visit, stay = heat.last, heat.last.stay
    if visit.stage is Stage.CASTER or not _sound(heat, visit):
        return None
    own = heat.stage_balance(visit)
    if visit.stage is Stage.BOF:
        final = stay.final("temperature_c")
        taken = next(((p, c) for p, c in visit.probes() if final and p.time == final.time), None)
        if taken is None:
            return None
        amounts = own.read(visit.notes.at_probe[taken[0].serial])
        if amounts.get("hot_metal_kg", 0) < 1000:
            return None
        terms = balance.blow_terms(amounts)
        return Passage(heat.id, taken[0].time, stay.station, amounts, terms, 0.0, taken[1])
    if len(probes := visit.probes()) < 2:
        return None
    (first, first_c), (last, last_c) = probes[0], probes[-1]
    if (minutes := (last.time - first.time) / 60) < _SHORTEST_MIN:
        return None
    totals = [own.read(visit.notes.at_probe[probe.serial]) for probe, _ in probes]
    marks = [
        (heat.stay_terms(visit.stage, given, stay.began, probe.time), c)
        for given, (probe, c) in zip(totals, probes, strict=True)
    ]
    amounts = totals[-1] | {MINUTES: minutes, "steel_t": heat.steel_t.value}
    terms, steps = _between(marks[0], marks[-1])[0], tuple(starmap(_between, pairwise(marks)))
    return Passage(heat.id, last.time, stay.station, amounts, terms, first_c, last_c, steps=steps)


def along_way(heat: Heat) -> Passage | None:
    """To the last visit from the one before. Each probe is carried to its station's door."""
    if len(heat.journey) < 2:
        return None
    origin, visit = heat.journey[-2:]
    left, began = origin.notes.left, visit.stay.began
    if origin.stage is Stage.CASTER or left is None or origin.notes.unseen_s:
        return None
    if not (origin.probes() and visit.probes() and _sound(heat, origin) and _sound(heat, visit)):
        return None
    (last, before_c), (first, after_c) = origin.probes()[-1], visit.probes()[0]
    if origin.stage is Stage.BOF:
        if (standing := standing_probe(heat, origin)) is None:
            return None
        before_c = standing.c
    else:
        before_c += _since_arrival_k(heat, origin, origin.amounts, left)
        before_c -= _since_arrival_k(heat, origin, origin.notes.at_probe[last.serial], last.time)
    if visit.stage is Stage.CASTER:
        began = first.time
    else:
        after_c -= _since_arrival_k(heat, visit, visit.notes.at_probe[first.serial], first.time)
    minutes = max(began - left, 0.0) / 60
    amounts = heat.shop.balances[origin.stay.station].onward.read(origin.amounts)
    terms = heat.way_terms(origin.stage, visit.stage, left, minutes, amounts.get("alloy_kg", 0.0))
    amounts |= {MINUTES: minutes, "steel_t": heat.steel_t.value}
    station = origin.stay.station
    return Passage(heat.id, first.time, station, amounts, terms, before_c, after_c, visit.stage)


def _since_arrival_k(heat: Heat, visit: Visit, amounts: Amounts, time: float) -> float:
    own = heat.stage_balance(visit)
    return own.change_k(heat.stay_terms(visit.stage, own.read(amounts), visit.stay.began, time))


def _sound(heat: Heat, visit: Visit) -> bool:
    stay = visit.stay
    used = [*map(stay.verdict, INPUTS.get(visit.stage, ())), *(p.verdict for p in stay.probes)]
    return not stay.joined and worst(heat.verdict, *used).good


def _between(first: tuple[Terms, float], second: tuple[Terms, float]) -> tuple[Terms, float]:
    (since, before_c), (until, after_c) = first, second
    return {name: until[name] - since[name] for name in until}, after_c - before_c
