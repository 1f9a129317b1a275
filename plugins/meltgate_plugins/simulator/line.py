"""One converter with its ladles, furnace, degasser and caster, and each heat's way through them."""

from collections import deque
from collections.abc import Iterable
from random import Random

from meltgate.api import Phase, Stage
from meltgate_plugins.simulator.blowing import ConverterVisit
from meltgate_plugins.simulator.converter import CAMPAIGN_HEATS
from meltgate_plugins.simulator.heats import Heat, Outcome
from meltgate_plugins.simulator.ladle import Exposure, Ladle, Steel
from meltgate_plugins.simulator.panel import Panel
from meltgate_plugins.simulator.policy import FixedTargets
from meltgate_plugins.simulator.timeline import PAUSE_S, Timeline, Work
from meltgate_plugins.simulator.treating import (
    VESSEL_LIFE_HEATS,
    DegasserVisit,
    FurnaceVisit,
    LadleVisit,
)
from meltgate_plugins.simulator.visit import Dispatch

LADLES = 6
_NAMES = {Stage.BOF: "BOF", Stage.LF: "LF", Stage.RH: "RH", Stage.CASTER: "Caster"}
_TAP_TO_TAP_MIN, _SHARE_STOPPAGES = (40, 52), 0.04
_ON_THE_WAY = Exposure(travelling=True)


class Line:
    def __init__(self, number: int, seed: int, timeline: Timeline, outcomes: list[Outcome]) -> None:
        dice = Random(f"{seed}/line {number}")
        panels = {each: Panel(f"{name}{number}", each, timeline) for each, name in _NAMES.items()}
        self.dispatch = Dispatch(timeline, panels, FixedTargets())
        self.blow: ConverterVisit | None = None
        self.under_way: dict[str, Steel] = {}
        self._timeline, self._outcomes = timeline, outcomes
        self._ladles = [Ladle((number - 1) * LADLES + i + 1, dice) for i in range(LADLES)]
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
            due += 60 * (dice.uniform(*_TAP_TO_TAP_MIN) + stoppage_min)
            yield max(due - self._timeline.now, 180)

    def _idle_min(self, stage: Stage) -> float:
        return (self._timeline.now - self._vacated[stage]) / 60

    def _convert(self, heat: Heat, ladle: Ladle) -> Work[None]:
        self._converter_heats += 1
        age = self._converter_heats % CAMPAIGN_HEATS
        self.blow = blow = ConverterVisit(
            self.dispatch, heat, ladle, age, self._idle_min(Stage.BOF)
        )
        yield from blow.work()
        self.blow, self._vacated[Stage.BOF] = None, self._timeline.now
        if blow.steel:
            ladle.in_use = True
            self.under_way[heat.id] = blow.steel
            self._timeline.start(self._carry(heat, blow.steel))
        else:
            del self.dispatch.due_at_caster[heat.id]

    def _carry(self, heat: Heat, steel: Steel) -> Work[None]:
        for stop, stage in enumerate(heat.stages[1:], start=1):
            held_s = 60 * heat.held_up_min if stage is Stage.CASTER else 0
            yield from steel.spend(heat.travel_s(stop) + held_s, _ON_THE_WAY)
            queue = self._queues[stage]
            queue.append(heat)
            while queue[0] is not heat or self._timeline.now < self._vacated[stage] + PAUSE_S:
                yield from steel.spend(30, _ON_THE_WAY)
            yield from self._work_at(stage, heat, stop, steel)
            queue.popleft()
            self._vacated[stage] = self._timeline.now
        del self.under_way[heat.id], self.dispatch.due_at_caster[heat.id]
        steel.ladle.release(self._timeline.now)

    def _work_at(self, stage: Stage, heat: Heat, stop: int, steel: Steel) -> Work[None]:
        if stage is Stage.LF:
            return FurnaceVisit(self.dispatch, heat, stop, steel).work()
        if stage is Stage.RH:
            self._degasser_heats += 1
            age, idle_min = self._degasser_heats % VESSEL_LIFE_HEATS, self._idle_min(stage)
            return DegasserVisit(self.dispatch, heat, stop, steel, age, idle_min).work()
        return self._cast(LadleVisit(self.dispatch, heat, stop, steel))

    def _cast(self, visit: LadleVisit) -> Work[None]:
        heat, grade = visit.heat, visit.heat.grade
        self.dispatch.due_at_caster[heat.id] = self._timeline.now
        visit.exposure = _ON_THE_WAY
        yield from visit.receive()
        self._outcomes.append(
            Outcome(
                heat=heat.id,
                grade=grade.name,
                route=tuple(self.dispatch.panels[stage].station for stage in heat.stages),
                arrival_c=visit.temperature_c,
                superheat_k=visit.temperature_c - grade.liquidus_c,
                aim_superheat_k=grade.aim_superheat_k,
                steel_t=heat.steel_t,
                energy_kwh_per_t=heat.energy_kwh / heat.steel_t,
                aluminium_kg=heat.aluminium_kg,
                held_up_min=heat.held_up_min,
                ends=tuple(heat.ends),
            )
        )
        yield from visit.dip("start_temperature_c")
        yield from visit.wait(2 * PAUSE_S)
        visit.panel.enter(Phase.CASTING)
        yield from visit.wait(round(visit.leaves - self._timeline.now) - 2 * PAUSE_S)
        yield from visit.book_out()
