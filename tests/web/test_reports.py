"""Past heats, as the process engineer and the shift leader meet them."""

import contextlib
import csv
import io
import sqlite3
import tarfile
from pathlib import Path
from urllib.parse import quote

import pytest

from meltgate.journal import FILE, NewReport, ReportReader
from meltgate.journal import Journal as Writer
from meltgate.outcomes import add
from support import until

ODD = "=1+1/<b>x</b>"
DAY_S = 86_400


async def counted(gateway, stays):
    def done():
        period = gateway.data("shift?hours=100")
        return period["shop"]["stays"] == stays and not period["uncounted"]

    await until(done)


@contextlib.contextmanager
def journal_of(gateway):
    with contextlib.closing(sqlite3.connect(gateway.state / FILE, timeout=60)) as db, db:
        yield db


async def test_the_engineer_finds_a_heat_and_the_shift_leader_a_period(staged, page):
    async with staged(predictor="dictated") as gateway:
        gateway.make_heat("4711", 1)
        gateway.make_heat(ODD, 101, grade="@X65", lf_end_c=1590, reblown=True)
        gateway.make_heat("4713", 201, lf_end_c=1620)
        await counted(gateway, 9)
        page.open(gateway.page)

        def at(minute):
            script = "return import('./static/addresses.js').then(m => m.localTime(arguments[0]))"
            return page.browser.execute_script(script, gateway.began + 60 * minute)

        async def finds(*heats):
            await until(lambda: page.each("#found td:first-child") == list(heats))

        second = {"from": at(99), "to": at(195)}
        page.click('nav a[href$="heats"]')
        await finds("4713", ODD, "4711")
        page.fill(id="471")
        await finds("4713", "4711")
        page.fill(id="", grade="s355", to=second["to"])
        await finds("4711")
        page.fill(grade="", **second)
        await finds(ODD)
        page.click("#found a")

        await page.shows("#report h1", ODD)
        await page.shows("#about", "Grade @X65 · 200 t")
        await page.shows("#results", "1646 °C on aim −4 1650 °C 0.090 % ▲ high +0.040 0.050 % 1")
        await page.shows("#results", "1572 °C 1590 °C ▼ cold −10 1600 °C 1600 °C 5000 kWh")
        await page.shows("#results", "10 K ▼ cold −15 25 K")
        await page.shows("#probes", "Probe 1588 °C 1596 °C ±5 +8 K outside")
        await page.shows("#probes", "Final probe 1660 °C –")
        await page.shows("#probes", "Tundish probe 1520 °C 1535 °C ±5 +15 K outside")
        await page.shows("#advice", "Scrap 40000 kg ±100 41000 kg yes")
        await page.shows("#advice", "Oxygen 9400 Nm³ ±150 9500 Nm³ yes")
        await page.shows("#advice", "Arc energy 1500 kWh ±300 900 kWh no")
        await page.shows("#balances", "1588 °C Arc heating +22.0 K Lost to the walls −9.0 K")
        await page.shows("#balances", "−9.0 K Forecast end 1601 °C")
        assert page.each("#curve .name", "e.textContent") == ["BOF1", "LF1", "Caster1"]
        assert page.each("h1 b") == []
        (sheet,) = page.sheets()
        assert "Lost to the walls" in sheet and "Tundish probe" in sheet

        _, headers, text = gateway.get(page.each("#csv", "e.href")[0].removeprefix(gateway.page))
        assert headers["Content-Disposition"] == 'attachment; filename="heat-_1_1__b_x__b_.csv"'
        rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
        assert {(row["heat"], row["grade"]) for row in rows} == {(f"'{ODD}", "'@X65")}
        cells = {(r["kind"], r["name"], r["actual"], r["aim"], r["estimate"]) for r in rows}
        assert cells >= {
            ("result", "superheat_k", "10", "25", ""),
            ("probe", "probe_temperature_c", "1588", "", "1596"),
            ("advice", "energy_kwh", "900", "", "1500"),
            ("balance", "Lost to the walls", "", "", "-9"),
            ("curve", "station", "", "", "1350"),
        }

        with journal_of(gateway) as db:
            done = gateway.began + 9000, "gateway", "retrain", "LF1 has a new model"
            db.execute("INSERT INTO actions VALUES (?, ?, ?, ?)", done)
        page.click('nav a[href$="shift"]')
        await page.shows("#totals", "Ends on aim 67% 4 of 6 Cold arrivals 33% 1 of 3")
        await page.shows("#totals", "Hot arrivals 33% 1 of 3 Reblown 33% 1 of 3 Arc energy 25.0")
        await page.shows("#by-station", "LF1 3 33% 1 of 3 33% 1 of 3 33% 1 of 3 25.0 3.0")
        await page.shows("#advice", "LF1 Arc energy 100% 6 of 6 0% 0 of 6 ±400 kWh 800 kWh")
        await page.shows("#errors", "LF1 Final probe m-1 3 10.7 K −3.3 K 33% 1 of 3")
        await page.shows("#changes", "retrain gateway LF1 has a new model")
        page.fill(**second)
        await page.shows("#totals", "Cold arrivals 100% 1 of 1")
        page.fill(**{"from": second["to"], "to": second["from"]})
        await page.shows("#figures", "the period must end after it begins")

        for path in ("shift", "heats", f"heats/{quote(ODD, safe='')}"):
            page.open(gateway.page + path, 320)
            await page.shows(".records", "LF1")
            page.fits()


async def test_a_report_outlasts_its_estimates_and_takes_a_late_result(staged):
    def furnace(heat):
        return gateway.data(f"heat?id={heat}")["legs"][1]

    async with staged(predictor="dictated") as gateway:
        gateway.make_heat("1", 1)
        gateway.make_heat("2", 101)
        await counted(gateway, 6)
        before = furnace("1")
        with journal_of(gateway) as db:
            # The first is now as if months old, and the second as an earlier release left it.
            db.execute("DELETE FROM stay_events")
            db.execute("DELETE FROM estimates WHERE heat = '1'")
            db.execute(
                "UPDATE reports SET reported = 0, counts = NULL, body = NULL WHERE heat = '2'"
            )
        results = gateway.folder / "results.csv"
        results.write_text("heat,station,end_temperature_c\n1,LF1,1580\n")
        await gateway.stop()
        with journal_of(gateway) as db:
            db.execute("DELETE FROM snapshot")
            db.execute("DELETE FROM readings")
        await gateway.command("import", results)
        (gateway.folder / "cues").write_text("")
        gateway.cue(300, heat="")
        await gateway.start()
        await until(lambda: gateway.data("shift")["shop"]["ended_cold"] == [1, 4])
        await counted(gateway, 6)
        late, earlier = furnace("1"), furnace("2")
        assert (late["end_c"], late["measurements"][-1]["measured"]["value"]) == (1580, 1580)
        assert (late["points"], late["advice"]) == (before["points"], before["advice"])
        assert (earlier["end_c"], earlier["ended"] - earlier["began"]) == (1603, 23.5 * 60)
        assert [p[1] for p in earlier["points"]] == [p[1] for p in before["points"]]
        assert earlier["measurements"] is None


async def test_heats_with_one_id_stay_apart_and_every_heat_is_on_one_page_of_the_list(staged):
    async with staged(predictor="dictated") as gateway:
        for number in range(35):
            gateway.cue(10 * number + 1, heat=str(number + 1), Temperature=1500 + number)
            gateway.cue(10 * number + 2, heat="")
            gateway.cue(10 * number + 3, "Caster1", heat=str(number + 1))
            gateway.cue(10 * number + 4, "Caster1", heat="")
        gateway.cue(2000, heat="1", Temperature=1666)
        gateway.cue(2001, heat="")
        await counted(gateway, 71)
        first = gateway.data("search")
        second = gateway.data(f"search?before={first['before']}")
        listed = first["heats"] + second["heats"]
        assert [int(each["heat"]) for each in listed] == [1, *range(35, 0, -1)]
        assert second["before"] is None
        for query, shown in (("id=1", 1666), (f"id=1&at={listed[-1]['at']}", 1500)):
            assert gateway.data(f"heat?{query}")["legs"][0]["points"][0][1] == shown


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
async def test_every_heat_of_a_released_journal_is_found_and_has_its_curve(staged, release):
    stages = {"BOF1": "bof", "LF1": "lf", "RH1": "rh", "Caster1": "caster"}
    stations = {name: {"stage": stage} for name, stage in stages.items()}
    gateway = staged(stations=stations, journal={"keep_days": 1e5})
    with tarfile.open(Path(__file__).parents[1] / f"released/{release}.tar.xz") as archive:
        archive.extractall(gateway.folder, filter="data")
    with ReportReader(gateway.state) as reader:
        ends = {(h.heat, h.began): h.summary.get("end_temperature_c") for h in reader.heats()}
    async with gateway:
        listed = gateway.data("search")["heats"]
        stays = {(s["heat"], s["began"]): s["end_c"] for each in listed for s in each["stays"]}
        assert ends and stays.items() >= ends.items()
        report = gateway.data("heat?id=100003")
        assert report["ways"] and all(len(leg["points"]) > 10 for leg in report["legs"])
        await until(lambda: gateway.data("shift?from=1")["shop"]["on_aim"][1] > 5)


def test_any_period_adds_up_to_its_stays(tmp_path):
    times = [0.4 * DAY_S * n for n in range(20)]
    with contextlib.closing(Writer(tmp_path, keep_days=1e6, max_mb=100)) as journal:
        with contextlib.closing(sqlite3.connect(tmp_path / FILE)) as db, db:
            db.executemany("INSERT INTO heats VALUES ('LF1', '1', ?, 1, '{}')", zip(times))
        with ReportReader(tmp_path) as reader:
            assert reader.due_between(0, times[5]) == 5
            due = reader.due(100)
        for _ in range(2):
            journal.add_reports([NewReport(d.key, 1, None, {"s": d.key.began + 1}) for d in due])
    with ReportReader(tmp_path) as reader:
        assert reader.due(100) == []
        for start, end in [(0, 9), (0.3, 0.9), (0.5, 1.3), (2, 4), (0.8, 6.1)]:
            within = ({"s": t + 1} for t in times if start * DAY_S <= t < end * DAY_S)
            assert reader.counts(start * DAY_S, end * DAY_S) == {"LF1": add(within)}
