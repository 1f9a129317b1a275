"""How much less sure a network is of a blow that does not end as most in training did."""

import math

from meltgate.api import Stay
from meltgate_plugins.flame.beliefs import TEMPERATURE, Quantity
from meltgate_plugins.flame.kinetics import Kinetics
from meltgate_plugins.flame.model import View
from meltgate_plugins.flame.process import PLAN
from meltgate_plugins.flame.watch import Moment, Watch

_RESUMED, _UNTRIMMED = 1.3, 1.7
"""Both were set on simulated heats: a plant's held-out heats have too few of either kind."""


def widening(
    view: View,
    quantity: Quantity,
    stay: Stay,
    watch: Watch,
    moment: Moment,
    kinetics: Kinetics | None,
) -> float:
    """The factor on the network's standard deviation.

    Where a sublance is usual, the operator trims each heat by it. A network that sees Level 2
    learns to read the temperature from that trim, and takes an untrimmed heat to be on its aim.
    """
    if kinetics is None:
        return 1.0
    factor = _RESUMED if watch.stops and moment.blown_s > watch.stops[0].blown_s else 1.0
    misled = kinetics.fitted and quantity is TEMPERATURE and view is not View.FLAME
    if misled and not _probed(stay, moment):
        factor = max(factor, 1 + (_UNTRIMMED - 1) * _overdue(watch, moment, kinetics))
    return factor


def _probed(stay: Stay, moment: Moment) -> bool:
    return any(
        probe.quantity == TEMPERATURE.name and probe.verdict.good and probe.time < moment.time
        for probe in stay.probes
    )


def _overdue(watch: Watch, moment: Moment, kinetics: Kinetics) -> float:
    """0 until the usual time of the sublance, rising to 1 at the usual end of the blow."""
    progress = kinetics.progress(watch.process.point(moment.time))
    if math.isnan(progress):
        return 1.0
    left, _ = kinetics.still_to_go(progress, watch.process.good.get(PLAN))
    return max(1 - left / kinetics.reach, 0.0)
