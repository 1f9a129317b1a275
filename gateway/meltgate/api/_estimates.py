"""What predictors declare and give."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from meltgate.api._quality import GOOD, Verdict


class Shape(StrEnum):
    """The form in which a tag is served."""

    ESTIMATE = "estimate"
    """A Float with `.Low`, `.High`, `.HeatId`, `.Reason`, `.ReasonCode`, `.Sequence`, `.Valid`."""
    NUMBER = "number"
    COUNT = "count"
    TEXT = "text"
    FLAG = "flag"
    ALARM = "alarm"
    """A flag that raises an OPC UA alarm while true, with the verdict's reason as its message."""


@dataclass(frozen=True, slots=True)
class Output:
    """A tag. The address space, the tag list and the status page are generated from these."""

    tag: str
    description: str
    unit: str = ""
    span: tuple[float, float] | None = None
    """The EURange. A value outside it is served as Bad."""
    shape: Shape = Shape.ESTIMATE
    lifetime_s: float = 3.0
    """Unless renewed within this time, the tag turns Bad."""
    follows: str | None = None
    """A station whose present heat this is about: no better than its id, and Bad once it goes."""
    scored_by: str | None = None
    """The probe signal, at the station followed, that this tag predicts."""
    refines: bool = False
    """Takes the tag over from an earlier predictor, whose estimate stays readable upstream."""


class Estimate(NamedTuple):
    """A tag's value for a heat at a plant time, with its 90% interval and its model's id."""

    tag: str
    heat: str
    time: float
    value: float | str | bool | None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = GOOD
    model: str = ""

    @classmethod
    def none(cls, tag: str, time: float, verdict: Verdict, heat: str = "") -> "Estimate":
        """No value, and why."""
        return cls(tag, heat, time, None, verdict=verdict)

    @property
    def number(self) -> float | None:
        """The value, if it is a number and not Bad."""
        return self.value if isinstance(self.value, float) and not self.verdict.bad else None


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    type: Literal["number", "text", "flag"]
    description: str
    array: bool = False


@dataclass(frozen=True, slots=True)
class Method:
    """A question that a client may ask of a predictor. It changes nothing."""

    tag: str
    description: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
