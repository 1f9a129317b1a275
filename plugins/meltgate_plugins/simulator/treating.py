"""The operators of the ladle stations, who steer by rules of thumb and a probe or two."""

import math
from abc import abstractmethod

from meltgate.api import Phase, Stage
from meltgate_plugins.simulator.dispatch import Dispatch
from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.ladle import Exposure, Steel, Vessel
from meltgate_plugins.simulator.policy import Moment, Order
from meltgate_plugins.simulator.stay import StationStay, within
from meltgate_plugins.simulator.timeline import PAUSE_S, Work

VESSEL_LIFE_HEATS = 400
_COOLANT_K_PER_KG_T, _ADDITION_K_PER_KG_T = 1.7, 2.2
_MOST_COOLANT_KG = 4000.0
_FIRST_SHARE = 0.8
"""How much of what seems needed is done at once: the rest waits for the next probe."""
_AIR_PA = 101_325.0
_LAYERING_K = 3.0
"""A ladle arrives unstirred, so the spot that is probed differs from the bulk."""


class LadleStay(StationStay):
    def __init__(self, dispatch: Dispatch, heat: Heat, leg: int, steel: Steel) -> None:
        plan_s = 60 * heat.stay_min.get(heat.stages[leg], 0)
        super().__init__(dispatch, heat, leg, steel.ladle.number, plan_s)
        self.steel, self.exposure = steel, Exposure()

    @property
    def temperature_c(self) -> float:
        return self.steel.temperature_c

    def wait(self, seconds: float) -> Work[None]:
        return self.steel.spend(seconds, self.exposure)

    def scatter_k(self, signal: str) -> float:
        layering_k = _LAYERING_K if signal == "start_temperature_c" else 0.0
        return math.hypot(self.heat.design.ladle_probe_scatter_k, layering_k)

    def receive(self) -> Work[None]:
        self.panel.write(steel_t=self.heat.steel_t)
        yield from self.wait(PAUSE_S)


class Treatment(LadleStay):
    """Probe, correct most of the error, alloy, probe again, trim, and take the final probe."""

    heating: str
    """The total, and the field of an order, that measures heating here."""
    heating_k_per_unit_t: float
    """What operators have found a unit of heating to do for a tonne, in their plant."""
    most_heating: float
    losses_k_per_min: dict[Moment, float]
    trim_ahead_s: float

    def __init__(self, dispatch: Dispatch, heat: Heat, leg: int, steel: Steel) -> None:
        super().__init__(dispatch, heat, leg, steel)
        self.dice = dice = heat.dice(f"treatment {leg}")
        share = 0.25 / len(heat.route)
        self._planned_alloy_kg = round(share * heat.grade.alloy_kg_per_t * heat.steel_t, -1)
        self.to_add = {"alloy_kg": self._planned_alloy_kg}
        self._overrun_s = dice.gauss(0, 75)
        self._guessed_c = self.temperature_c + dice.gauss(0, 8)
        self._misjudged_k = {moment: dice.gauss(0, 4) for moment in self.losses_k_per_min}
        self._rule_k_per_unit_t = self.heating_k_per_unit_t * dice.lognormvariate(0, 0.08)

    @abstractmethod
    def plan(self, heating: float, minutes: float) -> None: ...

    @abstractmethod
    def begin(self) -> Work[None]: ...

    @abstractmethod
    def warm(self, amount: float) -> Work[None]: ...

    @abstractmethod
    def stir(self, hard: bool) -> None: ...

    def work(self) -> Work[None]:
        unrecorded = self.heat.dice(f"unrecorded {self.leg}")
        self.book_in(Phase.WAITING)
        self._plan(*self._amounts(Order(), "entry", self._guessed_c))
        yield from self.receive()
        measured_c = yield from self.dip("start_temperature_c")
        order = yield from self.ask("entry")
        heating, coolant_kg = self._amounts(order, "entry", measured_c)
        self._plan(heating, coolant_kg)
        self.panel.enter(Phase.TREATING)
        self.steel.disturb(unrecorded, 3.0)
        yield from self.begin()
        yield from self._correct(_FIRST_SHARE * heating, _FIRST_SHARE * coolant_kg)

        self.stir(hard=True)
        yield from self.wait(90)
        if self.stage is Stage.LF:
            yield from self.dip("probe_temperature_c", "before alloying")
            yield from self.wait(PAUSE_S)
        self.add("alloy_kg")
        self.steel.disturb(unrecorded, 2.5)
        yield from self._wait_until(self.leaves - self.trim_ahead_s)
        self.stir(hard=False)
        measured_c = yield from self.dip("probe_temperature_c")
        order = yield from self.ask("trim")
        self.steel.disturb(unrecorded, 1.5)
        yield from self._correct(*self._amounts(order, "trim", measured_c))
        yield from self._wait_until(self.leaves + self._overrun_s - 3 * PAUSE_S)

        self.exposure = Exposure()
        yield from self.finish()
        self.note_end()
        yield from self.dip("end_temperature_c")
        yield from self.book_out()

    def add(self, material: str) -> None:
        spread = self.heat.dice(f"{self.leg} {material}").lognormvariate(0, 0.2)
        self._put_in(material, self.to_add.pop(material) * spread)

    def _put_in(self, material: str, kg: float) -> None:
        weighed = {material: round(kg, -1)}
        self.steel.add(**weighed)
        self.panel.add(**weighed)

    def _wait_until(self, time: float) -> Work[None]:
        """However late the heat is, what was added needs two minutes to mix."""
        return self.wait(max(120, round(time - self.timeline.now)))

    def _plan(self, heating: float, coolant_kg: float) -> None:
        self.panel.plan(**self.to_add, **{self.heating: heating}, coolant_kg=round(coolant_kg, -1))
        minutes = self.heat.stay_min[self.stage] - 5 * PAUSE_S / 60
        self.panel.plan(treatment_min=minutes, argon_min=minutes)
        self.plan(heating, minutes)

    def _amounts(self, order: Order, moment: Moment, measured_c: float) -> tuple[float, float]:
        """The heating and the coolant still needed: as ordered, or else by rule of thumb."""
        heating: float | None = getattr(order, self.heating)
        coolant_kg, steel_t = order.coolant_kg, self.heat.steel_t
        if heating is None and coolant_kg is None:
            minutes = max(3.0, (self.leaves - self.timeline.now) / 60)
            loss_k = self.losses_k_per_min[moment] * minutes
            chill_k = _ADDITION_K_PER_KG_T * sum(self.to_add.values()) / steel_t
            short_k = self.target_c - measured_c + loss_k + chill_k + self._misjudged_k[moment]
            if short_k > 2:
                heating = short_k * steel_t / self._rule_k_per_unit_t
            elif short_k < -4:
                coolant_kg = -short_k * steel_t / _COOLANT_K_PER_KG_T
        return within(heating or 0, self.most_heating), within(coolant_kg or 0, _MOST_COOLANT_KG)

    def _correct(self, heating: float, coolant_kg: float) -> Work[None]:
        self._put_in("coolant_kg", coolant_kg)
        if heating:
            yield from self.warm(heating)


class FurnaceStay(Treatment):
    heating, most_heating = "energy_kwh", 16_000.0
    trim_ahead_s = 600.0

    def __init__(self, dispatch: Dispatch, heat: Heat, leg: int, steel: Steel) -> None:
        design = heat.design
        self.heating_k_per_unit_t = 3.15 * design.arc_efficiency / design.steel_mj_per_t_k
        self.losses_k_per_min = {"entry": 1.5 * design.ladle_loss, "trim": 1.15 * design.ladle_loss}
        super().__init__(dispatch, heat, leg, steel)
        self.to_add["lime_kg"] = round(self.dice.uniform(500, 1300) / leg, -1)
        self._arc_mw = self.dice.choice((20.0, 23.0, 26.0))
        self._soft_nm3_per_min = self.dice.uniform(0.15, 0.3)
        self._hard_nm3_per_min = self.dice.uniform(0.5, 1.0)

    def plan(self, heating: float, minutes: float) -> None:
        argon_nm3 = minutes * (0.6 * self._soft_nm3_per_min + 0.4 * self._hard_nm3_per_min)
        self.panel.plan(heating_min=0.06 * heating / self._arc_mw, argon_nm3=argon_nm3)

    def begin(self) -> Work[None]:
        self.stir(hard=False)
        self.add("lime_kg")
        yield from self.wait(60)

    def stir(self, hard: bool) -> None:
        self._switch(self._hard_nm3_per_min if hard else self._soft_nm3_per_min, arc_mw=0.0)

    def warm(self, amount: float) -> Work[None]:
        seconds = max(PAUSE_S, round(3.6 * amount / self._arc_mw))
        self.heat.energy_kwh += seconds * self._arc_mw / 3.6
        self._switch(self._soft_nm3_per_min, self._arc_mw)
        yield from self.wait(seconds)
        self.stir(hard=False)

    def _switch(self, argon_nm3_per_min: float, arc_mw: float) -> None:
        self.exposure = Exposure(argon_nm3_per_min, arc_mw)
        arc = {"energy_kwh": arc_mw / 3.6, "heating_min": 1 / 60} if arc_mw else {}
        self.panel.write(arc_on=bool(arc))
        self.panel.run(
            treatment_min=1 / 60, argon_min=1 / 60, argon_nm3=argon_nm3_per_min / 60, **arc
        )


class DegasserStay(Treatment):
    heating, most_heating = "aluminium_kg", 450.0
    trim_ahead_s = 480.0
    _BURN_KG_PER_S, _OXYGEN_NM3_PER_KG = 0.7, 0.75

    def __init__(
        self, dispatch: Dispatch, heat: Heat, leg: int, steel: Steel, age: int, idle_min: float
    ) -> None:
        design = heat.design
        self.heating_k_per_unit_t = design.aluminium_mj_per_kg / design.steel_mj_per_t_k
        loss = (design.ladle_loss + 2 * design.degasser_loss) / 3
        self.losses_k_per_min = {"entry": 2.05 * loss, "trim": 1.45 * loss}
        super().__init__(dispatch, heat, leg, steel)
        self._vessel = Vessel(heat, idle_min, age / VESSEL_LIFE_HEATS)
        self._lift_nm3_per_min = self.dice.uniform(1.8, 2.6)
        self._lowest_pa = 100 * self.dice.lognormvariate(0, 0.3)
        self.panel.write(lining_age_heats=age, vessel_idle_min=round(idle_min), vacuum_pa=_AIR_PA)

    def plan(self, heating: float, minutes: float) -> None:
        self.panel.plan(
            oxygen_nm3=heating * self._OXYGEN_NM3_PER_KG,
            argon_nm3=minutes * self._lift_nm3_per_min,
            vacuum_pa=100,
        )

    def begin(self) -> Work[None]:
        """Pump down, and kill the steel."""
        self.stir(hard=True)
        for still_to_go in reversed(range(8)):
            yield from self.wait(30)
            pressure_pa = self._lowest_pa * math.pow(_AIR_PA / self._lowest_pa, still_to_go / 8)
            self.panel.write(vacuum_pa=pressure_pa)
        self.steel.deoxidise(self.heat.dice("dissolved oxygen"))

    def stir(self, hard: bool) -> None:
        """The lift gas runs at one rate throughout."""
        self._switch(0.0)

    def warm(self, amount: float) -> Work[None]:
        seconds = math.ceil(amount / self._BURN_KG_PER_S)
        self.heat.aluminium_kg += amount
        self._switch(amount / seconds)
        yield from self.wait(seconds)
        self._switch(0.0)

    def _switch(self, aluminium_kg_per_s: float) -> None:
        self.exposure = Exposure(aluminium_kg_per_s=aluminium_kg_per_s, vessel=self._vessel)
        self.panel.run(
            treatment_min=1 / 60,
            argon_min=1 / 60,
            argon_nm3=self._lift_nm3_per_min / 60,
            aluminium_kg=aluminium_kg_per_s,
            oxygen_nm3=aluminium_kg_per_s * self._OXYGEN_NM3_PER_KG,
        )
