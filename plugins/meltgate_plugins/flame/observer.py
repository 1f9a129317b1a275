"""What one converter's networks make of a moment, corrected by earlier heats and with a verdict."""

import itertools
from typing import Any, NamedTuple

from meltgate.api import GOOD, Cause, Probe, Stay, Verdict, bad, uncertain, worst
from meltgate_plugins.flame import process
from meltgate_plugins.flame.beliefs import QUANTITIES, Belief, Quantity
from meltgate_plugins.flame.corrections import Correction
from meltgate_plugins.flame.eye import Sight
from meltgate_plugins.flame.model import FlameModel, View, network_name
from meltgate_plugins.flame.practice import widening
from meltgate_plugins.flame.settings import FlameSettings
from meltgate_plugins.flame.watch import Moment, Watch

_SAME_MOMENT_S = 2.0
_LIT_SHARE = 0.4
"""By this share of a usual blow, the flame has reached its full brightness."""
_JOINED = uncertain(Cause.JOINED_MIDWAY, "part of this blow was not seen")
_UNSETTLED = uncertain(Cause.JOINED_MIDWAY, "too little of the flame has been seen lately")
_LOSSES = {
    Sight.MISSING: "no frames are coming",
    Sight.DARK: "the flame is too dark to read",
    Sight.HIDDEN: "something hides the flame",
    Sight.SATURATED: "the spectrometer is saturated",
    Sight.FROZEN: "the spectrometer repeats one frame",
    Sight.FOULED: "the window is fouled",
    Sight.OFF_RANGE: "the spectrometer does not span 470 to 900 nm",
}


def loss_verdict(sight: Sight) -> Verdict:
    return bad(Cause.NO_FLAME, _LOSSES.get(sight, _LOSSES[Sight.MISSING]))


class Seen(NamedTuple):
    best: Belief | None
    flame_alone: Belief | None
    fallback: Verdict
    """Why the best view is not the one that the bundle would use, if it is not."""


class Observer:
    def __init__(self, model: FlameModel, settings: FlameSettings) -> None:
        self.model, self._settings = model, settings
        self.restore({})

    def brightness_pct(self, watch: Watch) -> float | None:
        """This blow's flame at its brightest, against those in training. None until it is lit."""
        details, peak = self.model.details, watch.eye.peak_light
        lit = (watch.eye.read_s or 0.0) >= _LIT_SHARE * details.usual_blow_s and not watch.joined
        return 100 * peak / details.usual_light if lit and peak and details.usual_light else None

    def sight(self, watch: Watch, now: float) -> Sight:
        sight = watch.sight(now)
        return Sight.FOULED if sight in (Sight.CLEAR, Sight.DARK) and self._fouled(watch) else sight

    def observe(self, stay: Stay, watch: Watch, moment: Moment) -> dict[Quantity, Seen]:
        opinions = self.model.opinions(self._readable(watch, moment))
        fallback = GOOD
        if View.FLAME not in opinions:
            why = loss_verdict(self.sight(watch, moment.time)).reason
            fallback = uncertain(Cause.NO_FLAME, f"Level 2 alone: {why}")
        elif View.BOTH not in opinions and View.BOTH in self.model.details.views:
            signals = itertools.chain.from_iterable(process.FEATURES.values())
            if not (fault := worst(*map(stay.verdict, signals))).good:
                fallback = uncertain(fault.cause, f"the flame alone: {fault.reason}")

        def belief(view: View | None, quantity: Quantity) -> Belief | None:
            if view is None or view not in opinions:
                return None
            found = opinions[view][quantity].capped(self._watch_verdict(watch, view))
            correction = self._corrections.get(network_name(view, quantity))
            found = correction.applied(found, stay.key) if correction else found
            factor = widening(view, quantity, stay, watch, moment, self.model.details.kinetics)
            return found._replace(sd=factor * found.sd)

        best = next((view for view in View if view in opinions), None)
        return {q: Seen(belief(best, q), belief(View.FLAME, q), fallback) for q in QUANTITIES}

    def learn(self, stay: Stay, watch: Watch, probe: Probe, now: float) -> None:
        """From a probe, if what the networks would have said when it was taken is still known."""
        if not (self._corrections and watch.process.covers(probe.time)):
            return
        quantity = next(q for q in QUANTITIES if q.name == probe.quantity)
        blown_s = watch.process.point_at(probe.time, now).blown_s
        moments = filter(None, [*watch.stops, watch.moment(stay, now)])
        moment = next((m for m in moments if abs(m.blown_s - blown_s) <= _SAME_MOMENT_S), None)
        opinions = self.model.opinions(self._readable(watch, moment), spare=True) if moment else {}
        measured = quantity.level(probe.value) if probe.value and probe.verdict.good else None
        for view in self.model.details.views:
            believed = opinions[view][quantity] if view in opinions else None
            if believed and believed.verdict.cause is Cause.OUTSIDE_TRAINING:
                believed = None
            self._corrections[network_name(view, quantity)].learn(
                f"{stay.key}/{probe.time:.3f}",
                stay.key,
                believed if self._watch_verdict(watch, view).good else None,
                measured,
            )

    def save(self) -> dict[str, Any]:
        return {name: correction.save() for name, correction in self._corrections.items()}

    def restore(self, state: dict[str, Any]) -> None:
        """The paper's method has no correction."""
        names = () if self.model.details.channels else self.model.details.outputs
        self._corrections = {name: Correction(state.get(name, ())) for name in names}

    def _readable(self, watch: Watch, moment: Moment) -> Moment:
        return moment.without_flame() if self._fouled(watch) else moment

    def _fouled(self, watch: Watch) -> bool:
        brightness_pct = self.brightness_pct(watch)
        return brightness_pct is not None and brightness_pct < self._settings.fouled_below_pct

    def _watch_verdict(self, watch: Watch, view: View) -> Verdict:
        if self.model.details.channels:
            return GOOD
        if watch.joined:
            return _JOINED
        return GOOD if view is View.LEVEL2 or watch.eye.settled else _UNSETTLED
