"""Whether a person may act on a forecast."""

from collections.abc import Iterator, Set

from meltgate.api import HEAT, Cause, Station, Stay, Verdict, bad, uncertain
from meltgate_plugins.tracker.belief import LIQUID_C
from meltgate_plugins.tracker.course import ARC_ON
from meltgate_plugins.tracker.ledger import CONDITIONS, is_timer
from meltgate_plugins.tracker.model import PROBE, Model
from meltgate_plugins.tracker.track import Forecast, Track

_LONGEST_WAIT_MIN = 60.0
_LONGEST_ARC_MIN = 20.0
_LONGEST_REPORT_DELAY_S = 60.0
_SHORTEST_ARC_MIN = 0.2
"""A meter's last count may come this much before the arc's end."""
_WEAKEST_ARC = 0.02
"""As a share of the usual power. Less is MWh taken for kWh."""
_UNPROBED = "this heat has had no sound temperature probe here yet"


def misgivings(
    forecast: Forecast, track: Track, stay: Stay, station: Station, ignored: Set[str]
) -> Iterator[Verdict]:
    """Every reason for doubt, the most telling first."""
    model, anchor, course = track.model, forecast.anchor, track.history.course
    ledger = model.fit.ledger
    for signal in (ARC_ON, *CONDITIONS, *course.totals):
        reading = stay.values.get(signal)
        if reading is not None and not reading.verdict.good and ledger.counts(signal):
            yield reading.verdict
    if not LIQUID_C[0] <= forecast.value_c <= LIQUID_C[1]:
        yield bad(Cause.IMPLAUSIBLE, "the heat balance has left the range of liquid steel")
    if forecast.blind:
        yield uncertain(Cause.JOINED_MIDWAY, "part of this heat went unseen: take a probe")
    if course.undated or any(course.blurred(dip.time) for dip in track.history.dips):
        yield uncertain(Cause.JOINED_MIDWAY, "part of this heat's treatment was not seen")
    yield stay.sight
    if not anchor.probes:
        yield (uncertain if ledger.fitted else bad)(Cause.MISSING_INPUT, _UNPROBED)
    yield anchor.verdict
    if not ledger.fitted:
        return
    yield from _missing(forecast, track, stay, station)
    yield from _outside_training(forecast, track, ignored)
    if not model.fit.skilled:
        yield uncertain(Cause.NO_SKILL, "the model did no better than guessing in training")
    elif forecast.half_width_k > model.fit.guess[1]:
        yield uncertain(Cause.NO_SKILL, "the estimate is no better than a guess: take a probe")
    if forecast.waited_min > _LONGEST_WAIT_MIN:
        yield uncertain(Cause.NO_SKILL, "the last probe is over an hour old: take another")
    if track.history.backdrop.drifting:
        yield uncertain(Cause.DRIFT, "too many recent probes fell outside the interval: retrain")


def _missing(forecast: Forecast, track: Track, stay: Stay, station: Station) -> Iterator[Verdict]:
    fit, course, entry = track.model.fit, track.history.course, forecast.moment.entry
    # A log has no row for what was not added, but a tag that is wired always has a value.
    if HEAT in station.tags and station.tags[HEAT].heat is None:
        for signal in track.model.needed:
            if signal not in station.tags and signal not in stay.values:
                yield uncertain(Cause.MISSING_INPUT, f"{station.name} {signal} has not been read")
    if fit.ledger.energy is None:
        return
    heated = entry.heating_k > forecast.anchor.moment.entry.heating_k
    if heated and fit.ledger.counts(ARC_ON) and not course.arcs.times:
        yield uncertain(Cause.MISSING_INPUT, f"energy has grown, but {station.name} {ARC_ON} is 0")
    unreported_min = entry.unreported_min - forecast.anchor.moment.entry.unreported_min
    if course.arc_lit(entry.time) is None:
        waited_s = entry.time - course.arc_ended(entry.time)
        overdue = unreported_min > _SHORTEST_ARC_MIN and waited_s > _LONGEST_REPORT_DELAY_S
    else:
        overdue = unreported_min > _LONGEST_ARC_MIN
    if overdue:
        reason = f"the arc has burnt, but {station.name} {fit.ledger.energy} has not grown"
        yield uncertain(Cause.MISSING_INPUT, reason)


def _outside_training(forecast: Forecast, track: Track, ignored: Set[str]) -> Iterator[Verdict]:
    model, course = track.model, track.history.course
    then, now = forecast.anchor.moment.entry, forecast.moment.entry
    values = {PROBE: forecast.balance_c, **course.conditions}
    for signal, series in course.totals.items():
        total, earlier = series.at(now.time), series.at(then.time)
        if not model.fit.ledger.counts(signal):
            if total != earlier and signal not in ignored:
                yield uncertain(Cause.OUTSIDE_TRAINING, f"the model has never seen {signal}")
        elif max(total, 0.0) < 0.95 * earlier:
            yield uncertain(Cause.BAD_INPUT, f"{signal} has fallen since the last probe")
        elif not is_timer(signal):
            values[signal] = total
    ledger = model.fit.ledger
    if ledger.power_per_min and (energy := course.totals.get(ledger.energy or "")):
        burnt_min = course.arc_min(energy.changed(now.time))
        if (
            burnt_min > 1
            and 0 < energy.at(now.time) < _WEAKEST_ARC * ledger.power_per_min * burnt_min
        ):
            weak = f"{ledger.energy} is far too little for the arc's time: check its unit"
            yield uncertain(Cause.OUTSIDE_TRAINING, weak)
    for name, value in values.items():
        if reason := _beyond_range(model, name, value):
            yield uncertain(Cause.OUTSIDE_TRAINING, reason)


def _beyond_range(model: Model, name: str, value: float) -> str | None:
    seen = model.ranges.get(name)
    if seen is None:
        return None
    low, high = seen
    if abs(value - (low + high) / 2) <= max(high - low, 0.02 * high):
        return None
    return f"{name} is {value:.6g}, and training saw {low:.6g} to {high:.6g}"
