"""An event log through the engine and the trackers, with what was foreseen of each probe."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meltgate.api import (
    GOOD,
    PROBES,
    Cause,
    Estimate,
    Framed,
    Probed,
    Reading,
    Reset,
    Stage,
    StationSettings,
    Stay,
    UserError,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate.engine import Shop
from meltgate.tables import EventLog
from meltgate_plugins.ladle.stages import stages_of
from meltgate_plugins.tracker.model import TARGET, Model
from meltgate_plugins.tracker.station import StationTracker
from meltgate_plugins.tracker.track import Forecast, Track

TEMPERATURE_PROBES = frozenset(s for s, (_, quantity) in PROBES.items() if quantity == TARGET)


class Foreseen(NamedTuple):
    probe: Reading
    estimate: Estimate
    forecast: Forecast | None = None
    track: Track | None = None


def replay(
    log: EventLog, stations: Sequence[str], model: Model, ceiling: Verdict = GOOD
) -> Iterator[Foreseen]:
    """One for each temperature probe. Those at stations other than `stations` are Bad."""
    stage = model.fit.ledger.stage
    shop = Shop(dict.fromkeys(stations, StationSettings(stage=stage)))
    trackers = {name: StationTracker(name, model, ceiling) for name in stations}
    elsewhere = bad(Cause.NO_MODEL, f"the model is for the stage {stage}, and this is another")
    for scan in log.scans():
        reading, probed = scan[-1], None
        if tracker := trackers.get(reading.station):
            for event in shop.apply(scan)[0]:
                if not isinstance(event, Framed | Reset):
                    name = event.stay.station
                    trackers[name].follow(event, shop.stations[name], shop.now)
                    probed = event.stay if isinstance(event, Probed) else probed
        if reading.signal not in TEMPERATURE_PROBES:
            continue
        if tracker:
            yield _foresee(reading, probed, tracker, shop)
        else:
            yield Foreseen(reading, Estimate.none("", reading.time, elsewhere))


def _foresee(probe: Reading, stay: Stay | None, tracker: StationTracker, shop: Shop) -> Foreseen:
    gone = f"heat {probe.heat} had left {probe.station}"
    if stay is None or (track := tracker.tracks.get(stay.key)) is None:
        return Foreseen(probe, Estimate.none(tracker.tag, probe.time, bad(Cause.NO_HEAT, gone)))
    forecast = track.foresee(probe.time)
    estimate = tracker.estimate(shop.stations[stay.station], stay, forecast)
    if stay.ended is not None and stay.ended < probe.time:
        estimate = estimate._replace(
            verdict=worst(estimate.verdict, uncertain(Cause.NO_HEAT, gone))
        )
    return Foreseen(probe, estimate, forecast, track)


def stations_of(log: EventLog, stage: Stage, named: Sequence[str] = ()) -> list[str]:
    """The log's stations of this stage: those `named`, or else as signals and names tell."""
    stages = stages_of(log.readings)
    if not stages:
        raise UserError(f"{log.path} holds no events: it needs a row for each reading")
    present = ", ".join(stages)
    for name in named:
        if name not in stages:
            raise UserError(f"{log.path} has no station {name}: it holds {present}")
    found = list(named) or [name for name in stages if stages[name] == stage]
    found = found or [name for name in stages if stages[name] is None]
    if not found:
        raise UserError(
            f"{log.path} seems to have no {stage.upper()} station (it holds {present}): "
            "name one with --station"
        )
    return found
