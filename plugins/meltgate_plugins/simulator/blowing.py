"""The converter's operator: charges by the recipe, trims after the sublance, and taps."""

from meltgate.api import Phase
from meltgate_plugins.simulator.analyser import Analyser
from meltgate_plugins.simulator.converter import Bath, HotMetal, Melt, draw_luck
from meltgate_plugins.simulator.dispatch import Dispatch
from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.ladle import Exposure, Ladle, Steel
from meltgate_plugins.simulator.recipe import (
    ORE_K_PER_KG,
    ORE_NM3_PER_KG,
    SCRAP_K_PER_KG,
    USUAL_ORE_KG,
    lime_kg,
    recipe_of,
)
from meltgate_plugins.simulator.stay import StationStay, within
from meltgate_plugins.simulator.timeline import PAUSE_S, Trace, Work, slices

_CHARGING_S, _TO_TAPPING_S, _STAY_S = 240.0, 22 * 60.0, 29 * 60.0
_SECOND_BLOW_S, _COOLING_S = 100.0, 120.0
_SHARE_ABORTED, _SHARE_SUBLANCE = 0.005, 0.92
_MOST_ORE_KG, _MOST_SCRAP_KG = 5000.0, 55_000.0
_MOST_BLOW_NM3, _MOST_LATE_NM3 = 15_000.0, 3000.0
_SUBLANCE_TRUST = 0.6
"""The share of a surprise from the sublance that operators act on. They know that it scatters."""
_TOO_COLD_K, _TOO_HOT_K, _TOO_MUCH_CARBON_PCT = 18.0, 25.0, 0.025
"""How far from its aims a heat may end and still be tapped as it is."""


def _hot_metal(heat: Heat) -> HotMetal:
    dice = heat.dice("hot metal")
    furnace = heat.drift("blast furnace")
    silicon_pct = 0.48 * dice.lognormvariate(0.15 * furnace, 0.2)
    return HotMetal(
        kg=round(dice.gauss(178_000, 3500), -2),
        temperature_c=round(dice.gauss(1340 + 40 * silicon_pct, 18)),
        c_pct=round(dice.gauss(4.45, 0.09), 2),
        si_pct=round(silicon_pct, 2),
        mn_pct=round(dice.uniform(0.25, 0.45), 2),
        p_pct=round(dice.uniform(0.06, 0.11), 3),
    )


class ConverterStay(StationStay):
    def __init__(
        self,
        dispatch: Dispatch,
        heat: Heat,
        ladle: Ladle,
        lining_age: int,
        idle_min: float,
        sublance: bool,
    ) -> None:
        super().__init__(dispatch, heat, 0, ladle.number, _STAY_S)
        self.steel: Steel | None = None
        self._ladle_in_use, self._lining_age, self._idle_min = ladle, lining_age, idle_min
        self._metal = _hot_metal(heat)
        self._recipe = recipe_of(heat.design)
        self._melt = Melt(heat.design, draw_luck(heat), self._metal, lining_age, idle_min)
        self._trace = Trace(self.timeline, *self._truth())
        self._analyser = Analyser(heat)
        dice = heat.dice("blow")
        self._lance_nm3_per_s = heat.design.lance_nm3_per_min * dice.uniform(0.96, 1.04) / 60
        self._flow_nm3_per_s = 0.0
        self._lime_kg = round(lime_kg(self._metal) * dice.gauss(1, 0.06), -1)
        self._misjudged_k = dice.gauss(0, 5)
        self._aborted_at = dice.uniform(0.2, 0.7) if dice.random() < _SHARE_ABORTED else None
        self._sublance = dice.random() < _SHARE_SUBLANCE and sublance
        self._lab_s, self._tapping_s = dice.uniform(180, 660), dice.uniform(270, 420)
        self._preheat_share = dice.uniform(0.2, 0.6) if dice.random() < 0.7 else 0.0

    @property
    def temperature_c(self) -> float:
        return self._melt.temperature_c

    @property
    def bath(self) -> Bath:
        blown = (self.panel.total("blow_s"), self.panel.total("oxygen_nm3"))
        return Bath(self.heat.id, self._flow_nm3_per_s > 0, *blown, *self._trace.present())

    def scatter_k(self, signal: str) -> float:
        design, in_blow = self.heat.design, signal == "probe_temperature_c"
        return design.sublance_scatter_k if in_blow else design.converter_probe_scatter_k

    def wait(self, seconds: float) -> Work[None]:
        if self.steel:
            yield from self.steel.spend(seconds, Exposure())
            return
        melt, flow, analyser = self._melt, self._flow_nm3_per_s, self._analyser
        for step_s in slices(seconds, 6 if flow else 30):
            melt.advance(step_s, flow)
            self._trace.reach(step_s, *self._truth())
            if flow:
                co_pct, co2_pct = analyser.read_pct()
                self.panel.write(offgas_co_pct=co_pct, offgas_co2_pct=co2_pct)
                analyser.draw(step_s, melt.co_pct, melt.co2_pct)
            yield step_s

    def work(self) -> Work[None]:
        """Afterwards `steel` is the tapped heat, or None if the blow was aborted."""
        oxygen_nm3 = yield from self._charge()
        self._open_lance()
        if self._aborted_at:
            yield from self._blow_to(self._aborted_at * oxygen_nm3)
            self._close_lance()
            self.panel.enter(Phase.ABORTED)
        else:
            yield from self._blow_to(oxygen_nm3 - _SECOND_BLOW_S * self._lance_nm3_per_s)
            oxygen_nm3 = yield from self._trim(oxygen_nm3)
            yield from self._blow_to(oxygen_nm3, least_s=0)
            yield from self._turn_down()
            yield from self._tap()
        yield from self.book_out()

    def _truth(self) -> tuple[float, ...]:
        melt = self._melt
        rate = melt.decarburisation_pct_per_min
        return melt.temperature_c, melt.carbon_pct, rate, melt.co_pct, melt.co2_pct

    def _surplus_k(self, scrap_kg: float, ore_kg: float) -> float:
        """How far above the target the operator expects the blow to end."""
        aim_pct = self.heat.grade.aim_carbon_pct
        end_c = self._recipe.end_c(self._metal, scrap_kg, ore_kg, aim_pct, self._idle_min)
        return end_c + self._misjudged_k - self.target_c

    def _usual_scrap_kg(self) -> float:
        return within(self._surplus_k(0, USUAL_ORE_KG) / SCRAP_K_PER_KG, _MOST_SCRAP_KG)

    def _plan(self, scrap_kg: float, ore_kg: float, ordered_nm3: float | None = None) -> float:
        metal, grade = self._metal, self.heat.grade
        if ordered_nm3 is None:
            oxygen_nm3 = round(self._recipe.oxygen_nm3(metal, ore_kg, grade.aim_carbon_pct), -1)
        else:
            oxygen_nm3 = within(ordered_nm3, _MOST_BLOW_NM3)
        steel_t = (0.918 * metal.kg + scrap_kg) / 1000
        self.panel.plan(
            oxygen_nm3=oxygen_nm3,
            blow_s=oxygen_nm3 / self._lance_nm3_per_s,
            lime_kg=self._lime_kg,
            coolant_kg=ore_kg,
            alloy_kg=0.75 * grade.alloy_kg_per_t * steel_t,
            steel_t=steel_t,
        )
        return oxygen_nm3

    def _charge(self) -> Work[float]:
        panel = self.panel
        self.book_in(Phase.CHARGING)
        panel.write(**{f"hot_metal_{name}": value for name, value in self._metal._asdict().items()})
        panel.write(lining_age_heats=self._lining_age, vessel_idle_min=round(self._idle_min))
        panel.write(aim_carbon_pct=self.heat.grade.aim_carbon_pct)
        self._describe_ladle(self.timeline.now + _TO_TAPPING_S)
        self._plan(self._usual_scrap_kg(), USUAL_ORE_KG)

        order = yield from self.ask("charge")
        wanted_kg = self._usual_scrap_kg() if order.scrap_kg is None else order.scrap_kg
        grabbed_kg = wanted_kg + self.heat.dice("scrap yard").gauss(0, 700)
        scrap_kg = round(within(grabbed_kg, _MOST_SCRAP_KG), -2)
        self._melt.charge(scrap_kg)
        panel.write(scrap_kg=scrap_kg)
        self._plan(scrap_kg, USUAL_ORE_KG)
        yield from self.wait(_CHARGING_S - 2 * PAUSE_S)

        order = yield from self.ask("entry")
        ore_kg = self._add_ore(order.coolant_kg, self._surplus_k(scrap_kg, 0) / ORE_K_PER_KG)
        self._melt.add(lime_kg=self._lime_kg)
        panel.add(lime_kg=self._lime_kg)
        return self._plan(scrap_kg, ore_kg, order.oxygen_nm3)

    def _add_ore(self, ordered_kg: float | None, by_rule_kg: float) -> float:
        ore_kg = round(within(by_rule_kg if ordered_kg is None else ordered_kg, _MOST_ORE_KG), -2)
        self._melt.add(ore_kg=ore_kg)
        self.panel.add(coolant_kg=ore_kg)
        return ore_kg

    def _open_lance(self) -> None:
        self._flow_nm3_per_s = self._lance_nm3_per_s
        self.panel.enter(Phase.BLOWING)
        self.panel.run(oxygen_nm3=self._flow_nm3_per_s, blow_s=1.0)

    def _close_lance(self) -> None:
        self._flow_nm3_per_s = 0.0
        self.panel.run()
        self._analyser.flush()
        self.panel.write(offgas_co_pct=0.0, offgas_co2_pct=0.0)

    def _blow_to(self, oxygen_nm3: float, least_s: float = PAUSE_S) -> Work[None]:
        # Whole seconds, so that rounding in the meter can't change how the blow is sliced.
        seconds = round((oxygen_nm3 - self.panel.total("oxygen_nm3")) / self._flow_nm3_per_s)
        yield from self.wait(max(seconds, least_s))

    def _trim(self, planned_nm3: float) -> Work[float]:
        """Correct the blow, by the sublance if there is one. Return the oxygen at which to stop."""
        stop_nm3, surplus_k = planned_nm3, 0.0
        if self._sublance:
            stop_nm3, surplus_k = yield from self._judge_by_sublance(planned_nm3)
        target_c = self.target_c
        order = yield from self.ask("trim")
        surplus_k += target_c - self.target_c
        ore_kg = self._add_ore(order.coolant_kg, (surplus_k - 5) / ORE_K_PER_KG)
        blown_nm3 = self.panel.total("oxygen_nm3")
        if order.oxygen_nm3 is not None:
            return blown_nm3 + within(order.oxygen_nm3, _MOST_LATE_NM3)
        warming_nm3 = within((-surplus_k - 5) / self._recipe.late_k_per_nm3, 500)
        return stop_nm3 + warming_nm3 - ORE_NM3_PER_KG * ore_kg

    def _judge_by_sublance(self, planned_nm3: float) -> Work[tuple[float, float]]:
        """The oxygen at which the carbon should reach its aim, and the heat to spare by then."""
        dice, recipe = self.heat.dice("sublance"), self._recipe
        measured_c = yield from self.dip("probe_temperature_c")
        error = dice.lognormvariate(0, self.heat.design.sublance_carbon_scatter)
        carbon_pct = round(self._melt.carbon_pct * error, 3)
        self.panel.write(probe_carbon_pct=carbon_pct)
        blown_nm3 = self.panel.total("oxygen_nm3")
        more_nm3 = recipe.oxygen_between_nm3(carbon_pct, self.heat.grade.aim_carbon_pct)
        stop_nm3 = planned_nm3 + _SUBLANCE_TRUST * (blown_nm3 + more_nm3 - planned_nm3)
        end_c = measured_c + recipe.late_k_per_nm3 * (stop_nm3 - blown_nm3)
        surplus_k = _SUBLANCE_TRUST * (end_c - self.target_c) + dice.gauss(0, 4)
        return stop_nm3 + dice.gauss(0, 60), surplus_k

    def _turn_down(self) -> Work[None]:
        """Stop and measure. Then reblow or cool, at most once, and measure again."""
        measured_c = yield from self._stop_and_measure("first")
        order = yield from self.ask("result")
        oxygen_nm3, ore_kg = order.oxygen_nm3, order.coolant_kg
        if oxygen_nm3 is None and ore_kg is None:
            oxygen_nm3, ore_kg = self._judge_result(measured_c)
        cooled = self._add_ore(ore_kg, 0.0)
        if more_nm3 := within(oxygen_nm3 or 0.0, _MOST_LATE_NM3):
            self.heat.reblown = True
            self._open_lance()
            yield from self._blow_to(self.panel.total("oxygen_nm3") + more_nm3)
            yield from self._stop_and_measure("reblown")
        elif cooled:
            yield from self.wait(_COOLING_S)
            yield from self.dip("end_temperature_c", "cooled")
        yield from self.wait(PAUSE_S)

    def _stop_and_measure(self, occasion: str) -> Work[float]:
        self._close_lance()
        yield from self.finish()
        dice, carbon_pct = self.heat.dice(f"sample {occasion}"), self._melt.carbon_pct
        if occasion == "first":
            self.note_end(carbon_pct)
        measured_c = yield from self.dip("end_temperature_c", occasion)
        self.timeline.start(self._analyse(carbon_pct * dice.gauss(1, 0.03) + dice.gauss(0, 1e-3)))
        yield from self.wait(PAUSE_S)
        return measured_c

    def _judge_result(self, measured_c: float) -> tuple[float, float]:
        """The oxygen and the ore that the rules of thumb ask for after the final probe."""
        # The laboratory is too slow to wait for: the probe's oxygen cell gives a rough carbon.
        rough_pct = self._melt.carbon_pct * self.heat.dice("oxygen cell").gauss(1, 0.1)
        recipe, aim_pct = self._recipe, self.heat.grade.aim_carbon_pct
        cold_k = self.target_c - measured_c
        if cold_k > _TOO_COLD_K or rough_pct > aim_pct + _TOO_MUCH_CARBON_PCT:
            for_carbon_nm3 = recipe.oxygen_between_nm3(rough_pct, aim_pct)
            return within(max(cold_k / recipe.late_k_per_nm3, for_carbon_nm3), 900), 0.0
        # With no oxygen to hold back for it, ore cools about half as well.
        return 0.0, (-cold_k - 10) / (ORE_K_PER_KG / 2) if -cold_k > _TOO_HOT_K else 0.0

    def _analyse(self, carbon_pct: float) -> Work[None]:
        sampled = self.timeline.now
        yield self._lab_s
        self.panel.report("end_carbon_pct", round(carbon_pct, 3), self.heat.id, sampled)

    def _describe_ladle(self, tapped: float) -> tuple[float, float]:
        """Its minutes empty and preheated by the time of tapping. Only long waits get a burner."""
        ladle = self._ladle_in_use
        waited_min = round((tapped - ladle.emptied) / 60)
        preheat_min = round(self._preheat_share * waited_min) if waited_min > 120 else 0
        self.panel.write(
            ladle_empty_min=waited_min - preheat_min,
            ladle_preheat_min=preheat_min,
            ladle_age_heats=ladle.age_heats,
            ladle_lid=self.heat.lid,
        )
        return waited_min - preheat_min, preheat_min

    def _tap(self) -> Work[None]:
        heat, ladle = self.heat, self._ladle_in_use
        ladle.stand(*self._describe_ladle(self.timeline.now))
        heat.tap_temperature_c, heat.tap_carbon_pct = self.temperature_c, self._melt.carbon_pct
        heat.steel_t = self._melt.metal_kg / 1000
        self.steel = steel = Steel(heat, ladle, self.temperature_c, self.timeline)
        self.panel.enter(Phase.TAPPING)
        dice, pouring = heat.dice("tapping"), Exposure(tapping=True)
        yield from steel.spend(self._tapping_s / 3, pouring)
        alloy_kg = round(0.75 * heat.grade.alloy_kg_per_t * heat.steel_t * dice.gauss(1, 0.06))
        steel.add(alloy_kg=alloy_kg)
        self.panel.add(alloy_kg=alloy_kg)
        yield from steel.spend(self._tapping_s * 2 / 3, pouring)
        self.panel.write(steel_t=heat.steel_t)
