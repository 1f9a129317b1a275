"""One stay at a converter as the models see it. Training and serving both look through this."""

from copy import deepcopy
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from meltgate.api import PHASE, Frame, Phase, Reading, Stay
from meltgate_plugins.flame.bands import Array, Bands
from meltgate_plugins.flame.eye import Eye, Sight
from meltgate_plugins.flame.process import CLOCK, OXYGEN, Process

PATIENCE_S = 3.0
_MOST_STOPS = 4
_UNKNOWN_SPACING_S, _SPACING_WEIGHT = 5.0, 0.1


class Moment(NamedTuple):
    """What there is to go on at one time of a blow."""

    time: float
    process: list[float]
    """The time blown, then `process.FEATURES`."""
    flame: Array | None = None
    """The eye's features, if the flame can be read."""
    frame: Frame | None = None
    """And its latest clear frame."""

    @property
    def blown_s(self) -> float:
        return self.process[0]

    def without_flame(self) -> "Moment":
        return Moment(self.time, self.process)


class Watch:
    def __init__(self, joined: bool, patience_s: float = PATIENCE_S) -> None:
        self.joined = joined
        """The oxygen came on or went off unseen, so the blow's clock can't be trusted."""
        self.eye, self.process = Eye(), Process()
        self.stops: list[Moment] = []
        """Each time that the oxygen stopped. The flame dies with it, and the bath stays."""
        self.frame: Frame | None = None
        self._framed = 0.0
        self._spacing_s: float | None = None
        """The usual time between frames. A file's may be far apart, and none be missing."""
        self._interrupted = False
        self._patience_s, self._phase_lost = patience_s, False
        self._bands: Bands | None = None

    @classmethod
    def midway(cls, stay: Stay, patience_s: float) -> "Watch":
        """For a stay whose arrival was not seen."""
        watch = cls(stay.joined or stay.blows > 0, patience_s)
        for reading in stay.values.values():
            watch.hear(stay, reading)
        return watch

    @property
    def blowing(self) -> bool:
        return self.process.since is not None

    def hear(self, stay: Stay, reading: Reading) -> None:
        was_blowing, was_blind = self.blowing, self._phase_lost
        self._interrupted = self.interrupted(reading.time)
        self.process.hear(reading)
        if reading.signal == PHASE:
            self._phase_lost = reading.verdict.bad
            self.joined |= was_blind and self.blowing != was_blowing
            self.joined &= not (reading.value == Phase.CHARGING and reading.verdict.good)
        elif reading.signal == CLOCK and self.joined and self._clock_is_known():
            self.process.set_clock(self.process.good[CLOCK], reading.time)
            self.joined = False
        if was_blowing and not self.blowing:
            self.stops = [*self.stops, self._moment(stay, reading.time)][-_MOST_STOPS:]

    def see(self, frame: Frame) -> None:
        if not self.blowing:
            return
        self._interrupted = self.interrupted(frame.time)
        if self._framed:
            waited_s = self._waited_s(frame.time)
            usual_s = waited_s if self._spacing_s is None else self._spacing_s
            self._spacing_s = usual_s + _SPACING_WEIGHT * (waited_s - usual_s)
        self._framed = frame.time
        if self._bands is None or not self._bands.fits(frame.wavelengths_nm):
            self._bands = Bands(frame.wavelengths_nm)
        self.eye.see(frame, self._bands.look(frame.counts), self.process.blown_s(frame.time))
        if self.eye.sight is Sight.CLEAR:
            self.frame = frame

    def interrupted(self, now: float) -> bool:
        """Whether frames have failed to come during this blow. The eye's means never forget it."""
        spacing_s = _UNKNOWN_SPACING_S if self._spacing_s is None else self._spacing_s
        return self._interrupted or self._waited_s(now) > max(self._patience_s, 3 * spacing_s)

    def sight(self, now: float) -> Sight:
        """Clear if a clear frame has come lately; else what is wrong."""
        blown_s, eye = self.process.blown_s(now), self.eye
        if eye.read_s is not None and abs(blown_s - eye.read_s) <= self._patience_s:
            return Sight.CLEAR
        silent = eye.sight is Sight.CLEAR or blown_s - eye.looked_s > self._patience_s
        return Sight.MISSING if silent else eye.sight

    def moment(self, stay: Stay, now: float) -> Moment | None:
        """The present or, once the oxygen is off, when it stopped. None before the blow."""
        if self.blowing:
            return self._moment(stay, now)
        return self.stops[-1] if self.stops else None

    def save(self) -> dict[str, Any]:
        stops = [
            (stop.time, _nulled(stop.process), None if stop.flame is None else stop.flame.tolist())
            for stop in self.stops
        ]
        parts = {"eye": self.eye.save(), "process": asdict(self.process), "stops": stops}
        frames = [self._framed, self._spacing_s, self._interrupted]
        return {"joined": self.joined, "phase_lost": self._phase_lost, "frames": frames, **parts}

    @classmethod
    def restored(cls, state: dict[str, Any], patience_s: float) -> "Watch":
        watch = cls(state["joined"], patience_s)
        watch._phase_lost = state.get("phase_lost", False)
        if "frames" in state:
            watch._framed, watch._spacing_s, watch._interrupted = state["frames"]
        watch.eye.restore(state["eye"])
        watch.process = Process(**deepcopy(state["process"]))
        watch.stops = [
            Moment(time, np.array(process, float).tolist(), flame and np.array(flame))
            for time, process, flame in state["stops"]
        ]
        return watch

    def _waited_s(self, now: float) -> float:
        since = self.process.since
        return 0.0 if since is None else now - max(self._framed, since)

    def _clock_is_known(self) -> bool:
        return self.blowing and not self._phase_lost and {CLOCK, OXYGEN} <= self.process.good.keys()

    def _moment(self, stay: Stay, now: float) -> Moment:
        process = [self.process.blown_s(now), *self.process.features(stay, now)]
        if self.sight(now) is not Sight.CLEAR:
            return Moment(now, process)
        return Moment(now, process, self.eye.features(), self.frame)


def _nulled(values: list[float]) -> list[float | None]:
    """JSON has no NaN."""
    return [None if np.isnan(value) else value for value in values]
