"""The heats at one station: handing each event to its track, and serving the estimates."""

from collections.abc import Set
from dataclasses import dataclass

from meltgate.api import (
    GOOD,
    Arrived,
    Changed,
    Departed,
    Estimate,
    Kind,
    Probed,
    Reading,
    Renamed,
    Station,
    Stay,
    Verdict,
    worst,
)
from meltgate_plugins.ladle.temperature import LAPSE
from meltgate_plugins.tracker.backdrop import REMEMBERED_HEATS, Backdrop, Outcome
from meltgate_plugins.tracker.course import ARC_ON, Course
from meltgate_plugins.tracker.ledger import CONDITIONS
from meltgate_plugins.tracker.model import TARGET, Model
from meltgate_plugins.tracker.track import Forecast, History, Track
from meltgate_plugins.tracker.trust import misgivings

_BLINK_S = 0.1
"""Nothing is missed in so short a time, as when a tag is first written just after the heat id."""
_AWAY_K_PER_MIN, _COLDEST_RETURN_C = 0.5, 1510.0
_KEPT_GONE = 3
"""How many heats that have left can still take a late result."""
_KEPT_MODELS = 4
"""For how many bundles what was learnt is kept, in case of a rollback."""


@dataclass
class Saved:
    histories: dict[str, History]
    gone: list[str]
    outcomes: dict[str, dict[str, Outcome]]
    """By bundle id, the one in service last."""


class StationTracker:
    def __init__(
        self, name: str, model: Model, ceiling: Verdict = GOOD, ignored: Set[str] = frozenset()
    ) -> None:
        """`ceiling` is the best that an estimate from this model can be."""
        self.tag, self.model = f"{name}.Temperature", model
        self.tracks: dict[str, Track] = {}
        self._ceiling, self._ignored = ceiling, ignored
        self._gone: list[str] = []
        self._outcomes: dict[str, Outcome] = {}
        self._shelved: dict[str, dict[str, Outcome]] = {}
        self._probed: dict[str, Track] = {}
        """Tracks whose outcome has to be looked at again."""

    def follow(
        self, event: Arrived | Changed | Probed | Renamed | Departed, station: Station, now: float
    ) -> None:
        stay, key = event.stay, event.stay.key
        if isinstance(event, Arrived):
            self._open(stay, station, now if stay.joined else None)
        elif isinstance(event, Departed):
            self._gone.append(key)
            if len(self._gone) > _KEPT_GONE:
                self.tracks.pop(self._gone.pop(0), None)
        elif (track := self.tracks.get(key)) is None:
            return
        elif isinstance(event, Changed):
            _record(track, stay, event.reading, now)
        elif isinstance(event, Probed) and event.probe.quantity == TARGET:
            track.file(event.probe)
            self._probed[key] = track

    def watch(self, station: Station, now: float) -> None:
        """Note what no event tells of: a gap, or a heat that came before this predictor did."""
        for stay in station.stays.values():
            track = self.tracks.get(stay.key)
            if track is None:
                track = self._open(stay, station, now)
                for reading in stay.values.values():
                    _record(track, stay, reading, now)
                for probe in stay.probes:
                    self.follow(Probed(stay, probe), station, now)
            if stay.gap_ended is not None:
                track.lapse(stay.gap_ended)

    def estimate(self, station: Station, stay: Stay, forecast: Forecast) -> Estimate:
        track, time = self.tracks[stay.key], forecast.moment.entry.time
        doubts = misgivings(forecast, track, stay, station, self._ignored)
        lapsed = track.history.course.lapsed_between(forecast.anchor.moment.entry.time, time)
        verdict = worst(*doubts, self._ceiling, LAPSE if lapsed else GOOD)
        if verdict.bad:
            return Estimate.none(self.tag, time, verdict, stay.heat)
        value, half = forecast.value_c, forecast.half_width_k
        model = self.model.id or "textbook"
        return Estimate(
            self.tag, stay.heat, time, value, value - half, value + half, verdict, model
        )

    def reset(self) -> None:
        self._outcomes.clear()
        self._probed.clear()
        self._renew_backdrops()

    def save(self) -> Saved:
        self._review()
        outcomes = [*self._shelved.items(), (self.model.id, self._outcomes)][-_KEPT_MODELS:]
        histories = {key: track.history for key, track in self.tracks.items()}
        return Saved(histories, self._gone, dict(outcomes))

    def restore(self, saved: Saved) -> None:
        self.tracks = {key: Track(each, self.model) for key, each in saved.histories.items()}
        self._gone, self._shelved, self._probed = saved.gone, saved.outcomes, {}
        replaced = list(self._shelved)[-1] != self.model.id
        self._outcomes = self._shelved.pop(self.model.id, {})
        if replaced:
            self._renew_backdrops()

    def _open(self, stay: Stay, station: Station, unseen_until: float | None) -> Track:
        self._review()
        backdrop = Backdrop.after(self._outcomes.values(), stay.began)
        track = self.tracks[stay.key] = Track(History(Course(stay.began), backdrop), self.model)
        for earlier in station.gone:
            if earlier.heat == stay.heat:
                _recall(earlier, track.history)
        if unseen_until is not None:
            track.lose_sight(unseen_until)
        return track

    def _review(self) -> None:
        for key, track in self._probed.items():
            if outcome := track.outcome():
                self._outcomes[key] = outcome
            else:
                self._outcomes.pop(key, None)
        self._probed.clear()
        latest = sorted(self._outcomes.items(), key=lambda item: item[1])[-REMEMBERED_HEATS:]
        self._outcomes = dict(latest)

    def _renew_backdrops(self) -> None:
        for track in self.tracks.values():
            history = track.history
            began = history.course.began
            earlier = [outcome for outcome in self._outcomes.values() if outcome.probed <= began]
            idle_min = history.backdrop.idle_min
            history.backdrop = Backdrop.after(earlier, began)._replace(idle_min=idle_min)
            track.reweigh_from(0.0)


def _recall(earlier: Stay, history: History) -> None:
    history.brought = {signal: n for signal in earlier.values if (n := earlier.number(signal))}
    for probe in earlier.probes:
        if probe.quantity == TARGET and probe.value and probe.value > _COLDEST_RETURN_C:
            away_min = (history.course.began - probe.time) / 60
            history.returned_c = max(probe.value - _AWAY_K_PER_MIN * away_min, _COLDEST_RETURN_C)


def _record(track: Track, stay: Stay, reading: Reading, now: float) -> None:
    signal, history = reading.signal, track.history
    total = reading.kind is Kind.TOTAL and signal not in CONDITIONS
    if not (total or signal == ARC_ON or signal in CONDITIONS):
        return
    if reading.verdict.bad:
        history.unseen.setdefault(signal, now)
        if total and signal not in history.course.totals:
            track.record(reading, 0.0)
        return
    value = reading.value if isinstance(reading.value, float) else 0.0
    if total:
        if value < history.brought.get(signal, 0.0):
            history.brought.pop(signal, None)
        inherited = stay.joined or signal in history.brought
        if inherited and value and signal not in history.course.totals:
            # How much of this first value is new can't be told for sure.
            track.lose_sight(reading.time)
        value -= history.brought.get(signal, 0.0)
    since = history.unseen.pop(signal, now)
    if (
        now - since > _BLINK_S
        and signal not in CONDITIONS
        and track.model.fit.ledger.counts(signal)
    ):
        reading = track.regain(reading, value, since, now)
    track.record(reading, value)
