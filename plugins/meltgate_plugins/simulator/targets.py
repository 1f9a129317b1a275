"""The shop's standard end temperatures: fixed allowances that suit its usual heat."""

from meltgate.api import Stage
from meltgate_plugins.simulator.heats import Heat

_FIRST_LADLE_K, _USUAL_WAIT_K, _HOTTEST_TAP_C = 10, 5, 1700


def standard_c(heat: Heat, leg: int, first_ladle: bool) -> float:
    """The target at a leg's station, by the grade and by the ladle stations still to come."""
    design, stage, onward = heat.design, heat.stages[leg], heat.route[leg:]
    to_tundish_k = 14 * design.ladle_loss + 15 * design.tundish_loss_mw
    to_tundish_k += _FIRST_LADLE_K if first_ladle else 0
    arrival_c = heat.liquidus_c + heat.grade.aim_superheat_k + to_tundish_k + _USUAL_WAIT_K
    if stage is Stage.BOF:
        if Stage.LF in onward:
            return 1680 if Stage.RH in onward else 1660
        return min(round(arrival_c + 108 + heat.grade.alloy_kg_per_t), _HOTTEST_TAP_C)
    if not onward:
        return round(arrival_c + 17 * design.ladle_loss)
    return round(arrival_c + (58 if onward[-1] is Stage.RH else 35 if stage is Stage.LF else 0))
