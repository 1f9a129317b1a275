"""What operators do alike at every station: book a heat in, dip, ask for orders, send it on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from meltgate.api import Phase, Stage
from meltgate_plugins.simulator.grades import standard_c
from meltgate_plugins.simulator.heats import Heat, StageEnd
from meltgate_plugins.simulator.panel import Panel
from meltgate_plugins.simulator.policy import Decision, Moment, Order, Policy
from meltgate_plugins.simulator.timeline import PAUSE_S, Timeline, Work

CASTING_S = 30 * 60.0
_SHARE_FALSE_DIPS = 0.008


@dataclass
class Dispatch:
    """What the stations of one line share."""

    timeline: Timeline
    panels: Mapping[Stage, Panel]
    policy: Policy
    due_at_caster: dict[str, float] = field(default_factory=dict)
    """When each heat under way is expected to be ready for casting, or began it."""

    def caster_queue_s(self, heat: str, ready: float) -> float:
        """Note when a heat will be ready, and foresee its wait behind those ready before it."""
        self.due_at_caster[heat] = ready
        free = 0.0
        for other in sorted(due for due in self.due_at_caster.values() if due < ready):
            free = max(free, other) + CASTING_S
        return max(0.0, free - ready)


class Visit(ABC):
    """One heat's stay at one station. `stop` counts along its route from the converter."""

    probe_noise_k = 2.0

    def __init__(
        self, dispatch: Dispatch, heat: Heat, stop: int, ladle: int, plan_s: float
    ) -> None:
        self.dispatch, self.timeline, self.heat, self.stop = dispatch, dispatch.timeline, heat, stop
        self.stage, onward = heat.stages[stop], heat.stages[stop + 1 :]
        self.panel = dispatch.panels[self.stage]
        self.leaves = self.timeline.now + plan_s
        self.target_c = self._standard_c = standard_c(heat.grade, self.stage, onward[:-1])
        self._onward = ",".join(dispatch.panels[stage].station for stage in onward)
        self._ladle = ladle

    @property
    @abstractmethod
    def temperature_c(self) -> float: ...

    @abstractmethod
    def wait(self, seconds: float) -> Work[None]: ...

    def book_in(self, phase: Phase) -> None:
        heat, grade, panel = self.heat, self.heat.grade, self.panel
        panel.admit(heat.id)
        panel.enter(phase)
        panel.write(grade=grade.name, ladle=self._ladle, aim_superheat_k=grade.aim_superheat_k)
        panel.write(**grade.chemistry_tags)
        if self.stage is not Stage.CASTER:
            panel.write(planned_route=self._onward, aim_temperature_c=self.target_c)
            panel.plan(**{f"{stage}_travel_min": way for stage, way in heat.travel_min.items()})
            panel.plan(**{f"{stage}_min": stay for stage, stay in heat.stay_min.items()})
            self._announce_delay()

    def ask(self, moment: Moment) -> Work[Order]:
        """The pause lets a policy that follows the scans see all that the operator has seen."""
        self._announce_delay()
        yield from self.wait(PAUSE_S)
        heat, station = self.heat, self.panel.station
        order = self.dispatch.policy(
            Decision(
                station,
                self.stage,
                moment,
                heat.id,
                heat.grade.name,
                self._onward,
                self._standard_c,
            )
        )
        if order.target_c is not None:
            self.target_c = order.target_c
            self.panel.write(aim_temperature_c=self.target_c)
        return order

    def dip(self, signal: str, occasion: str = "") -> Work[float]:
        """Take a probe. One that caught slag reads far too low, and the operator dips again."""
        dice = self.heat.dice(f"{self.stop} {signal} {occasion}")
        bias_k = self.heat.upset.final_probe_k if signal == "end_temperature_c" else 0.0
        if dice.random() < _SHARE_FALSE_DIPS:
            self.panel.write(**{signal: round(self.temperature_c - dice.uniform(30, 90))})
            yield from self.wait(2 * PAUSE_S)
        measured_c = round(self.temperature_c + bias_k + dice.gauss(0, self.probe_noise_k))
        self.panel.write(**{signal: measured_c})
        return measured_c

    def finish(self) -> Work[None]:
        self.panel.run()
        self.panel.enter(Phase.FINISHED)
        yield from self.wait(2 * PAUSE_S)

    def note_end(self, carbon_pct: float | None = None) -> None:
        end = StageEnd(self.panel.station, self.temperature_c, self.target_c, carbon_pct)
        self.heat.ends.append(end)

    def book_out(self) -> Work[None]:
        yield from self.wait(PAUSE_S)
        self.panel.write(heat="")
        self.panel.enter(Phase.IDLE)

    def _announce_delay(self) -> None:
        heat = self.heat
        held_s = 60 * heat.held_up_min if self.stop >= heat.announced_at else 0
        ready = max(self.leaves, self.timeline.now) + heat.planned_s(self.stop) + held_s
        queue_s = self.dispatch.caster_queue_s(heat.id, ready)
        self.panel.write(delay_min=round((held_s + queue_s) / 60))


def within(amount: float, most: float) -> float:
    """Whatever is ordered, the plant can do no less than nothing and no more than its limit."""
    return min(max(amount, 0.0), most)
