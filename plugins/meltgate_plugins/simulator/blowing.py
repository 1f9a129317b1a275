"""The converter's operator: charges by a linear rule, trims after the sublance, and taps."""

import math

from meltgate.api import Phase
from meltgate_plugins.simulator.converter import Bath, HotMetal, Melt
from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.ladle import Exposure, Ladle, Steel
from meltgate_plugins.simulator.timeline import PAUSE_S, Trace, Work, slices
from meltgate_plugins.simulator.visit import Dispatch, Visit, within

_CHARGING_S, _TO_TAPPING_S, _STAY_S = 240.0, 22 * 60.0, 29 * 60.0
_SHARE_ABORTED, _SHARE_SUBLANCE = 0.005, 0.92
_SCRAP_K_PER_KG, _ORE_K_PER_KG = 0.0075, 0.024
_USUAL_ORE_KG, _MOST_ORE_KG, _MOST_SCRAP_KG = 1200.0, 5000.0, 55_000.0
_END_BLOW_K_PER_NM3 = 0.056
_SUBLANCE_AHEAD_NM3 = 1750.0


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


def _oxygen_to_carbon_nm3(from_pct: float, to_pct: float) -> float:
    """The operator's end-blow curve: steady at first, then ever more oxygen for each point."""
    high, low = (math.sinh(max(pct - 0.015, 0.005) / 0.32) for pct in (from_pct, to_pct))
    return 740 * math.log(high / low)


class ConverterVisit(Visit):
    probe_noise_k = 3.5

    def __init__(
        self, dispatch: Dispatch, heat: Heat, ladle: Ladle, lining_age: int, idle_min: float
    ) -> None:
        super().__init__(dispatch, heat, 0, ladle.number, _STAY_S)
        self.steel: Steel | None = None
        self._ladle_in_use, self._lining_age, self._idle_min = ladle, lining_age, idle_min
        self._metal = _hot_metal(heat)
        self._melt = Melt(heat, self._metal, lining_age, idle_min)
        self._trace = Trace(self.timeline, *self._truth())
        self._analyser = heat.dice("off-gas")
        dice = heat.dice("blow")
        self._lance_nm3_per_s = dice.uniform(640, 700) / 60
        self._flow_nm3_per_s = 0.0
        self._lime_kg = round((2500 + 12_000 * self._metal.si_pct) * dice.gauss(1, 0.06), -1)
        self._misjudged_k = dice.gauss(0, 7)
        self._aborted_at = dice.uniform(0.2, 0.7) if dice.random() < _SHARE_ABORTED else None
        self._sublance = dice.random() < _SHARE_SUBLANCE
        self._lab_s, self._tapping_s = dice.uniform(180, 660), dice.uniform(270, 420)
        self._preheat_share = dice.uniform(0.2, 0.6) if dice.random() < 0.7 else 0.0

    @property
    def temperature_c(self) -> float:
        return self._melt.temperature_c

    @property
    def bath(self) -> Bath:
        blown = (self.panel.total("blow_s"), self.panel.total("oxygen_nm3"))
        return Bath(self.heat.id, self._flow_nm3_per_s > 0, *blown, *self._trace.present())

    def wait(self, seconds: float) -> Work[None]:
        if self.steel:
            yield from self.steel.spend(seconds, Exposure())
            return
        melt, flow, noise = self._melt, self._flow_nm3_per_s, self._analyser.gauss
        for step_s in slices(seconds, 4 if flow else 30):
            if flow:
                self.panel.write(
                    offgas_co_pct=round(melt.co_pct * noise(1, 0.02), 1),
                    offgas_co2_pct=round(melt.co2_pct * noise(1, 0.02), 1),
                )
            melt.advance(step_s, flow)
            self._trace.reach(step_s, *self._truth())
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
            if self._sublance:
                yield from self._blow_to(oxygen_nm3 - _SUBLANCE_AHEAD_NM3)
                oxygen_nm3 = yield from self._trim()
            yield from self._blow_to(oxygen_nm3)
            yield from self._turn_down()
            yield from self._tap()
        yield from self.book_out()

    def _truth(self) -> tuple[float, ...]:
        melt = self._melt
        gas = (melt.decarburisation_pct_per_min, melt.co_pct, melt.co2_pct)
        return (melt.temperature_c, melt.carbon_pct, *gas)

    def _surplus_k(self, scrap_kg: float, ore_kg: float) -> float:
        """How far above the target the charge rule expects the blow to end."""
        metal = self._metal
        end_c = (
            1678
            + 0.0016 * (metal.kg - 178_000)
            + 0.75 * (metal.temperature_c - 1360)
            + 85 * (metal.c_pct - 4.45)
            + 140 * (metal.si_pct - 0.48)
            - 35 * math.log(self.heat.grade.aim_carbon_pct / 0.06)
            - 0.2 * (min(self._idle_min, 80) - 20)
            - _SCRAP_K_PER_KG * (scrap_kg - 38_000)
            - _ORE_K_PER_KG * (ore_kg - _USUAL_ORE_KG)
        )
        return end_c + self._misjudged_k - self.target_c

    def _usual_scrap_kg(self) -> float:
        return within(self._surplus_k(0, _USUAL_ORE_KG) / _SCRAP_K_PER_KG, _MOST_SCRAP_KG)

    def _plan(self, scrap_kg: float, ore_kg: float) -> float:
        metal, grade = self._metal, self.heat.grade
        burning_nm3 = metal.kg / 100 * (1120 * metal.c_pct + 900 * metal.si_pct) / 1000
        finishing_nm3 = _oxygen_to_carbon_nm3(0.4, grade.aim_carbon_pct)
        oxygen_nm3 = round(burning_nm3 + finishing_nm3 - 0.18 * ore_kg - 500, -1)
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
        self._plan(self._usual_scrap_kg(), _USUAL_ORE_KG)

        order = yield from self.ask("charge")
        wanted_kg = self._usual_scrap_kg() if order.scrap_kg is None else order.scrap_kg
        grabbed_kg = wanted_kg + self.heat.dice("scrap yard").gauss(0, 700)
        scrap_kg = round(within(grabbed_kg, _MOST_SCRAP_KG), -2)
        self._melt.charge(scrap_kg)
        panel.write(scrap_kg=scrap_kg)
        self._plan(scrap_kg, _USUAL_ORE_KG)
        yield from self.wait(_CHARGING_S - 2 * PAUSE_S)

        order = yield from self.ask("entry")
        ore_kg = self._add_ore(order.coolant_kg, self._surplus_k(scrap_kg, 0))
        self._melt.add(lime_kg=self._lime_kg)
        panel.add(lime_kg=self._lime_kg)
        return self._plan(scrap_kg, ore_kg)

    def _add_ore(self, ordered_kg: float | None, surplus_k: float) -> float:
        wanted_kg = surplus_k / _ORE_K_PER_KG if ordered_kg is None else ordered_kg
        ore_kg = round(within(wanted_kg, _MOST_ORE_KG), -2)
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
        self.panel.write(offgas_co_pct=0.0, offgas_co2_pct=0.0)

    def _blow_to(self, oxygen_nm3: float) -> Work[None]:
        # Whole seconds, so that rounding in the meter can't change how the blow is sliced.
        seconds = round((oxygen_nm3 - self.panel.total("oxygen_nm3")) / self._flow_nm3_per_s)
        yield from self.wait(max(seconds, PAUSE_S))

    def _trim(self) -> Work[float]:
        """Measure with the sublance, cool if need be, and return the oxygen at which to stop."""
        dice = self.heat.dice("sublance")
        measured_c = yield from self.dip("probe_temperature_c")
        carbon_pct = round(self._melt.carbon_pct * dice.gauss(1, 0.05), 3)
        self.panel.write(probe_carbon_pct=carbon_pct)
        blown_nm3 = self.panel.total("oxygen_nm3")
        order = yield from self.ask("trim")
        more_nm3 = _oxygen_to_carbon_nm3(carbon_pct, self.heat.grade.aim_carbon_pct)
        surplus_k = measured_c + _END_BLOW_K_PER_NM3 * more_nm3 - self.target_c + dice.gauss(0, 6)
        self._add_ore(order.coolant_kg, surplus_k - 5)
        warming_nm3 = within((-surplus_k - 5) / _END_BLOW_K_PER_NM3, 500)
        return blown_nm3 + more_nm3 + warming_nm3 + dice.gauss(0, 90)

    def _turn_down(self) -> Work[None]:
        """Stop, measure, and blow once more if the bath is cold or its carbon is high."""
        for occasion in ("first", "reblown"):
            self._close_lance()
            yield from self.finish()
            dice, carbon_pct = self.heat.dice(f"sample {occasion}"), self._melt.carbon_pct
            if occasion == "first":
                self.note_end(carbon_pct)
            measured_c = yield from self.dip("end_temperature_c", occasion)
            self.timeline.start(
                self._analyse(carbon_pct * dice.gauss(1, 0.03) + dice.gauss(0, 1e-3))
            )
            yield from self.wait(3 * PAUSE_S)
            # The laboratory is too slow to wait for: the probe's oxygen cell gives a rough carbon.
            rough_pct, aim_pct = carbon_pct * dice.gauss(1, 0.1), self.heat.grade.aim_carbon_pct
            cold_k = self.target_c - measured_c
            if occasion == "reblown" or (cold_k < 18 and rough_pct < aim_pct + 0.035):
                return
            more_nm3 = max(cold_k / _END_BLOW_K_PER_NM3, _oxygen_to_carbon_nm3(rough_pct, aim_pct))
            self._open_lance()
            yield from self._blow_to(self.panel.total("oxygen_nm3") + within(more_nm3, 900))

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
