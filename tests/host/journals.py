"""Small journals for tests to harm."""

import json
import shutil
from contextlib import closing

from meltgate.api import Kind, Reading, StationSettings
from meltgate.engine import Shop
from meltgate.journal import Journal, JournalReader, StoredResult

T = "end_temperature_c"
START = 1_767_225_600.0


def open_journal(state):
    state.mkdir(parents=True, exist_ok=True)
    return closing(Journal(state, keep_days=9000, max_mb=100))


def add_heat(journal, heat, began, station="LF1", temperature_c=1600.0):
    shop = Shop({station: StationSettings(stage="lf")})
    for reading in (
        Reading(station, "heat", heat, began),
        Reading(station, T, temperature_c, began + 1700, Kind.EVENT),
        Reading(station, "heat", "", began + 1800),
    ):
        journal.add_scans([[reading]])
        journal.add_heats(shop.apply([reading])[0])


def settings_in(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (config := folder / "meltgate.toml").write_text('stations.LF1.stage = "lf"\n')
    return config


def crashed(folder, settled=0, logged=5):
    """A killed gateway's folder: `logged` heats, a result and a snapshot are in the log alone."""
    live, state = folder / "live", folder / "state"
    with open_journal(live) as journal:
        for n in range(settled):
            add_heat(journal, f"S{n}", START + 3600 * n)
    with open_journal(live) as journal:
        for n in range(settled, settled + logged):
            add_heat(journal, f"L{n}", began := START + 3600 * n)
        journal.add_snapshot({"corrections": [n / 7 for n in range(3000)]})
        journal.store_results([StoredResult("LF1", f"L{n}", began, T, 1555.5)], "lab", "1 result")
        shutil.copytree(live, state)
    held = contents(live)
    shutil.rmtree(live)
    return settings_in(folder), state, held


def contents(state):
    """What can't be had again."""
    with JournalReader(state) as reader:
        return {
            "heats": {heat[:3]: heat.summary for heat in reader.heats()},
            "actions": [action for action in reader.actions() if action[2] != "repair"],
            "snapshot": json.dumps(reader.snapshot()[0]),
        }


def temperatures(state):
    return [summary.get(T) for summary in contents(state)["heats"].values()]
