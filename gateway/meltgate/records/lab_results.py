"""Late and corrected lab results, matched to the heats in the journal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from meltgate.api import UserError
from meltgate.journal import Journal, JournalReader
from meltgate.journal.stopped import in_its_place
from meltgate.settings import Settings


class Result(NamedTuple):
    station: str
    """Empty if the file names none."""
    heat: str
    signal: str
    value: float | None
    """None voids the result."""


def match_results(
    results: Sequence[Result],
    reader: JournalReader,
    journal: Journal,
    under_way: Iterable[tuple[str, str, float]] = (),
) -> tuple[list[tuple[Result, float]], str]:
    """Store each result with its heat's latest stay; return those, with when the stays began."""
    stays: dict[str, dict[str, float]] = defaultdict(dict)
    for station, heat, began, *_ in (*(heat[:3] for heat in reader.heats()), *under_way):
        stays[heat][station] = began
    matched, unknown = [], []
    for result in results:
        at = {s: began for s, began in stays[result.heat].items() if result.station in ("", s)}
        if len(at) > 1:
            raise UserError(
                f"heat {result.heat} has been at {' and '.join(at)}: add a `station` column "
                "or pass --station. Nothing was imported"
            )
        matched += [(result._replace(station=station), began) for station, began in at.items()]
        if not at:
            unknown.append(result.heat)
    if not matched:
        raise UserError("the journal holds none of these heats: check their ids and the station")
    for (station, heat, signal, value), began in matched:
        journal.add_result(station, heat, began, signal, value)
    done = f"{len(matched)} results imported"
    if unknown:
        names = list(dict.fromkeys(unknown))
        done += f"; {len(unknown)} left out, for heats not in the journal: {', '.join(names[:10])}"
    return matched, done


def import_while_stopped(settings: Settings, results: Sequence[Result]) -> str:
    with JournalReader(settings.state) as reader, in_its_place(settings) as (journal, user):
        done = match_results(results, reader, journal)[1]
        journal.add_action(user, "import", done)
        if not journal.flush():
            raise UserError(journal.fault)
    return done
