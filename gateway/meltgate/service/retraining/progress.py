"""Where retraining stands, for `meltgate status`."""

from dataclasses import dataclass, field


@dataclass
class Progress:
    stations: dict[str, str] = field(default_factory=dict)
    """By station, in words."""
    training: list[str] = field(default_factory=list)
    """The stations that are being trained now."""
    reviewed: float = 0.0
    """Every heat that left before this plant time has been taken into account."""
