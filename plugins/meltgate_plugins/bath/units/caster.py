"""The caster: the ladle drains into a tundish, which is where superheat is measured."""

from math import exp

from meltgate_plugins.bath.units import ladle
from meltgate_plugins.bath.units.base import Amounts, Coefficient, Steel, Terms, Unit

LAST_TUNDISH = "last_tundish_k"
"""Among a cast's amounts: the last heat's last tundish probe, less this ladle's on arrival."""
_MIXING_MIN = 8.0
"""About how long steel stays in a tundish."""


def _terms(amounts: Amounts, minutes: float, steel: Steel) -> Terms:
    return ladle.standing_terms(minutes, steel)


def _tundish(amounts: Amounts, minutes: float) -> Terms:
    first, unmixed = float(amounts.get("sequence_position") == 1), exp(-minutes / _MIXING_MIN)
    return {
        "pouring": -1.0,
        "last_ladle": -(1 - first) * unmixed,
        "mixing": (1 - first) * unmixed * amounts.get(LAST_TUNDISH, 0.0),
        "fresh_tundish": -first,
        "cold_tundish": -first * unmixed,
        "soaking": min(minutes / 30, 3),
        "draining": -(min(minutes / 30, 3) ** 2),
    }


UNIT = Unit(
    stage="caster",
    name="caster",
    place=40,
    coefficients={
        **ladle.LINING,
        **ladle.OPEN_TOP,
        "pouring": Coefficient(20, 0, 60, "K", "The drop from the ladle to a hot tundish"),
        "last_ladle": Coefficient(5, -40, 40, "K", "More while the last ladle's steel is left"),
        "mixing": Coefficient(0.5, 0, 1.5, "K/K", "What that steel's own temperature counts for"),
        "fresh_tundish": Coefficient(5, 0, 30, "K", "More through the first ladle of a sequence"),
        "cold_tundish": Coefficient(10, -20, 50, "K", "More as that ladle is opened"),
        "soaking": Coefficient(0, -25, 25, "K", "Less after half an hour, as the lining warms"),
        "draining": Coefficient(0, -15, 15, "K", "More after half an hour, as the ladle empties"),
    },
    terms=_terms,
    reads=("sequence_position",),
    usual={"minutes": 35},
    spread_k=7,
    tundish=_tundish,
)
