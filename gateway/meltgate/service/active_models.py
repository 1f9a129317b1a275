"""Putting the predictors, their guards and any shadows together as the live engine."""

from dataclasses import dataclass
from typing import Any

from meltgate.api import Predictor, Section
from meltgate.engine import Engine
from meltgate.service.assembly import build_predictors
from meltgate.service.guard import Guard
from meltgate.service.models import Models, Slot
from meltgate.service.presence import Presence
from meltgate.service.shadow import Shadow
from meltgate.settings import Settings


@dataclass
class ActiveModels:
    engine: Engine
    models: Models
    shadows: dict[str, tuple[Slot, Shadow]]

    @classmethod
    def build(cls, settings: Settings, models: Models) -> "ActiveModels":
        site = models.site()
        running: dict[str, Predictor] = {"presence": Presence(Section(), site)}
        shadows = {}
        for name, predictor in build_predictors(settings, site).items():
            # A kind of bundle is used by the predictor of the same name.
            for slot in models.slots.values():
                if slot.kind == name and slot.shadow:
                    shadow = Shadow(
                        build_predictors(settings, models.site(slot))[name], slot.station
                    )
                    label = shadow_name(slot)
                    shadows[label] = slot, shadow
                    running[label] = Guard(label, shadow, settings.deadline_s)
            running[name] = Guard(name, predictor, settings.deadline_s)
        engine = Engine(settings.stations, running, settings.max_width)
        for slot, shadow in shadows.values():
            shadow.serving = engine.latest[slot.kind]
        return cls(engine, models, shadows)

    def shadow_scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """By `shadow_name`. Only the engine's thread may ask."""
        return {name: shadow.scores() for name, (_, shadow) in self.shadows.items()}

    def take_over(self, state: Any) -> None:
        """Carry on from other active models' saved state, with what each model had learnt."""
        saved = state["predictors"]
        for slot in self.models.slots.values():
            promoted = saved.get(shadow_name(slot, slot.served[-1])) if slot.served else None
            if promoted and promoted["state"]:
                serving = saved[slot.kind]
                others = {*self.engine.shop.stations, *slot.served} - {
                    slot.station,
                    slot.served[-1],
                }
                saved[slot.kind] = {
                    "state": _grafted(promoted["state"]["candidate"], serving["state"], others),
                    "doubted": [*serving["doubted"], *promoted["doubted"]],
                }
        for label, (slot, _) in self.shadows.items():
            if label not in saved and slot.kind in saved:
                saved[label] = saved[slot.kind] | {
                    "state": {"candidate": saved[slot.kind]["state"]}
                }
        self.engine.restore(state)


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
    return f"shadow of {slot.station} {bundle_id or slot.shadow}"
