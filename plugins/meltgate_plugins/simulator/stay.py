"""What operators do alike at every station: book a heat in, dip, ask for orders, send it on."""

from abc import ABC, abstractmethod

from meltgate.api import Phase, Stage
from meltgate_plugins.simulator.dispatch import Dispatch
from meltgate_plugins.simulator.heats import Heat, StageEnd
from meltgate_plugins.simulator.policy import Decision, Moment, Order
from meltgate_plugins.simulator.targets import standard_c
from meltgate_plugins.simulator.timeline import PAUSE_S, Work

_SHARE_FALSE_DIPS = 0.008


class StationStay(ABC):
    """One heat's stay at one station. `leg` counts along its route: 0 is the converter."""

    def __init__(self, dispatch: Dispatch, heat: Heat, leg: int, ladle: int, plan_s: float) -> None:
        self.dispatch, self.timeline, self.heat, self.leg = dispatch, dispatch.timeline, heat, leg
        self.stage, onward = heat.stages[leg], heat.stages[leg + 1 :]
        self.panel = dispatch.panels[self.stage]
        self.leaves = self.timeline.now + plan_s
        self._position = 0
        self._ordered_c: float | None = None
        self._onward = ",".join(dispatch.panels[stage].station for stage in onward)
        self._ladle = ladle

    @property
    @abstractmethod
    def temperature_c(self) -> float: ...

    @abstractmethod
    def wait(self, seconds: float) -> Work[None]: ...

    @abstractmethod
    def scatter_k(self, signal: str) -> float:
        """The standard deviation of a probe's error."""

    def probed_c(self, signal: str) -> float:
        """The true temperature where a probe is dipped."""
        return self.temperature_c

    @property
    def standard_c(self) -> float:
        return standard_c(self.heat, self.leg, first_ladle=self._position == 1)

    @property
    def target_c(self) -> float:
        return self.standard_c if self._ordered_c is None else self._ordered_c

    def book_in(self, phase: Phase) -> None:
        heat, grade, panel = self.heat, self.heat.grade, self.panel
        panel.admit(heat.id)
        panel.enter(phase)
        panel.write(grade=grade.name, ladle=self._ladle, aim_superheat_k=grade.aim_superheat_k)
        panel.write(**grade.chemistry_tags, liquidus_c=heat.liquidus_c)
        if self.stage is not Stage.CASTER:
            panel.write(planned_route=self._onward)
            panel.plan(**{f"{stage}_travel_min": way for stage, way in heat.travel_min.items()})
            panel.plan(**{f"{stage}_min": stay for stage, stay in heat.stay_min.items()})
            self._announce_turn()

    def ask(self, moment: Moment) -> Work[Order]:
        """The pause lets a policy that follows the scans see all that the operator has seen."""
        self._announce_turn()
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
                self.standard_c,
                self._position,
                self.panel.total("oxygen_nm3") if self.stage is Stage.BOF else 0.0,
            )
        )
        if order.target_c is not None:
            self._ordered_c = order.target_c
            self.panel.write(aim_temperature_c=self.target_c)
        return order

    def dip(self, signal: str, occasion: str = "") -> Work[float]:
        """Take a probe. One that caught slag reads far too low, and the operator dips again."""
        dice = self.heat.dice(f"{self.leg} {signal} {occasion}")
        bias_k = self.heat.upset.final_probe_k if signal == "end_temperature_c" else 0.0
        if dice.random() < _SHARE_FALSE_DIPS:
            self.panel.write(**{signal: round(self.probed_c(signal) - dice.uniform(30, 90))})
            yield from self.wait(2 * PAUSE_S)
        measured_c = round(self.probed_c(signal) + bias_k + dice.gauss(0, self.scatter_k(signal)))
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

    def _announce_turn(self) -> None:
        """Publish the wait and the place at the caster as now foreseen, and the aim for them."""
        heat = self.heat
        held_s = 60 * heat.held_up_min if self.leg >= heat.announced_at else 0
        ready = max(self.leaves, self.timeline.now) + heat.planned_s(self.leg) + held_s
        cast = self.dispatch.foresee(heat, ready)
        self._position = cast.position
        self.panel.write(
            delay_min=round((held_s + cast.begins - ready) / 60),
            sequence_position=cast.position,
            aim_temperature_c=self.target_c,
        )


def within(amount: float, most: float) -> float:
    """Whatever is ordered, the plant can do no less than nothing and no more than its limit."""
    return min(max(amount, 0.0), most)
