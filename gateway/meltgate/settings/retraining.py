"""The `[retraining]` table."""

from pydantic import Field

from meltgate.api import Section


class RetrainingSettings(Section):
    enabled: bool = True
    """Train candidates from the journal, run them in shadow, and report how they did."""
    promote: bool | list[str] = False
    """Serve a candidate that proves better: at every station if `true`, or at those listed."""
    every_days: float = Field(30, gt=0)
    """Train this often, even if nothing has drifted."""
    days: float = Field(30, gt=0)
    """How far back the event log for a training goes, as `export --days`."""
    trainer: str = "shop"
    """The `meltgate train` command to run."""
    nice: int = Field(19, ge=0, le=19)
    """How far below the gateway's the training's priority is."""
    timeout_min: float = Field(240, gt=0)
    """A training that takes longer is ended."""

    def promotes_at(self, station: str) -> bool:
        return station in self.promote if isinstance(self.promote, list) else self.promote
