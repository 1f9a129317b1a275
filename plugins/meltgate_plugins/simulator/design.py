"""The constants that make one simulated plant differ from another."""

from random import Random
from typing import NamedTuple

from meltgate_plugins.simulator.grades import Grade

_LIQUIDUS_K_PER_PCT = (
    (65, 88),
    (6, 12),
    (4, 6),
    (25, 35),
    (25, 40),
    (4, 6),
    (3, 5),
    (1, 2),
    (2, 4),
)
"""The span of each element's effect on the liquidus, in the order of `ELEMENTS`."""


class Design(NamedTuple):
    """A plant's physics and instruments. `draw_design` shows the span of each."""

    number: int

    scrap_mj_per_kg: float
    ore_mj_per_kg: float
    lime_mj_per_kg: float
    post_combustion: float
    """The share of the carbon that burns to CO₂ inside the converter."""
    oxygen_yield: float
    critical_carbon_pct: float
    """Below this, carbon and not oxygen limits decarburisation."""
    converter_loss_mw: float
    lance_nm3_per_min: float
    charge_scatter: float
    """Scales how far the true charge is from its weights and analyses."""

    steel_mj_per_t_k: float
    alloy_mj_per_kg: float
    ladle_loss: float
    tapping_mw: float
    arc_efficiency: float
    """The share of the arc's energy that reaches the steel under a deep slag."""
    aluminium_mj_per_kg: float
    degasser_loss: float
    ladle_scatter: float
    """Scales the unrecorded disturbances in the ladle."""

    tundish_t: float
    tundish_loss_mw: float
    tundish_preheat_c: float
    casting_s: float
    iron_melts_c: float
    liquidus_k_per_pct: tuple[float, ...]

    analyser_lag_s: float
    analyser_scatter: float
    """As a share of the reading, like `sublance_carbon_scatter`."""
    sublance_scatter_k: float
    sublance_carbon_scatter: float
    converter_probe_scatter_k: float
    ladle_probe_scatter_k: float
    tundish_probe_scatter_k: float

    def liquidus_c(self, grade: Grade) -> float:
        pairs = zip(self.liquidus_k_per_pct, grade.chemistry_pct, strict=True)
        return round(self.iron_melts_c - sum(slope * pct for slope, pct in pairs), 1)


def draw_design(number: int) -> Design:
    """Draw each constant evenly from a span that is plausible for heats of 200 t."""
    between = Random(f"design {number}").uniform
    return Design(
        number=number,
        scrap_mj_per_kg=between(1.28, 1.5),
        ore_mj_per_kg=between(3.9, 5.0),
        lime_mj_per_kg=between(1.6, 2.4),
        post_combustion=between(0.08, 0.14),
        oxygen_yield=between(0.94, 0.98),
        critical_carbon_pct=between(0.26, 0.38),
        converter_loss_mw=between(4, 7),
        lance_nm3_per_min=between(640, 720),
        charge_scatter=between(0.6, 0.95),
        steel_mj_per_t_k=between(0.76, 0.84),
        alloy_mj_per_kg=between(1.3, 2.0),
        ladle_loss=between(0.8, 1.2),
        tapping_mw=between(6, 10),
        arc_efficiency=between(0.6, 0.76),
        aluminium_mj_per_kg=between(21, 27),
        degasser_loss=between(0.8, 1.2),
        ladle_scatter=between(0.85, 1.15),
        tundish_t=between(30, 45),
        tundish_loss_mw=between(0.5, 0.85),
        tundish_preheat_c=between(950, 1150),
        casting_s=round(60 * between(39, 42)),
        iron_melts_c=between(1534, 1539),
        liquidus_k_per_pct=tuple(between(*span) for span in _LIQUIDUS_K_PER_PCT),
        analyser_lag_s=between(20, 40),
        analyser_scatter=between(0.02, 0.04),
        sublance_scatter_k=between(8, 13),
        sublance_carbon_scatter=between(0.15, 0.25),
        converter_probe_scatter_k=between(3, 5),
        ladle_probe_scatter_k=between(2, 3),
        tundish_probe_scatter_k=between(1.5, 3),
    )
