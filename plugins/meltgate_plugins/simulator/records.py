"""Simulated heats as the files that a plant would train on, seen through the gateway's engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from meltgate.api import (
    HEAT,
    PHASE,
    Arrived,
    Changed,
    Departed,
    Event,
    Kind,
    Phase,
    Probed,
    Reading,
    Stage,
    Stay,
)
from meltgate.engine import Shop, summarise
from meltgate.tables import format_time, write_events, write_table
from meltgate_plugins.simulator.plant import Plant

_TARGETS = ("end_temperature_c", "end_carbon_pct")


def write_records(plant: Plant, folder: Path, *, events: bool = True) -> list[Path]:
    """Run a plant to its last heat; write `<stage>-heats.csv` and perhaps `events.csv`."""
    plant.require_end()
    stays: dict[Stage, list[Stay]] = {Stage.BOF: [], Stage.LF: [], Stage.RH: []}
    log: list[Reading] = []
    shop = Shop(plant.stations)
    for scan in plant.scans():
        happened, _ = shop.apply(scan)
        if events:
            log.extend(_logged(happened))
        for event in happened:
            if isinstance(event, Arrived):
                stays.get(plant.stations[event.stay.station].stage, []).append(event.stay)
    paths = []
    for stage, its_stays in stays.items():
        paths.append(folder / f"{stage}-heats.csv")
        _write_heats(paths[-1], its_stays)
    if events:
        paths.append(folder / "events.csv")
        write_events(paths[-1], sorted(log, key=lambda reading: reading.time))
    return paths


def _write_heats(path: Path, stays: Iterable[Stay]) -> None:
    """A row for each stay that was seen from its start and reached an end point."""
    whole = [stay for stay in stays if not stay.joined and stay.phase is not Phase.ABORTED]
    rows: list[Mapping[str, float | str]] = [
        {HEAT: stay.heat, "time": format_time(stay.began), **summarise(stay)} for stay in whole
    ]
    found = {name for row in rows for name in row}
    inputs = sorted(found - {HEAT, "time", *_TARGETS})
    header = [HEAT, "time", *inputs, *(target for target in _TARGETS if target in found)]
    write_table(path, header, ([row.get(name) for name in header] for row in rows))


def _logged(happened: Sequence[Event]) -> Iterable[Reading]:
    """A scan's rows. They repeat the levels that a heat inherits, so each stay stands alone."""
    # An inherited level that the same scan replaces was never this heat's.
    return {
        (reading.station, reading.heat, reading.signal): reading
        for event in happened
        for reading in _readings(event)
    }.values()


def _readings(event: Event) -> Iterator[Reading]:
    match event:
        case Arrived(stay):
            yield Reading(stay.station, HEAT, stay.heat, stay.began)
        case Changed(stay, reading):
            yield reading._replace(heat=stay.heat)
        case Probed(stay, probe):
            yield Reading(
                stay.station, probe.signal, probe.value, probe.time, Kind.EVENT, heat=stay.heat
            )
        case Departed(stay) if stay.ended is not None:
            yield Reading(stay.station, PHASE, stay.phase.value, stay.ended, heat=stay.heat)
            yield Reading(stay.station, HEAT, "", stay.ended)
