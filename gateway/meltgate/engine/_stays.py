"""Opening, changing and ending the stays at one station, with an event for each change."""

from dataclasses import dataclass, field

from meltgate.api import (
    PHASE,
    PROBES,
    WORKING,
    Arrived,
    Changed,
    Departed,
    Event,
    Kind,
    Phase,
    Probe,
    Probed,
    Reading,
    Role,
    Stage,
    Station,
    StationSettings,
    Stay,
    heat_key,
)

KEPT_STAYS = 24
"""How many ended stays, and how many displaced ones, a station remembers."""
MAX_PROBES = 1000
"""A tag that chatters must not fill the memory: a stay takes no more probes than this."""


@dataclass(slots=True)
class Stays:
    station: Station
    settings: StationSettings
    events: list[Event]
    heard: dict[str, float] = field(default_factory=dict)
    """When each open stay last had a reading."""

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
        every, key = (*self.station.gone, *self.station.stays.values()), heat_key(heat)
        stays = [stay for stay in every if heat_key(stay.heat) == key]
        return next((s for s in reversed(stays) if s.began <= time), stays[-1] if stays else None)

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

    def revise(self, stay: Stay, old: Probe, reading: Reading) -> None:
        value = reading.value if isinstance(reading.value, float) else None
        if value == old.value:
            return
        new = stay.probes[old.serial] = old._replace(value=value, verdict=reading.verdict)
        held = stay.values.get(old.signal)
        if held is not None and held.time == old.time:
            if value is None:
                del stay.values[old.signal]
            else:
                stay.values[old.signal] = reading
        self.events.append(Probed(stay, new, old))

    def end(self, stay: Stay, time: float, phase: Phase = Phase.IDLE) -> None:
        stay.ended, stay.phase = time, phase
        if self.settings.probes == "by_order" and phase is not Phase.ABORTED:
            self._promote_last_probes(stay)
        del self.station.stays[stay.heat], self.heard[stay.heat]
        self.station.gone.append(stay)
        del self.station.gone[:-KEPT_STAYS]
        self.events.append(Departed(stay))

    def expire(self, now: float) -> None:
        """A stay ends when its time-out was reached, however much later we notice."""
        for heat, heard in list(self.heard.items()):
            present = heat == self.station.present
            limit = 60 * (self.settings.timeout_min if present else self.settings.displaced_min)
            if now > heard + limit:
                self.end(self.station.stays[heat], heard + limit)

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
