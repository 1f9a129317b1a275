"""Readings that name a heat which their station has not shown yet.

Sources don't keep in step: after a restart a database may answer before the PLC does, and an alloy
may be booked while its ladle is still on the way.
"""

from meltgate.api import (
    PROBES,
    Cause,
    Kind,
    Reading,
    Station,
    StationSettings,
    heat_key,
    uncertain,
)
from meltgate.engine._stays import KEPT_STAYS, MAX_PROBES

Early = dict[str, list[Reading]]
"""One station's waiting readings, by heat key."""
_CLOCKS_APART_S = 60.0
_UNMATCHED_HEATS = 2


def hold(early: Early, station: Station, reading: Reading) -> bool:
    """Keep a reading for later, unless the station knows its heat. Only the latest heats wait."""
    key = heat_key(reading.heat or "")
    stays = (*station.stays.values(), *station.gone)
    if any(heat_key(heat) == key for stay in stays for heat in (stay.heat, stay.began_as) if heat):
        return False
    early[key] = [*early.pop(key, [])[-MAX_PROBES:], reading]
    if len(early) > KEPT_STAYS:
        del early[next(iter(early))]
    return True


def release(early: Early, station: Station, settings: StationSettings) -> list[Reading]:
    """The readings for the heat that is now present."""
    if not early or (stay := station.stay) is None or heat_key(stay.heat) not in early:
        return []
    oldest = stay.began - 60 * settings.timeout_min
    # A probe from before the heat came was taken somewhere else.
    oldest_probe = oldest if stay.joined else stay.began - _CLOCKS_APART_S
    waiting = early.pop(heat_key(stay.heat))
    due = [r for r in waiting if r.time >= (oldest_probe if r.signal in PROBES else oldest)]
    # Their source may have been lost since, and these old readings must not hide that.
    tags = (station.tags.get(signal) for signal in dict.fromkeys(r.signal for r in due))
    lost = [tag._replace(value=None, heat=None) for tag in tags if tag and tag.verdict.bad]
    return due + lost


def unmatched(early: Early, station: Station, held: Reading) -> Reading | None:
    """A doubt on the present heat's total, if heats go by and the batches name none of them."""
    stay, signal = station.stay, held.signal
    if stay is None or held.kind is not Kind.BATCHES or signal in stay.doubts:
        return None
    seen = (*station.gone, *station.stays.values())
    since = min(each.began for each in seen)
    unknown = sum(any(r.signal == signal and r.time > since for r in rs) for rs in early.values())
    if min(unknown, len(seen)) < _UNMATCHED_HEATS or any(each.number(signal) for each in seen):
        return None
    why = f"{station.name} {signal} is booked only for heat ids that never came here"
    return held._replace(value=0.0, verdict=uncertain(Cause.BAD_INPUT, why), heat=stay.heat)
