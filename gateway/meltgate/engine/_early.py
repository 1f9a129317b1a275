"""Readings that name a heat which their station has not shown yet.

Sources don't keep in step: after a restart a database may answer before the PLC does, and an alloy
may be booked while its ladle is still on the way.
"""

from meltgate.api import PROBES, Reading, Station, StationSettings, heat_key
from meltgate.engine._stays import KEPT_STAYS, MAX_PROBES

Early = dict[str, list[Reading]]
"""One station's waiting readings, by heat key."""
_CLOCKS_APART_S = 60.0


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
