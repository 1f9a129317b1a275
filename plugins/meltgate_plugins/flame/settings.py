"""`[predictors.flame]`."""

from pydantic import Field

from meltgate.api import Section
from meltgate_plugins.flame.watch import PATIENCE_S


class FlameSettings(Section):
    advice: bool = False
    """Set this once an engineer has checked `OxygenTo…`. Until then they are Uncertain."""
    patience_s: float = Field(PATIENCE_S, gt=0, le=60)
    """The flame counts as lost after so much blowing with no clear frame."""
    fouled_below_pct: float = Field(15, ge=0, lt=100)
    """The window counts as fouled when `Flame.Brightness` is below this."""
    probe_error_k: float = Field(4, gt=0)
    """The standard deviation of a probe's temperature."""
    probe_carbon_error: float = Field(0.06, gt=0)
    """The standard deviation of a probe's carbon, as a share of its value."""
