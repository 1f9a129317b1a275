"""What the networks are told about a moment between probes."""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

from meltgate.api import GOOD, Verdict
from meltgate_plugins.tracker.backdrop import Backdrop
from meltgate_plugins.tracker.belief import Belief
from meltgate_plugins.tracker.course import Course
from meltgate_plugins.tracker.ledger import ENERGIES, Entry, Ledger, is_addition

_MIXING_S = (44.5, 119.5, 299.5)
"""Heat and additions take minutes to spread through the ladle, so their ages count.

The edges lie between whole seconds, lest a log's rounding of times decide which side one is on.
"""
_USUAL_C = 1590.0
"""Keeps products with a temperature small. The networks' linear path makes up for any other."""


class Moment(NamedTuple):
    """The ledger's entry, with how far the ladle is from being evenly mixed."""

    entry: Entry
    arc_min: float
    unmixed: list[float]

    @classmethod
    def at(cls, time: float, course: Course, ledger: Ledger) -> "Moment":
        entry = ledger.entry(course, time)
        heated, added = max(course.began, course.arc_ended(time)), course.began
        for signal, series in course.totals.items():
            if signal not in entry.amounts:
                continue
            if signal in ENERGIES or signal == "aluminium_kg":
                heated = max(heated, series.changed(time))
            elif is_addition(signal):
                added = max(added, series.changed(time))
        unmixed, earlier = [_age((time - heated) / 60), _age((time - added) / 60)], entry
        for age_s in _MIXING_S:
            if course.arc_lit(time) is not None or max(heated, added) > time - age_s:
                earlier = ledger.entry(course, time - age_s)
            unmixed += entry.heating_k - earlier.heating_k, entry.additions_k - earlier.additions_k
        return cls(entry, course.arc_min(time), unmixed)


class Anchor(NamedTuple):
    """What is known of a heat just after its latest accepted probe, or on arrival."""

    moment: Moment
    belief: Belief
    levels_c: tuple[float, ...] = ()
    """The latest three probes, each less the ledger's change until then; the newest is first."""
    surprises_k: tuple[float, float] = (0.0, 0.0)
    """The latest two probes less what the ledger expected."""
    probes: int = 0
    first_c: float = 0.0
    waited_min: float = 0.0
    """Since the probe before."""
    verdict: Verdict = GOOD
    refused: bool = False
    """A later probe was not believed."""

    @property
    def probe_c(self) -> float:
        return self.levels_c[0] + self.moment.entry.change_k


def our_row(
    anchor: Anchor, moment: Moment, backdrop: Backdrop, watched: Sequence[str]
) -> list[float]:
    """The default network's inputs, the first of which is the anchor's age in minutes.

    `watched` are the totals common enough to learn from.
    """
    then, now, belief = anchor.moment.entry, moment.entry, anchor.belief
    minutes = now.minutes - then.minutes
    heating_k = now.heating_k - then.heating_k
    warmth_k = belief.level_c + now.change_k - _USUAL_C
    overruled_k = [level - belief.level_c for level in anchor.levels_c] + [0.0, 0.0]
    first = float(anchor.probes == 1)
    # Operators dip again at once when they doubt a probe, and a result may be sent twice.
    soon, at_once = exp(-minutes), exp(-(min(minutes / 0.35, 3) ** 4))
    redipped = 0.0 if first else exp(-anchor.waited_min)
    repeated = redipped * (anchor.probes > 1 and abs(overruled_k[0] - overruled_k[1]) < 0.6)
    # The lining takes most heat early in the stay, and more after the station has stood idle.
    early = exp(-then.minutes / 20) - exp(-now.minutes / 20)
    idle = _age(backdrop.idle_min)
    short_of_aim_k = 0.0 if backdrop.aim_c is None else backdrop.aim_c - _USUAL_C - warmth_k
    row = [
        *(minutes, _age(minutes), soon, at_once, _age(now.minutes), _age(then.minutes), early),
        *(warmth_k, now.change_k - then.change_k, now.additions_k - then.additions_k),
        *(heating_k, float(heating_k > 0), moment.arc_min - anchor.moment.arc_min),
        *(now.heating_k, then.heating_k, *moment.unmixed, *anchor.moment.unmixed),
        *(log(belief.variance), *overruled_k[:3], *anchor.surprises_k, anchor.first_c),
        *(first, float(anchor.probes == 2), log(anchor.probes), redipped, repeated),
        *(soon * overruled_k[0], soon * overruled_k[1], soon * anchor.surprises_k[0]),
        *(soon * warmth_k, soon * repeated, at_once * overruled_k[0]),
        *(minutes * warmth_k, first * warmth_k, first * max(warmth_k - 10, 0)),
        *(first * minutes, first * heating_k, heating_k * warmth_k, heating_k**2),
        *(idle, first * idle, early * idle, early * (anchor.first_c - _USUAL_C)),
        *(backdrop.bias_k, backdrop.bias_k * minutes, short_of_aim_k),
        clip(short_of_aim_k, 20) * (heating_k > 0),
    ]
    for signal in watched:
        total = now.amounts.get(signal, 0.0)
        rise = total - then.amounts.get(signal, 0.0)
        row += (total, rise, float(total > 0), float(rise > 0))
    return row


def paper_row(anchor: Anchor, moment: Moment, watched: Sequence[str]) -> list[float]:
    """The ladle paper's inputs, taking the time since the last probe as the whole treatment."""
    then, now = anchor.moment.entry, moment.entry
    return [
        now.minutes - then.minutes,
        anchor.probe_c,
        moment.arc_min - anchor.moment.arc_min,
        *(now.amounts.get(signal, 0.0) - then.amounts.get(signal, 0.0) for signal in watched),
    ]


def clip(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))


def _age(minutes: float) -> float:
    return log(max(minutes, 0.0) + 0.3)
