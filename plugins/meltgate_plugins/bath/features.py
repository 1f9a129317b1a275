"""What the networks are told about a ladle's course: its probes, its mixing and its additions."""

from collections.abc import Iterable, Mapping
from functools import cache
from math import exp, log
from typing import NamedTuple

from meltgate_plugins.bath.balance import Moment, is_addition
from meltgate_plugins.bath.belief import Belief, clip
from meltgate_plugins.bath.filter import Anchor, Track
from meltgate_plugins.bath.history import ENERGIES, Recent

_MIXING_S = (44.5, 119.5, 299.5)
"""Heat and additions take minutes to spread through the ladle, so their ages count.

The edges lie between whole seconds, lest a log's rounding of times decide which side one is on.
"""
_USUAL_C = 1590.0
"""Keeps products with a temperature small. The networks' linear path makes up for any other."""
_UNMIXED = [
    "heating's age",
    "additions' age",
    *(f"{what} within {age:.0f} s" for age in _MIXING_S for what in ("heating", "additions")),
]
_UNMIXED_THEN = [f"{name} at the probe" for name in _UNMIXED]
_PER_TOTAL = ("{}", "rise of {}", "any {}", "any rise of {}")


class Mixing(NamedTuple):
    """A moment, with how far the ladle is from being evenly mixed."""

    moment: Moment
    arc_min: float
    unmixed: list[float]

    @classmethod
    def at(cls, time: float, track: Track) -> "Mixing":
        trace, began, moment = track.history.trace, track.history.stay.began, track.at(time)
        heated, added = max(began, trace.arc.last_off(time)), began
        for signal, series in trace.totals.items():
            if signal not in moment.amounts:
                continue
            if signal in ENERGIES or signal == track.balance.heater:
                heated = max(heated, series.changed(time))
            elif is_addition(signal):
                added = max(added, series.changed(time))
        unmixed, earlier = [_age((time - heated) / 60), _age((time - added) / 60)], moment
        for age_s in _MIXING_S:
            if trace.arc.on_since(time) is not None or max(heated, added) > time - age_s:
                earlier = track.at(time - age_s)
            unmixed += (
                moment.heating_k - earlier.heating_k,
                moment.additions_k - earlier.additions_k,
            )
        return cls(moment, trace.arc.minutes_on(time), unmixed)


def between_probes(
    recent: Recent, anchor: Anchor, probed: Mixing, mixing: Mixing, watched: Iterable[str]
) -> dict[str, float]:
    """For the temperature at a moment after a probe. `watched` are the totals to learn from."""
    then, now, level = probed.moment, mixing.moment, anchor.level
    minutes, heating_k = now.minutes - then.minutes, now.heating_k - then.heating_k
    warmth_k = level.mean + now.change_k - _USUAL_C
    overruled_k = [each - level.mean for each in anchor.levels_c] + [0.0, 0.0]
    first, surprise_k = float(anchor.probes == 1), anchor.surprises_k[0]
    # Operators dip again at once when they doubt a probe, and a result may be sent twice.
    soon, at_once = exp(-minutes), exp(-(min(minutes / 0.35, 3) ** 4))
    redipped = 0.0 if first else exp(-anchor.waited_min)
    repeated = redipped * (anchor.probes > 1 and abs(overruled_k[0] - overruled_k[1]) < 0.6)
    # The lining takes most heat early in the stay, and more after the station has stood idle.
    early, idle = exp(-then.minutes / 20) - exp(-now.minutes / 20), _age(recent.idle_min)
    short_k = 0.0 if recent.end_c is None else recent.end_c - _USUAL_C - warmth_k
    row = {
        "minutes": minutes,
        "probe's age": _age(minutes),
        "soon": soon,
        "at once": at_once,
        "stay's age": _age(now.minutes),
        "stay's age at the probe": _age(then.minutes),
        "early": early,
        "warmth": warmth_k,
        "change": now.change_k - then.change_k,
        "additions": now.additions_k - then.additions_k,
        "heating": heating_k,
        "any heating": float(heating_k > 0),
        "arc minutes": mixing.arc_min - probed.arc_min,
        "heating so far": now.heating_k,
        "heating before the probe": then.heating_k,
        **dict(zip(_UNMIXED, mixing.unmixed, strict=True)),
        **dict(zip(_UNMIXED_THEN, probed.unmixed, strict=True)),
        "variance": log(level.variance),
        "last probe overruled": overruled_k[0],
        "probe before overruled": overruled_k[1],
        "third probe overruled": overruled_k[2],
        "surprise": surprise_k,
        "surprise before": anchor.surprises_k[1],
        "first probe": anchor.first_c,
        "one probe": first,
        "two probes": float(anchor.probes == 2),
        "probes": log(anchor.probes),
        "dipped again": redipped,
        "repeated": repeated,
        "soon × overruled": soon * overruled_k[0],
        "soon × overruled before": soon * overruled_k[1],
        "soon × surprise": soon * surprise_k,
        "soon × warmth": soon * warmth_k,
        "soon × repeated": soon * repeated,
        "at once × overruled": at_once * overruled_k[0],
        "minutes × warmth": minutes * warmth_k,
        "one probe × warmth": first * warmth_k,
        "one probe × hot": first * max(warmth_k - 10, 0),
        "one probe × minutes": first * minutes,
        "one probe × heating": first * heating_k,
        "heating × warmth": heating_k * warmth_k,
        "heating squared": heating_k**2,
        "idle": idle,
        "one probe × idle": first * idle,
        "early × idle": early * idle,
        "early × first probe": early * (anchor.first_c - _USUAL_C),
        "recent bias": recent.bias_k,
        "recent bias × minutes": recent.bias_k * minutes,
        "short of recent ends": short_k,
        "heated while short": clip(short_k, -20, 20) * (heating_k > 0),
    }
    for signal in watched:
        total = now.amounts.get(signal, 0.0)
        rise = total - then.amounts.get(signal, 0.0)
        names = _names_of_total(signal)
        row.update(zip(names, (total, rise, float(total > 0), float(rise > 0)), strict=True))
    row["probe"] = anchor.probe_c
    return row


def names_between_probes(watched: Iterable[str]) -> list[str]:
    moment = Moment(0.0, 0.0, {}, 0.0, {}, 0.0, 0.0, 0.0)
    mixing, anchor = (
        Mixing(moment, 0.0, [0.0] * len(_UNMIXED)),
        Anchor(moment, Belief(0, 1), (0,), probes=1),
    )
    return list(between_probes(Recent(), anchor, mixing, mixing, watched))


def paper_names(watched: Iterable[str]) -> list[str]:
    """The ladle paper's inputs, taking the time since the last probe as the whole treatment."""
    return ["minutes", "probe", "arc minutes", *(_names_of_total(s)[1] for s in watched)]


def of_plan(
    anchor: Anchor, minutes: float, amounts: Mapping[str, float], signals: Iterable[str]
) -> dict[str, float]:
    """For what is lost from a probe until `minutes` into the stay, when the totals are these."""
    then = anchor.moment
    left_min, warmth_k = minutes - then.minutes, anchor.temperature_c - _USUAL_C
    return {
        "minutes to come": left_min,
        "age at the end": _age(left_min),
        "ends soon": exp(-left_min),
        "early to come": exp(-then.minutes / 20) - exp(-minutes / 20),
        "minutes to come × warmth": left_min * warmth_k,
        "ends soon × overruled": exp(-left_min) * (anchor.levels_c[0] - anchor.level.mean),
        **{f"{s} to come": amounts.get(s, 0.0) - then.amounts.get(s, 0.0) for s in signals},
    }


@cache
def _names_of_total(signal: str) -> list[str]:
    return [name.format(f"the {signal}") for name in _PER_TOTAL]


def doubts(track: Track, anchor: Anchor, moment: Moment) -> dict[str, float]:
    """Sources of error, in K². None shrinks before the next probe, so nor does the interval."""
    minutes = moment.minutes - anchor.moment.minutes
    return {
        "anchor" if anchor.probes else "arrival": anchor.level.variance,
        "gained": track.noise.gained(anchor.moment, moment),
        "minutes": minutes,
        "minutes_squared": minutes**2,
        "one_probe": float(anchor.probes == 1),
        "surprise_squared": anchor.surprises_k[0] ** 2,
    }


def _age(minutes: float) -> float:
    return log(max(minutes, 0.0) + 0.3)
