"""With PostgreSQL stopped and started, and the gateway killed, every row counts exactly once."""

import csv
import itertools
import json
from datetime import UTC, datetime
from pathlib import Path

from meltgate.journal import JournalReader
from meltgate.service.assembly import BATH_TABLES
from support import GatewayProcess, until

OUTSIDE = Path(__file__).parents[1] / "host/outside"


async def test_every_row_counts_exactly_once(postgres, on_postgres, tmp_path):
    settings = {
        "stations": {"LF1": {"stage": "lf"}},
        "sources": {
            "plc": {"plugin": "script", "file": "plc.scans"},
            "sql": {"recipe": on_postgres.recipe, "poll_s": 0.05, "timeout_s": 30},
        },
        "predictors": {name: {"enabled": False} for name in BATH_TABLES},
    }
    gateway = GatewayProcess(tmp_path / "gateway", settings, {"PYTHONPATH": str(OUTSIDE)})
    samples, numbers = [], itertools.count(1)

    def plc(heat):
        with (gateway.folder / "plc.scans").open("a") as file:
            file.write(json.dumps({"heat": heat, "energy_kwh": 0}) + "\n")

    def write_rows(heat="7"):
        for number in itertools.islice(numbers, 3):
            samples.append((heat, number / 100))
            on_postgres.insert("lab", heat, datetime.now(UTC), str(number / 100))
            on_postgres.insert("added", heat, datetime.now(UTC), 12, 0.01)

    def journalled(signal):
        with JournalReader(gateway.state) as journal:
            return [r for scan in journal.scans(0) for r in scan if r.signal == signal]

    def is_heard(signal):
        return any(reading.verdict.good for reading in journalled(signal)[-1:])

    def results():
        return sorted((r.heat, r.value) for r in journalled("probe_carbon_pct") if r.heat)

    async def all_told():
        await until(lambda: len(results()) >= len(samples))

    plc("")
    async with gateway:
        await until(lambda: is_heard("heat") and is_heard("alloy_kg"))
        plc("7")
        await until(lambda: journalled("heat")[-1].value == "7")
        write_rows()
        await all_told()

        write_rows()  # The database goes before it is sure that these were read.
        with postgres.stopped():
            await until(lambda: journalled("alloy_kg")[-1].verdict.bad)
        write_rows()
        await all_told()

        write_rows()  # Likewise the gateway, which then starts with no database.
        await gateway.stop(kill=True)
        write_rows()
        with postgres.stopped():
            await gateway.start(connect=False)
        await all_told()

        write_rows("8")  # Ahead of its heat, and kept across a kill.
        await all_told()
        await gateway.stop(kill=True)
        await gateway.start(connect=False)
        plc("8")
        await until(lambda: journalled("heat")[-1].value == "8")
        write_rows("8")
        await all_told()
    assert results() == samples
    assert on_postgres.password not in gateway.log

    await gateway.command("export", "--out", tmp_path / "records")
    with (tmp_path / "records/events.csv").open() as file:
        rows = [(row["signal"], row["heat"], row["value"]) for row in csv.DictReader(file)]
    counted = [(heat, float(value)) for signal, heat, value in rows if signal == "probe_carbon_pct"]
    assert counted == samples
    assert {heat: kg for signal, heat, kg in rows if signal == "alloy_kg"}["7"] == "150"
