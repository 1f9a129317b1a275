"""Crediting each reading at one station to the right heat, or to none."""

from meltgate.api import (
    GOOD,
    HEAT,
    PHASE,
    PROBES,
    SKEW,
    WORKING,
    Cause,
    Kind,
    Phase,
    Quality,
    Reading,
    Role,
    Stay,
    as_text,
    bad,
    heat_key,
    uncertain,
    worst,
)
from meltgate.engine import _corrections, _totals
from meltgate.engine._corrections import LAG_S, Correction
from meltgate.engine._memory import Memory, Recent
from meltgate.engine._stays import Stays

_CHANGING = uncertain(Cause.BAD_INPUT, "the heat id has changed in the middle of a heat")
_UNPLACED = bad(Cause.STALE_INPUT, "the heat id is not known")
_UNSEEN_PROBE = Quality.UNCERTAIN, Cause.JOINED_MIDWAY
_DISOWNED = Quality.BAD, Cause.IMPLAUSIBLE
_TAKEN_BACK = bad(Cause.BAD_INPUT, "it belongs to the next heat")


class Follower:
    def __init__(self, stays: Stays, memory: Memory) -> None:
        self.stays, self.memory, self.station = stays, memory, stays.station
        self._scan_s = stays.settings.scan_s + stays.skew_s

    def take(self, reading: Reading, now: float) -> None:
        if self.memory.correction is not None:
            self._hold(self.memory.correction, reading, now)
        elif reading.signal == HEAT:
            self._take_heat_id(reading, now)
        elif reading.signal == SKEW:
            self.stays.skew_s = reading.value if isinstance(reading.value, float) else 0.0
            self._scan_s = self.stays.settings.scan_s + self.stays.skew_s
        elif reading.kind is Kind.BATCHES:
            self._take_batch(reading)
        elif reading.heat is not None:
            self._take_named(reading, reading.heat)
        elif reading.value is None and reading.verdict[:2] == _UNSEEN_PROBE:
            for stay in self.station.stays.values():
                stay.patchy = True
        elif reading.value is None:
            self.memory.unplaced.pop(reading.signal, None)
            self._take_verdict(reading)
        elif HEAT in self.station.tags and self.station.verdict.bad:
            self.memory.unplaced[reading.signal] = reading
            self._take_verdict(reading._replace(value=None, verdict=_UNPLACED))
        elif reading.kind is Kind.COUNTER and reading.value == 0 and self._has_counted(reading):
            why = f"{reading.station} {reading.signal} has dropped to 0"
            self._take_verdict(reading._replace(value=None, verdict=bad(Cause.BAD_INPUT, why)))
        else:
            self._take_value(reading)

    def expire(self, now: float) -> float:
        """Act on the time that has passed. Returns when that next needs doing."""
        correction = self.memory.correction
        if correction is not None and now > correction.deadline:
            # Work that went on from one heat to the next had begun before the new one's id.
            self._settle(correction.stands, now, joined=correction.working)
        correction = self.memory.correction
        return correction.deadline if correction else self.stays.expire(now)

    def _take_heat_id(self, reading: Reading, now: float) -> None:
        station, tag = self.station, self.station.tags.get(HEAT)
        if reading.value is None:
            station.tags[HEAT] = tag._replace(verdict=reading.verdict) if tag else reading
            return
        heat, live = self._id_in(reading), reading.heat is None
        blind = live and (tag is None or tag.verdict.bad)
        changed = tag is None or tag.value != heat
        if (
            tag
            and changed
            and live
            and not blind
            and (correction := self._suspected(reading, heat))
        ):
            self.memory.correction = correction
            station.tags[HEAT] = tag._replace(verdict=_CHANGING)
            return
        station.tags[HEAT] = reading._replace(value=heat)
        if blind:
            for stay in station.stays.values():
                stay.gap_ended = now
        unplaced, self.memory.unplaced = self.memory.unplaced, {}
        if changed:
            self._change_heat(heat, reading, blind)
            if blind and tag and tag.value is not None and station.stay:
                station.stay.patchy = True
        for waiting in unplaced.values():
            self._take_value(waiting)

    def _id_in(self, reading: Reading) -> str:
        """A tag of zeros means no heat, but a file may well number its first heat 0."""
        heat, present = as_text(reading.value) if reading.value else "", self.station.present
        key = heat_key(heat)
        if not key and reading.heat is None:
            return ""
        return present if key and key == heat_key(present) else self.stays.spelling(heat)

    def _suspected(self, reading: Reading, heat: str) -> Correction | None:
        if not heat or heat in self.station.stays or not self.stays.settings.scan_s:
            return None
        return _corrections.suspected(
            self.station,
            reading._replace(value=heat),
            own_phase=self.memory.own_phase,
            latest=(recent[:2] for recent in self.memory.recent.values()),
            scan_s=self._scan_s,
        )

    def _hold(self, correction: Correction, reading: Reading, now: float) -> None:
        if reading.signal == HEAT and self._id_in(reading) == self.station.present != "":
            # The id only flickered.
            correction.heat_id = reading._replace(value=self.station.present)
            self._settle(True, now)
        elif reading.signal == HEAT and self._id_in(reading) != correction.heat_id.value:
            self._settle(correction.shown, now)
            self.take(reading, now)
        elif (corrected := correction.hold(reading, self.station)) is not None:
            self._settle(corrected, now)

    def _settle(self, corrected: bool, now: float, joined: bool = False) -> None:
        """Give the new id to the present stay or to a new one, then take the readings since."""
        correction, self.memory.correction = self.memory.correction, None
        assert correction is not None
        heat_id, stay = correction.heat_id, self.station.stay
        self.station.tags[HEAT], heat = heat_id, str(heat_id.value)
        if not (corrected and stay):
            self._change_heat(heat, heat_id, joined)
        elif heat != stay.heat:
            self.stays.rename(stay, heat)
        for reading in correction.held:
            self.take(reading, now)

    def _take_batch(self, batch: Reading) -> None:
        station, memory, signal = self.station, self.memory, batch.signal
        tag, stay = station.tags.get(signal), station.stay
        if batch.value is None:
            if batch.heat is None:
                station.tags[signal] = (tag or batch)._replace(verdict=batch.verdict)
            memory.recent.pop(signal, None)
            stay = self.stays.find(batch.heat, batch.time) if batch.heat else stay
        elif tag and tag.verdict.bad and (tag[2:4], tag.heat) == (batch[2:4], batch.heat):
            # After a silence, the host sends each feed's last reading again.
            station.tags[signal], batch = batch, batch._replace(value=None, verdict=GOOD)
        else:
            station.tags[signal] = batch
            if batch.heat is not None:
                stay = self.stays.find(batch.heat, batch.time)
            elif HEAT in station.tags and station.verdict.bad:
                batch = batch._replace(verdict=_totals.astray(batch))
            else:
                held = stay.values.get(signal) if stay else None
                memory.recent[signal] = Recent(batch, tag, held)
                stay = self._owner(batch, tag, resent=False)
        if stay is not None:
            self.stays.add(stay, batch, _totals.summed(stay, batch))

    def _change_heat(self, heat: str, reading: Reading, blind: bool) -> None:
        station, leaving, time = self.station, self.station.stay, reading.time
        soon_back = heat == self.memory.previous and time < self.memory.since + LAG_S
        flickered = soon_back and reading.heat is None and self.stays.settings.scan_s > 0
        claimed = self._take_back(leaving, time)
        self.memory = Memory(time, station.present)
        station.present = heat
        if heat:
            self._welcome(heat, time, blind, flickered)
        elif leaving is not None:
            self.stays.end(leaving, time)
        for again in claimed:
            (self._take_batch if again.kind is Kind.BATCHES else self._take_value)(again)

    def _welcome(self, heat: str, time: float, joined: bool, flickered: bool = False) -> None:
        """Open the heat's stay, or go back to it, with what carries over from the last heat."""
        stay = self.station.stays.get(heat)
        fresh = stay is None
        if stay is None:
            stay = self.stays.open(heat, time, joined or flickered)
        elif flickered:
            stay.gap_ended = time
        self.memory.own_phase = stay.joined or not fresh
        for signal, tag in self.station.tags.items():
            if signal == HEAT or tag.kind is Kind.EVENT:
                continue
            tag = tag._replace(time=time)
            if signal == PHASE:
                # The end of the last heat's work says nothing of this one's.
                if tag.value in (*WORKING, Phase.CHARGING, Phase.WAITING):
                    self.stays.enter(stay, Phase(str(tag.value)), tag)
            elif tag.kind is Kind.LEVEL:
                self.stays.set(stay, tag)
            elif tag.kind is Kind.COUNTER and fresh and stay.joined and not tag.verdict.bad:
                self.stays.set(stay, _totals.counted(self.memory, stay, tag, tag))
            elif total := _totals.on_arrival(self.memory, stay, tag, fresh=fresh):
                self.stays.set(stay, total._replace(time=time))

    def _has_counted(self, reading: Reading) -> bool:
        tag = self.station.tags.get(reading.signal)
        return tag is not None and bool(tag.value)

    def _take_back(self, leaving: Stay | None, time: float) -> list[Reading]:
        """Undo the readings that came just ahead of the new id, and return them."""
        claimed = []
        for signal, (reading, tag, held) in self.memory.recent.items():
            if reading.time <= self.memory.since or not self._of_next(reading, tag, leaving, time):
                continue
            claimed.append(reading)
            if tag is None:
                del self.station.tags[signal]
            else:
                self.station.tags[signal] = tag
            if leaving is None:
                continue
            if signal in PROBES:
                self.stays.void(leaving, reading._replace(value=None, verdict=_TAKEN_BACK))
            if held is not None:
                self.stays.set(leaving, held)
            elif signal in leaving.values:
                self.stays.unset(leaving, signal)
        return claimed

    def _of_next(
        self, reading: Reading, tag: Reading | None, old: Stay | None, time: float
    ) -> bool:
        """Whether a reading is for the heat whose id is stamped `time`, not for the `old` one."""
        if reading.kind is Kind.COUNTER or reading.time < time - self._scan_s:
            return False
        if reading.time >= time:
            return True
        if reading.signal in PROBES:
            return PROBES[reading.signal][0] is Role.ENTRY
        if reading.kind is Kind.BATCHES:
            return old is None or old.finished
        if reading.kind is Kind.TOTAL and old is not None and not old.finished:
            return tag is None or _totals.fell(tag, reading)
        return True

    def _take_named(self, reading: Reading, heat: str) -> None:
        stay = self.station.stays.get(heat)
        if stay is None or reading.time < stay.began:
            stay = self.stays.find(heat, reading.time)
        if stay is None:
            return
        if reading.signal in PROBES:
            self.stays.probe(stay, reading)
            return
        if reading.kind is Kind.LEVEL and stay is self.station.stay:
            self.station.tags[reading.signal] = reading
        if reading.signal != PHASE or reading.value is None:
            self.stays.set(stay, reading)
        elif stay.ended is None and reading.value in (Phase.IDLE, Phase.ABORTED):
            self.stays.end(stay, reading.time, Phase(reading.value))
        elif stay.ended is None:
            self.stays.enter(stay, Phase(str(reading.value)), reading)

    def _take_verdict(self, reading: Reading) -> None:
        signal, stay = reading.signal, self.station.stay
        tag = self.station.tags.get(signal)
        self.station.tags[signal] = tag._replace(verdict=reading.verdict) if tag else reading
        self.memory.recent.pop(signal, None)
        if stay is not None and signal in PROBES and reading.verdict[:2] == _DISOWNED:
            self.stays.void(stay, reading)
        if stay is None or signal in PROBES or not reading.verdict.bad:
            return
        # An event that was in hand stays true when its link fails.
        if reading.kind is Kind.EVENT and (
            tag is None or reading.verdict.cause is Cause.STALE_INPUT
        ):
            return
        held = stay.values.get(signal, reading)
        self.stays.set(stay, held._replace(verdict=reading.verdict))

    def _take_value(self, reading: Reading) -> None:
        signal, kind, stay = reading.signal, reading.kind, self.station.stay
        tag = self.station.tags.get(signal)
        self.station.tags[signal] = reading
        resent = tag is None or tag.verdict.bad
        repeats_count = kind is Kind.COUNTER or (kind is Kind.EVENT and not resent)
        if tag is not None and tag.value == reading.value and not repeats_count:
            if stay is not None and tag.verdict != reading.verdict:
                self._confirm(stay, reading)
            return
        if not resent:
            held = stay.values.get(signal) if stay else None
            self.memory.recent[signal] = Recent(reading, tag, held)
        if signal == PHASE:
            self._change_phase(reading, resent)
        elif kind is Kind.LEVEL:
            if stay is not None:
                self.stays.set(stay, reading)
        elif kind is Kind.COUNTER:
            if stay is not None:
                self.stays.set(stay, _totals.counted(self.memory, stay, reading, tag))
        elif owner := self._owner(reading, tag, resent):
            self._credit(owner, reading, tag, resent)
        elif stay is not None and resent:
            self._confirm(stay, reading)

    def _confirm(self, stay: Stay, reading: Reading) -> None:
        """A value sent again is no new reading, but it renews the verdict on the one we hold."""
        signal = reading.signal
        held = stay.values.get(signal)
        if signal in PROBES:
            return
        if signal == PHASE and held is None and stay.joined:
            self._change_phase(reading, resent=True)
        elif held is not None and held.value is not None:
            verdict = _totals.confirmed(self.memory, stay, held, reading)
            self.stays.set(stay, held._replace(verdict=verdict))
        elif reading.kind is Kind.TOTAL and reading.value == 0:
            self.stays.set(stay, reading)
        elif held is not None:
            self.stays.unset(stay, signal)

    def _owner(self, reading: Reading, tag: Reading | None, resent: bool) -> Stay | None:
        """The stay during which a total or an event was written."""
        since, stay = self.memory.since, self.station.stay
        if resent and reading.signal in PROBES and stay is not None and stay.joined:
            # Some servers stamp every value anew on subscription: this probe may be hours old.
            return stay if reading.time > since + self._scan_s else None
        if reading.time >= since:
            # A result that trails the end of a stay is still that heat's.
            late = reading.signal in PROBES and not resent
            trailed = self.station.present or self.memory.previous
            return stay or (self.stays.find(trailed, reading.time) if late else None)
        old = self.stays.find(self.memory.previous, reading.time)
        if self._of_next(reading, tag, old, since):
            return stay
        return None if resent else old

    def _credit(self, stay: Stay, reading: Reading, tag: Reading | None, resent: bool) -> None:
        if reading.signal in PROBES:
            stay.patchy |= resent and stay.gap_ended is not None
            if stay is self.station.stay and self._is_astride(reading):
                why = f"{reading.station} {reading.signal} came with the heat id, and may be older"
                verdict = worst(reading.verdict, uncertain(Cause.BAD_INPUT, why))
                reading = reading._replace(verdict=verdict)
            self.stays.probe(stay, reading)
            return
        if reading.kind is Kind.TOTAL and stay is self.station.stay:
            loaded, scan_s = self._loaded(reading, resent), self._scan_s
            reading = _totals.totalled(
                self.memory, stay, reading, tag, scan_s=scan_s, loaded=loaded
            )
        self.stays.set(stay, reading)

    def _is_astride(self, probe: Reading) -> bool:
        """Whether a probe that was read after the new id may have been written before it."""
        soon = 0 < probe.time - self.memory.since < self.stays.skew_s
        return soon and bool(self.memory.previous) and PROBES[probe.signal][0] is not Role.ENTRY

    def _loaded(self, total: Reading, resent: bool) -> bool:
        """Whether a total that has not fallen was written for the new heat all the same."""
        after_s = total.time - self.memory.since
        if resent:
            return after_s > self._scan_s  # Its reset went unseen, but it has counted since.
        old = self.station.stays.get(self.memory.previous)
        return after_s <= (self._scan_s if old is None or old.finished else 0)

    def _change_phase(self, reading: Reading, resent: bool) -> None:
        station, memory, phase = self.station, self.memory, Phase(str(reading.value))
        stay, after_s = station.stay, reading.time - memory.since
        lagging = not resent and not memory.own_phase and after_s <= LAG_S
        if stay is not None and lagging and stay.blows and phase not in WORKING:
            # The work that it inherited was the last heat's.
            stay.blows = 0
            self.stays.enter(stay, Phase.STOPPED, reading)
        if phase in (Phase.IDLE, Phase.ABORTED):
            # Going idle as a new id comes ends the old stay, not the new one.
            new = lagging or (not resent and after_s <= self._scan_s)
            for other in list(station.stays.values()):
                if not (new and other is stay):
                    aborted = other.heat == (memory.previous if new else station.present)
                    self.stays.end(other, reading.time, phase if aborted else Phase.IDLE)
        elif stay is not None:
            memory.own_phase = True
            self.stays.enter(stay, phase, reading)
        elif station.present and phase in WORKING:
            # The heat is back under an id that never changed, so we can't tell what it brought.
            self.memory = Memory(reading.time, station.present)
            self._welcome(station.present, reading.time, joined=True)
