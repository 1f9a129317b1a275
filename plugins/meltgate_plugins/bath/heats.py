"""Every heat between charging and the end of casting: which stations it called at, and when."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from meltgate.api import (
    Arrived,
    Changed,
    Departed,
    Event,
    Phase,
    Probed,
    Renamed,
    Station,
    Stay,
    heat_key,
)
from meltgate.engine import REWIND_S
from meltgate_plugins.bath.history import Gap, History, Recent, Trace
from meltgate_plugins.bath.units import unit_of

_MOST_STAYS = 12
_KEPT_GONE = 3
"""For so many stays that have left a station, a late result still finds the whole history."""
_TAPPING_S = 600.0
"""Some converters show a heat until the next is charged. Its ladle has gone by this time."""

Journey = list[History]


@dataclass
class Saved:
    traces: list[Trace] = field(default_factory=list)
    journeys: list[list[str]] = field(default_factory=list)
    """The keys of each one's stays."""


class Heats:
    """Training and serving both follow heats with this."""

    def __init__(self, recent: Callable[[Stay], Recent], saved: Saved | None = None) -> None:
        self.journeys: dict[str, Journey] = {}
        """By `heat_key`."""
        self.histories: dict[str, History] = {}
        """By the stay's key."""
        self._recent = recent
        self._to_adopt: Saved | None = saved or Saved()
        """Kept until a step shows the stays that it is about."""
        self.left: Callable[[History], None] = lambda history: None
        """Told of each stay that has left, and again whenever a late reading changes it."""

    def save(self) -> Saved:
        if self._to_adopt:
            return self._to_adopt
        keys = [[history.trace.key for history in journey] for journey in self.journeys.values()]
        return Saved([history.trace for history in self.histories.values()], keys)

    def follow(self, events: Sequence[Event], stations: Mapping[str, Station], now: float) -> None:
        if starting := self._to_adopt:
            self._adopt(starting, stations)
        if starting or not events:
            self._take_up(events, stations, now)
        late: dict[History, None] = {}
        for event in events:
            if type(event) is Changed or type(event) is Probed:
                history = self.histories.get(event.stay.key)
                if history is None:
                    history = History.from_stay(event.stay, Recent(), now)
                    history.trace.left = event.stay.ended or now
                elif type(event) is Changed:
                    history.record(event.reading, now)
                elif type(event) is Probed and not history.file(event.probe):
                    continue
                if history.trace.left is not None:
                    late[history] = None
            elif type(event) is Arrived:
                self._arrive(event.stay, stations, now)
            elif type(event) is Departed and (history := self.histories.get(event.stay.key)):
                late |= {history: None} if event.stay.phase is Phase.ABORTED else {}
            elif type(event) is Renamed:
                self._rename(event)
        for history in self.histories.values():
            if history.stay.ended is None or history.trace.left is None:
                self._watch(history, stations[history.stay.station], now, late)
        for history in late:
            self.left(history)
        if late or any(type(event) is Departed for event in events):
            self._forget(stations)

    def give_up(self, now: float, lost_min: float) -> None:
        """Forget ladles that no station has seen for this long, beyond their known delay."""
        for heat, journey in list(self.journeys.items()):
            if (left := journey[-1].trace.left) is not None:
                delay_min = min(max(journey[-1].stay.number("delay_min") or 0.0, 0.0), lost_min)
                # A playback that starts again leaves its ladles in the future.
                if not -REWIND_S < now - left <= 60 * (lost_min + delay_min):
                    del self.journeys[heat]

    def journey_to(self, history: History) -> Journey:
        """The heat's stays up to this one, as far as they are still known."""
        journey = self.journeys.get(heat_key(history.stay.heat), [])
        return journey[: journey.index(history) + 1] if history in journey else [history]

    def _watch(
        self, history: History, station: Station, now: float, late: dict[History, None]
    ) -> None:
        """Note what no event tells of. A displaced heat has left, but is back if its id is."""
        stay, trace = history.stay, history.trace
        if stay.gap_ended is not None:
            history.note_gap(stay.gap_ended)
        left = trace.left
        if trace.tapped is not None and min(now, stay.ended or now) > trace.tapped + _TAPPING_S:
            left = left or trace.tapped + _TAPPING_S
        elif (
            station.stay is stay
            and self.journeys.get(heat_key(stay.heat), [history])[-1] is history
        ):
            left = None
        elif left is None:
            came = station.tags["heat"].time if "heat" in station.tags else now
            left = max(stay.ended or came, stay.began)
        if trace.left is None and left is not None:
            late[history] = None
        trace.left = left

    def _adopt(self, saved: Saved, stations: Mapping[str, Station]) -> None:
        """Start from saved traces."""
        self._to_adopt = None
        stays = {s.key: s for each in stations.values() for s in (*each.gone, *each.stays.values())}
        self.histories = {t.key: History(stays[t.key], t) for t in saved.traces if t.key in stays}
        for keys in saved.journeys:
            if keys[-1] in self.histories:
                journey = [self.histories[key] for key in keys if key in self.histories]
                self.journeys[heat_key(journey[-1].stay.heat)] = journey

    def _take_up(
        self, events: Sequence[Event], stations: Mapping[str, Station], now: float
    ) -> None:
        """Follow the heats that are at the stations already."""
        arriving = {event.stay for event in events if type(event) is Arrived}
        present = [station.stay for station in stations.values() if station.stay]
        for stay in sorted(present, key=lambda stay: stay.began):
            if stay.key not in self.histories and stay not in arriving:
                history = History.from_stay(stay, self._recent(stay), now)
                history.trace.gaps.append(Gap(stay.began, now, lasting=True))
                self._join(history, stations)

    def _arrive(self, stay: Stay, stations: Mapping[str, Station], now: float) -> None:
        station = stations[stay.station]
        for other in list(self.histories.values()):
            if other.stay.station == stay.station and other.trace.left is None:
                # The heat before must have taught its lesson before this one asks what is recent.
                leaving: dict[History, None] = {}
                self._watch(other, station, now, leaving)
                for history in leaving:
                    self.left(history)
        history = History(stay, Trace(stay.key, self._recent(stay)))
        before = [h for h in self.histories.values() if h.stay.station == stay.station]
        if before and before[-1].trace.dips:
            history.trace.previous_c = max(d.value for d in before[-1].trace.dips[-2:])
        if stay.joined:
            history.trace.gaps.append(Gap(stay.began, now))
        for earlier in station.gone:
            if earlier.heat == stay.heat and stay.began - (earlier.ended or 0) < 86_400:
                history.trace.brought = {s: n for s in earlier.values if (n := earlier.number(s))}
        self._join(history, stations)

    def _join(self, history: History, stations: Mapping[str, Station]) -> None:
        stay, unit = history.stay, unit_of(stations[history.stay.station].stage)
        self.histories[stay.key] = history
        journey = self.journeys.setdefault(heat_key(stay.heat), [])
        if journey and journey[-1].trace.left is None:
            last = journey[-1]
            if stay.joined and unit.place < unit_of(stations[last.stay.station].stage).place:
                return  # An id left over in a tag, of a heat that has moved on.
            last.trace.left = max(min(last.stay.ended or stay.began, stay.began), last.stay.began)
            self.left(last)
        if unit.blows:
            journey.clear()
        elif len(journey) >= _MOST_STAYS:
            del journey[1]
        journey.append(history)

    def _rename(self, event: Renamed) -> None:
        """The stay leaves the journey of the wrong id, and goes on that of the right one."""
        former, history = heat_key(event.former), self.histories.get(event.stay.key)
        wrong = self.journeys.get(former, [])
        if history is None or history not in wrong:
            return
        wrong.remove(history)
        if not wrong:
            del self.journeys[former]
        right = self.journeys.setdefault(heat_key(event.stay.heat), [])
        if right and right[-1].trace.left is None:
            right[-1].trace.left = max(event.stay.began, right[-1].stay.began)
        right.append(history)

    def _forget(self, stations: Mapping[str, Station]) -> None:
        for heat, journey in list(self.journeys.items()):
            stay = journey[-1].stay
            cast = unit_of(stations[stay.station].stage).tundish and journey[-1].trace.left
            if stay.phase is Phase.ABORTED or (cast and stay.ended is not None):
                del self.journeys[heat]
        kept = {history.stay for journey in self.journeys.values() for history in journey}
        kept.update(stay for station in stations.values() for stay in station.gone[-_KEPT_GONE:])
        self.histories = {
            k: h for k, h in self.histories.items() if h.stay.ended is None or h.stay in kept
        }
