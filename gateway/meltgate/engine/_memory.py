"""What is known at a station, beyond its public state, since its heat id last changed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import Reading
from meltgate.engine._corrections import Correction


class Recent(NamedTuple):
    """A reading that a new heat id from the same PLC scan may yet claim, and what it replaced."""

    reading: Reading
    tag: Reading | None
    held: Reading | None


@dataclass(slots=True)
class Memory:
    since: float = 0.0
    previous: str = ""
    recent: dict[str, Recent] = field(default_factory=dict)
    unplaced: dict[str, Reading] = field(default_factory=dict)
    """Readings that came while the heat id was Bad, and wait for it."""
    own_phase: bool = False
    """The present stay has had a phase that it did not merely inherit."""
    left_over: list[str] = field(default_factory=list)
    """Totals that held the last heat's amount when this one came, and have not been reset."""
    counted_from: dict[str, float] = field(default_factory=dict)
    """For each counter, the value at which the present stay's total is zero."""
    correction: Correction | None = None
