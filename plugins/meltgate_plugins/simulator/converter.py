"""The converter's bath: oxygen shared among the elements, and the heat that they give."""

import math
from typing import NamedTuple

from meltgate_plugins.simulator.design import Design
from meltgate_plugins.simulator.heats import Heat

CAMPAIGN_HEATS = 3000
_NM3_PER_KMOL = 22.4
_METAL_MJ_PER_KG_K, _SLAG_MJ_PER_KG_K = 0.82e-3, 1.25e-3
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


class Luck(NamedTuple):
    """How a heat differs from its records and from the plant's usual: by factors, or by a unit."""

    metal_mass: float = 1.0
    metal_k: float = 0.0
    carbon_pct: float = 0.0
    silicon: float = 1.0
    scrap_chill: float = 1.0
    flux_chill: float = 1.0
    melting: float = 1.0
    post_combustion: float = 1.0
    oxygen_yield: float = 1.0
    critical_carbon: float = 1.0
    iron_burnt: float = 1.0
    loss: float = 1.0
    heat_yield: float = 1.0
    hood_air: float = 1.0
    surge_s: float = 115.0
    surge_turn: float = 0.0


def draw_luck(heat: Heat) -> Luck:
    dice, scatter = heat.dice("melt"), heat.design.charge_scatter
    return Luck(
        metal_mass=dice.gauss(1, 0.003 * scatter),
        metal_k=dice.gauss(0, 7 * scatter),
        carbon_pct=dice.gauss(0, 0.045 * scatter),
        silicon=dice.gauss(1, 0.06 * scatter),
        scrap_chill=dice.gauss(1, 0.025 * scatter) + 0.015 * heat.drift("scrap"),
        flux_chill=dice.gauss(1, 0.04 * scatter),
        melting=dice.lognormvariate(0, 0.15),
        post_combustion=dice.gauss(1, 0.075 * scatter) + 0.07 * heat.drift("lance"),
        oxygen_yield=dice.gauss(1, 0.006 * scatter) + 0.005 * heat.drift("oxygen meter"),
        critical_carbon=dice.lognormvariate(0, 0.12),
        iron_burnt=dice.gauss(1, 0.1) + 0.07 * heat.drift("slag"),
        loss=dice.gauss(1, 0.1),
        heat_yield=heat.upset.converter_heat,
        hood_air=dice.lognormvariate(0, 0.1),
        surge_s=dice.uniform(70, 160),
        surge_turn=dice.random(),
    )


class Melt:
    """What is in the converter. It differs from the weighed and analysed charge by hidden luck."""

    def __init__(
        self, design: Design, luck: Luck, metal: HotMetal, lining_age: int, idle_min: float
    ) -> None:
        self.metal_kg = metal.kg * luck.metal_mass
        self.temperature_c = metal.temperature_c + luck.metal_k
        self.decarburisation_pct_per_min = self.co_pct = self.co2_pct = 0.0
        per_pct = self.metal_kg / 100
        self._carbon_kg = per_pct * (metal.c_pct + luck.carbon_pct)
        self._silicon_kg = per_pct * metal.si_pct * luck.silicon
        self._manganese_kg = per_pct * metal.mn_pct * 0.6
        self._phosphorus_kg = per_pct * metal.p_pct * 0.88
        self._scrap_kg = self._charged_kg = self._lime_kg = self._ore_kg = self._slag_kg = 0.0
        self._blown_s = 0.0
        wear = lining_age / CAMPAIGN_HEATS
        self._scrap_mj_per_kg = design.scrap_mj_per_kg * luck.scrap_chill
        self._lime_mj_per_kg = design.lime_mj_per_kg * luck.flux_chill
        self._ore_mj_per_kg = design.ore_mj_per_kg * luck.flux_chill
        self._melting_per_s = 0.0062 * luck.melting
        self._post_combustion = design.post_combustion * luck.post_combustion
        self._oxygen_yield = design.oxygen_yield * luck.oxygen_yield
        # A worn vessel is wider and its bottom plugs are blocked, so it stirs less.
        self._critical_pct = design.critical_carbon_pct * (1 + 0.2 * wear) * luck.critical_carbon
        self._surplus_to_iron = 0.6 * luck.iron_burnt
        self._loss_mw = design.converter_loss_mw * (1 + 0.3 * wear) * luck.loss
        self._lining_mj = 5000 * (1 - math.exp(-idle_min / 50))
        self._heat_yield, self._hood_air = luck.heat_yield, luck.hood_air
        self._surge_s, self._surge_turn = luck.surge_s, luck.surge_turn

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
            gained_mj += self._rest(seconds)
            self.decarburisation_pct_per_min = self.co_pct = self.co2_pct = 0.0
        capacity = self.metal_kg * _METAL_MJ_PER_KG_K + self._slag_kg * _SLAG_MJ_PER_KG_K
        self.temperature_c += gained_mj / capacity

    def _blow(self, seconds: float, oxygen_kmol: float) -> float:
        self._blown_s += seconds
        lime_kg, lining_mj = self._lime_kg * seconds / 200, self._lining_mj * seconds / 300
        self._lime_kg -= lime_kg
        self._lining_mj -= lining_mj
        self._slag_kg += lime_kg
        chill_mj = lime_kg * self._lime_mj_per_kg + lining_mj
        return self._react(seconds, oxygen_kmol) - chill_mj - self._melt_scrap(seconds)

    def _rest(self, seconds: float) -> float:
        """With the lance out, only ore that lies on a blown bath still reacts."""
        return self._react(seconds, 0.0) if self._blown_s and self._ore_kg > 1 else 0.0

    def _react(self, seconds: float, lance_kmol: float) -> float:
        """Ore takes heat as it dissolves, and its oxygen burns like the lance's."""
        ore_kg = self._ore_kg * (1 - math.exp(-seconds / 40))
        self._ore_kg -= ore_kg
        self.metal_kg += 0.65 * ore_kg
        burnt_mj = self._burn(seconds, lance_kmol + ore_kg * _ORE_KMOL_O2_PER_KG)
        return burnt_mj * self._heat_yield - ore_kg * self._ore_mj_per_kg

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
        return melted_kg * (
            self._scrap_mj_per_kg + _METAL_MJ_PER_KG_K * (self.temperature_c - 1600)
        )

    def _burn(self, seconds: float, oxygen_kmol: float) -> float:
        """Silicon burns first, then carbon until it runs short; iron takes what is left."""
        silicon_kg = self._silicon_kg
        silicon = 0.6 * oxygen_kmol * silicon_kg / (silicon_kg + 400)
        manganese = min(self._manganese_kg * seconds / 250 / _MANGANESE.kg, 0.2 * oxygen_kmol)
        phosphorus = min(self._phosphorus_kg * seconds / 300 / _PHOSPHORUS.kg, 0.2 * oxygen_kmol)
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
        air = self._hood_air * max(0.2, 0.7 - 0.55 * gas_kmol_per_s)
        co = gas_kmol_per_s * (1 - co2_share)
        burnt = co * math.tanh(0.42 * air / co) if co else 0.0
        whole = gas_kmol_per_s + air - burnt / 2
        self.co_pct = 100 * (co - burnt) / whole
        self.co2_pct = 100 * (gas_kmol_per_s - co + burnt) / whole
