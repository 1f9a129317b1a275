"""Simulated heats as the files that a plant would train on, seen through the gateway's engine."""

from pathlib import Path

from meltgate.api import (
    Arrived,
    Phase,
    Reading,
    Stage,
    Stay,
)
from meltgate.engine import Shop, summarise
from meltgate.records.training_files import log_rows, write_heats
from meltgate.tables import write_events
from meltgate_plugins.simulator.plant import Plant


def write_records(plant: Plant, folder: Path, *, events: bool = True) -> list[Path]:
    """Run a plant to its last heat; write `<stage>-heats.csv` and perhaps `events.csv`."""
    plant.require_end()
    stays: dict[Stage, list[Stay]] = {Stage.BOF: [], Stage.LF: [], Stage.RH: []}
    log: list[Reading] = []
    shop = Shop(plant.stations)
    for scan in plant.scans():
        happened, _ = shop.apply(scan)
        if events:
            log.extend(log_rows(happened))
        for event in happened:
            if isinstance(event, Arrived):
                stays.get(plant.stations[event.stay.station].stage, []).append(event.stay)
    paths = []
    for stage, its_stays in stays.items():
        paths.append(folder / f"{stage}-heats.csv")
        whole = [s for s in its_stays if not s.joined and s.phase is not Phase.ABORTED]
        write_heats(paths[-1], ((s.heat, s.began, summarise(s)) for s in whole))
    if events:
        paths.append(folder / "events.csv")
        write_events(paths[-1], sorted(log, key=lambda reading: reading.time))
    return paths
