"""What the journal keeps, and what it lets go."""

import time
from contextlib import closing

from meltgate.api import Cause, Estimate, Kind, Reading, StationSettings, bad
from meltgate.engine import Shop
from meltgate.journal import FILE, Journal, JournalReader
from support import until

DAY_S = 86_400


def fill(journal, days, readings_a_day):
    shop, start = Shop({"LF1": StationSettings(stage="lf")}), time.time() - days * DAY_S
    shop.apply([Reading("LF1", "heat", "", start - 1)])
    for day in range(days):
        at = start + day * DAY_S
        scans = [[Reading("LF1", "heat", f"H{day}", at)]]
        scans += [
            [Reading("LF1", "energy_kwh", float(i), at + i, Kind.TOTAL)]
            for i in range(1, readings_a_day)
        ]
        if day % 2 == 0:
            scans.append([Reading("LF1", "end_temperature_c", 1600.0, at + 9000, Kind.EVENT)])
        for scan in [*scans, [Reading("LF1", "heat", "", at + 9001)]]:
            journal.add_scans([scan])
            journal.add_heats(shop.apply(scan)[0])
            journal.add_estimates([Estimate("LF1.T", f"H{day}", scan[0].time, 1600.0)])
        journal.add_snapshot(shop.save())
        journal.flush()
        while journal.trim():
            pass


def test_old_readings_go_but_labelled_heats_stay(tmp_path):
    with closing(Journal(tmp_path, keep_days=5, max_mb=100)) as journal:
        fill(journal, days=20, readings_a_day=10)
    with JournalReader(tmp_path) as reader:
        for oldest in (next(reader.scans())[0].time, reader.history("LF1.T")[0].time):
            assert 4 * DAY_S < time.time() - oldest < 7 * DAY_S
        heats = [heat.heat for heat in reader.heats()]
        assert reader.labelled() == {"LF1": 10}
    assert "H0" in heats and "H1" not in heats and "H19" in heats


def test_the_file_stops_growing_at_its_size_limit(tmp_path):
    with closing(Journal(tmp_path, keep_days=90, max_mb=1)) as journal:
        fill(journal, days=30, readings_a_day=2000)
    assert (tmp_path / FILE).stat().st_size < 1.3e6
    with JournalReader(tmp_path) as reader:
        assert reader.labelled() == {"LF1": 15}
        assert reader.history("LF1.T")[-1].heat == "H29"


async def test_a_flood_of_readings_is_trimmed_without_waiting_for_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr("meltgate.journal._writer_thread.TRIM_S", 3600)

    def values():
        with JournalReader(tmp_path) as reader:
            return {scan[0].value for scan in reader.scans()}

    async def add(value, count):
        journal.add_scans([[Reading("LF1", "argon_nm3", value, time.time())]] * count)
        journal.add_snapshot({})
        await until(lambda: value in values())

    with closing(Journal(tmp_path, keep_days=90, max_mb=1)) as journal:
        journal.start()
        await add(1.0, 1)
        await add(2.0, 1)  # The trim at the start is over by the second commit.
        await add(3.0, 60_000)
        await until(lambda: values() == {3.0}, 20)


def test_readings_come_back_exactly_as_they_were_given(tmp_path):
    scans = [
        [Reading("LF1", "heat", "007", 1.5), Reading("LF1", "марка стали", "Ст3 пс", 1.5)],
        [Reading("LF1", "end_carbon_pct", 0.05, 0.25, Kind.EVENT, heat="006")],
        [Reading("LF1", "energy_kwh", None, 2.0, Kind.TOTAL, bad(Cause.BAD_INPUT, "it is NaN"))],
    ]
    with closing(Journal(tmp_path, keep_days=1, max_mb=1)) as journal:
        for scan in scans:
            journal.add_scans([scan])
    with JournalReader(tmp_path) as reader:
        assert list(reader.scans()) == scans


def test_one_old_stamp_or_unstorable_reading_costs_no_other_reading(tmp_path):
    now = time.time()
    stamps = [now - 100, now - 50, now - 200 * DAY_S, now]
    with closing(Journal(tmp_path, keep_days=90, max_mb=100)) as journal:
        for stamp in [*stamps, float("nan")]:
            journal.add_scans([[Reading("LF1", "grade", "S235", stamp)]])
        journal.add_snapshot({})
        journal.flush()
        journal.trim()
        assert not journal.fault
    with JournalReader(tmp_path) as reader:
        assert [scan[0].time for scan in reader.scans()] == stamps
