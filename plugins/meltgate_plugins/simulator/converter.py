"""The converter's bath: oxygen shared among the elements, and the heat that they give."""

import math
from typing import NamedTuple

from meltgate_plugins.simulator.heats import Heat

CAMPAIGN_HEATS = 3000
_NM3_PER_KMOL = 22.4
_METAL_MJ_PER_KG_K, _SLAG_MJ_PER_KG_K = 0.82e-3, 1.25e-3
_SCRAP_MJ_PER_KG, _LIME_MJ_PER_KG, _ORE_MJ_PER_KG = 1.38, 1.9, 4.0
_ORE_KMOL_O2_PER_KG = 0.008
_LOWEST_CARBON_PCT = 0.015


class _Oxidation(NamedTuple):
    """Per kmol of oxygen: the element burnt, and the heat left once the gas is warmed."""

    kg: float
    mj: float


_CARBON, _IRON = _Oxidation(24, 228), _Oxidation(111.7, 430)
_SILICON, _MANGANESE = _Oxidation(28.1, 830), _Oxidation(109.9, 760)
_PHOSPHORUS = _Oxidation(24.8, 720)
_POST_COMBUSTION_MJ = 566


class HotMetal(NamedTuple):
    kg: float
    temperature_c: float
    c_pct: float
    si_pct: float
    mn_pct: float
    p_pct: float


class Bath(NamedTuple):
    """The truth about a converter at an instant. With no heat in it, the numbers are 0."""

    heat: str = ""
    blowing: bool = False
    blow_s: float = 0.0
    oxygen_nm3: float = 0.0
    temperature_c: float = 0.0
    carbon_pct: float = 0.0
    decarburisation_pct_per_min: float = 0.0
    offgas_co_pct: float = 0.0
    offgas_co2_pct: float = 0.0


class Melt:
    """What is in the converter. It differs from the weighed and analysed charge by hidden luck."""

    def __init__(self, heat: Heat, metal: HotMetal, lining_age: int, idle_min: float) -> None:
        dice = heat.dice("melt")
        self.metal_kg = metal.kg * dice.gauss(1, 0.002)
        self.temperature_c = metal.temperature_c + dice.gauss(0, 5)
        self.decarburisation_pct_per_min = self.co_pct = self.co2_pct = 0.0
        per_pct = self.metal_kg / 100
        self._carbon_kg = per_pct * (metal.c_pct + dice.gauss(0, 0.035))
        self._silicon_kg = per_pct * metal.si_pct * dice.gauss(1, 0.04)
        self._manganese_kg = per_pct * metal.mn_pct * 0.6
        self._phosphorus_kg = per_pct * metal.p_pct * 0.88
        self._scrap_kg = self._charged_kg = self._lime_kg = self._ore_kg = self._slag_kg = 0.0
        self._blown_s = 0.0
        wear = lining_age / CAMPAIGN_HEATS
        self._scrap_chill = dice.gauss(1, 0.02) + 0.02 * heat.drift("scrap")
        self._melting_per_s = 0.0062 * dice.lognormvariate(0, 0.15)
        self._post_combustion = dice.gauss(0.11, 0.008) + 0.012 * heat.drift("lance")
        self._oxygen_yield = dice.gauss(0.96, 0.005) + 0.005 * heat.drift("oxygen meter")
        # A worn vessel is wider and its bottom plugs are blocked, so it stirs less.
        self._critical_pct = (0.29 + 0.06 * wear) * dice.lognormvariate(0, 0.08)
        self._surplus_to_iron = dice.gauss(0.6, 0.05) + 0.04 * heat.drift("slag")
        self._loss_mw = (5 + 1.5 * wear) * dice.gauss(1, 0.08)
        self._lining_mj = 5000 * (1 - math.exp(-idle_min / 50))
        self._heat_yield = heat.upset.converter_heat
        self._surge_s, self._surge_turn = dice.uniform(70, 160), dice.random()

    @property
    def carbon_pct(self) -> float:
        return 100 * self._carbon_kg / self.metal_kg

    def charge(self, scrap_kg: float) -> None:
        self._scrap_kg = self._charged_kg = scrap_kg

    def add(self, lime_kg: float = 0.0, ore_kg: float = 0.0) -> None:
        self._lime_kg += lime_kg
        self._ore_kg += ore_kg

    def advance(self, seconds: float, oxygen_nm3_per_s: float) -> None:
        gained_mj = -self._loss_mw * seconds * ((self.temperature_c + 273) / 1873) ** 4
        if oxygen_nm3_per_s:
            oxygen_kmol = oxygen_nm3_per_s * seconds * self._oxygen_yield / _NM3_PER_KMOL
            gained_mj += self._blow(seconds, oxygen_kmol)
        else:
            self.decarburisation_pct_per_min = self.co_pct = self.co2_pct = 0.0
        capacity = self.metal_kg * _METAL_MJ_PER_KG_K + self._slag_kg * _SLAG_MJ_PER_KG_K
        self.temperature_c += gained_mj / capacity

    def _blow(self, seconds: float, oxygen_kmol: float) -> float:
        self._blown_s += seconds
        lime_kg, ore_kg = self._lime_kg * seconds / 200, self._ore_kg * seconds / 40
        lining_mj = self._lining_mj * seconds / 300
        self._lime_kg -= lime_kg
        self._ore_kg -= ore_kg
        self._lining_mj -= lining_mj
        self._slag_kg += lime_kg
        self.metal_kg += 0.65 * ore_kg
        chill_mj = lime_kg * _LIME_MJ_PER_KG + ore_kg * _ORE_MJ_PER_KG + lining_mj
        burnt_mj = self._burn(seconds, oxygen_kmol + ore_kg * _ORE_KMOL_O2_PER_KG)
        return burnt_mj * self._heat_yield - chill_mj - self._melt_scrap(seconds)

    def _melt_scrap(self, seconds: float) -> float:
        """Scrap melts from its surface, and faster the hotter the bath."""
        if not self._scrap_kg:
            return 0.0
        surface_kg = self._charged_kg * math.pow(self._scrap_kg / self._charged_kg, 2 / 3)
        drive = max(0.0, self.temperature_c - 1270) / 200
        melted_kg = min(self._scrap_kg, self._melting_per_s * surface_kg * drive * seconds)
        self._scrap_kg -= melted_kg
        self.metal_kg += melted_kg
        self._carbon_kg += 0.0015 * melted_kg
        to_bath_mj = _SCRAP_MJ_PER_KG + _METAL_MJ_PER_KG_K * (self.temperature_c - 1600)
        return melted_kg * to_bath_mj * self._scrap_chill

    def _burn(self, seconds: float, oxygen_kmol: float) -> float:
        """Silicon burns first, then carbon until it runs short; iron takes what is left."""
        silicon_kg = self._silicon_kg
        silicon = 0.6 * oxygen_kmol * silicon_kg / (silicon_kg + 400)
        manganese = self._manganese_kg * seconds / 250 / _MANGANESE.kg
        phosphorus = self._phosphorus_kg * seconds / 300 / _PHOSPHORUS.kg
        free = oxygen_kmol - silicon - manganese - phosphorus
        supply = math.tanh(max(0.0, self.carbon_pct - _LOWEST_CARBON_PCT) / self._critical_pct)
        surge = 0.98 + 0.02 * math.sin(
            math.tau * (self._blown_s / self._surge_s + self._surge_turn)
        )
        to_gas = free * supply * surge * (1 - math.exp(-self._blown_s / 45))
        # Oxygen that finds little carbon burns more of the CO that there is.
        co2_share = self._post_combustion + 0.25 * (1 - to_gas / oxygen_kmol) ** 2
        carbon = to_gas / (1 + co2_share)
        iron = (free - to_gas) * self._surplus_to_iron

        self._carbon_kg -= carbon * _CARBON.kg
        self._silicon_kg -= silicon * _SILICON.kg
        self._manganese_kg -= manganese * _MANGANESE.kg
        self._phosphorus_kg -= phosphorus * _PHOSPHORUS.kg
        slagged_kg = silicon * _SILICON.kg + manganese * _MANGANESE.kg + iron * _IRON.kg
        self.metal_kg -= slagged_kg + carbon * _CARBON.kg
        self._slag_kg += 1.4 * slagged_kg
        self.decarburisation_pct_per_min = 6000 * carbon * _CARBON.kg / self.metal_kg / seconds
        self._draw_offgas(2 * carbon / seconds, co2_share)
        return (
            carbon * (_CARBON.mj + 0.35 * co2_share * _POST_COMBUSTION_MJ)
            + silicon * _SILICON.mj
            + manganese * _MANGANESE.mj
            + phosphorus * _PHOSPHORUS.mj
            + iron * _IRON.mj
        )

    def _draw_offgas(self, gas_kmol_per_s: float, co2_share: float) -> None:
        """The hood draws in air, the more so the less gas there is, and the air burns CO."""
        air = max(0.2, 0.7 - 0.55 * gas_kmol_per_s)
        co = gas_kmol_per_s * (1 - co2_share)
        burnt = co * math.tanh(0.42 * air / co) if co else 0.0
        whole = gas_kmol_per_s + air - burnt / 2
        self.co_pct = 100 * (co - burnt) / whole
        self.co2_pct = 100 * (gas_kmol_per_s - co + burnt) / whole
