"""The two things that are forecast."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meltgate.api import Stage

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Quantity(NamedTuple):
    name: str
    """The heat table's column, and the final probe's signal."""
    word: str
    unit: str
    error_unit: str
    span: tuple[float, float]
    """What liquid steel can be at the end of a stage. A result outside this is a failed probe."""
    band: float
    """A forecast within this of the result is a hit."""
    skewed: bool
    """Errors grow with the value, so our method works on its logarithm."""

    def possible(self, values: Array) -> Mask:
        return (self.span[0] <= values) & (values <= self.span[1])


TEMPERATURE = Quantity("end_temperature_c", "temperature", "°C", "K", (1450.0, 1800.0), 10.0, False)
CARBON = Quantity("end_carbon_pct", "carbon", "%", "%", (0.001, 4.0), 0.02, True)
QUANTITIES = {quantity.name: quantity for quantity in (TEMPERATURE, CARBON)}
FORECAST_AT = {Stage.BOF: (TEMPERATURE, CARBON), Stage.LF: (TEMPERATURE,), Stage.RH: (TEMPERATURE,)}

OTHER_UNIT = 50
"""An amount this many times below the least in training is in MWh for kWh, or tonnes for kg."""
