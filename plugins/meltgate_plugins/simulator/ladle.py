"""A ladle's lining, the steel in it, and the degasser's vessel that the steel runs through."""

import math
from random import Random
from typing import NamedTuple

from meltgate_plugins.simulator.design import Design
from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.timeline import Timeline, Trace, Work, slices

_LIFE_HEATS = 90
_RADIATION_MW_PER_K4 = 5.67e-14 * 9.0
"""From the 9 m² of the mouth, were it black."""
_LAYER_MJ_PER_K = (2.0, 5.0, 10.0, 16.5)
_ONWARD_MW_PER_K = (7.9e-3, 3.7e-3, 2.0e-3, 0.55e-3)
"""From each layer to the next, and from the last to the air."""
_FACE_MW_PER_K, _BURNER_MW_PER_K = 0.02, 0.004
_AIR_C, _BURNER_C = 30.0, 1250.0
_FLOOR_AND_SURFACE = 0.25
"""The share of a full ladle's loss that does not shrink as the steel runs out."""


class Ladle:
    """Four layers of lining, from the hot face outwards."""

    def __init__(self, number: int, design: Design, dice: Random) -> None:
        self.number, self.in_use = number, False
        self.age_heats = dice.randrange(_LIFE_HEATS)
        self.emptied = -60 * dice.uniform(30, 90)
        self.layers_c = (1480.0, 1370.0, 1150.0, 850.0)
        bricks = Random(f"design {design.number}/ladle {number}").gauss(1, 0.04)
        self._conduction = design.ladle_loss * bricks

    def soak(self, seconds: float, into_face_mw: float) -> None:
        face, inner, outer, shell = self.layers_c
        thinning = self._conduction * (1 + 0.3 * self.age_heats / _LIFE_HEATS)
        to_inner_mw = thinning * _ONWARD_MW_PER_K[0] * (face - inner)
        to_outer_mw = thinning * _ONWARD_MW_PER_K[1] * (inner - outer)
        to_shell_mw = thinning * _ONWARD_MW_PER_K[2] * (outer - shell)
        to_air_mw = thinning * _ONWARD_MW_PER_K[3] * (shell - _AIR_C)
        self.layers_c = (
            face + (into_face_mw - to_inner_mw) * seconds / _LAYER_MJ_PER_K[0],
            inner + (to_inner_mw - to_outer_mw) * seconds / _LAYER_MJ_PER_K[1],
            outer + (to_outer_mw - to_shell_mw) * seconds / _LAYER_MJ_PER_K[2],
            shell + (to_shell_mw - to_air_mw) * seconds / _LAYER_MJ_PER_K[3],
        )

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
        luck = heat.dice("vessel").lognormvariate(0, 0.2) + 0.08 * heat.drift("vessel")
        self._loss = heat.design.degasser_loss * luck * (1 + 0.15 * wear) * heat.upset.vessel_loss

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
    lid: bool = False
    """The lid is on, if the heat has one."""


class Steel:
    """A heat in its ladle. Additions and the arc reach the bulk only after a while."""

    def __init__(self, heat: Heat, ladle: Ladle, temperature_c: float, timeline: Timeline) -> None:
        dice, design = heat.dice("steel"), heat.design
        self.ladle, self.temperature_c = ladle, temperature_c
        self.trace = Trace(timeline, temperature_c)
        self._scatter = design.ladle_scatter
        self._mj_per_k = heat.steel_t * design.steel_mj_per_t_k
        self._lid = 0.45 if heat.lid else 1.0
        self._mouth_mw_per_k4 = design.ladle_loss * _RADIATION_MW_PER_K4
        self._slag_kg = 1500 * dice.lognormvariate(0, 0.3)
        self._stream_mw = design.tapping_mw * dice.lognormvariate(0, 0.2)
        self._plug = dice.lognormvariate(0, 0.25) * (1 + 0.12 * heat.drift("plugs"))
        arc = dice.gauss(1, 0.06 * self._scatter) + 0.05 * heat.drift("arc")
        self._arc = design.arc_efficiency * arc * heat.upset.arc_efficiency
        chill = dice.gauss(1, 0.1 * self._scatter)
        self._chill_mj_per_kg = {
            "alloy_kg": chill * design.alloy_mj_per_kg,
            "lime_kg": chill * design.lime_mj_per_kg,
            "coolant_kg": chill * design.scrap_mj_per_kg,
        }
        self._aluminium_mj_per_kg = design.aluminium_mj_per_kg * dice.gauss(1, 0.1 * self._scatter)
        # Skull, cracks and a misreported wait go with the ladle for the whole of this heat.
        self._loss = self._usual_loss = dice.lognormvariate(0, 0.08 * self._scatter)
        self._unmixed_mj = 0.0

    def add(self, **amounts_kg: float) -> None:
        for material, kg in amounts_kg.items():
            self._unmixed_mj -= self._chill_mj_per_kg[material] * kg
        self._slag_kg += amounts_kg.get("lime_kg", 0.0)

    def disturb(self, dice: Random, usual_chill_k: float = 0.0) -> None:
        """What no tag records: the slag's crust shifts, and wire, flux or skull falls in."""
        self._loss = self._usual_loss * dice.lognormvariate(0, 0.12 * self._scatter)
        self._unmixed_mj -= usual_chill_k * self._scatter * dice.expovariate(1) * self._mj_per_k

    def deoxidise(self, dice: Random) -> None:
        """Nobody records the dissolved oxygen, whose killing gives more or less heat than usual."""
        self._unmixed_mj += dice.gauss(0, 6 * self._scatter) * self._mj_per_k

    def spend(self, duration_s: float, exposure: Exposure) -> Work[None]:
        for seconds in slices(duration_s, 60 if exposure.lid else 40):
            self.advance(seconds, exposure)
            yield seconds

    def advance(self, seconds: float, exposure: Exposure, share_left: float = 1.0) -> None:
        """One step of the heat balance. `share_left` is below 1 while the ladle is teemed."""
        argon_nm3_per_min, arc_mw, aluminium_kg_per_s, vessel, tapping, lid = exposure
        steel_c = self.temperature_c
        bare = math.exp(-self._slag_kg / 1500)
        eye = 1 - math.exp(-self._plug * argon_nm3_per_min)
        emissivity = (0.09 + 0.3 * bare + 0.65 * eye) * (self._lid if lid else 1.0)
        lining_mw = _FACE_MW_PER_K * (steel_c - self.ladle.layers_c[0])
        self.ladle.soak(seconds, lining_mw)
        lost_mw = self._loss * (
            lining_mw + emissivity * self._mouth_mw_per_k4 * (steel_c + 273) ** 4
        )
        if share_left < 1:
            lost_mw *= 1 - _FLOOR_AND_SURFACE + _FLOOR_AND_SURFACE / max(share_left, 0.15)
        if tapping:
            lost_mw += self._stream_mw
        if vessel:
            lost_mw += vessel.draw_mw(seconds, steel_c)
        # An arc that the slag does not cover radiates to the roof.
        heating_mw = arc_mw * self._arc * (1 - 0.6 * bare)
        self._unmixed_mj += (heating_mw + aluminium_kg_per_s * self._aluminium_mj_per_kg) * seconds
        mixed_mj = self._unmixed_mj * (1 - math.exp(-seconds / 55))
        self._unmixed_mj -= mixed_mj
        self.temperature_c += (mixed_mj - lost_mw * seconds) / self._mj_per_k
        self.trace.reach(seconds, self.temperature_c)
