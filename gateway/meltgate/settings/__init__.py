"""The settings file: TOML, overridden by `MELTGATE_*` variables. Unknown keys are errors."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource

from meltgate.api import SIGNALS, Section, SettingsPath, StationSettings, UserError
from meltgate.settings.opcua import OpcUaSettings
from meltgate.settings.retraining import RetrainingSettings
from meltgate.web.settings import WebSettings

Name = Annotated[str, StringConstraints(pattern=r"^[^\W\d][\w-]{0,31}$")]
"""A name becomes part of NodeIds, where a dot would start another level."""
_BY_GRADE = [signal for signal in SIGNALS if signal.startswith(("aim_", "grade_"))]
_Model = TypeVar("_Model", bound=BaseModel)


class JournalSettings(Section):
    keep_days: float = Field(90, gt=0)
    """Readings and estimates older than this are deleted. Labelled heats are kept for good."""
    max_mb: float = Field(8000, ge=1)
    """Above this size the oldest readings and estimates are deleted."""


class BackupSettings(Section):
    enabled: bool = True
    """Whether the running gateway makes backups by itself."""
    folder: SettingsPath | None = None
    """Where they go, best on another disk. The default is `backups` in the state folder."""
    every_hours: float = Field(24, gt=0)
    """The time from one to the next."""
    keep: int = Field(14, ge=1)
    """How many are kept. The oldest are deleted."""
    history: bool = False
    """Also keep the readings and estimates, which can make each as large as the journal."""


class Settings(Section):
    state: SettingsPath = Field(Path("state"), validate_default=True)
    """The folder for the journal, certificates, promoted models and recordings."""
    clock: Literal["gateway", "source"] = "gateway"
    """`source` takes the sources' timestamps as plant time. It is for playback only."""
    deadline_s: float = Field(1.5, gt=0)
    """A predictor that takes longer over one scan has its tags turned Bad."""
    stuck_s: float = Field(30, gt=0)
    """A predictor that takes this long ends the process, for systemd to restart."""
    opcua: OpcUaSettings = Field(default_factory=OpcUaSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    journal: JournalSettings = Field(default_factory=JournalSettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)
    retraining: RetrainingSettings = Field(default_factory=RetrainingSettings)
    stations: dict[Name, StationSettings] = Field(min_length=1, max_length=200)
    sources: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    """A table for each source: `plugin`, if it differs from the name, then its settings."""
    predictors: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    """Likewise. Those that ship run first, unless a table says `enabled = false`."""
    recorders: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    """Likewise."""
    grades: dict[str, dict[str, float]] = Field(default_factory=dict)
    """For each grade, the aims (`aim_*`) and chemistry (`grade_*_pct`) that no tag supplies."""
    max_width: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """By tag: an estimate whose interval is wider than this is Uncertain."""

    _folder: Path = Path()

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        if "Gateway" in self.stations:
            raise ValueError("the name Gateway is taken by the gateway's own tags")
        for name in self.retraining.promote if isinstance(self.retraining.promote, list) else ():
            if name not in self.stations:
                raise ValueError(f"retraining.promote: no station is called {name}")
        for grade, table in self.grades.items():
            for signal in table:
                if signal not in _BY_GRADE:
                    raise ValueError(
                        f"grades.{grade}.{signal} is no aim or chemistry: "
                        f"choose from {', '.join(_BY_GRADE)}"
                    )
        return self

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder", Path())


class _Variables(BaseSettings, Settings):  # type: ignore[misc]
    """Lets pydantic-settings read the environment by the shape of `Settings`."""


def load_settings(path: Path) -> Settings:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8: save it as UTF-8") from error
    variables = EnvSettingsSource(_Variables, env_prefix="MELTGATE_", env_nested_delimiter="__")
    _override(tables, variables())
    return validated(Settings, tables, str(path), folder=path.absolute().parent)


def validated(model: type[_Model], table: Any, where: str, folder: Path) -> _Model:
    """Each fault is named by its key. Values are never quoted, since one may be a secret."""
    try:
        return model.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        faults = (_explained(f["loc"], f["type"], f["msg"]) for f in error.errors())
        raise UserError(f"{where}: " + "; ".join(faults)) from None


def _explained(place: tuple[int | str, ...], kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        message = "no such setting; check its spelling and the table that it stands in"
    elif kind == "string_pattern_mismatch" and place[-1] == "[key]":
        message = "a name is up to 32 letters, digits, _ and -, starting with a letter"
    key = ".".join(str(part) for part in place if part != "[key]")
    return f"{key}: " * bool(key) + message.removeprefix("Value error, ")


def _override(tables: dict[str, Any], variables: dict[str, Any]) -> None:
    """Variables' names are read in lower case, so `MELTGATE_STATIONS__LF1__…` must find `LF1`."""
    spelt = {key.lower(): key for key in tables}
    for name, value in variables.items():
        key = spelt.get(name, name)
        if isinstance(value, dict) and isinstance(tables.get(key), dict):
            _override(tables[key], value)
        else:
            tables[key] = value
