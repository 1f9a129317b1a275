"""One converter: following its stays, and putting together its tags."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from meltgate.api import (
    GOOD,
    PHASE,
    Arrived,
    Cause,
    Changed,
    Estimate,
    Event,
    Framed,
    Phase,
    Probe,
    Probed,
    Reset,
    Role,
    Site,
    Stay,
    Step,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate_plugins.flame.advice import oxygen_to
from meltgate_plugins.flame.bath import Bath
from meltgate_plugins.flame.beliefs import QUANTITIES, Belief, Quantity
from meltgate_plugins.flame.eye import Sight
from meltgate_plugins.flame.forecast import end_forecast, stated, unless_faulted
from meltgate_plugins.flame.model import FlameModel
from meltgate_plugins.flame.observer import Observer, Seen, loss_verdict
from meltgate_plugins.flame.settings import FlameSettings
from meltgate_plugins.flame.tags import Tags
from meltgate_plugins.flame.watch import Moment, Watch

_KEPT_STAYS, _KEPT_BUNDLES = 3, 4
_LIGHTING_S = 240.0
"""A flame is dim at first, which is no fault."""
_ALARM_AFTER_S = 15.0
_NOT_BLOWN = bad(Cause.WRONG_PHASE, "the heat is not being blown")
_INTERRUPTED = uncertain(Cause.STALE_INPUT, "frames were lost during this blow")
_NO_KINETICS = bad(Cause.NO_MODEL, "the paper's method neither forecasts nor advises")
_NOT_MEASURED = bad(Cause.NO_FLAME, "known once a flame is fully lit, at a stated exposure")
_ESTIMATES = TypeAdapter(dict[str, Estimate])


class Converter:
    def __init__(self, name: str, settings: FlameSettings, site: Site) -> None:
        self._name, self._settings, self._site = name, settings, site
        self._tags = {quantity: Tags.of(name, quantity) for quantity in QUANTITIES}
        bundle = site.bundles.get((name, "flame"))
        self._observer = Observer(FlameModel(bundle), settings) if bundle else None
        self._model = bundle.id if bundle else ""
        self._ceiling = site.model_verdict(name, "flame")
        self._watches: dict[str, Watch] = {}
        self._frozen: dict[str, Estimate] = {}
        """The end forecasts of the stay `_frozen_for`, as they stood before its final probe."""
        self._frozen_for = ""
        self._learnt_before: dict[str, Any] = {}
        """What was learnt for other bundles, which a rollback may bring back."""
        self._passed: dict[str, Estimate] = {}
        self._framed = -math.inf

    def hear(self, event: Event, now: float) -> None:
        if isinstance(event, Framed):
            self._framed = event.frame.time
            if event.stay is not None:
                self._watch(event.stay).see(event.frame)
        elif isinstance(event, Arrived):
            self._keep(event.stay, Watch(event.stay.joined, self._settings.patience_s))
        elif isinstance(event, Reset):
            self._learnt_before = {}
            if self._observer:
                self._observer.restore({})
        elif event.stay.ended is not None and event.stay.key not in self._watches:
            return
        elif isinstance(event, Changed):
            self._watch(event.stay).hear(event.stay, event.reading)
        elif isinstance(event, Probed) and self._observer:
            self._observer.learn(event.stay, self._watch(event.stay), event.probe, now)

    def estimates(self, step: Step, every_tag: bool) -> Iterator[Estimate]:
        """A frame alone renews only the bath's tags: the others wait for the next tick."""
        stay, now = step.stations[self._name].stay, max(step.now, self._framed)
        blank = Estimate("", stay.heat if stay else "", now, None, model=self._model)
        watch = self._watch(stay) if stay else None
        if every_tag:
            yield from self._health(watch, blank)
        moment = watch.moment(stay, now) if stay and watch and self._observer else None
        if stay and watch and moment:
            ends = [tags.end for tags in self._tags.values()]
            for found in self._of_blow(stay, watch, moment, step.upstream, blank, every_tag):
                gone = stay.phase is Phase.TAPPING and found.tag not in ends
                yield blank._replace(tag=found.tag, verdict=_NOT_BLOWN) if gone else found
        elif every_tag:
            absent = _NOT_BLOWN if stay else bad(Cause.NO_HEAT, f"no heat is at {self._name}")
            why = absent if self._observer else self._ceiling
            for quantity, tags in self._tags.items():
                for tag in (tags.now, tags.flame, tags.advice):
                    yield blank._replace(tag=tag, verdict=why)
                yield from self._end(quantity, stay, why, step.upstream, blank)

    def save(self) -> dict[str, Any]:
        learnt = self._learnt_before | (
            {self._model: self._observer.save()} if self._observer else {}
        )
        return {
            "watches": {key: watch.save() for key, watch in self._watches.items()},
            "frozen": [self._frozen_for, _ESTIMATES.dump_python(self._frozen, mode="json")],
            "learnt": dict(list(learnt.items())[-_KEPT_BUNDLES:]),
        }

    def restore(self, state: dict[str, Any]) -> None:
        patience_s = self._settings.patience_s
        self._watches = {
            k: Watch.restored(saved, patience_s) for k, saved in state["watches"].items()
        }
        self._frozen_for = state["frozen"][0]
        self._frozen = _ESTIMATES.validate_python(state["frozen"][1])
        self._learnt_before = dict(state["learnt"])
        if self._observer:
            self._observer.restore(self._learnt_before.pop(self._model, {}))

    def _of_blow(
        self,
        stay: Stay,
        watch: Watch,
        moment: Moment,
        upstream: Mapping[str, Estimate],
        blank: Estimate,
        every_tag: bool,
    ) -> Iterator[Estimate]:
        assert self._observer is not None
        kinetics = self._observer.model.details.kinetics
        bath = kinetics and Bath(stay, watch.process, blank.time, kinetics, self._settings)
        lost = loss_verdict(self._observer.sight(watch, blank.time))
        unseen = worst(_INTERRUPTED if watch.interrupted(blank.time) else GOOD, stay.sight)
        ceiling = worst(stay.verdict(PHASE), self._ceiling, unseen)
        framed = moment.frame.time if moment.frame and watch.blowing else blank.time

        def blended(quantity: Quantity, seen: Seen, probes: Sequence[Probe]) -> Belief | Verdict:
            belief = bath.blended(quantity, seen.best, moment.time, probes) if bath else seen.best
            return belief.capped(worst(seen.fallback, ceiling)) if belief else lost

        for quantity, seen in self._observer.observe(stay, watch, moment).items():
            tags, present = self._tags[quantity], blended(quantity, seen, stay.probes)
            alone = blended(quantity, Seen(seen.flame_alone, None, GOOD), ())
            yield stated(blank._replace(tag=tags.flame, time=framed), quantity, alone)
            yield stated(blank._replace(tag=tags.now), quantity, present)
            if not every_tag:
                continue
            end: Belief | Verdict = _NO_KINETICS
            advice = blank._replace(tag=tags.advice, verdict=_NO_KINETICS)
            if bath:
                end = blended(
                    quantity, seen, [p for p in stay.probes if not self._is_final(p, watch)]
                )
                if isinstance(end, Belief):
                    end = bath.at_end(quantity, end)
                if isinstance(present, Belief):
                    aim = self._site.aim(stay, f"aim_{quantity.name}")
                    advice = oxygen_to(quantity, bath, present, aim, advice)
                else:
                    advice = advice._replace(verdict=present)
            yield advice
            yield from self._end(quantity, stay, end, upstream, blank, unseen)

    def _end(
        self,
        quantity: Quantity,
        stay: Stay | None,
        own: Belief | Verdict,
        upstream: Mapping[str, Estimate],
        blank: Estimate,
        unseen: Verdict = GOOD,
    ) -> Iterator[Estimate]:
        tag = self._tags[quantity].end
        if stay and stay.key == self._frozen_for and tag in self._frozen:
            yield self._frozen[tag]._replace(time=blank.time)
            return
        level2 = upstream.get(tag)
        forecast = end_forecast(quantity, level2, own, blank._replace(tag=tag))
        if self._ceiling.good and own is not _NO_KINETICS:
            forecast = unless_faulted(forecast, own, unseen)
        if stay and self._observer and self._is_over(stay) and not forecast.verdict.bad:
            if self._frozen_for != stay.key:
                self._frozen_for, self._frozen = stay.key, {}
            self._frozen[tag] = forecast
        # Renewing what Level 2 has not renewed would keep it alive past its lifetime.
        if forecast is not self._passed.get(tag):
            yield forecast
        self._passed[tag] = forecast

    def _is_over(self, stay: Stay) -> bool:
        watch = self._watch(stay)
        return stay.phase is Phase.TAPPING or any(self._is_final(p, watch) for p in stay.probes)

    def _is_final(self, probe: Probe, watch: Watch) -> bool:
        """With one tag for all probes, any that comes after the oxygen stopped may be the last."""
        by_order = self._site.stations[self._name].probes == "by_order"
        stopped = bool(watch.stops) and probe.time >= watch.stops[0].time
        return probe.role is Role.FINAL or (by_order and stopped)

    def _health(self, watch: Watch | None, blank: Estimate) -> Iterator[Estimate]:
        observer, now, fault = self._observer, blank.time, ""
        sight = Sight.IDLE if now - self._framed <= self._settings.patience_s else Sight.MISSING
        if watch and watch.blowing:
            sight = observer.sight(watch, now) if observer else watch.sight(now)
            lost_s = watch.process.blown_s(now) - max(watch.eye.read_s or 0.0, _LIGHTING_S)
            expected = observer is not None or math.isfinite(self._framed)
            if expected and (sight is Sight.FOULED or lost_s > _ALARM_AFTER_S):
                fault = f"{self._name}: {loss_verdict(sight).reason}"
        prefix, blank = f"{self._name}.Flame", blank._replace(model="")
        yield blank._replace(tag=f"{prefix}.Health", value=sight.value)
        alarm = GOOD._replace(reason=fault)
        yield blank._replace(tag=f"{prefix}.Fault", value=bool(fault), verdict=alarm)
        brightness_pct = observer.brightness_pct(watch) if observer and watch else None
        verdict = GOOD if brightness_pct else _NOT_MEASURED if observer else self._ceiling
        yield blank._replace(tag=f"{prefix}.Brightness", value=brightness_pct, verdict=verdict)

    def _watch(self, stay: Stay) -> Watch:
        if stay.key not in self._watches:
            self._keep(stay, Watch.midway(stay, self._settings.patience_s))
        return self._watches[stay.key]

    def _keep(self, stay: Stay, watch: Watch) -> None:
        self._watches = dict([*self._watches.items(), (stay.key, watch)][-_KEPT_STAYS:])
