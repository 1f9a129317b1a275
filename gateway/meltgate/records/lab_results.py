"""Late and corrected lab results, matched to the heats in the journal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from meltgate.api import UserError, heat_key
from meltgate.journal import Journal, JournalReader, StoredResult, require_journal
from meltgate.journal.stopped import in_its_place
from meltgate.settings import Settings
from meltgate.system.logs import one_line
from meltgate.tables import format_time

HEAT_S = 12 * 3600
"""Stays with one id that begin further apart than this belong to different heats."""
REPORTED_S = 2 * 86_400
"""A result's time, which may be a bare date or that of a report, is this near to its heat's."""
_ROUNDING_S = 1.0


class _Stay(NamedTuple):
    station: str
    heat: str
    began: float


class Result(NamedTuple):
    station: str
    """Empty if the file names none."""
    heat: str
    signal: str
    value: float | None
    """None voids the result."""
    time: float | None = None
    """About when the heat was made, if the file says."""


def import_results(
    results: Sequence[Result],
    state: Path,
    journal: Journal,
    user: str,
    under_way: Sequence[tuple[str, str, float]] = (),
) -> tuple[list[StoredResult], str]:
    """Store each result with its stay. Returns those stored, and what to tell the user."""
    if not journal.flush():
        raise UserError(f"{journal.fault}. Nothing was imported")
    matched: dict[tuple[str, str, float, str], StoredResult] = {}
    unknown, held = [], defaultdict(list)
    for station, heat, began in under_way:
        held[heat_key(heat)].append((station, heat, began))
    with JournalReader(state) as reader:
        for result in results:
            stays = [*reader.stays_of(result.heat), *held[heat_key(result.heat)]]
            if stay := _stay_of(result, map(_Stay._make, stays)):
                new = StoredResult(*stay, result.signal, result.value)
                if matched.setdefault(new[:4], new) != new:
                    raise _refusal(result, f"has two different {result.signal}: keep one")
            else:
                unknown.append(result.heat)
    names = one_line(", ".join(list(dict.fromkeys(unknown))[:10]))
    if not matched:
        raise UserError(
            f"the journal holds none of these heats ({names}): check their ids, their times "
            "and the station"
        )
    done = f"{len(matched)} results imported"
    if unknown:
        done += f"; {len(unknown)} left out, for heats not in the journal: {names}"
    stored = list(matched.values())
    journal.store_results(stored, user, done)
    return stored, done


def import_while_stopped(settings: Settings, results: Sequence[Result]) -> str:
    require_journal(settings.state)
    with in_its_place(settings) as (journal, user):
        return import_results(results, settings.state, journal, user)[1]


def _stay_of(result: Result, stays: Iterable[_Stay]) -> _Stay | None:
    """The stay that had last begun at the result's time; otherwise its heat's latest."""
    near = sorted((s for s in stays if result.station in ("", s.station)), key=lambda s: s.began)
    begun = []
    if (time := result.time) is not None:
        near = [s for s in near if abs(time - s.began) <= REPORTED_S]
        begun = [s for s in near if -_ROUNDING_S < time - s.began < HEAT_S / 2]
    if not near:
        return None
    if len(stations := sorted({s.station for s in near})) > 1:
        cure = "add a `station` column or pass --station"
        raise _refusal(result, f"has been at {' and '.join(stations)}: {cure}")
    first, last = near[0].began, near[-1].began
    if not begun and last - first > HEAT_S:
        raise _refusal(
            result,
            f"names several heats, from {format_time(first)} to {format_time(last)}: "
            "give the date and time of its sample in a `time` column",
        )
    return (begun or near)[-1]


def _refusal(result: Result, fault: str) -> UserError:
    return UserError(f"heat {one_line(result.heat)} {fault}. Nothing was imported")
