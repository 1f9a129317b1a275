"""A ladle's lining, the steel in it, and the degasser's vessel that the steel runs through."""

import math
from random import Random
from typing import NamedTuple

from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.timeline import Timeline, Trace, Work, slices

_LIFE_HEATS = 90
_STEEL_MJ_PER_T_K = 0.81
_RADIATION_MW_PER_K4 = 5.67e-14 * 9.0
"""From the 9 m² of the mouth, were it black."""
_LAYER_MJ_PER_K = (2.0, 5.0, 10.0, 16.5)
_ONWARD_MW_PER_K = (7.9e-3, 3.7e-3, 2.0e-3, 0.55e-3)
"""From each layer to the next, and from the last to the air."""
_FACE_MW_PER_K, _BURNER_MW_PER_K = 0.02, 0.004
_AIR_C, _BURNER_C = 30.0, 1250.0
_CHILL_MJ_PER_KG = {"alloy_kg": 1.65, "lime_kg": 2.0, "coolant_kg": 1.38}
_ALUMINIUM_MJ_PER_KG = 24.5


class Ladle:
    """Four layers of lining, from the hot face outwards."""

    def __init__(self, number: int, dice: Random) -> None:
        self.number, self.in_use = number, False
        self.age_heats = dice.randrange(_LIFE_HEATS)
        self.emptied = -60 * dice.uniform(30, 90)
        self.layers_c = [1480.0, 1370.0, 1150.0, 850.0]
        self._conduction = dice.gauss(1, 0.04)

    def soak(self, seconds: float, into_face_mw: float) -> None:
        layers, inflow_mw = self.layers_c, into_face_mw
        thinning = self._conduction * (1 + 0.3 * self.age_heats / _LIFE_HEATS)
        for i, beyond_c in enumerate((*layers[1:], _AIR_C)):
            outflow_mw = thinning * _ONWARD_MW_PER_K[i] * (layers[i] - beyond_c)
            layers[i] += (inflow_mw - outflow_mw) * seconds / _LAYER_MJ_PER_K[i]
            inflow_mw = outflow_mw

    def stand(self, empty_min: float, preheat_min: float) -> None:
        """Catch up on the time since the last heat: open to the air, then under the burner."""
        for seconds in slices(60 * empty_min, 90):
            self.soak(seconds, -0.7 * _RADIATION_MW_PER_K4 * (self.layers_c[0] + 273) ** 4)
        for seconds in slices(60 * preheat_min, 90):
            self.soak(seconds, _BURNER_MW_PER_K * (_BURNER_C - self.layers_c[0]))

    def release(self, time: float) -> None:
        self.emptied, self.in_use = time, False
        self.age_heats = (self.age_heats + 1) % _LIFE_HEATS


class Vessel:
    """A degasser's lining, which cools between heats and is warmed again by the steel."""

    def __init__(self, heat: Heat, idle_min: float, wear: float) -> None:
        self._wall_c = 950 + 400 * math.exp(-idle_min / 60)
        luck = heat.dice("vessel").gauss(1, 0.07) + 0.08 * heat.drift("vessel")
        self._loss = luck * (1 + 0.15 * wear) * heat.upset.vessel_loss

    def draw_mw(self, seconds: float, steel_c: float) -> float:
        into_wall_mw = 0.007 * (steel_c - self._wall_c)
        self._wall_c += (into_wall_mw - 0.5) * seconds / 4.5
        return self._loss * (into_wall_mw + 1.2)


class Exposure(NamedTuple):
    """What is being done to the steel."""

    argon_nm3_per_min: float = 0.0
    arc_mw: float = 0.0
    aluminium_kg_per_s: float = 0.0
    vessel: Vessel | None = None
    tapping: bool = False
    travelling: bool = False


class Steel:
    """A heat in its ladle. Additions and the arc reach the bulk only after a while."""

    def __init__(self, heat: Heat, ladle: Ladle, temperature_c: float, timeline: Timeline) -> None:
        dice = heat.dice("steel")
        self.ladle, self.temperature_c = ladle, temperature_c
        self.trace = Trace(timeline, temperature_c)
        self._mj_per_k = heat.steel_t * _STEEL_MJ_PER_T_K
        self._lid = 0.45 if heat.lid else 1.0
        self._slag_kg = 1500 * dice.lognormvariate(0, 0.25)
        self._stream_mw = 8 * dice.lognormvariate(0, 0.12)
        self._plug = dice.lognormvariate(0, 0.15) * (1 + 0.12 * heat.drift("plugs"))
        self._arc = (dice.gauss(1, 0.035) + 0.05 * heat.drift("arc")) * heat.upset.arc_efficiency
        self._chill = dice.gauss(1, 0.06)
        self._aluminium_yield = dice.gauss(1, 0.06)
        self._unmixed_mj = 0.0

    def add(self, **amounts_kg: float) -> None:
        for material, kg in amounts_kg.items():
            self._unmixed_mj -= self._chill * _CHILL_MJ_PER_KG[material] * kg
        self._slag_kg += amounts_kg.get("lime_kg", 0.0)

    def spend(self, duration_s: float, exposure: Exposure) -> Work[None]:
        for seconds in slices(duration_s, 30):
            self._advance(seconds, exposure)
            self.trace.reach(seconds, self.temperature_c)
            yield seconds

    def _advance(self, seconds: float, exposure: Exposure) -> None:
        steel_c = self.temperature_c
        bare = math.exp(-self._slag_kg / 1500)
        eye = 1 - math.exp(-self._plug * exposure.argon_nm3_per_min)
        emissivity = 0.09 + 0.3 * bare + 0.65 * eye
        if exposure.travelling:
            emissivity *= self._lid
        lining_mw = _FACE_MW_PER_K * (steel_c - self.ladle.layers_c[0])
        self.ladle.soak(seconds, lining_mw)
        lost_mw = lining_mw + emissivity * _RADIATION_MW_PER_K4 * (steel_c + 273) ** 4
        if exposure.tapping:
            lost_mw += self._stream_mw
        if exposure.vessel:
            lost_mw += exposure.vessel.draw_mw(seconds, steel_c)
        # An arc that the slag does not cover radiates to the roof.
        arc_mw = exposure.arc_mw * self._arc * (0.68 - 0.4 * bare)
        burning_mw = exposure.aluminium_kg_per_s * _ALUMINIUM_MJ_PER_KG * self._aluminium_yield
        self._unmixed_mj += (arc_mw + burning_mw) * seconds
        mixed_mj = self._unmixed_mj * (1 - math.exp(-seconds / 55))
        self._unmixed_mj -= mixed_mj
        self.temperature_c += (mixed_mj - lost_mw * seconds) / self._mj_per_k
