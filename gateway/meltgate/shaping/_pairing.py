"""Finding the values that belong to a trigger, when tags are not read at one instant."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from meltgate.shaping._samples import Sample


@dataclass
class Pairing:
    """An event that has been announced, and may still be waiting for some of its tags."""

    cue: Sample
    announced_s: float
    """The source's `elapsed_s` when the cue came."""
    parts: dict[str, Sample]
    """Each tag as it stood at the cue."""
    open_s: dict[str, float]
    """For each tag that was not written with the cue: how long after it a write still counts."""
    early: list[str]
    """The tags that were written just before the cue. Clearing one of these only tidies up."""
    late: dict[str, Sample] = field(default_factory=dict)
    """Each tag's first write after the cue, or its clearing if nothing follows that."""
    cleared: list[str] = field(default_factory=list)
    seen_s: float = 0.0
    """How long after the cue the latest of its tags' samples was taken."""

    def offer(self, part: str, sample: Sample, clears: bool) -> None:
        """Take note of a write that came after the cue."""
        in_time = sample.time - self.cue.time <= self.open_s.get(part, -math.inf)
        taken = part in self.late and part not in self.cleared
        if in_time and not taken and not (clears and part in self.early):
            self.late[part] = sample
            self.cleared = [each for each in self.cleared if each != part] + [part] * clears

    def is_complete(self, waited_s: float, may_crowd: bool) -> bool:
        """Where events `may_crowd`, a late write could yet turn out nearer to the next cue."""
        waited_s = max(waited_s, self.seen_s)
        for part, open_s in self.open_s.items():
            if part in self.late:
                contested_s = 2 * (self.late[part].time - self.cue.time) * may_crowd
                open_s = max(contested_s, open_s * (part in self.cleared))
            if waited_s < open_s:
                return False
        return True

    def survives(self, present: Mapping[str, Sample]) -> bool:
        """After a gap: whether each tag still awaited is unchanged, or came in time."""
        return all(
            present[part].equals(self.parts[part])
            or 0 <= present[part].time - self.cue.time <= open_s
            for part, open_s in self.open_s.items()
            if part not in self.late and part not in self.early
        )

    def paired(self, next_cue: float = math.inf) -> dict[str, Sample]:
        halfway = (self.cue.time + next_cue) / 2
        return self.parts | {part: s for part, s in self.late.items() if s.time <= halfway}
