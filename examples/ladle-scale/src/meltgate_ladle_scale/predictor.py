"""The minutes until the ladle on the turret is empty, at the rate at which it has been draining."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from meltgate.api import (
    Cause,
    Changed,
    Departed,
    Estimate,
    Output,
    Predictor,
    Reading,
    Section,
    Site,
    Stage,
    Stay,
    Step,
    bad,
)
from meltgate_ladle_scale import WEIGHT

_NEW_LADLE_T = 5.0
"""A rise by this much is a full ladle being set down, and not the scale's noise."""


class MinutesLeft(Predictor):
    class Settings(Section):
        window_s: float = Field(180, gt=0, le=1800)
        """The rate is the fall in weight over this long."""
        heel_t: float = Field(4, ge=0)
        """What stays in the ladle, to keep its slag out of the tundish."""

    def __init__(self, settings: Settings, site: Site) -> None:
        self._settings = settings
        self._tags = {name: f"{name}.MinutesLeft" for name in site.named(Stage.CASTER)}
        self.outputs = [
            Output(tag, "Time until the ladle is empty", "min", (0, 240), follows=name)
            for name, tag in self._tags.items()
        ]
        self._weighings: dict[str, list[list[float]]] = {}
        """By stay: times and weights, back to the one that held at the start of the window."""

    def update(self, step: Step) -> Iterator[Estimate]:
        for event in step.events:
            if isinstance(event, Changed) and event.reading.signal == WEIGHT:
                self._weigh(event.stay, event.reading)
            elif isinstance(event, Departed):
                self._weighings.pop(event.stay.key, None)
        for name in self._tags.keys() & step.due:
            yield self._estimate(self._tags[name], step.stations[name].stay, step.now)

    def save(self) -> Any:
        return self._weighings

    def restore(self, state: Any) -> None:
        self._weighings = state

    def _weigh(self, stay: Stay, reading: Reading) -> None:
        kept = self._weighings.setdefault(stay.key, [])
        if reading.verdict.bad or not isinstance(reading.value, float):
            kept.clear()
            return
        if kept and reading.value > kept[-1][1] + _NEW_LADLE_T:
            kept.clear()
        kept.append([reading.time, reading.value])
        while len(kept) > 1 and kept[1][0] <= reading.time - self._settings.window_s:
            del kept[0]

    def _estimate(self, tag: str, stay: Stay | None, now: float) -> Estimate:
        if stay is None:
            return Estimate.none(tag, now, bad(Cause.NO_HEAT, "no ladle is on the turret"))
        verdict, window_s = stay.verdict(WEIGHT), self._settings.window_s
        if verdict.bad:
            return Estimate.none(tag, now, verdict, stay.heat)
        kept = self._weighings.get(stay.key, [])
        earlier = [weight_t for time, weight_t in kept if time <= now - window_s]
        if not earlier or earlier[-1] <= kept[-1][1]:
            unseen = bad(Cause.MISSING_INPUT, f"no fall in weight over the last {window_s:g} s")
            return Estimate.none(tag, now, unseen, stay.heat)
        t_per_min = (earlier[-1] - kept[-1][1]) * 60 / window_s
        left_t = max(0.0, kept[-1][1] - self._settings.heel_t)
        return Estimate(tag, stay.heat, now, left_t / t_per_min, verdict=verdict)
