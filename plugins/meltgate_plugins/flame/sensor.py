"""A converter's flame as a soft sensor of the bath model, and the tags that report on it."""

import itertools
import math
from collections.abc import Iterator
from statistics import median
from typing import Any

from meltgate.api import (
    GOOD,
    PHASE,
    Arrived,
    Cause,
    Changed,
    Estimate,
    Event,
    Framed,
    Output,
    Phase,
    Shape,
    Site,
    Stay,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate_plugins.bath.belief import QUANTITIES, Belief, Quantity
from meltgate_plugins.bath.dynamics import Glimpse
from meltgate_plugins.bath.forecast import GRACE_MIN, Example, Forecaster
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import Calibration, Question, SoftSensor
from meltgate_plugins.bath.settings import FlameSettings
from meltgate_plugins.flame import process
from meltgate_plugins.flame.eye import Sight
from meltgate_plugins.flame.model import FlameModel, View, network_name
from meltgate_plugins.flame.watch import Moment, Watch

_KEPT_STAYS = 3
_LIT_SHARE = 0.4
"""By this share of a usual blow, the flame has reached its full brightness."""
_LIGHTING_S = 240.0
"""A flame is dim at first, which is no fault."""
_ALARM_AFTER_S = 15.0
_JOINED = uncertain(Cause.JOINED_MIDWAY, "part of this blow was not seen")
_UNSETTLED = uncertain(Cause.JOINED_MIDWAY, "too little of the flame has been seen lately")
_INTERRUPTED = uncertain(Cause.STALE_INPUT, "frames were lost during this blow")
_NOT_BLOWN = bad(Cause.WRONG_PHASE, "the heat is not being blown")
_NOT_MEASURED = bad(Cause.NO_FLAME, "known once a flame is fully lit, at a stated exposure")
_LOSSES = {
    Sight.MISSING: "no frames are coming",
    Sight.DARK: "the flame is too dark to read",
    Sight.HIDDEN: "something hides the flame",
    Sight.SATURATED: "the spectrometer is saturated",
    Sight.FROZEN: "the spectrometer repeats one frame",
    Sight.FOULED: "the window is fouled",
    Sight.OFF_RANGE: "the spectrometer does not span 470 to 900 nm",
}
Opinions = dict[View, dict[Quantity, Belief]]


def sensor_name(network: str) -> str:
    return f"flame {network}"


class FlameSensor:
    """With no flame bundle, it only reports on the optics."""

    def __init__(self, bath: Model, settings: FlameSettings, site: Site) -> None:
        """It adds a monitor for each of its networks to the station's model, and its kinetics."""
        self._name, self._settings = bath.station, settings
        bundle = site.bundles.get((self._name, "flame"))
        self._model = FlameModel(bundle) if bundle else None
        self._ceiling = site.model_verdict(self._name, "flame")
        self._watches: dict[str, Watch] = {}
        self._last: tuple[object, Opinions] = None, {}
        self.framed = -math.inf
        """The time of the latest frame."""
        if bundle and self._model:
            details = self._model.details
            for network, output in details.outputs.items():
                # The paper's method has no online correction.
                monitor = Calibration(
                    doubts={}, noise=median(output.sds), agility=float(not details.channels)
                )
                what = f"the flame at {self._name}"
                bath.sensors[sensor_name(network)] = SoftSensor(
                    what, monitor, None, self._ceiling, bundle.id
                )
            if details.kinetics and not (bath.kinetics and bath.kinetics.fitted):
                bath.kinetics = details.kinetics
            bath.flame = bundle.id

    def outputs(self) -> Iterator[Output]:
        name, prefix = self._name, f"{self._name}.Flame"
        for q in QUANTITIES:
            alone = f"The bath's {q.word.lower()} as the flame alone shows it"
            yield Output(f"{prefix}.{q.word}", alone, q.unit, q.span, follows=name)
        brightness = "The flame's peak brightness in this blow, against that in training"
        yield Output(f"{prefix}.Health", "What the spectrometer sees", shape=Shape.TEXT)
        yield Output(f"{prefix}.Brightness", brightness, "%", shape=Shape.NUMBER)
        yield Output(f"{prefix}.Fault", "The flame can't be read in a blow", shape=Shape.ALARM)

    def hear(self, event: Event) -> None:
        if isinstance(event, Framed):
            self.framed = event.frame.time
            if event.stay is not None:
                self._watch(event.stay).see(event.frame)
        elif isinstance(event, Arrived):
            self._keep(event.stay, Watch(event.stay.joined, self._settings.patience_s))
        elif isinstance(event, Changed) and (
            event.stay.ended is None or event.stay.key in self._watches
        ):
            self._watch(event.stay).hear(event.stay, event.reading)

    def glimpse(self, blow: Forecaster, time: float) -> Glimpse | None:
        stay = blow.history.stay
        if (moment := self._moment(blow, time)) is None:
            return None
        opinions, fallback = self._opinions(stay, moment), GOOD
        if (best := next((view for view in View if view in opinions), None)) is None:
            return None
        assert self._model is not None
        if View.FLAME not in opinions:
            why = self._loss(self._watch(stay), moment.time).reason
            fallback = uncertain(Cause.NO_FLAME, f"Level 2 alone: {why}")
        elif View.BOTH not in opinions and View.BOTH in self._model.details.views:
            signals = itertools.chain.from_iterable(process.FEATURES.values())
            if not (fault := worst(*map(stay.verdict, signals))).good:
                fallback = uncertain(fault.cause, f"the flame alone: {fault.reason}")
        beliefs = [
            self._corrected(blow, best, q, opinions, time).given(fallback) for q in QUANTITIES
        ]
        if View.FLAME in opinions and not any(d.time <= time for d in blow.history.trace.dips):
            # With Level 2, a network counts on the trim that follows the usual sublance probe.
            alone = (self._corrected(blow, View.FLAME, q, opinions, time) for q in QUANTITIES)
            beliefs = list(map(_either, beliefs, alone))
        return Glimpse(moment.time, *beliefs)

    def examples(self, blow: Forecaster) -> Iterator[Example]:
        stay = blow.history.stay
        watch = self._watches.get(stay.key)
        if not (self._model and watch and watch.stops) or watch.interrupted(watch.stops[0].time):
            return
        for view, beliefs in self._opinions(stay, watch.stops[0], spare=True).items():
            for quantity, belief in beliefs.items():
                dip = blow.result(quantity)
                sound = (
                    self._of_watch(watch, view).good
                    and belief.verdict.cause is not Cause.OUTSIDE_TRAINING
                )
                if (
                    dip
                    and sound
                    and not any(
                        watch.stops[0].time < t < dip.time
                        for t in blow.history.trace.work.times[2:]
                    )
                ):
                    asked = Question({}, belief.mean, {}, belief.variance)
                    yield Example(
                        sensor_name(network_name(view, quantity)),
                        [(asked, quantity.level(dip.value))],
                    )

    def estimates(self, blow: Forecaster | None, now: float) -> Iterator[Estimate]:
        """`blow` is that of the heat in the converter, if there is one."""
        stay = blow.history.stay if blow else None
        watch = self._watch(stay) if stay else None
        blank = Estimate(
            "", stay.heat if stay else "", now, None, model=self._model.id if self._model else ""
        )
        moment = (
            self._moment(blow, now) if blow and stay and stay.phase is not Phase.TAPPING else None
        )
        opinions = self._opinions(stay, moment) if stay and moment else {}
        for quantity in QUANTITIES:
            found = blank._replace(tag=f"{self._name}.Flame.{quantity.word}")
            if blow and moment and watch and View.FLAME in opinions:
                belief = self._corrected(blow, View.FLAME, quantity, opinions, now)
                time = moment.frame.time if moment.frame and watch.blowing else now
                if (
                    not watch.blowing
                    and now - blow.history.trace.work.last_off(now) > 60 * GRACE_MIN
                ):
                    belief = belief.given(Rule.OLD_FLAME())
                yield Estimate(
                    found.tag,
                    found.heat,
                    time,
                    *quantity.values(belief),
                    belief.verdict,
                    found.model,
                )
            elif watch and moment:
                yield found._replace(verdict=self._loss(watch, now))
            else:
                absent = _NOT_BLOWN if stay else bad(Cause.NO_HEAT, f"no heat is at {self._name}")
                yield found._replace(verdict=absent if self._model else self._ceiling)
        yield from self._health(watch, blank._replace(model=""))

    def save(self) -> dict[str, Any]:
        return {key: watch.save() for key, watch in self._watches.items()}

    def restore(self, state: dict[str, Any]) -> None:
        patience_s = self._settings.patience_s
        self._watches = {key: Watch.restored(saved, patience_s) for key, saved in state.items()}

    def _moment(self, blow: Forecaster, time: float) -> Moment | None:
        """The present or, once the oxygen is off, when it stopped."""
        stay = blow.history.stay
        watch = self._watches.get(stay.key) or (self._watch(stay) if stay.ended is None else None)
        if self._model is None or watch is None:
            return None
        if watch.process.since is not None and watch.process.since <= time:
            return watch.moment(stay, time)
        return next((stop for stop in reversed(watch.stops) if stop.time <= time + 0.01), None)

    def _opinions(self, stay: Stay, moment: Moment, spare: bool = False) -> Opinions:
        assert self._model is not None
        moment = moment.without_flame() if self._fouled(self._watch(stay)) else moment
        asked = stay.key, moment.time, str(moment.process), moment.flame is None, self.framed, spare
        if asked != self._last[0]:
            self._last = asked, self._model.opinions(moment, spare)
        return self._last[1]

    def _corrected(
        self, blow: Forecaster, view: View, quantity: Quantity, opinions: Opinions, time: float
    ) -> Belief:
        stay, belief = blow.history.stay, opinions[view][quantity]
        watch, asked = self._watch(stay), Question({}, belief.mean, {}, belief.variance)
        corrected = blow.ask(sensor_name(network_name(view, quantity)), asked).belief
        lost = _INTERRUPTED if watch.interrupted(time) else GOOD
        return corrected.given(
            belief.verdict, self._of_watch(watch, view), stay.verdict(PHASE), lost, stay.sight
        )

    def _health(self, watch: Watch | None, blank: Estimate) -> Iterator[Estimate]:
        now, fault, prefix = blank.time, "", f"{self._name}.Flame"
        sight = Sight.IDLE if now - self.framed <= self._settings.patience_s else Sight.MISSING
        if watch and watch.blowing:
            sight = self._sight(watch, now)
            lost_s = watch.process.blown_s(now) - max(watch.eye.read_s or 0.0, _LIGHTING_S)
            expected = self._model is not None or math.isfinite(self.framed)
            if expected and (sight is Sight.FOULED or lost_s > _ALARM_AFTER_S):
                fault = f"{self._name}: {self._loss(watch, now).reason}"
        yield blank._replace(tag=f"{prefix}.Health", value=sight.value)
        yield blank._replace(
            tag=f"{prefix}.Fault", value=bool(fault), verdict=GOOD._replace(reason=fault)
        )
        brightness_pct = self._brightness_pct(watch) if watch else None
        verdict = GOOD if brightness_pct else _NOT_MEASURED if self._model else self._ceiling
        yield blank._replace(tag=f"{prefix}.Brightness", value=brightness_pct, verdict=verdict)

    def _brightness_pct(self, watch: Watch) -> float | None:
        """This blow's flame at its brightest, against those in training. None until it is lit."""
        if self._model is None:
            return None
        details, peak = self._model.details, watch.eye.peak_light
        lit = (watch.eye.read_s or 0.0) >= _LIT_SHARE * details.usual_blow_s and not watch.joined
        return 100 * peak / details.usual_light if lit and peak and details.usual_light else None

    def _fouled(self, watch: Watch) -> bool:
        brightness_pct = self._brightness_pct(watch)
        return brightness_pct is not None and brightness_pct < self._settings.fouled_below_pct

    def _sight(self, watch: Watch, now: float) -> Sight:
        sight = watch.sight(now)
        return Sight.FOULED if sight in (Sight.CLEAR, Sight.DARK) and self._fouled(watch) else sight

    def _loss(self, watch: Watch, now: float) -> Verdict:
        return bad(Cause.NO_FLAME, _LOSSES.get(self._sight(watch, now), _LOSSES[Sight.MISSING]))

    def _of_watch(self, watch: Watch, view: View) -> Verdict:
        if self._model and self._model.details.channels:
            return GOOD
        if watch.joined:
            return _JOINED
        return GOOD if view is View.LEVEL2 or watch.eye.settled else _UNSETTLED

    def _watch(self, stay: Stay) -> Watch:
        if stay.key not in self._watches:
            self._keep(stay, Watch.midway(stay, self._settings.patience_s))
        return self._watches[stay.key]

    def _keep(self, stay: Stay, watch: Watch) -> None:
        self._watches = dict([*self._watches.items(), (stay.key, watch)][-_KEPT_STAYS:])


def _either(one: Belief, other: Belief) -> Belief:
    """Each is as likely to be right. The verdict is that of the first."""
    half = (other.mean - one.mean) / 2
    return one.after(half, half**2 + (other.variance - one.variance) / 2)
