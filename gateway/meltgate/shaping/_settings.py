"""How a plant's value is to be read, as keys of a settings file."""

from collections.abc import Iterator
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from meltgate.api import Phase, Section, heat_key
from meltgate.shaping._values import as_name, as_number, at_single_precision


class Conversion(Section):
    """What a raw number means. A source's own settings can inherit these keys."""

    scale: float = 1.0
    """The signal is the raw value × `scale` + `offset`."""
    offset: float = 0.0
    """Added after scaling: -273.15 turns kelvins into °C."""
    blank: tuple[float, ...] | None = None
    """For an event: raw values that mean "none". The default is `[0]` for probes, else `[]`."""
    codes: tuple[int | str, ...] | None = None
    """For batches: the materials that add to this signal. The default is all."""

    @model_validator(mode="after")
    def _invertible(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        return self

    @property
    def scaled(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def convert(self, raw: Any) -> float:
        """The signal's value. Raises `Unusable` unless `raw` is a finite number."""
        number = as_number(raw)
        # Rounding keeps 15803 × 0.1 from being stored as 1580.3000000000002.
        return float(f"{number * self.scale + self.offset:.15g}" if self.scaled else number)

    def is_blank(self, raw: Any, probe: bool = False) -> bool:
        """Whether a raw value means "none"."""
        blanks = (0.0,) * probe if self.blank is None else self.blank
        return any(raw in (blank, at_single_precision(blank)) for blank in blanks)

    def takes(self, code: Any) -> bool:
        """Whether a batch of this material counts. 12, 12.0, "12" and "0012" are one code."""
        return self.codes is None or any(same_code(code, each) for each in self.codes)


class Address(Section):
    """A tag, or a part of one. Text alone stands for `{ node = "…" }`."""

    node: str
    """The tag. On an OPC UA server it is a NodeId: prefer `nsu=` to `ns=`, which can shift."""
    field: str | None = Field(None, min_length=1)
    """A member of a structure. `Lance.Temp` is a member of a member."""
    index: int | None = Field(None, ge=0)
    """An element of an array, counted from 0 whatever bounds the PLC declares."""
    bit: int | None = Field(None, ge=0, le=63)
    """A bit of a word, counted from 0 at the least significant."""

    @model_validator(mode="before")
    @classmethod
    def _from_node_alone(cls, given: Any) -> Any:
        return {"node": given} if isinstance(given, str) else given

    @property
    def selects(self) -> bool:
        return not (self.field is None and self.index is None and self.bit is None)


class Condition(Address):
    """Another tag, and the value that it must hold."""

    value: bool | int | float | str = Field(True, alias="is")
    """The value."""


class Tag(Conversion, Address):
    """Where a signal comes from, and how the PLC keeps it."""

    kind: Literal["level", "total", "counter", "event", "batches", "trace"] | None = None
    """How its values relate to heats. The default is the signal's documented kind."""
    phases: dict[str, Phase] = Field(default_factory=dict)
    """For `phase`: what each of the plant's state codes or words means."""
    counts: Literal["changes", "writes"] = "changes"
    """For an event with no `trigger`: `writes` also counts an equal value with a new timestamp.
    Choose it only if the server stamps the tag when it is written, and at no other time."""
    trigger: Address | None = None
    """For an event or batches: a count that changes, or a bit that rises, with each new one."""
    code: Address | None = None
    """For batches: the tag that names each one's material."""
    heat: Address | None = None
    """For an event or batches: the tag that names the heat. Empty means the present one."""
    sampled: Address | None = None
    """For an event with `heat`: the tag that says when the sample was taken."""
    time_zone: ZoneInfo | None = None
    """For `sampled` as a Siemens DT, DTL or LDT in local time: the zone. The default is UTC."""
    only_while: Condition | None = None
    """The tag counts for this station only while another holds a value."""
    plateau_s: float = Field(1.2, gt=0, le=10)
    """For a trace: how long the signal must stay level to be a reading."""
    plateau_k: float = Field(4.0, gt=0, le=20)
    """For a trace: how far it may wander meanwhile."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.sampled and not self.heat:
            raise ValueError("sampled needs heat: a late result must name its heat")
        if self.time_zone and not self.sampled:
            raise ValueError("time_zone is only for sampled")
        if self.kind == "batches" and not self.trigger:
            raise ValueError("batches need a trigger, or two equal weights would count once")
        if (self.code is None) != (not self.codes):
            raise ValueError("give code, the tag that names a material, together with codes")
        return self

    def addresses(self) -> Iterator[Address]:
        """Its own, and those of the tags beside it."""
        beside = self.trigger, self.code, self.heat, self.sampled, self.only_while
        return filter(None, (self, *beside))


def same_code(one: Any, other: Any) -> bool:
    return heat_key(as_name(one)).casefold() == heat_key(as_name(other)).casefold()
