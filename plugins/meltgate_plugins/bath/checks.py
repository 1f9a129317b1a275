"""Whether a stay's inputs can be believed: each by itself, and one against another."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Set

from meltgate.api import GOOD, HEAT, PROBES, Quality, Station, Stay, Verdict, worst
from meltgate_plugins.bath.balance import Moment, is_timer
from meltgate_plugins.bath.belief import TEMPERATURE
from meltgate_plugins.bath.card import Limit
from meltgate_plugins.bath.encoding import Row
from meltgate_plugins.bath.history import ARC_ON, History
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.units import Steel
from meltgate_plugins.bath.units.converter import OXYGEN

OTHER_UNIT = 50
"""An amount this many times below the least in training is in MWh for kWh, or tonnes for kg."""
_IDLING = 0.001
"""A meter may idle this share of its range below zero."""
_LONGEST_ARC_MIN = 20.0
_LONGEST_REPORT_DELAY_S, _LONGEST_STANDSTILL_S = 60.0, 90.0
_SHORTEST_ARC_MIN = 0.2
"""A meter's last count may come this much before the arc's end."""
_JUDGED_ARC_MIN, _POWER_FACTOR = 3.0, 3.0
_COMMON_SHARE, _SLIGHT_K = 0.1, 3.0


def of_readings(stay: Stay, signals: Collection[str]) -> Verdict:
    """A Bad reading that never had a value was not used: its input is merely missing."""
    verdict = GOOD
    for reading in stay.values.values():
        if reading.verdict[0] > verdict[0] and reading.signal in signals:
            verdict = reading.verdict
            if reading.value is None:
                verdict = verdict._replace(quality=Quality.UNCERTAIN)
    return verdict


def of_values(limits: Mapping[str, Limit], row: Row, names: Iterable[str], final: bool) -> Verdict:
    """Against what training saw. Until they are `final`, totals may still be small or absent."""
    verdict = GOOD
    for name in names:
        if (limit := limits.get(name)) is None:
            continue
        value, due = row.get(name), final or not limit.late
        if type(value) is float:
            if not limit.least <= value <= limit.high and (
                fault := _fault(name, value, limit, due)
            ):
                return fault
        elif isinstance(value, str):
            return Rule.NOT_A_NUMBER(signal=name)
        elif due and not limit.optional and verdict.good:
            verdict = Rule.MISSING(signal=name)
    return verdict


def _fault(name: str, value: float, limit: Limit, due: bool) -> Verdict | None:
    low, high, least = limit.low, limit.high, limit.least
    if low >= 0 and value < -_IDLING * high:
        return Rule.NEGATIVE(signal=name, value=value)
    if is_age(name):
        return None
    if PROBES.get(name, (None, ""))[1] == TEMPERATURE.name and not TEMPERATURE.possible(value):
        return Rule.NOT_LIQUID(signal=name, value=value)
    margin = max(high - low, 0.02 * abs(high)) / 2
    if value > high + margin or (due and value < low - margin):
        return Rule.OUTSIDE_TRAINING(signal=name, value=value, low=low, high=high)
    # Unlike any amount in training, and like one of them if it is read as thousands.
    tiny = max(least / OTHER_UNIT, min(least / 2 or math.inf, 1.5 * high / 1000))
    if due and low >= 0 and (0 < value < tiny or (value <= 0 < low and limit.late)):
        return Rule.OTHER_UNIT(signal=name, value=value)
    return None


def of_course(
    history: History, model: Model, probed: Moment, now: Moment, final: bool, ignored: Set[str]
) -> Verdict:
    """Whether a ladle's totals can tell all that was done to it since its last probe."""
    return worst(
        *_of_totals(history, model, probed, now, ignored),
        *_of_arc(history, model, now, probed, final),
    )


def of_oxygen(history: History, time: float) -> Verdict:
    """A meter that stands still in a blow is frozen, or the lance has tripped."""
    series, began = history.trace.totals.get(OXYGEN), history.trace.work.on_since(time)
    if series is None or began is None:
        return GOOD
    stood_s = time - max(series.changed(time), began)
    return Rule.OXYGEN_STANDS() if stood_s > _LONGEST_STANDSTILL_S else GOOD


def of_wiring(model: Model, station: Station, stay: Stay) -> Verdict:
    """A log has no row for what was not added, but a tag that is wired always has a value."""
    if HEAT in station.tags and station.tags[HEAT].heat is None:
        balance, limits = model.balance, model.own.details.limits
        for signal, share in (balance.signals or {}).items():
            if (
                share > _COMMON_SHARE
                and signal != "steel_t"
                and signal not in station.tags
                and signal not in stay.values
            ):
                most = limits[signal].high if signal in limits else math.inf
                if abs(balance.coefficients.get(signal, math.inf)) * most >= _SLIGHT_K:
                    return Rule.MISSING(signal=signal)
    return GOOD


def of_gaps(history: History, since: float) -> Verdict:
    stay, gap = history.stay, history.gap_since(since)
    if stay.patchy or gap is None:
        return stay.sight
    return Rule.LASTING_GAP() if gap.lasting else Rule.GAP()


def is_age(name: str) -> bool:
    """Ages only grow, so they soon leave any training range."""
    return name.endswith("_heats") or "age" in name.split("_")


def _of_totals(
    history: History, model: Model, probed: Moment, now: Moment, ignored: Set[str]
) -> Iterator[Verdict]:
    counted, details = model.balance.counted, model.own.details
    for signal, series in history.trace.totals.items():
        total, earlier = series.at(now.time), series.at(probed.time)
        if signal not in counted:
            known = signal in ignored or signal in details.limits or is_timer(signal)
            if total != earlier and details.records.log and not known:
                yield Rule.NEW_SIGNAL(signal=signal)
        elif total < -1 and signal not in details.limits:
            yield Rule.NEGATIVE(signal=signal, value=total)
        elif max(total, 0.0) < 0.95 * earlier:
            yield Rule.FALLEN(signal=signal)


def _of_arc(
    history: History, model: Model, now: Moment, probed: Moment, final: bool
) -> Iterator[Verdict]:
    balance, trace, time = model.balance, history.trace, now.time
    if (energy := balance.energy) is None:
        return
    given, heating_min = history.total(energy, time), history.total("heating_min", time)
    odds = {"signal": energy, "value": given}
    if trace.arc.times and ARC_ON in balance.counted:
        unreported_min = now.unreported_min - probed.unreported_min
        if trace.arc.on_since(time) is None:
            waited_s = time - trace.arc.last_off(time)
            overdue = unreported_min > _SHORTEST_ARC_MIN and waited_s > _LONGEST_REPORT_DELAY_S
        else:
            overdue = unreported_min > _LONGEST_ARC_MIN
        if overdue:
            yield Rule.ENERGY_UNREPORTED(signal=energy)
        other, burnt_min = (
            f"the minutes of {ARC_ON}",
            trace.arc.minutes_on(time) - now.unreported_min,
        )
    elif (
        (balance.signals or {}).get(ARC_ON, 0) > 0.5
        and now.heating_k > probed.heating_k
        and not final
    ):
        yield Rule.AT_ODDS(**odds, other=ARC_ON, amount=0)
        return
    elif "heating_min" in trace.totals and (final or given or heating_min > _LONGEST_ARC_MIN):
        other, burnt_min = "heating_min", heating_min
        treatment_min = history.total("treatment_min", time)
        if final and "treatment_min" in trace.totals and treatment_min < heating_min - 1:
            yield Rule.AT_ODDS(
                signal="treatment_min", value=treatment_min, other=other, amount=heating_min
            )
    else:
        return
    usual = balance.power(Steel(history.level("steel_t", time) or balance.steel_t))
    least, most = model.practice.power or (usual / _POWER_FACTOR, usual * _POWER_FACTOR)
    # A short arc may be mostly its slow start.
    share = 1.0 if burnt_min > _JUDGED_ARC_MIN else 0.1 * (burnt_min > 2 * _SHORTEST_ARC_MIN)
    too_little = given < share * least * burnt_min
    # Until the end, a timer may trail the meter by an arc.
    if too_little or ((final or burnt_min) and given > most * max(burnt_min, _JUDGED_ARC_MIN)):
        yield Rule.AT_ODDS(**odds, other=other, amount=round(burnt_min, 1))
