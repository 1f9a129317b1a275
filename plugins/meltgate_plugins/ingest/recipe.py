"""The recipe: which of a plant's columns hold which signals."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from meltgate.api import CLOCK, HEAT, Kind, Section, Stage, UserError, kind_of, station_name
from meltgate.shaping import Conversion
from meltgate.tables import TableOptions, column_name, read_lines
from meltgate_plugins.ingest.database import Database, Query

EACH_COLUMN = "*"
"""In place of a signal's name: each column is a signal, called as the column is."""
MAX_RECIPE_BYTES = 1 << 20


class _Incoherent(UserError, ValueError):
    """Pydantic reports it if the recipe alone shows it. Otherwise it reaches the user as it is."""


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda given: given if isinstance(given, dict) else {key: given})


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class SignalSpec(Conversion):
    """Where a signal comes from. A column's name alone stands for `{ column = "…" }`."""

    column: Names = Field(min_length=1)
    """Names or patterns. Several columns of amounts are summed."""
    kind: Literal["batches", "total"] | None = None
    """For an amount: whether each row adds to the heat's total, or states it."""
    code: str | None = None
    """The column that names each row's material, for `codes` to choose from."""
    time: str | None = None
    """The column of this signal's times, if it has its own."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.code is None) != (self.codes is None):
            raise ValueError("give both code, the column of materials, and codes, those to sum")
        if self.code and self.kind == "total":
            raise ValueError('materials are summed, so their kind is "batches"')
        return self


class Origin(TableOptions):
    """A file or a query, and how its values are spelt."""

    file: str | None = None
    """A file's name, or a pattern such as `probes-*.csv`."""
    query: Query | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.file is None) == (self.query is None):
            raise ValueError("give either file or query")
        return self


class TableSpec(Origin):
    heat: str = HEAT
    station: str | None = None
    """The station of every row."""
    station_column: str | None = None
    stations: dict[str, str] = Field(default_factory=dict)
    """The station that each value of `station_column` means, unless it is the station's name."""
    time: str | None = None
    """For a row for each event: the column of its time."""
    start: str | None = None
    end: str | None = None
    during: str | None = None
    """A signal that is 1 from each `start` to its `end`, and else 0."""
    minutes: str | None = None
    """A signal that sums the time from each `start` to its `end`."""
    times: Annotated[dict[str, Any], _short_for("file")] | None = None
    """A twin table, whose columns of the same names hold each value's time."""
    arrival: str | None = None
    """For a row for each heat: the column of the time at which it came."""
    repeats: Literal["skip", "count"] = "skip"
    """What becomes of a row that is the same as an earlier one in every column."""
    signals: dict[str, Annotated[SignalSpec, _short_for("column")]] = Field(default_factory=dict)

    @property
    def twin(self) -> Origin | None:
        """It is spelt as its table is, unless it says otherwise."""
        alike = self.model_dump(include={"encoding", "date_format", "timezone", "missing"})
        return None if self.times is None else Origin.model_validate(alike | self.times)

    @property
    def signal_names(self) -> list[str]:
        return [*self.signals, *filter(None, (self.during, self.minutes))]

    def stations_served(self, stations: list[str]) -> list[str]:
        if self.station_column:
            return list(self.stations.values()) or stations
        return [self.station] if self.station else stations

    def has_times(self, signal: SignalSpec) -> bool:
        return bool(signal.time or self.time or self.start or self.times)

    def sums_rows(self, name: str, signal: SignalSpec) -> bool:
        """Whether each row is a batch, which adds to its heat's total."""
        said = signal.kind == "batches" if signal.kind else signal.code or self.start or self.times
        return is_amount(name) and bool(said)

    def require_kind(self, name: str, signal: SignalSpec) -> None:
        """Plants keep amounts both ways, and taking one for the other gives plausible nonsense."""
        said = signal.kind or self.sums_rows(name, signal)
        if is_amount(name) and self.has_times(signal) and not said:
            raise _Incoherent(
                f'{name} is an amount: give it kind = "batches" if each row adds to the heat\'s '
                'total, or kind = "total" if each row states it'
            )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(map(bool, (self.time, self.start, self.twin, self.arrival))) > 1:
            raise ValueError("give only one of time, start, times and arrival")
        if bool(self.start) != bool(self.end) or ((self.during or self.minutes) and not self.start):
            raise ValueError("intervals need both start and end")
        if not self.signal_names:
            raise ValueError('name a signal, such as signals.probe_temperature_c = "Temperature"')
        for name in self.signal_names:
            if name in (HEAT, CLOCK, "time") or name not in (column_name(name), EACH_COLUMN):
                raise ValueError(f"{name!r} can't name a signal: use lower case and _")
        for name, signal in self.signals.items():
            if (signal.kind or signal.code) and not is_amount(name):
                raise ValueError(f"{name} is no amount, so it takes no kind or code")
            if name != EACH_COLUMN:
                self.require_kind(name, signal)
        return self


class RecipeStation(Section):
    stage: Stage


class Recipe(Section):
    stations: dict[str, RecipeStation] = Field(min_length=1, max_length=200)
    tables: dict[str, TableSpec] = Field(min_length=1, max_length=1000)
    database: Database | None = None
    since: date = date(1970, 1, 1)
    """What `ingest` gives a query for `:since`."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Each table starts from the keys under `[defaults]`, and from the only station."""
        given = dict(given)
        defaults, stations = given.pop("defaults", {}), given.get("stations")
        try:
            if isinstance(stations, dict) and len(stations) == 1:
                defaults = {"station": next(iter(stations))} | defaults
            return given | {"tables": {k: defaults | v for k, v in given["tables"].items()}}
        except (AttributeError, KeyError, TypeError):
            raise ValueError("give each table a heading of its own, like [tables.probes]") from None

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for station in self.stations:
            if station != station_name(station):
                raise ValueError(f"{station!r} can't name a station: try {station_name(station)}")
        for name, table in self.tables.items():
            for station in filter(None, (table.station, *table.stations.values())):
                if station not in self.stations:
                    raise ValueError(f"tables.{name} is for {station}: add [stations.{station}]")
            timed = (
                table.arrival or table.start or any(map(table.has_times, table.signals.values()))
            )
            if timed and not (table.station or table.station_column):
                raise ValueError(f"tables.{name} needs station or station_column")
            if self.database is None and (table.query or (table.twin and table.twin.query)):
                raise ValueError(f"tables.{name} has a query: add [database] with its url")
        return self


def is_amount(signal: str) -> bool:
    return kind_of(signal) is Kind.TOTAL


def load_recipe(path: Path) -> Recipe:
    if not path.exists():
        raise UserError(
            f"{path} does not exist: `meltgate ingest --draft` writes one to start from"
        )
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise UserError(f"{path} is too large for a recipe, with over {MAX_RECIPE_BYTES:,} bytes")
    try:
        lines = (line.rstrip("\r\n") for line in read_lines(path, TableOptions()))
        return Recipe.model_validate(tomllib.loads("\n".join(lines)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        # A value is never quoted, as it may be a password.
        faults = (
            ": ".join(filter(None, (str(path), ".".join(map(str, fault["loc"])), _said(fault))))
            for fault in error.errors()
        )
        raise UserError("\n".join(faults)) from None


def _said(fault: Any) -> str:
    unknown = fault["type"] == "extra_forbidden"
    return "is no key of a recipe" if unknown else str(fault["msg"]).removeprefix("Value error, ")


def as_keys(message: str) -> str:
    """The table reader words its cures as a command's options, which a recipe has as keys."""
    return re.sub(r" --([a-z-]+)", lambda flag: f" `{flag[1].replace('-', '_')}`", message)


@contextmanager
def cures_as_keys(table: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"[tables.{table}] {as_keys(str(error))}") from None
