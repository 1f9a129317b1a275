"""The way from one station to the next, which from a converter includes tapping."""

from collections.abc import Mapping

from meltgate_plugins.bath.units import ladle
from meltgate_plugins.bath.units.base import Coefficient, Steel, Terms, Unit, lag

TAP_ALLOY = "alloy_kg"
_TRANSPORT = {
    **ladle.OPEN_TOP,
    "handling": Coefficient(0, -10, 15, "K", "Loss that does not grow with the time taken"),
    "tundish": Coefficient(0, 0, 45, "K", "The drop to a caster's entry probe, if in the tundish"),
    **ladle.LINING,
}
_TAPPING = {
    "tapping": Coefficient(30, 5, 80, "K", "Loss from the stream and to the ladle's hot face"),
    "cold_ladle": Coefficient(6, 0, 35, "K", "More into a cold ladle"),
    "alloy": ladle.ADDITIONS["alloy"],
}


def coefficients(origin: Unit) -> Mapping[str, Coefficient]:
    return _TAPPING | _TRANSPORT if origin.blows else _TRANSPORT


def terms(origin: Unit, to: Unit | None, minutes: float, steel: Steel, alloy_kg: float) -> Terms:
    """To the next station or, with no `to`, to where the ladle is now."""
    found = ladle.standing_terms(minutes, steel)
    found["handling"] = -lag(minutes, ladle.SETTLING_MIN)
    found["tundish"] = -float(bool(to and to.tundish))
    if origin.blows:
        found["tapping"] = -1.0
        found["cold_ladle"] = -ladle.coldness(steel)
        found["alloy"] = -alloy_kg / steel.mass_t
    return found
