"""Telling what kind of station each one in an event log is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from meltgate.api import PHASE, SIGNALS, Phase, Reading, Stage, UserError
from meltgate.tables import EventLog

_ONLY_AT = {name: Stage(s.stages) for name, s in SIGNALS.items() if " " not in s.stages}
_PHASE_ONLY_AT = {Phase.BLOWING.value: Stage.BOF, Phase.CASTING.value: Stage.CASTER}


def stages_of(readings: Iterable[Reading]) -> dict[str, Stage | None]:
    """By signals and phases that only one stage has; failing that, by a word in the name."""
    told: defaultdict[str, set[Stage | None]] = defaultdict(set)
    for station, signal, phase in dict.fromkeys(
        (r[0], r[1], r[1] == PHASE and r[2]) for r in readings
    ):
        told[station].add(_PHASE_ONLY_AT.get(str(phase)) or _ONLY_AT.get(signal))
    return {name: _the_one(stages - {None}) or _in_name(name) for name, stages in told.items()}


def _the_one(stages: set[Stage | None]) -> Stage | None:
    return stages.pop() if len(stages) == 1 else None


def _in_name(station: str) -> Stage | None:
    words = re.findall("[a-z]+", station.lower())
    return next((stage for stage in Stage if stage in words), None)


def stations_of(log: EventLog, stage: Stage, named: Sequence[str] = ()) -> list[str]:
    """The log's stations of this stage: those `named`, or else as signals and names tell."""
    stages = stages_of(log.readings)
    if not stages:
        raise UserError(f"{log.path} holds no events: it needs a row for each reading")
    present = ", ".join(stages)
    for name in named:
        if name not in stages:
            raise UserError(f"{log.path} has no station {name}: it holds {present}")
    found = list(named) or [name for name in stages if stages[name] == stage]
    found = found or [name for name in stages if stages[name] is None]
    if not found:
        raise UserError(
            f"{log.path} seems to have no {stage.upper()} station (it holds {present}): "
            "name one with --station"
        )
    return found


def stage_of_table(name: str, columns: Iterable[str]) -> Stage | None:
    return _the_one({_ONLY_AT.get(column) for column in columns} - {None}) or _in_name(name)
