"""Telling a heat id that an operator has corrected from the id of the next heat.

No ladle can be changed while the work goes on, and a new heat gets its totals zeroed. So when the
id changes in the middle of a stay, the readings that follow wait until they show which it was.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from meltgate.api import PHASE, PROBES, WORKING, Kind, Reading, Role, Stage, Station, Stay

LAG_S = 10.0
"""An id that is back this soon only flickered, and a phase this late is still the last heat's."""
_RESET_LAG_S = 120.0
"""With no sign of the work itself, how long a PLC is given to zero its totals for a new heat."""
_BUSY_S = 60.0


@dataclass(slots=True)
class Correction:
    """A new id that may be a correction."""

    heat_id: Reading
    deadline: float
    working: bool
    """The phase or the arc shows work going on."""
    waiting: bool
    """The heat is waiting for its first work, under a phase that has not changed."""
    same_steel: bool
    """The ladle's number, or a total that would have been zeroed, has stayed."""
    rose: bool = False
    """An amount has gone on rising since."""
    held: list[Reading] = field(default_factory=list)

    def hold(self, reading: Reading, station: Station) -> bool | None:
        """Whether the id was a correction, if this reading settles it."""
        self.held.append(reading)
        tag = station.tags.get(reading.signal)
        if _is_of_new_heat(reading, tag):
            return False
        if reading.signal == "arc_on" and reading.value == 0 and station.stay:
            self.working &= station.stay.phase in WORKING
        if isinstance(reading.value, float) and reading.time > self.heat_id.time:
            metered = reading.kind in (Kind.TOTAL, Kind.COUNTER)
            self.rose |= reading.kind is Kind.BATCHES or (metered and _rose(tag, reading))
        return True if reading.signal in PROBES and self.shown else None

    @property
    def shown(self) -> bool:
        """Whether the same heat has been worked on under the new id."""
        return self.rose and (self.working or self.same_steel)

    @property
    def stands(self) -> bool:
        """Whether it was a correction, now that the deadline has come."""
        return self.shown or self.waiting or (self.working and self.same_steel)


def suspected(
    station: Station,
    heat_id: Reading,
    *,
    own_phase: bool,
    latest: Iterable[tuple[Reading, Reading | None]],
    scan_s: float,
) -> Correction | None:
    """None if the id is plainly a new heat's. `latest` are changes, each with the value before."""
    stay, time = station.stay, heat_id.time
    if stay is None or station.stage is Stage.CASTER or stay.finished or _has_final(stay):
        return None
    changes = list(latest)
    if any(new.time >= time - scan_s and _is_of_new_heat(new, old) for new, old in changes):
        return None
    totals = {s for s, tag in station.tags.items() if tag.kind is Kind.TOTAL and _counts(stay, s)}
    same_ladle = station.stage is not Stage.BOF and stay.text("ladle") not in (None, "", "0")
    working = (own_phase and stay.phase in WORKING) or _counts(stay, "arc_on")
    waiting = own_phase and PHASE in stay.values and not stay.blows and not working
    waiting &= not totals and (same_ladle or not stay.probes)
    if working or waiting:
        return Correction(heat_id, time + LAG_S, working, waiting, same_ladle or bool(totals))
    busy = any(
        time - _BUSY_S < new.time < time - scan_s and new.signal in totals for new, _ in changes
    )
    if busy and not stay.joined and PHASE not in station.tags:
        return Correction(heat_id, time + _RESET_LAG_S, False, False, True)
    return None


def _is_of_new_heat(reading: Reading, tag: Reading | None) -> bool:
    signal = reading.signal
    if reading.value is None or reading.heat is not None:
        return False
    if reading.kind is Kind.EVENT:
        return signal not in PROBES or PROBES[signal][0] is Role.ENTRY
    if reading.kind is Kind.TOTAL:
        return tag is not None and _rose(reading, tag)
    return signal in (PHASE, "ladle") and tag is not None and tag.value != reading.value


def _rose(old: Reading | None, new: Reading) -> bool:
    was, now = old and old.value, new.value
    return isinstance(was, float) and isinstance(now, float) and now > was


def _counts(stay: Stay, signal: str) -> bool:
    return bool(stay.number(signal)) and stay.verdict(signal).good


def _has_final(stay: Stay) -> bool:
    return any(probe.role is Role.FINAL and probe.value is not None for probe in stay.probes)
