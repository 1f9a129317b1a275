"""`card.json`: what a model takes and gives, where it came from and how well it did."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 2


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Input(_Record):
    """A signal as training saw it. A text input has no range."""

    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    typical: float | str
    known: Literal["start", "end"] = "start"
    """When in the stage its value is settled."""


class Target(_Record):
    name: str
    unit: str
    scores: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By occasion (`start`, `end`, `naive`, ...), then by measure, on heats not fitted to."""
    quantisation_error: float = 0.0
    """The most that quantisation moved a prediction on the training rows."""


class Card(_Record):
    format: int = FORMAT
    kind: str
    stage: str
    method: Literal["default", "paper"]
    origin: Literal["plant", "simulated"]
    heats: int
    period: tuple[str, str]
    """The first and the last heat trained on: their times if known, else their ids."""
    inputs: tuple[Input, ...]
    targets: tuple[Target, ...]
    details: dict[str, Any] = Field(default_factory=dict)
    """What only this kind of model understands: scaling, interval calibration, coefficients."""
