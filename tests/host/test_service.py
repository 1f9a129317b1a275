"""The gateway as systemd and an engineer's commands meet it."""

import signal
import sqlite3
import time
from contextlib import closing

from meltgate.api import Feed, Kind, Reading
from meltgate.journal import FILE, JournalReader
from meltgate_plugins.simulator.mock_server import MockLevel2
from support import GatewayProcess, patient, until


def journalled(gateway, signal_name):
    with JournalReader(gateway.state) as journal:
        return [r.value for scan in journal.scans() for r in scan if r.signal == signal_name]


async def test_systemd_hears_ready_watchdog_status_and_a_clean_stop(scripted):
    async with scripted() as gateway:
        await until(lambda: gateway.notices.count("WATCHDOG=1") >= 2)
        gateway.send(fault="raise")
        await until(
            lambda: any(n.startswith("STATUS=the source LF1 is lost") for n in gateway.notices)
        )
        assert "another gateway is using" in await gateway.command("run", status=2)
    assert gateway.process.returncode == 0
    assert "STOPPING=1" in gateway.notices


async def test_reload_applies_a_good_file_and_keeps_running_on_a_bad_one(scripted):
    async with scripted() as gateway:
        await gateway.shows("LF1.Follower", 100)
        gateway.config.write_text("stations = 3")
        gateway.process.send_signal(signal.SIGHUP)
        await until(lambda: "the settings were not reloaded" in gateway.log)
        assert await gateway.quality("LF1.Follower") == "good"

        gateway.configure(gateway.settings | {"clock": "source"})
        assert "needs a restart" in await gateway.command("reload", status=2)

        gateway.send(probe_temperature_c=1600)
        await gateway.shows("LF1.FirstProbes", 1)
        gateway.settings["predictors"]["follower"]["uses"] = "LF1.Second"
        gateway.configure(gateway.settings)
        assert "is in force" in await gateway.command("reload")
        gateway.send(First_on="raise", energy_kwh=150)
        await gateway.shows("LF1.Follower", 150)
        assert await gateway.value("LF1.SecondProbes") == 1
    with JournalReader(gateway.state) as journal:
        assert [action for _, _, action, _ in journal.actions()] == ["reload"]


async def test_after_a_kill_the_heat_resumes_and_no_probe_is_learnt_twice(scripted):
    async with scripted() as gateway:
        await gateway.shows("LF1.First", 100)
        for count, probe in enumerate([1600, 1600, 1610], start=1):
            gateway.send(probe_temperature_c=probe)
            await gateway.shows("LF1.FirstProbes", count)
        await until(lambda: journalled(gateway, "probe_temperature_c") == [1600, 1600, 1610])
        gateway.process.kill()
        gateway.send(fault="raise")
        await gateway.start()
        await gateway.shows("LF1.FirstProbes", 3)
        assert await gateway.quality("LF1.First") == "bad"
        gateway.send(energy_kwh=250)
        await gateway.shows("LF1.First", 250)
        assert await gateway.quality("LF1.First") == "good"
        assert await gateway.value("LF1.FirstProbes") == 3


async def test_a_damaged_journal_is_kept_and_raises_an_alarm_while_the_tags_go_on(scripted):
    gateway = scripted()
    gateway.state.mkdir()
    (gateway.state / FILE).write_bytes(b"not a database" * 1000)
    async with gateway:
        await gateway.shows("LF1.First", 100)
        await gateway.shows("Gateway.JournalFault", True)
        (kept,) = gateway.state.glob("damaged-*.sqlite")
        assert kept.read_bytes() == b"not a database" * 1000
        await until(lambda: journalled(gateway, "energy_kwh"))
        kept.unlink()
        await gateway.shows("Gateway.JournalFault", False)


async def test_a_journal_of_a_later_format_is_refused_and_left_alone(scripted):
    gateway = scripted()
    gateway.state.mkdir()
    with closing(sqlite3.connect(gateway.state / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "upgrade meltgate" in await gateway.command("run", status=2)
    assert not list(gateway.state.glob("damaged*"))


async def test_history_ends_in_what_is_served_though_that_rests_on_old_readings(tmp_path):
    then = time.time() - 3600
    opening = [Reading("LF1", "heat", "7", then)]
    async with MockLevel2([Feed("LF1", "heat", Kind.LEVEL)], then, opening=opening) as level2:
        source = level2.source_settings()
        del source["heartbeat"]
        settings = {"stations": {"LF1": {"stage": "lf"}}, "sources": {"level2": source}}
        gateway, started = GatewayProcess(tmp_path, patient(settings)), time.time()
        for _ in range(2):
            async with gateway:
                await gateway.shows("LF1.HeatId", "7")
                await gateway.command("reset", "LF1")  # Returns once the journal holds all before.
                with JournalReader(gateway.state) as journal:
                    kept = journal.history("LF1.HeatId")
                await gateway.stop(kill=True)
            assert (kept[0].time > started, kept[-1].value) == (True, "7")
    assert [estimate.value for estimate in kept].count("7") == 2


async def test_backup_and_export_name_the_cure_for_a_damaged_journal(scripted, tmp_path):
    gateway = scripted()
    gateway.state.mkdir()
    (gateway.state / FILE).write_bytes(b"not a database" * 1000)
    for command in ("backup", tmp_path / "a.zip"), ("export", "--out", tmp_path / "out"):
        assert "meltgate repair" in await gateway.command(*command, status=2)
