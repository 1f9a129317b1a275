"""A gateway that trains, tries, promotes and withdraws its own models."""

import asyncio
import csv
import json
import os
from pathlib import Path

import pytest

from host.furnace import Furnace
from host.outside.linear import bundle
from meltgate.api import UserError
from meltgate.bundles import write_bundle
from meltgate.journal import JournalReader
from meltgate.service.assembly import BATH_TABLES
from meltgate.service.control_client import request
from meltgate.service.retraining.schedule import DAY_S, StationSchedule
from meltgate.service.retraining.training_process import Job, train
from meltgate.settings.retraining import RetrainingSettings
from support import GatewayProcess, until

END = "LF1.EndTemperature"


class Shop(GatewayProcess):
    def __init__(self, folder, station=None, **retraining):
        settings = {
            "clock": "source",
            "deadline_s": 60,
            "stuck_s": 120,
            "stations": {"LF1": {"stage": "lf"} | (station or {})},
            "sources": {"scan_file": {"file": "scans"}},
            "predictors": {name: {"enabled": False} for name in BATH_TABLES} | {"linear": {}},
            "retraining": {"trainer": "linear", "nice": 1} | retraining,
        }
        super().__init__(folder, settings, {"PYTHONPATH": str(Path(__file__).parent / "outside")})
        self.furnace = Furnace(by_order="probes" in (station or {}))
        self.seen = 0
        (folder / "scans").touch()

    def send(self, scans):
        with (self.folder / "scans").open("a") as file:
            file.writelines(json.dumps(scan) + "\n" for scan in scans)

    async def status(self):
        return await asyncio.to_thread(request, self.state, "status")

    async def run(self, heats):
        """Until the gateway has done all that these heats call for."""
        self.send(self.furnace.scans(heats))

        async def settled():
            status = await self.status()
            retraining = status["retraining"]
            return retraining["reviewed"] >= self.furnace.now and not retraining["training"]

        await until(settled)

    async def forecast(self):
        """The quality and the model of the next heat's forecast, which then runs to its end."""
        scans = list(self.furnace.scans(1))
        self.send(scans[:3])

        async def shown():
            status = await self.status()
            return status["time"] >= scans[2][0] and status["tags"][END]["value"] and status

        tag = (await until(shown))["tags"][END]
        self.send(scans[3:])
        await self.run(0)
        return tag["quality"], tag["model"]

    def actions(self):
        """Those that retraining has journalled since the last call."""
        with JournalReader(self.state) as journal:
            new = journal.actions()[::-1][self.seen :]
        self.seen += len(new)
        return [(action, detail) for _, user, action, detail in new if user == "retraining"]

    def steps(self):
        return [action for action, _ in self.actions()]


@pytest.mark.slow
async def test_it_reaches_good_by_itself_and_again_after_an_upset_but_not_by_a_fault(tmp_path):
    async with Shop(tmp_path, promote=True) as shop:
        await shop.run(48)
        assert await shop.forecast() == ("uncertain", "textbook")
        assert "49 of 50" in await shop.command("status") and shop.steps() == []
        await shop.run(1)
        assert shop.steps() == ["retrain", "shadow"]
        await shop.run(19)
        assert await shop.forecast() == ("uncertain", "textbook")
        assert shop.steps() == ["promote"]
        quality, first = await shop.forecast()
        assert quality == "good"
        assert (shop.state / "models" / first / "report.html").read_text() == "50 heats"

        await shop.stop(kill=True)
        await shop.start()
        await shop.run(45)
        assert shop.steps() == ["unshadow", "retrain", "shadow"]
        await shop.run(80)
        dropped, *_ = shop.actions()
        assert "is dropped" in dropped[1]

        shop.furnace.gain = 0.015
        await shop.run(5)
        assert await shop.forecast() == ("uncertain", first)
        await shop.run(50)
        assert "its model has drifted" in shop.actions()[-2][1]
        await shop.run(20)
        quality, second = await shop.forecast()
        assert quality == "good" and second != first
        await shop.run(40)
        shop.actions()

        shop.furnace.meter_dead = True
        await shop.run(100)
        assert "energy_kwh was bad" in (await shop.status())["retraining"]["stations"]["LF1"]
        shop.furnace.meter_dead, shop.furnace.stuck_at = False, 1620
        for _ in range(3):
            await shop.run(50)
        steps = shop.steps()
        assert "shadow" in steps and "promote" not in steps
        shop.furnace.stuck_at = None
        await shop.run(80)
        assert await shop.forecast() == ("good", second)
    assert "ERROR" not in shop.log


async def test_a_newcomer_that_then_does_worse_is_withdrawn(tmp_path):
    write_bundle(old := bundle(0.0085, "balance"), tmp_path / "old")
    async with Shop(tmp_path, {"models": {"balance": "old"}}, promote=["LF1"]) as shop:
        await shop.run(50)
        await shop.run(20)
        assert shop.steps() == ["retrain", "shadow", "promote"]
        shop.furnace.gain = 0.0085
        await shop.run(20)
        assert shop.steps()[0] == "rollback"
        assert await shop.forecast() == ("good", old.id)


async def test_a_training_that_fails_or_is_killed_is_done_again_and_promotion_is_left_to_people(
    tmp_path,
):
    orders, trainer = tmp_path / "orders", tmp_path / "trainer"
    orders.write_text("fail")
    async with Shop(tmp_path) as shop:
        await shop.run(50)
        assert "failed: the records teach nothing" in shop.actions()[-1][1]
        orders.write_text("hang")
        shop.send(shop.furnace.scans(10))
        pid, nice = map(
            int, (await until(lambda: trainer.exists() and trainer.read_text())).split()
        )
        assert nice == min(os.nice(0) + 1, 19)
        await shop.beats(1)
        await shop.stop(kill=True)
        command_line = Path(f"/proc/{pid}/cmdline")
        await until(lambda: not (command_line.exists() and command_line.read_bytes()))

        orders.unlink()
        await shop.start()
        await shop.run(0)
        await shop.run(21)
        assert shop.steps() == ["retrain", "retrain", "shadow", "recommend"]
        assert await shop.forecast() == ("uncertain", "textbook")
        await shop.command("promote", "LF1")
        assert (await shop.forecast())[0] == "good"
        await shop.command("rollback", "LF1")
        assert await shop.forecast() == ("uncertain", "textbook")


async def test_a_training_that_takes_too_long_is_ended(tmp_path):
    settings = RetrainingSettings(timeout_min=1e-5)
    job = Job(state=tmp_path, stations={}, settings=settings, only=[], since=0, now=0)
    with pytest.raises(UserError, match="took more than"):
        await train(job)


async def test_a_balance_is_shadowed_and_a_bundle_that_outranks_it_needs_evidence(tmp_path):
    bundles = {"old": bundle(0.008, "balance"), "new": bundle(0.01, "balance"), "top": bundle(0.01)}
    for name, each in bundles.items():
        write_bundle(each, tmp_path / name)
    async with Shop(tmp_path, {"models": {"balance": "old"}}) as shop:
        assert "needs 20" in await shop.command("promote", "LF1", tmp_path / "top", status=2)
        await shop.command("shadow", "LF1", tmp_path / "new")
        await shop.run(55)
        assert shop.steps() == []
        assert "at the moments of decision" in await shop.command("status")
        await shop.command("promote", "LF1")
        assert await shop.forecast() == ("good", bundles["new"].id)


async def test_export_gives_each_dip_once_no_heat_in_doubt_and_what_was_served(tmp_path, command):
    def exported(name, *options):
        said = command("export", "--out", tmp_path / "out", "--config", shop.config, *options)
        with (tmp_path / "out" / name).open() as file:
            return list(csv.DictReader(file)), said

    async with Shop(tmp_path, {"probes": "by_order"}, enabled=False) as shop:
        await shop.run(1)
        shop.furnace.meter_dead = True
        await shop.run(1)
        shop.furnace.meter_dead = False
        await shop.run(1)
        await shop.forecast()
    log, said = exported("events.csv", "--sound-only")
    dips = [(row["heat"], row["signal"][:3]) for row in log if "temperature" in row["signal"]]
    assert dips == [(heat, role) for heat in "14" for role in ("pro", "pro", "end")]
    assert "2 stays in doubt are left out, most often because the meter is dead" in said
    assert [row["heat"] for row in exported("LF1-heats.csv", "--sound-only")[0]] == ["1", "3", "4"]
    assert {row["heat"] for row in exported("events.csv")[0]} >= set("1234")

    served = [row for row in exported("served.csv")[0] if (row["tag"], row["heat"]) == (END, "1")]
    given = {row["signal"]: row["value"] for row in reversed(log)}
    arrival, planned = float(given["probe_temperature_c"]), float(given["planned_kwh"])
    first = next(row for row in served if row["value"])
    assert float(first["value"]) == pytest.approx(arrival + 0.004 * planned, abs=0.01)
    assert (first["quality"], first["reason"], first["model"]) == ("uncertain", *["textbook"] * 2)


@pytest.mark.parametrize(
    ("heats", "days", "due"),
    [(149, 40, False), (150, 29, False), (150, 31, True), (199, 1, False), (200, 1, True)],
)
def test_a_sound_model_is_trained_again_on_schedule_or_on_twice_the_heats(heats, days, due):
    schedule = StationSchedule(trained_at=100, trained_heats=100)
    card = bundle(0.01, heats=90).card
    assert schedule.due(range(heats), card, 100 + days * DAY_S, every_days=30).now is due
