"""The bath model's tables of the settings file, which stand under `[predictors]`."""

from typing import Literal

from pydantic import Field, PositiveInt

from meltgate.api import Section


class Times(Section):
    """Minutes, for heats with no `planned_*_min` tags. One that is left out is taken from
    training, or else counts as a guess.
    """

    lf_travel_min: float = Field(10, ge=0, le=240)
    """The way to a ladle furnace."""
    lf_min: float = Field(35, ge=0, le=240)
    """The stay at a ladle furnace."""
    rh_travel_min: float = Field(10, ge=0, le=240)
    """The way to a degasser."""
    rh_min: float = Field(25, ge=0, le=240)
    """The stay at a degasser."""
    caster_travel_min: float = Field(15, ge=0, le=240)
    """The way to a caster."""
    converter_min: float = Field(35, ge=0, le=240)
    """From charging to the end of tapping. It only decides which ladle is next at a station."""
    spread_min: float = Field(4, ge=0, le=60)
    """The standard deviation of a real time about its plan. It widens the intervals."""
    overdue_min: float = Field(20, gt=0)
    """A ladle this far behind its plan has Uncertain forecasts."""
    lost_min: float = Field(120, gt=0)
    """A ladle that no station has seen for this long, beyond its known delay, is given up."""


class Limits(Section):
    """The most that advice may ask for in one stay, counting what has been given already."""

    tap_min_c: float = Field(1600, ge=1500, le=1800)
    """The lowest target for a converter."""
    tap_max_c: float = Field(1700, ge=1500, le=1800)
    """The highest target for a converter."""
    ladle_max_c: float = Field(1680, ge=1500, le=1800)
    """The highest target for a ladle furnace or a degasser."""
    scrap_kg_per_t: float = Field(330, ge=0)
    """Scrap in the converter, per tonne of hot metal."""
    ore_kg_per_t: float = Field(20, ge=0)
    """Coolant in the converter, per tonne of steel."""
    coolant_kg_per_t: float = Field(10, ge=0)
    """Cooling scrap in a ladle, per tonne of steel."""
    energy_kwh_per_t: float = Field(70, ge=0)
    """Arc energy."""
    arc_kw_per_t: float = Field(110, gt=0)
    """The arc's power, which limits the energy that fits into the time left."""
    aluminium_kg_per_t: float = Field(1.2, ge=0)
    """Aluminium burnt in the degasser."""


class EndpointSettings(Section):
    enabled: bool = True
    """If false, no `endpoint` bundle is used."""


class TrackerSettings(Section):
    enabled: bool = True
    """If false, no `tracker` bundle is used."""
    ignored_totals: frozenset[str] = frozenset()
    """Totals with no effect on the steel. Any other that a model never saw makes it Uncertain."""


class FlameSettings(Section):
    enabled: bool = True
    """If false, frames are not looked at and the `Flame` tags are not served."""
    advice: bool = False
    """Enables only `OxygenTo…`, which `[predictors.ladle]` enables with all other advice."""
    patience_s: float = Field(3.0, gt=0, le=60)
    """The flame counts as lost after so much blowing with no clear frame."""
    fouled_below_pct: float = Field(15, ge=0, lt=100)
    """The window counts as fouled when `Flame.Brightness` is below this."""
    probe_error_k: float = Field(4, gt=0)
    """The standard deviation of a converter's probe, where training has not measured it."""
    probe_carbon_error: float = Field(0.06, gt=0)
    """Likewise for its carbon, as a share of the value."""


class LadleSettings(Section):
    enabled: bool = True
    """If false, no `balance` bundle is used, and no ladle, target or advice tag is served."""
    advice: bool = False
    """Set it once an engineer has checked the fit and the limits. Till then advice is Uncertain."""
    tap_target: Literal["aim", "superheat"] = "aim"
    """A converter's target: its `aim_temperature_c` if there is one, or always from the caster."""
    ladles: tuple[PositiveInt, ...] = tuple(range(1, 13))
    """The numbers of the ladles that get `Ladle<N>` tags."""
    routes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The stations after each one, for heats with no `planned_route`: `BOF1 = ["LF1", "CC2"]`."""
    steel_t: float | None = Field(None, ge=1, le=1000)
    """The mass of a heat with no `steel_t` tag."""
    probe_spread_k: float = Field(3, gt=0, le=20)
    """The standard deviation of a ladle's probe, where training has not measured it."""
    tolerance_k: float = Field(3, ge=0)
    """A target that the limits miss by more than this is called out of reach."""
    too_cold_k: float = Field(10, gt=0)
    """Alarm when a ladle will reach the caster this far below its aim, whatever is still done."""
    too_hot_k: float = Field(15, gt=0)
    """Alarm when it will be this far above."""
    times: Times = Times()
    """Planned times."""
    limits: Limits = Limits()
    """The limits of advice."""


class BathSettings(Section):
    endpoint: EndpointSettings = EndpointSettings()
    tracker: TrackerSettings = TrackerSettings()
    flame: FlameSettings = FlameSettings()
    ladle: LadleSettings = LadleSettings()
