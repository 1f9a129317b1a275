"""Telling what kind of station each one in an event log is."""

import re
from collections import defaultdict
from collections.abc import Iterable

from meltgate.api import PHASE, SIGNALS, Phase, Reading, Stage

_ONLY_AT = {name: Stage(s.stages) for name, s in SIGNALS.items() if " " not in s.stages}
_PHASE_ONLY_AT = {Phase.BLOWING.value: Stage.BOF, Phase.CASTING.value: Stage.CASTER}


def stages_of(readings: Iterable[Reading]) -> dict[str, Stage | None]:
    """By signals and phases that only one stage has; failing that, by a word in the name."""
    told: defaultdict[str, set[Stage | None]] = defaultdict(set)
    for reading in readings:
        by_phase = _PHASE_ONLY_AT.get(str(reading.value)) if reading.signal == PHASE else None
        told[reading.station].add(by_phase or _ONLY_AT.get(reading.signal))
    return {name: _the_one(stages - {None}) or _in_name(name) for name, stages in told.items()}


def _the_one(stages: set[Stage | None]) -> Stage | None:
    return stages.pop() if len(stages) == 1 else None


def _in_name(station: str) -> Stage | None:
    words = re.findall("[a-z]+", station.lower())
    return next((stage for stage in Stage if stage in words), None)
