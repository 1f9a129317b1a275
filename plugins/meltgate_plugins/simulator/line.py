"""One converter with its ladles, furnace, degasser and caster, and each heat's way through them."""

from collections import deque
from collections.abc import Iterable
from random import Random

from meltgate.api import Stage
from meltgate_plugins.simulator.blowing import ConverterStay
from meltgate_plugins.simulator.casting import CasterStay
from meltgate_plugins.simulator.converter import CAMPAIGN_HEATS
from meltgate_plugins.simulator.design import Design
from meltgate_plugins.simulator.dispatch import Dispatch
from meltgate_plugins.simulator.heats import Heat, Outcome
from meltgate_plugins.simulator.ladle import Exposure, Ladle, Steel
from meltgate_plugins.simulator.panel import Panel
from meltgate_plugins.simulator.policy import FixedTargets
from meltgate_plugins.simulator.timeline import PAUSE_S, Timeline, Work
from meltgate_plugins.simulator.treating import (
    VESSEL_LIFE_HEATS,
    DegasserStay,
    FurnaceStay,
)

LADLES = 6
_NAMES = {Stage.BOF: "BOF", Stage.LF: "LF", Stage.RH: "RH", Stage.CASTER: "Caster"}
_TAP_TO_TAP_MIN, _SHARE_STOPPAGES = (40, 52), 0.04
_ON_THE_WAY = Exposure(lid=True)


class Line:
    def __init__(
        self,
        number: int,
        seed: int,
        design: Design,
        sublance: bool,
        timeline: Timeline,
        outcomes: list[Outcome],
    ) -> None:
        dice = Random(f"{seed}/line {number}")
        panels = {each: Panel(f"{name}{number}", each, timeline) for each, name in _NAMES.items()}
        self.dispatch = Dispatch(timeline, panels, FixedTargets())
        self.blow: ConverterStay | None = None
        self.cast: CasterStay | None = None
        """The latest, which may be over."""
        self._sublance = sublance
        self.under_way: dict[str, Steel] = {}
        self._timeline, self._outcomes = timeline, outcomes
        self._ladles = [Ladle((number - 1) * LADLES + i + 1, design, dice) for i in range(LADLES)]
        """The one that was used longest ago comes first."""
        self._queues: dict[Stage, deque[Heat]] = {stage: deque() for stage in Stage}
        self._vacated = dict.fromkeys(Stage, -20 * 60.0)
        self._converter_heats = dice.randrange(CAMPAIGN_HEATS // 3)
        self._degasser_heats = dice.randrange(VESSEL_LIFE_HEATS)

    def produce(self, heats: Iterable[Heat], first_charge: float) -> Work[None]:
        """Charge to a timetable, so that a late heat does not shift all that follow."""
        due = first_charge
        yield due
        for heat in heats:
            dice = heat.dice("timetable")
            ladle = self._ladles.pop(dice.randrange(2))
            self._ladles.append(ladle)
            while ladle.in_use:
                yield PAUSE_S
            yield from self._convert(heat, ladle)
            stoppage_min = dice.uniform(20, 70) if dice.random() < _SHARE_STOPPAGES else 0
            due += 60 * (dice.uniform(*_TAP_TO_TAP_MIN) + stoppage_min + heat.booking.pause_min)
            yield max(due - self._timeline.now, 180)

    def _idle_min(self, stage: Stage) -> float:
        return (self._timeline.now - self._vacated[stage]) / 60

    def _convert(self, heat: Heat, ladle: Ladle) -> Work[None]:
        self._converter_heats += 1
        age = self._converter_heats % CAMPAIGN_HEATS
        self.blow = blow = ConverterStay(
            self.dispatch, heat, ladle, age, self._idle_min(Stage.BOF), self._sublance
        )
        yield from blow.work()
        self.blow, self._vacated[Stage.BOF] = None, self._timeline.now
        if blow.steel:
            ladle.in_use = True
            self.under_way[heat.id] = blow.steel
            self._timeline.start(self._carry(heat, blow.steel))
        else:
            del self.dispatch.due_at_caster[heat]

    def _carry(self, heat: Heat, steel: Steel) -> Work[None]:
        for leg, stage in enumerate(heat.stages[1:], start=1):
            held_s = 60 * heat.held_up_min if stage is Stage.CASTER else 0
            steel.disturb(heat.dice(f"way {leg}"))
            yield from steel.spend(heat.travel_s(leg) + held_s, _ON_THE_WAY)
            queue = self._queues[stage]
            queue.append(heat)
            while queue[0] is not heat or self._timeline.now < self._vacated[stage] + PAUSE_S:
                yield from steel.spend(60, _ON_THE_WAY)
            yield from self._work_at(stage, heat, leg, steel)
            queue.popleft()
            self._vacated[stage] = self._timeline.now
        del self.under_way[heat.id]
        steel.ladle.release(self._timeline.now)

    def _work_at(self, stage: Stage, heat: Heat, leg: int, steel: Steel) -> Work[None]:
        if stage is Stage.LF:
            return FurnaceStay(self.dispatch, heat, leg, steel).work()
        if stage is Stage.RH:
            self._degasser_heats += 1
            age, idle_min = self._degasser_heats % VESSEL_LIFE_HEATS, self._idle_min(stage)
            return DegasserStay(self.dispatch, heat, leg, steel, age, idle_min).work()
        return self._cast(heat, leg, steel)

    def _cast(self, heat: Heat, leg: int, steel: Steel) -> Work[None]:
        self.cast = CasterStay(self.dispatch, heat, leg, steel, before=self.cast)
        self._outcomes.append((yield from self.cast.work()))
