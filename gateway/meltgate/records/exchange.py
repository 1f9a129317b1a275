"""Files out of the journal: those to train on, and what the gateway served."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from meltgate.api import StationSettings
from meltgate.journal import Heat, JournalReader
from meltgate.records.event_log import EventLog
from meltgate.records.training_files import TARGETS, write_heats
from meltgate.settings import Settings
from meltgate.tables import format_time, write_table

_SERVED = ("time", "tag", "heat", "value", "low", "high", "quality", "reason", "model")


def export(settings: Settings, folder: Path, days: float, keep_doubtful: bool) -> Iterator[str]:
    """Write the files, and tell of each."""
    span_s = days * 86_400
    with JournalReader(settings.state) as journal:
        yield from write_training_files(
            journal, settings.stations, folder, span_s, keep_doubtful=keep_doubtful
        )
        yield _write_served(journal, folder / "served.csv", span_s)


def write_training_files(
    journal: JournalReader,
    stations: Mapping[str, StationSettings],
    folder: Path,
    span_s: float,
    since: float = 0.0,
    *,
    keep_doubtful: bool = False,
) -> Iterator[str]:
    """Each station's table of the heats since a time, and the log of the last `span_s`."""
    folder.mkdir(parents=True, exist_ok=True)
    by_station: dict[str, list[Heat]] = defaultdict(list)
    for heat in journal.heats():
        if heat.began >= since and not heat.summary.keys().isdisjoint(TARGETS):
            by_station[heat.station].append(heat)
    for station, labelled in sorted(by_station.items()):
        path = folder / f"{station}-heats.csv"
        kept = [heat[1:4] for heat in labelled if keep_doubtful or not heat.doubt]
        write_heats(path, kept)
        doubts = [heat.doubt for heat in labelled if heat.doubt]
        yield f"{path}: {len(kept)} heats with a final probe" + _left_out(
            len(labelled) - len(kept), "heats", doubts
        )
    log, path = EventLog(stations), folder / "events.csv"
    count, left_out = log.write(path, journal, span_s, keep_doubtful)
    yield f"{path}: {count} readings" + _left_out(left_out, "stays", list(log.doubts.values()))


def _left_out(count: int, what: str, doubts: list[str]) -> str:
    if not count:
        return ""
    commonest = Counter(doubts).most_common(1)[0][0]
    return f"; {count} {what} in doubt are left out, most often because {commonest}"


def _write_served(journal: JournalReader, path: Path, span_s: float) -> str:
    count = 0

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal count
        for tag, heat, time, value, low, high, verdict, model in journal.served(span_s):
            if not tag.startswith("Gateway."):
                count += 1
                quality = str(verdict.quality)
                yield format_time(time), tag, heat, value, low, high, quality, verdict.reason, model

    write_table(path, _SERVED, rows())
    return f"{path}: {count} values as they were served"
