"""Each shape of table, and what a bad export does to it."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meltgate.api import Arrived, StationSettings, tick
from meltgate.engine import Shop, summarise
from meltgate.tables import read_events, read_table

PROBES = """
[tables.probes]
file = "probes.csv"
time = "at"
signals.probe_temperature_c = "T"
"""
DIPS = "heat,at,T\n1,@10:00,1560\n1,@10:30,1590\n2,@11:00,1570\n2,@11:30,1600\n"
MATERIALS = """
[tables.added]
file = "added.csv"
time = "at"
signals.alloy_kg = { column = "t", code = "material", codes = [12, "FeSi"], scale = 1000 }
"""
ADDED = "heat,at,material,t\n1,@10:10,12,0.1\n2,@11:10,12,0.3\n"
TWIN = """
[tables.bulk]
file = "bulk.csv"
times = "when.csv"
signals.alloy_kg = "Fe*"
"""
ARCS = """
[tables.arcs]
file = "arcs.csv"
start = "on"
end = "off"
during = "arc_on"
minutes = "heating_min"
signals.energy_kwh = { column = "MWh", scale = 1000 }
"""


def test_materials_are_summed_and_scaled_and_the_heat_table_stops_at_the_final_probe(ingest):
    added = """
        heat,at,material,t
        0001,@10:20,fesi,0.2
        1.0,@10:10,012,0.1
        1,@10:15,lime,0.5
        1,@10:40,12,0.05
    """
    found = ingest(PROBES + MATERIALS, probes=DIPS, added=added)
    assert found.log("alloy_kg", "1") == [("10:10", "100"), ("10:20", "300"), ("10:40", "350")]
    assert found.heats("alloy_kg") == [("1", "300"), ("2", "0")]
    assert found.heats("start_temperature_c") == [("1", "1560"), ("2", "1570")]
    assert found.heats("end_temperature_c") == [("1", "1590"), ("2", "1600")]
    assert "alloy_kg: 3 values, typically 100" in found.said
    assert "Materials that no signal takes: lime (1)" in found.said
    assert "Heats with nothing in this table: 1 (2)" in found.said


def test_a_failed_dip_is_not_a_heats_final_probe(ingest):
    found = ingest(PROBES, probes=DIPS + "2,@11:31,0\n2,@11:32,9999\n")
    assert found.heats("end_temperature_c") == [("1", "1590"), ("2", "1600")]
    assert "not from 1000 to 1950 °C): 1, at line 7" in found.said


def test_intervals_that_touch_or_overlap_keep_their_signal_on(ingest):
    arcs = "heat,on,off,MWh\n1,@10:05,@10:09,0.5\n1,@10:02,@10:05,0.3\n1,@10:08,@10:12,0.1\n"
    found = ingest(PROBES + ARCS, probes=DIPS, arcs=arcs)
    assert dict(found.log("arc_on")) == {
        **dict.fromkeys(["10:02", "10:05", "10:08", "10:09"], "1"),
        "10:12": "0",
    }
    assert found.log("energy_kwh") == [("10:05", "300"), ("10:09", "800"), ("10:12", "900")]
    assert found.heats("heating_min")[0] == ("1", "11")


def test_a_twin_table_is_joined_by_heat_and_column_whatever_its_order(ingest):
    bulk = "heat,FeSi,FeMn\n1,10,5\n2,,7\n"
    when = "heat,FeMn,FeSi\n2,@11:05,\n1,@10:05,@10:20\n"
    found = ingest(PROBES + TWIN, probes=DIPS, bulk=bulk, when=when)
    assert found.log("alloy_kg") == [("10:05", "5"), ("10:20", "15"), ("11:05", "7")]


def test_a_running_total_is_not_summed_again(ingest):
    recipe = PROBES + '[tables.meter]\nfile = "meter.csv"\ntime = "at"\nsignals.energy_kwh = '
    meter = "heat,at,E\n1,@10:05,500\n1,@10:10,900\n"
    assert 'kind = "batches"' in ingest(recipe + '"E"', 2, probes=DIPS, meter=meter).said
    found = ingest(recipe + '{ column = "E", kind = "total" }')
    assert found.heats("energy_kwh") == [("1", "900"), ("2", "")]


def test_a_per_heat_table_reaches_every_station_and_only_early_values_enter_the_log(ingest):
    recipe = """
        [stations.LF1]
        stage = "lf"
        [stations.LF2]
        stage = "lf"
        [tables.probes]
        file = "probes.csv"
        time = "at"
        station_column = "unit"
        stations = { 1 = "LF1", 2 = "LF2" }
        signals.probe_temperature_c = "T"
        [tables.heats]
        file = "heats.csv"
        signals = { grade = "grade", argon_nm3 = "Ar" }
    """
    probes = "heat,unit,at,T\n1,1,@10:00,1560\n1,1,@10:30,1590\n2,2,@10:10,1570\n2,2,@10:40,1600\n"
    heats = "heat,grade,Ar\n1,=S355,12\n2,1.4301,9\n3,S235,8\n"
    found = ingest(recipe, probes=probes + "9,3,@10:00,1500\n", heats=heats)
    assert found.heats("argon_nm3") + found.heats("argon_nm3", "LF2") == [("1", "12"), ("2", "9")]
    assert found.log("grade") == [("10:00", "'=S355"), ("10:10", "1.4301")]
    assert found.log("argon_nm3") == []
    assert "not listed: '3'): 1, at line 6" in found.said
    assert "(their heat is at no station): 1, for 3" in found.said


def test_exports_that_overlap_count_each_row_once(ingest):
    recipe = PROBES + MATERIALS.replace("added.csv", "added_*.csv")
    files = {"probes": DIPS, "added_1": ADDED, "added_2": ADDED + "2,@11:10,FeSi,0.3\n"}
    found = ingest(recipe, **files)
    assert found.heats("alloy_kg") == [("1", "100"), ("2", "600")]
    assert "the same as an earlier row" in found.said
    assert ingest(recipe + 'repeats = "count"').heats("alloy_kg") == [("1", "200"), ("2", "900")]


def test_an_id_that_is_used_again_is_another_heat(ingest):
    def twice(text):
        return text + text.partition("\n")[2].replace("@", "2025-03-01 ")

    found = ingest(PROBES + MATERIALS, probes=twice(DIPS), added=twice(ADDED))
    assert found.heats("alloy_kg") == [("1", "100"), ("2", "300")] * 2


@pytest.mark.parametrize(
    ("recipe", "files", "reason"),
    [
        (MATERIALS, {"added": ADDED + "1,@10:12,12,\n"}, "has no amount"),
        (MATERIALS, {"added": ADDED + "1,@10:12,12,#N/A\n"}, "has no amount"),
        (MATERIALS, {"added": ADDED + "1,,12,0.1\n"}, "has no time (added.csv, line 4)"),
        (MATERIALS, {"added": ADDED + "1,@10:12,,0.1\n"}, "a row has no material"),
        (MATERIALS, {"added": ADDED + "1,@10:12,12,-0.2\n"}, "sums to less than 0"),
        (MATERIALS, {"added": ADDED + "1,2024-01-03 10:12,12,0.2\n"}, "over 12 h from"),
        (ARCS, {"arcs": "heat,on,off,MWh\n1,@10:09,@10:05,1\n2,@11:05,@11:09,1\n"}, "too early"),
        (TWIN, {"bulk": "heat,Fe\n1,5\n2,7\n", "when": "heat,Fe\n2,@11:05\n"}, "has no time"),
        (TWIN, {"bulk": "heat,Fe\n2,7\n", "when": "heat,Fe\n1,@10:05\n2,@11:05\n"}, "not their"),
        (
            '[tables.heats]\nfile = "heats.csv"\nsignals.steel_t = "t"',
            {"heats": "heat,t\n1,110\n1,115\n2,112\n"},
            "several rows in heats",
        ),
    ],
)
def test_a_heat_whose_records_are_not_whole_is_left_out_and_named(ingest, recipe, files, reason):
    found = ingest(PROBES + recipe, probes=DIPS, **files)
    (line,) = (line for line in found.said.splitlines() if line.startswith("Heats left out"))
    assert reason in line
    assert {row["heat"] for row in found.rows("events.csv")} == {"2"}
    assert found.heats("end_temperature_c") == [("2", "1600")]


def test_heats_from_before_a_table_of_batches_begins_are_not_taken_to_have_had_none(ingest):
    days = [f"{day},2024-03-{day:02} " for day in range(1, 31)]
    probes = "heat,at,T\n" + "".join(f"{d}10:00,1560\n{d}10:30,1590\n" for d in days)
    added = "heat,at,material,t\n" + "".join(f"{d}10:10,12,0.1\n" for d in days[8:])
    found = ingest(PROBES + MATERIALS, probes=probes, added=added)
    assert "added does not cover their period: 8" in found.said
    assert {kg for _, kg in found.heats("alloy_kg")} == {"100"}


def test_the_hour_that_comes_twice_needs_a_zone_and_costs_only_its_own_heats(ingest):
    clocks = ["1,01:10", "1,01:40", "2,02:50", "2,02:20", "3,03:10", "3,03:40"]
    probes = "heat,at,T\n" + "".join(f"{c.replace(',', ',2024-10-27 ')},1590\n" for c in clocks)
    assert "line 5" in (said := ingest(PROBES, 2, probes=probes).said) and "`timezone`" in said
    found = ingest(PROBES + 'timezone = "Europe/Berlin"')
    assert [at for at, _ in found.log("probe_temperature_c")] == [
        "23:10",
        "23:40",
        "02:10",
        "02:40",
    ]
    assert "came twice when the clocks went back: 1 (2)" in found.said


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (PROBES.replace('"T"', '"Temp"'), "has no column 'Temp': it has heat, at, T"),
        (PROBES.replace("probes.csv", "dips.csv"), "which has probes.csv"),
        (PROBES.replace("time =", "tiem ="), "tables.probes.tiem: is no key"),
        (PROBES.replace('time = "at"', ""), "2 heats, such as 1, have several rows"),
        (PROBES.replace('"at"', "at"), "not valid TOML"),
        (PROBES.replace("[tables.probes]", "[[tables]]"), "like [tables.probes]"),
        (PROBES + 'station = "LF2"', "add [stations.LF2]"),
        (PROBES + '[stations."../LF"]\nstage = "lf"', "can't name a station"),
        (PROBES + '[database]\nurl = "postgresql://me:hunter2@db/x"', "leave the password out"),
        ("x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(10),
)
def test_a_faulty_recipe_is_refused_with_the_cause_and_writes_nothing(ingest, recipe, message):
    found = ingest(recipe, 2, probes=DIPS)
    assert message in found.said
    assert "hunter2" not in found.said
    assert not found.folder.exists()


def test_a_query_gives_what_the_same_file_does(ingest):
    from_file = ingest(PROBES + MATERIALS, probes=DIPS, added=ADDED)
    expected = from_file.rows("events.csv")
    with closing(sqlite3.connect(from_file.folder.parent / "tables/l2.db")) as db, db:
        db.execute("CREATE TABLE added (heat INT, at TEXT, material INT, t REAL)")
        rows = [(1, "2024-03-01 10:10", 12, 0.1), (2, "2024-03-01 11:10", 12, 0.3)]
        db.executemany("INSERT INTO added VALUES (?, ?, ?, ?)", [*rows, (0, "2020-01-01", 12, 1)])
    query = MATERIALS.replace(
        'file = "added.csv"', 'query = "SELECT * FROM added WHERE at >= :since"'
    )
    found = ingest(f'since = 2024-01-01\n[database]\nurl = "sqlite:///l2.db"\n{PROBES}{query}')
    assert found.rows("events.csv") == expected
    assert "added: 2 rows" in found.said


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    stage=st.sampled_from(["lf", "bof"]),
    rows=st.lists(
        st.tuples(st.integers(1, 3), st.integers(0, 9), st.sampled_from("TCA"), st.integers(1, 99)),
        min_size=1,
        max_size=25,
        unique_by=lambda row: row[:3],
    ),
)
def test_the_heat_table_is_what_the_engine_makes_of_the_event_log(ingest, stage, rows):
    recipe = f"""
        [stations.X]
        stage = "{stage}"
        [tables.all]
        file = "all.csv"
        time = "at"
        signals.probe_temperature_c = "T"
        signals.probe_carbon_pct = "C"
        signals.alloy_kg = {{ column = "A", kind = "batches" }}
    """
    cells = {"T": "15{:02},,", "C": ",{},", "A": ",,{}"}
    lines = (f"{heat},@10:0{minute},{cells[c].format(v)}\n" for heat, minute, c, v in rows)
    folder = ingest(recipe, all="heat,at,T,C,A\n" + "".join(lines)).folder
    shop = Shop({"X": StationSettings(stage=stage, probes="by_order", scan_s=0)})
    scans = read_events(folder / "events.csv").scans()
    stays = [e.stay for scan in scans for e in shop.apply(scan)[0] if isinstance(e, Arrived)]
    shop.apply([tick(2e9)])
    rows = {stay.heat: summarise(stay) for stay in stays}
    expected = {heat: row for heat, row in rows.items() if any("end_" in name for name in row)}
    found = {}
    if (folder / "X-heats.csv").exists():
        table = read_table(folder / "X-heats.csv")
        columns = {name: table.numbers(name) for name in table.names[2:]}
        for row, heat in enumerate(table.texts("heat")):
            found[heat] = {name: v[row] for name, v in columns.items() if v[row] > 0}
    assert found == expected
