"""All the stations and the plant's clock: scans in, events out."""

import base64
import functools
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    CLOCK,
    HEAT,
    LIQUID_C,
    PHASE,
    PROBES,
    SIGNALS,
    Arrived,
    Cause,
    Changed,
    Departed,
    Event,
    Frame,
    Framed,
    Kind,
    Phase,
    Probed,
    Reading,
    Renamed,
    Scan,
    Station,
    StationSettings,
    Stay,
    Verdict,
    bad,
    uncertain,
)
from meltgate.engine._early import Early, hold, release, unmatched
from meltgate.engine._follower import Follower
from meltgate.engine._memory import Memory
from meltgate.engine._stays import Stays

REWIND_S = 600.0
"""A tick this far in the past starts time afresh, as when a playback is run again."""
_PHASES = frozenset(Phase)
_TEMPERATURE_PROBES = {
    name for name, (_, quantity) in PROBES.items() if quantity == "temperature_c"
}
_ANNOUNCED = Kind.EVENT, Kind.BATCHES
_OF_STAYS = Arrived, Changed, Probed, Renamed, Departed
_AMOUNTS = Kind.TOTAL, Kind.COUNTER, Kind.BATCHES


@dataclass
class _Saved:
    station: Station
    heard: dict[str, float]
    memory: Memory
    gone: list[str]
    """The station's ended stays, each packed as text."""
    early: Early = field(default_factory=dict)
    skew_s: float = 0.0


class Shop:
    def __init__(self, stations: Mapping[str, StationSettings]) -> None:
        self.now = 0.0
        self.stations = {name: Station(name, each.stage) for name, each in stations.items()}
        self._settings = stations
        self._due = 0.0
        """Until this time, nothing can time out unless a heat id or a phase changes."""
        self._events: list[Event] = []
        self._texts: dict[Stay, str] = {}
        """Ended stays as last saved. They are most of a snapshot, and seldom change."""
        self._early: dict[str, Early] = {name: {} for name in stations}
        self._followers = {
            name: Follower(Stays(self.stations[name], each, self._events), Memory())
            for name, each in stations.items()
        }

    def apply(self, scan: Scan) -> tuple[list[Event], set[str]]:
        """What happened, and the stations touched: all of them if the scan holds a tick."""
        readings = [_screened(item) for item in scan if isinstance(item, Reading)]
        touched = {item.station for item in scan}
        if len(readings) > 1:
            readings.sort(key=self._order(readings))
        for reading in readings:
            if reading.time > self.now:
                self.now = reading.time
                if self.now > self._due:
                    self._expire()
            elif reading.signal == CLOCK and reading.time < self.now - REWIND_S:
                self._rewind(reading.time)
            if follower := self._followers.get(reading.station):
                self._take(follower, reading)
                if reading.signal in (HEAT, PHASE):
                    self._due = 0.0
        for item in scan:
            if isinstance(item, Frame) and item.station in self.stations:
                self._events.append(Framed(self.stations[item.station].stay, item))
        events = self._events.copy()
        self._events.clear()
        for event in events:
            # Time alone can end a stay, or settle a new id, at a station that the scan left out.
            if isinstance(event, _OF_STAYS):
                touched.add(event.stay.station)
                if event.stay.ended is not None:
                    self._texts.pop(event.stay, None)
        return events, set(self.stations) if "" in touched else touched & self.stations.keys()

    def save(self) -> Any:
        self._texts = {
            stay: self._texts.get(stay) or _packed(stay)
            for station in self.stations.values()
            for stay in station.gone
        }
        saved = {
            name: _Saved(
                replace(f.station, gone=[]),
                f.stays.heard,
                f.memory,
                [self._texts[stay] for stay in f.station.gone],
                self._early[name],
                f.stays.skew_s,
            )
            for name, f in self._followers.items()
        }
        return {"now": self.now, "stations": _adapter().dump_python(saved, mode="json")}

    def succeed(self, old: "Shop") -> None:
        """Let `restore` take the ended stays from a shop that is going out of use, as they are."""
        self._texts = dict(old._texts)

    def restore(self, state: Any) -> None:
        self.now, self._due = state["now"], 0.0
        at_hand = {text: stay for stay, text in self._texts.items()}
        for name, saved in _adapter().validate_python(state["stations"]).items():
            if name in self.stations and self.stations[name].stage is saved.station.stage:
                texts = {
                    at_hand.pop(text) if text in at_hand else _unpacked(text): text
                    for text in saved.gone
                }
                self._texts |= texts
                self.stations[name], saved.station.gone = saved.station, list(texts)
                if stay := saved.station.stay:
                    # Before journal 3, a stay's doubts were kept with the station.
                    earlier = state["stations"][name]["memory"].get("spoilt", {})
                    stay.doubts |= TypeAdapter(dict[str, Verdict]).validate_python(earlier)
                stays = Stays(
                    saved.station, self._settings[name], self._events, saved.heard, saved.skew_s
                )
                self._followers[name] = Follower(stays, saved.memory)
                self._early[name] = saved.early

    def _take(self, follower: Follower, reading: Reading) -> None:
        station, early = follower.station, self._early[reading.station]
        named = reading.heat and reading.signal != HEAT and reading.heat not in station.stays
        if not (named and hold(early, station, reading)):
            follower.take(reading, self.now)
        elif doubt := unmatched(early, station, reading):
            follower.take(doubt, self.now)
        if early:
            self._release(follower)

    def _release(self, follower: Follower) -> None:
        station = follower.station
        for waiting in release(self._early[station.name], station, follower.stays.settings):
            follower.take(waiting, self.now)

    def _order(self, readings: list[Reading]) -> Any:
        """By time; but a station whose heat id was out of sight must learn that first."""
        blind = {r.station for r in readings if r.signal == HEAT} & {
            name for name, station in self.stations.items() if station.verdict.bad
        }
        return lambda r: (not (r.signal == HEAT and r.station in blind), r.time, _rank(r))

    def _expire(self) -> None:
        self._due = min((each.expire(self.now) for each in self._followers.values()), default=0.0)
        for follower in self._followers.values():
            self._release(follower)

    def _rewind(self, time: float) -> None:
        for follower in self._followers.values():
            for stay in list(follower.station.stays.values()):
                follower.stays.end(stay, self.now, Phase.ABORTED)
            follower.station.present, follower.memory = "", Memory()
            follower.station.tags.clear()
            self._early[follower.station.name].clear()
        self.now = time


def _rank(reading: Reading) -> int:
    """Within one instant: the time, the heat, its values, its probes, then its leaving."""
    if reading.signal in (CLOCK, HEAT):
        return -1 if reading.signal == CLOCK else 0
    if reading.signal == PHASE and reading.value in (Phase.IDLE, Phase.ABORTED):
        return 3
    return 2 if reading.signal in PROBES else 1


def _screened(reading: Reading) -> Reading:
    """A value of the wrong type, or none where one is needed, makes a reading Bad."""
    value, signal = reading.value, reading.signal
    if reading.verdict.bad:
        return reading._replace(value=None)
    if value is None and (signal == CLOCK or (reading.kind in _ANNOUNCED and reading.heat is None)):
        return reading
    if value is None:
        fault = "has no value"
    elif signal == PHASE:
        if value in _PHASES:
            return reading
        fault = f"is {value!r}, which is no phase"
    elif not isinstance(value, str):
        if signal in _TEMPERATURE_PROBES and math.isfinite(value) and not _is_liquid(value):
            why = f"{reading.station} {signal} is {value:g} °C, which no bath is"
            return reading._replace(value=None, verdict=uncertain(Cause.IMPLAUSIBLE, why))
        if math.isfinite(value):
            return reading if type(value) is float else reading._replace(value=float(value))
        fault = "is not a finite number"
    elif reading.kind in _AMOUNTS or (signal in SIGNALS and SIGNALS[signal].unit):
        fault = "is text, not a number"
    else:
        return reading
    verdict = bad(Cause.BAD_INPUT, f"{reading.station} {signal} {fault}")
    return reading._replace(value=None, verdict=verdict)


def _is_liquid(temperature_c: float) -> bool:
    return LIQUID_C[0] < temperature_c < LIQUID_C[1]


def _packed(stay: Stay) -> str:
    # pydantic's own JSON refuses text that did not come as UTF-8.
    text = json.dumps(_stay_adapter().dump_python(stay, mode="json"))
    return base64.b64encode(zlib.compress(text.encode(), 1)).decode()


def _unpacked(text: str) -> Stay:
    return _stay_adapter().validate_python(json.loads(zlib.decompress(base64.b64decode(text))))


@functools.cache
def _adapter() -> TypeAdapter[dict[str, _Saved]]:
    return TypeAdapter(dict[str, _Saved])


@functools.cache
def _stay_adapter() -> TypeAdapter[Stay]:
    return TypeAdapter(Stay)
