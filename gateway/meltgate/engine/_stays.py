"""Opening, changing and ending the stays at one station, with an event for each change."""

import math
from dataclasses import dataclass, field

from meltgate.api import (
    PHASE,
    PROBES,
    WORKING,
    Arrived,
    Cause,
    Changed,
    Departed,
    Event,
    Kind,
    Phase,
    Probe,
    Probed,
    Reading,
    Renamed,
    Role,
    Stage,
    Station,
    StationSettings,
    Stay,
    bad,
    heat_key,
)

KEPT_STAYS = 24
"""How many ended stays, and how many displaced ones, a station remembers."""
MAX_PROBES = 1000
"""A tag that chatters must not fill the memory: a stay takes no more probes than this."""
_NOT_LAST = bad(Cause.BAD_INPUT, "a later probe has come")


@dataclass(slots=True)
class Stays:
    station: Station
    settings: StationSettings
    events: list[Event]
    heard: dict[str, float] = field(default_factory=dict)
    """When each open stay last had a reading."""
    skew_s: float = 0.0
    """How far apart the station's source may read tags that were written together."""

    def open(self, heat: str, time: float, joined: bool) -> Stay:
        if len(self.station.stays) > KEPT_STAYS:
            self.end(next(iter(self.station.stays.values())), time)
        stay = Stay(self.station.name, heat, time, joined, phase=self._before_work)
        self.station.stays[heat] = stay
        self.heard[heat] = time
        self.events.append(Arrived(stay))
        return stay

    def find(self, heat: str, time: float) -> Stay | None:
        """The heat's stay at the time or, failing that, its latest."""
        key, known = heat_key(heat), (*self.station.gone, *self.station.stays.values())
        stays = [s for s in known if heat_key(s.heat) == key] if heat else []
        if not stays:
            # A sample may have gone to the laboratory before the id was corrected.
            stays = [s for s in known if s.began_as and heat_key(s.began_as) == key]
        return next((s for s in reversed(stays) if s.began <= time), stays[-1] if stays else None)

    def spelling(self, heat: str) -> str:
        """The id as the heat's open stay has it, if there is one."""
        if not heat or heat in self.station.stays:
            return heat
        key = heat_key(heat)
        return next((known for known in self.station.stays if heat_key(known) == key), heat)

    def rename(self, stay: Stay, heat: str) -> None:
        former, station = stay.heat, self.station
        stay.heat, stay.began_as, station.present = heat, stay.began_as or former, heat
        station.stays[heat], self.heard[heat] = station.stays.pop(former), self.heard.pop(former)
        self.events.append(Renamed(stay, former))

    def set(self, stay: Stay, reading: Reading) -> None:
        stay.values[reading.signal] = reading
        self._hear(stay, reading)
        self.events.append(Changed(stay, reading))

    def add(self, stay: Stay, batch: Reading, total: Reading) -> None:
        """A batch that is told after a later probe had gone in before it all the same."""
        held = stay.values.get(batch.signal)
        if batch.value is None and held and held.verdict == total.verdict:
            return
        for probe in stay.probes:
            before = probe.before.get(batch.signal)
            if before and batch.value and batch.time <= probe.time:
                more = float(before.value or 0) + float(batch.value)
                values = {**probe.before, batch.signal: total._replace(value=more)}
                stay.probes[probe.serial] = probe._replace(before=values)
        self.set(stay, total)

    def unset(self, stay: Stay, signal: str) -> None:
        self.events.append(Changed(stay, stay.values.pop(signal)._replace(value=None)))

    def enter(self, stay: Stay, phase: Phase, reading: Reading) -> None:
        if phase is Phase.STOPPED:
            phase = Phase.FINISHED if stay.blows else self._before_work
        if phase in WORKING and stay.phase not in WORKING:
            stay.blows += 1
        stay.phase = phase
        self.set(stay, reading._replace(signal=PHASE, value=phase.value))

    def probe(self, stay: Stay, reading: Reading) -> None:
        role, quantity = PROBES[reading.signal]
        value = reading.value if isinstance(reading.value, float) else None
        if reading.heat is not None:
            for old in stay.probes:
                if (old.signal, old.time) == (reading.signal, reading.time):
                    self.revise(stay, old, reading)
                    return
        if value is None or len(stay.probes) >= MAX_PROBES:
            return
        by_order = self.settings.probes == "by_order"
        before = dict(stay.values) if by_order or role is Role.FINAL else {}
        self._add(stay, Probe(0, reading.signal, value, reading.time, reading.verdict, before))
        self._hear(stay, reading)
        if role is not Role.FINAL:
            stay.values[reading.signal] = reading
        if by_order and role is Role.PROCESS and self.station.stage is not Stage.BOF:
            entry = f"start_{quantity}"
            stay.values.setdefault(entry, reading._replace(signal=entry))
        if by_order and role is Role.PROCESS and stay.phase is Phase.IDLE:
            self._promote_late_probe(stay, reading)

    def revise(self, stay: Stay, old: Probe, reading: Reading) -> None:
        value = reading.value if isinstance(reading.value, float) else None
        if value == old.value:
            return
        new = stay.probes[old.serial] = old._replace(value=value, verdict=reading.verdict)
        for signal in {old.signal, f"start_{old.quantity}"}:
            held = stay.values.get(signal)
            if held is None or held.time != old.time or held.value != old.value:
                continue
            if value is None:
                del stay.values[signal]
            else:
                stay.values[signal] = reading._replace(signal=signal)
        self.events.append(Probed(stay, new, old))

    def end(self, stay: Stay, time: float, phase: Phase = Phase.IDLE) -> None:
        stay.ended, stay.phase = time, phase
        if self.settings.probes == "by_order" and phase is not Phase.ABORTED:
            self._promote_last_probes(stay)
        del self.station.stays[stay.heat], self.heard[stay.heat]
        self.station.gone.append(stay)
        del self.station.gone[:-KEPT_STAYS]
        self.events.append(Departed(stay))

    def void(self, stay: Stay, reading: Reading) -> None:
        """Void the probe, if any, of this signal and time."""
        for probe in stay.probes:
            if (probe.signal, probe.time) == (reading.signal, reading.time):
                self.revise(stay, probe, reading)

    def expire(self, now: float) -> float:
        """A stay ends when its time-out was reached, however much later we notice.

        Returns the earliest time at which another can.
        """
        due = math.inf
        for heat, heard in list(self.heard.items()):
            present = heat == self.station.present
            limit = 60 * (self.settings.timeout_min if present else self.settings.displaced_min)
            if now > heard + limit:
                self.end(self.station.stays[heat], heard + limit)
            else:
                due = min(due, heard + limit)
        return due

    @property
    def _before_work(self) -> Phase:
        return Phase.CHARGING if self.station.stage is Stage.BOF else Phase.WAITING

    def _hear(self, stay: Stay, reading: Reading) -> None:
        # A level such as a gas analysis goes on changing long after the heat has gone.
        if reading.kind is Kind.LEVEL and reading.signal != PHASE:
            return
        if stay.ended is None and reading.time > self.heard[stay.heat]:
            self.heard[stay.heat] = reading.time

    def _add(self, stay: Stay, probe: Probe) -> None:
        stay.probes.append(probe._replace(serial=len(stay.probes)))
        self.events.append(Probed(stay, stay.probes[-1]))

    def _promote_late_probe(self, stay: Stay, reading: Reading) -> None:
        """A probe that waited for its tags may be told after its stay has ended, as its last."""
        final = stay.final(PROBES[reading.signal][1])
        if final is not None and final.time < reading.time:
            self.revise(stay, final, reading._replace(value=None, verdict=_NOT_LAST))
        self._promote_last_probes(stay)

    def _promote_last_probes(self, stay: Stay) -> None:
        if stay.gap_ended is not None and stay.gap_ended > max(
            (p.time for p in stay.probes), default=0
        ):
            return  # The true last probe may have been missed.
        for quantity in ("temperature_c", "carbon_pct"):
            taken = [p for p in stay.probes if p.quantity == quantity and p.value is not None]
            enough = len(taken) >= (1 if self.station.stage is Stage.BOF else 2)
            if enough and stay.final(quantity) is None:
                last = max(taken, key=lambda probe: probe.time)
                self._add(stay, last._replace(signal=f"end_{quantity}"))
