"""A line's dispatcher, who foresees when each heat will be cast, and in which place."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import Stage
from meltgate_plugins.simulator.heats import Heat
from meltgate_plugins.simulator.panel import Panel
from meltgate_plugins.simulator.policy import Policy
from meltgate_plugins.simulator.timeline import PAUSE_S, Timeline

_LADLE_CHANGE_S = 5 * PAUSE_S
_LONGEST_BRIDGED_S = 20 * 60.0
"""A ladle that is later than this finds the tundish run dry, and starts a fresh one."""


class Cast(NamedTuple):
    """A heat's turn at the caster."""

    sequence: int
    position: int
    begins: float
    ends: float
    """When the caster would be free again, at full speed."""

    def followed_by(self, heat: Heat, ready: float) -> "Cast":
        sequence, begins = heat.booking.sequence, max(ready, self.ends)
        joins = sequence == self.sequence and ready <= self.ends + _LONGEST_BRIDGED_S
        ends = begins + heat.design.casting_s + _LADLE_CHANGE_S
        return Cast(sequence, self.position + 1 if joins else 1, begins, ends)


@dataclass
class Dispatch:
    """What the stations of one line share."""

    timeline: Timeline
    panels: Mapping[Stage, Panel]
    policy: Policy
    due_at_caster: dict[Heat, float] = field(default_factory=dict)
    """When each heat on its way is expected to be ready for casting."""
    latest: Cast = Cast(-1, 0, 0.0, 0.0)  # noqa: RUF009  (a tuple, so safe to share)

    def foresee(self, heat: Heat, ready: float) -> Cast:
        """Note when a heat will be ready, and give its turn behind those that are ready sooner."""
        self.due_at_caster[heat] = ready
        cast = self.latest
        for other, due in sorted(self.due_at_caster.items(), key=lambda entry: entry[1]):
            cast = cast.followed_by(other, due)
            if other is heat:
                break
        return cast

    def begin_cast(self, heat: Heat) -> Cast:
        del self.due_at_caster[heat]
        self.latest = self.latest.followed_by(heat, self.timeline.now)
        return self.latest

    def next_ladle_late_s(self) -> float:
        """How long the caster expects to wait for the next ladle into the same tundish."""
        if not self.due_at_caster:
            return 0.0
        cast = self.latest.followed_by(*min(self.due_at_caster.items(), key=lambda entry: entry[1]))
        return cast.begins - self.latest.ends if cast.position > 1 else 0.0
