"""What a plugin is told about the plant when it is built."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from meltgate.api._estimates import Output
from meltgate.api._quality import GOOD, Cause, Verdict, bad, uncertain
from meltgate.api._shop import Stay
from meltgate.api._signals import Stage
from meltgate.bundles import Bundle


class Section(BaseModel):
    """A table of the settings file. An attribute's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


SettingsPath = Annotated[Path, AfterValidator(_beside_settings)]
"""A path that, if relative, starts from the folder of the settings file."""


class StationSettings(Section):
    stage: Stage
    """`bof`, `lf`, `rh` or `caster`."""
    models: dict[str, SettingsPath] = Field(default_factory=dict)
    """The folder of a bundle, by its kind: `endpoint`, `tracker`, `balance` or `flame`."""
    probes: Literal["named", "by_order"] = "named"
    """`by_order` suits one probe tag: a stay's first probe is its entry, and its last is final."""
    scan_s: float = Field(0.5, ge=0, le=60)
    """Tags stamped this close to a new heat id may be of the same PLC scan."""
    timeout_min: float = Field(240, gt=0)
    """A stay ends after this long with no new total, event or phase."""
    displaced_min: float = Field(60, gt=0)
    """Likewise, once another heat is present."""


def station_name(text: str) -> str:
    """The name itself if the settings take it for a station, or else the nearest that they do."""
    name = "".join(c if c.isalpha() or c.isdecimal() or c == "-" else "_" for c in text)
    # The gateway and the ladles have tags of their own.
    taken = name == "Gateway" or (name.startswith("Ladle") and name[5:].isdecimal())
    return (f"_{name}" if taken or not (name[:1].isalpha() or name[:1] == "_") else name)[:32]


@dataclass(frozen=True)
class Site:
    stations: Mapping[str, StationSettings]
    bundles: Mapping[tuple[str, str], Bundle] = field(default_factory=dict)
    """By station and kind."""
    refused: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Why a configured bundle could not be loaded."""
    grades: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    upstream: Mapping[str, Output] = field(default_factory=dict)
    """The tags of the predictors configured before this one."""
    state: Path = Path()
    """The folder for what must outlast a restart."""
    demo: bool = False

    def named(self, *stages: Stage) -> list[str]:
        return [name for name, station in self.stations.items() if station.stage in stages]

    def model_verdict(self, station: str, kind: str) -> Verdict:
        """The best that an estimate from this station's bundle of this kind can be."""
        bundle = self.bundles.get((station, kind))
        if bundle is None:
            absent = f"{station} has no {kind} model yet"
            return bad(Cause.NO_MODEL, self.refused.get((station, kind), absent))
        return GOOD if self.demo else origin_verdict(bundle)

    def aim(self, stay: Stay, signal: str) -> tuple[float | None, Verdict]:
        """An aim or a grade's chemistry: from its tag if that is set, else from the grade table."""
        # PLCs leave an aim that nobody has entered at 0.
        if tagged := stay.number(signal):
            return tagged, stay.verdict(signal)
        listed = self.grades.get(stay.text("grade") or "", {}).get(signal)
        if listed is None:
            return None, bad(Cause.NO_AIM, f"no {signal} in a tag or in the grade table")
        return listed, stay.verdict("grade")


def origin_verdict(bundle: Bundle) -> Verdict:
    """Outside the demo, nobody should act on a model that has seen no real heat."""
    if bundle.card.origin == "simulated":
        return uncertain(Cause.SIMULATED_MODEL, "the model was trained on simulated heats")
    return GOOD
