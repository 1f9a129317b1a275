import csv
from collections import Counter

import pytest

from meltgate.api import (
    Arrived,
    Cause,
    Kind,
    Phase,
    Probed,
    Reading,
    StationSettings,
    bad,
    tick,
)
from meltgate.engine import Shop
from meltgate.errors import UserError
from meltgate.tables import TableOptions, read_events, write_events

PROBE = "probe_temperature_c"


@pytest.fixture
def log(saved):
    """An event log of LF1 from rows of `minute heat signal value`."""

    def read(*rows, **options):
        cells = (row.split(" ") for row in rows)
        lines = [f"2024-03-01 10:{int(m):02},LF1,{h},{s},{v}\n" for m, h, s, v in cells]
        path = saved("time,station,heat,signal,value\n" + "".join(lines))
        return read_events(path, TableOptions(**options))

    return read


def play(log):
    """The station at the end, and every stay that it had."""
    shop = Shop({"LF1": StationSettings(stage="lf")})
    events = [event for scan in log.scans() for event in shop.apply(scan)[0]]
    assert not any(event.replaces for event in events if isinstance(event, Probed))
    return shop.stations["LF1"], [event.stay for event in events if isinstance(event, Arrived)]


def probes(stays):
    return [(stay.heat, [probe.value for probe in stay.probes]) for stay in stays]


def test_rows_become_scans_in_time_order_with_each_new_heat_id(log):
    found = log("5 08 grade 1.4301", "1 07 arc_on TRUE", "1 07 Energy_kWh 12.5")
    assert [[(r.signal, r.value, r.kind, r.heat) for r in scan] for scan in found.scans()] == [
        [("heat", "07", Kind.LEVEL, "07"), ("arc_on", 1, Kind.LEVEL, "07")],
        [("energy_kwh", 12.5, Kind.TOTAL, "07")],
        [("heat", "08", Kind.LEVEL, "08"), ("grade", "1.4301", Kind.LEVEL, "08")],
    ]
    assert (found.stations, found.signals) == (["LF1"], ["arc_on", "energy_kwh", "grade"])
    assert found.lines == [3, 4, 2]


def test_a_local_log_across_the_clock_change_keeps_its_order_or_is_refused(saved):
    dips = [("02:40", 1610), ("02:55", 1600), ("02:10", 1568), ("02:45", 1560)]
    rows = "".join(f"2024-10-27 {clock},LF1,7,{PROBE},{value}\n" for clock, value in dips)
    path = saved(f"time,station,heat,signal,value\n{rows}")
    with pytest.raises(UserError, match=r"line 4: .*--timezone"):
        read_events(path)
    log = read_events(path, TableOptions(timezone="Europe/Berlin"))
    assert [reading.value for reading in log.readings] == [value for _, value in dips]


def test_two_equal_probes_are_two_probes(log):
    _, stays = play(log(f"1 7 {PROBE} 1570", f"1 7 {PROBE} 1570", f"1 7 {PROBE} 1572"))
    assert probes(stays) == [("7", [1570, 1570, 1572])]


def test_a_late_result_does_not_bring_its_heat_back(log):
    station, stays = play(
        log("1 7 phase Treating", "9 7 phase idle", "10 8 arc_on 1", "12 7 end_carbon_pct 0.1")
    )
    assert probes(stays) == [("7", [0.1]), ("8", [])]
    assert station.present == "8"


def test_a_heat_that_is_treated_again_gets_a_second_stay(log):
    _, stays = play(
        log("1 7 phase treating", "9 7 phase idle", "30 7 phase treating", f"31 7 {PROBE} 1570")
    )
    assert probes(stays) == [("7", []), ("7", [1570])]


def test_a_phase_ends_only_its_own_heats_stay(log):
    station, stays = play(
        log("1 7 phase treating", "5 8 arc_on 0", "6 7 phase aborted", f"7 8 {PROBE} 1570")
    )
    assert probes(stays) == [("7", []), ("8", [1570])]
    assert (stays[0].phase, list(station.stays)) == (Phase.ABORTED, ["8"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"2 7 {PROBE} hot", f"line 3: {PROBE} 'hot' is not a number"),
        ("2 7 wire_1 lots", "line 3: wire_1 'lots' is not a number"),
        ("2 7 arc_on maybe", "line 3: arc_on 'maybe' is not a number"),
        ("2 7 phase lunch", "line 3: phase 'lunch' is no phase"),
        ("2 7  1", "line 3: signal '' is not a signal's name"),
    ],
)
def test_a_bad_row_is_named(log, row, message):
    with pytest.raises(UserError, match=message):
        log("1 7 energy_kwh 5", row)


def test_options_apply_to_signals_and_rows_left_out_are_counted(log):
    rows = ("1 7 T 1570", "2 7 T 0", "3  T 1571", "4 7 noise x", "5 7 crew B")
    found = log(*rows, rename={"T": PROBE}, zero_means_missing=["T"], drop=["noise"], text=["crew"])
    assert [(r.signal, r.value) for r in found.readings] == [(PROBE, 1570), ("crew", "B")]
    assert found.dropped == [(3, "no value"), (4, "no heat"), (5, "noise is left out")]


def test_writing_is_the_inverse_of_reading(log, tmp_path):
    first = log(
        "0 7 heat 7",
        "1 7 grade =S355",
        f"2 7 {PROBE} 1570",
        f"2 7 {PROBE} 1570",
        "3 8 alloy_kg 1.234",
        "4 7 phase idle",
        "5 7 end_carbon_pct 0.1",
        "6 8 phase idle",
        "9 8 phase treating",
    )
    write_events(tmp_path / "again.csv", (r for scan in first.scans() for r in scan))
    assert list(read_events(tmp_path / "again.csv").scans()) == list(first.scans())


@pytest.mark.parametrize("in_time_order", [False, True])
def test_live_readings_are_written_by_heat_with_probes_as_last_corrected(tmp_path, in_time_order):
    void = bad(Cause.BAD_INPUT, "false dip")
    readings = [
        Reading("LF1", "heat", 7.0, 60),
        tick(60),
        Reading("LF1", PROBE, 1507.0, 60, Kind.EVENT),
        Reading("LF1", PROBE, 1200.0, 90, Kind.EVENT),
        Reading("LF1", PROBE, 1570.0, 60, Kind.EVENT, heat="7"),
        Reading("LF1", PROBE, None, 90, Kind.EVENT, void, "7"),
    ]
    if in_time_order:
        readings.sort(key=lambda reading: reading.time)
    write_events(tmp_path / "log.csv", readings, in_time_order=in_time_order)
    rows = (tmp_path / "log.csv").read_text().splitlines()
    assert rows[1:] == [f"1970-01-01T00:01:00Z,LF1,7,{PROBE},1570"]


def test_every_real_probe_lands_in_its_heat(plant_data):
    path = plant_data / "lf-events.csv"
    rows = csv.DictReader(path.read_text().splitlines())
    logged = Counter((row["heat"], float(row["value"])) for row in rows if row["signal"] == PROBE)
    _, stays = play(read_events(path))
    assert Counter((heat, value) for heat, values in probes(stays) for value in values) == logged
