"""Putting the predictors, their guards and any shadows together as the live engine."""

from dataclasses import dataclass
from typing import Any, cast

from meltgate.api import Predictor, Section
from meltgate.engine import Engine
from meltgate.service.assembly import BATH, BATH_TABLES, build_predictors
from meltgate.service.guard import Guard
from meltgate.service.models import Models, Slot
from meltgate.service.presence import Presence
from meltgate.service.shadow import Shadow
from meltgate.service.shadow_scores import TagScores
from meltgate.settings import Settings


@dataclass
class ActiveModels:
    engine: Engine
    models: Models
    shadows: dict[str, tuple[Slot, Shadow]]
    kinds: dict[str, tuple[str, ...]]
    """By predictor: the kinds of bundle that it uses."""

    @classmethod
    def build(cls, settings: Settings, models: Models) -> "ActiveModels":
        site = models.site()
        running: dict[str, Predictor] = {"presence": Presence(Section(), site)}
        shadows, kinds = {}, {}
        for name, predictor in build_predictors(settings, site).items():
            kinds[name] = predictor.kinds or (name,)
            for slot in models.slots.values():
                if slot.has_shadow and _user(kinds, slot.kind) == name:
                    candidate = build_predictors(settings, models.site(slot))[name]
                    shadow = Shadow(candidate, slot.station, models.serving(slot.station))
                    label = shadow_name(slot)
                    shadows[label] = slot, shadow
                    running[label] = Guard(label, shadow, settings.deadline_s)
            running[name] = Guard(name, predictor, settings.deadline_s)
        engine = Engine(settings.stations, running, settings.max_width)
        for slot, shadow in shadows.values():
            shadow.serving = engine.latest[_user(kinds, slot.kind)]
        return cls(engine, models, shadows, kinds)

    def user(self, kind: str) -> str:
        """The name of the predictor that uses this kind of bundle, or nothing."""
        return _user(self.kinds, kind)

    def outranked_by(self, kind: str) -> tuple[str, ...]:
        """The kinds that give way to a bundle of this one at a station."""
        kinds = self.kinds.get(self.user(kind), ())
        return kinds[1:] if kinds[:1] == (kind,) else ()

    def displaces(self, slot: Slot) -> bool:
        """Whether a bundle promoted in this slot would take the place of one that is in use."""
        rivals = slot.kind, *self.outranked_by(slot.kind)
        held = any(s.served for s in self.models.at(slot.station) if s.kind in rivals)
        return held and bool(self.user(slot.kind))

    def scored_signals(self, station: str) -> set[str]:
        outputs = self.engine.outputs.values()
        return {o.scored_by for o in outputs if o.scored_by and o.follows == station}

    def own_slots(self, station: str) -> list[Slot]:
        """The station's slots of each predictor's first kind."""
        first = {kinds[0] for kinds in self.kinds.values()}
        return [slot for slot in self.models.at(station) if slot.kind in first]

    def shadow_scores(self) -> dict[str, dict[str, TagScores]]:
        """By `shadow_name`. Only the engine's thread may ask."""
        return {name: shadow.scores() for name, (_, shadow) in self.shadows.items()}

    def trial(self, slot: Slot) -> tuple[dict[str, TagScores], str]:
        """The scores of the slot's shadow, and its fault if it has one. Likewise."""
        name = shadow_name(slot)
        if name not in self.shadows:
            return {}, f"no predictor uses a bundle of kind {slot.kind}"
        return self.shadows[name][1].scores(), cast(Guard, self.engine.predictors[name]).fault

    def take_over(self, state: Any) -> None:
        """Carry on from other active models' saved state, with what each model had learnt."""
        saved = state["predictors"]
        # Journals 1 and 2 hold a state for each of the predictors that the bath model replaced.
        if BATH not in saved and (former := [name for name in BATH_TABLES if name in saved]):
            states = {name: saved[name]["state"] for name in former}
            saved[BATH] = {"state": {"former": states}, "doubted": []}
        for slot in self.models.slots.values():
            user = self.user(slot.kind)
            promoted = saved.get(shadow_name(slot, slot.served[-1])) if slot.served else None
            if promoted and promoted["state"] and user in saved:
                serving = saved[user]
                earlier = (each for s in self.models.at(slot.station) for each in s.served)
                others = {*self.engine.shop.stations, *earlier} - {slot.station, slot.served[-1]}
                saved[user] = {
                    "state": _grafted(promoted["state"]["candidate"], serving["state"], others),
                    "doubted": [*serving["doubted"], *promoted["doubted"]],
                }
        for label, (slot, _) in self.shadows.items():
            if label not in saved and (serving := saved.get(self.user(slot.kind))):
                saved[label] = serving | {"state": {"candidate": serving["state"]}}
        self.engine.restore(state)


def _user(kinds: dict[str, tuple[str, ...]], kind: str) -> str:
    return next((name for name, used in kinds.items() if kind in used), "")


def _grafted(candidate: Any, serving: Any, keys: set[str]) -> Any:
    """The candidate's saved state, with the serving one's wherever both have one of these keys.

    A shadow starts from a copy of the serving state. What that copy holds for other stations, and
    for bundles that served before, is out of date by the time of the promotion.
    """
    if not (isinstance(candidate, dict) and isinstance(serving, dict)):
        return candidate
    return {
        key: serving.get(key, own) if key in keys else _grafted(own, serving.get(key), keys)
        for key, own in candidate.items()
    }


def shadow_name(slot: Slot, bundle_id: str | None = None) -> str:
    return f"shadow of {slot.station} {bundle_id or slot.in_shadow or f'without {slot.kind}'}"
