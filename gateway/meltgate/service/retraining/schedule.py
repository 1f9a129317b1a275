"""When a station's model is due to be trained again, and on which heats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from meltgate.bundles import Card
from meltgate.learning import FEWEST_HEATS
from meltgate.system.files import write_whole

DAY_S = 86_400
_FIRST_RETRY_HEATS = 10
"""A training that gave no bundle is tried again after so many heats, then twice as many."""


class Due(NamedTuple):
    now: bool
    reason: str
    """Why it is due, or what it waits for."""


class StationSchedule(BaseModel):
    """All times are plant time."""

    trained_at: float = 0.0
    """When the last training began, whatever came of it."""
    trained_heats: int = 0
    failures: int = 0
    """How many trainings in a row gave no bundle."""
    drift: tuple[float, list[str]] | None = None
    """When the drift alarm rose, and the bundles that served then."""
    changed_at: float = 0.0
    """When the last drift began that ended in another model."""

    @property
    def since(self) -> float:
        """Heats before a drift describe a plant that no longer exists."""
        return self.drift[0] if self.drift else self.changed_at

    def follow_alarm(self, raised: bool, serving: list[str], now: float) -> None:
        if self.drift and self.drift[1] != serving:
            self.changed_at, self.drift, self.trained_heats = self.drift[0], None, 0
        elif not raised:
            self.drift = None
        elif self.drift is None:
            self.drift = now, serving

    def due(self, heats: Sequence[float], card: Card | None, now: float, every_days: float) -> Due:
        """`heats` are the times of the sound heats since `since`, and `card` is the model's."""
        retry = _FIRST_RETRY_HEATS << min(self.failures - 1, 8) if self.failures else FEWEST_HEATS
        new = sum(time >= self.trained_at for time in heats)
        short = max(FEWEST_HEATS - len(heats), min(retry, FEWEST_HEATS) - new)
        days_left = every_days - (now - (self.trained_at or min(heats, default=now))) / DAY_S
        if self.drift:
            reason = "its model has drifted"
        elif card is None or card.origin == "simulated":
            reason = "it has no model of its own"
        elif days_left <= 0:
            reason = f"{every_days:g} days have passed"
        elif self.failures:
            reason = "the last training failed"
        elif len(heats) >= 2 * max(card.heats, self.trained_heats):
            reason = "its heats have doubled"
        else:
            return Due(False, f"next training within {days_left:.0f} days")
        if short > 0:
            return Due(False, f"{reason}: training after {short} more heats")
        return Due(True, reason)


class Schedule(BaseModel):
    format: Literal[1] = 1
    stations: dict[str, StationSchedule] = Field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Schedule":
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        write_whole(path, self.model_dump_json(indent=1).encode())

    def at(self, station: str) -> StationSchedule:
        return self.stations.setdefault(station, StationSchedule())
