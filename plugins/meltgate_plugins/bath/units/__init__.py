"""The kinds of station: a file for each, which defines its `UNIT`. A new kind is a new file."""

import importlib
import pkgutil
from functools import cache

from meltgate.api import UserError
from meltgate_plugins.bath.units.base import Amounts, Coefficient, Lever, Steel, Terms, Unit

__all__ = ["Amounts", "Coefficient", "Lever", "Steel", "Terms", "Unit", "unit_of", "units"]


@cache
def units() -> dict[str, Unit]:
    """By stage, in the order in which a heat passes them."""
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    found = [module.UNIT for module in modules if hasattr(module, "UNIT")]
    return {unit.stage: unit for unit in sorted(found, key=lambda unit: unit.place)}


def unit_of(stage: str) -> Unit:
    if stage not in units():
        raise UserError(f"{stage} is no kind of station: choose from {', '.join(units())}")
    return units()[stage]
