"""Which stays and results of a journal reach the exported log."""

import csv
from contextlib import closing

import pytest

from meltgate.api import Cause, Reading, kind_of, uncertain
from meltgate.journal import Journal, JournalReader, StoredResult
from meltgate.records.event_log import EventLog
from meltgate.testing import SHOP, made_up_scans

ROUTE = list(SHOP.stations)


def logged(folder, scans, results=(), keep_doubtful=False):
    with closing(Journal(folder, keep_days=1e6, max_mb=100)) as journal:
        journal.add_scans(scans)
        journal.store_results([StoredResult(*result) for result in results], "lab", "")
    with JournalReader(folder) as reader:
        EventLog(SHOP.stations).write(folder / "events.csv", reader, 1e9, keep_doubtful)
    with (folder / "events.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("doubted", "kept"), [("BOF1", ROUTE[1:]), ("LF1", ROUTE[:1])])
def test_a_heat_keeps_its_first_unbroken_run_of_sound_stays(tmp_path, doubted, kept):
    def spoilt(reading):
        hit = (reading.station, reading.signal, reading.value) == (doubted, "steel_t", 201)
        return reading._replace(verdict=uncertain(Cause.BAD_INPUT, "adrift")) if hit else reading

    rows = logged(tmp_path, [list(map(spoilt, scan)) for scan in made_up_scans(SHOP)])
    for heat, route in {"1001": ROUTE, "1002": kept, "1003": ROUTE}.items():
        assert list(dict.fromkeys(row["station"] for row in rows if row["heat"] == heat)) == route


def test_an_imported_result_replaces_or_withdraws_its_probe(tmp_path):
    scans, end = made_up_scans(SHOP), "end_temperature_c"
    began = {r.value: r.time for scan in scans for r in scan if r[:2] == ("LF1", "heat")}
    results = [
        ("LF1", heat, began[heat], end, value) for heat, value in (("1001", 1611), ("1002", None))
    ]
    rows = logged(tmp_path, scans, results)
    ends = {r["heat"]: r["value"] for r in rows if (r["station"], r["signal"]) == ("LF1", end)}
    assert ends == {"1001": "1611", "1003": "1601"}


def test_a_stay_whose_id_was_corrected_is_one_heat_in_the_whole_log(tmp_path):
    writes = [("heat", ""), ("heat", "5010"), ("phase", "treating"), ("energy_kwh", 900.0)]
    writes += [("heat", "5001"), ("energy_kwh", 950.0), ("end_temperature_c", 1590.0)]
    scans = [[Reading("LF1", s, v, 1e9 + n, kind_of(s))] for n, (s, v) in enumerate(writes)]
    rows = logged(tmp_path, scans, keep_doubtful=True)
    assert [row["heat"] for row in rows] == ["5001"] * 5
