"""The main job: real heats in over OPC UA, and their end points out as tags."""

import asyncio
import csv

import pytest

from meltgate.api import Stage
from meltgate.tables import read_table
from meltgate_plugins.simulator.playback import of_table
from support import GatewayProcess, meltgate, patient, quality_of

CASES = {
    "bof": ("BOF1", {"end_temperature_c": "EndTemperature", "end_carbon_pct": "EndCarbon"}),
    "lf": ("LF1", {"end_temperature_c": "EndTemperature"}),
}
TOLERANCE = {"end_temperature_c": 0.01, "end_carbon_pct": 0.0001}


def split(source, folder, stage):
    with source.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    cut = len(rows) * 3 // 4
    if stage == "bof":
        rows[cut + 5]["lining_age_heats"] = 3 * max(float(r["lining_age_heats"]) for r in rows)
    for name, part in (("earlier", rows[:cut]), ("later", rows[cut:])):
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(part)


@pytest.mark.parametrize("stage", CASES)
@pytest.mark.slow
async def test_the_tags_equal_predict_for_every_later_heat(plant_data, tmp_path, stage):
    station, tags = CASES[stage]
    split(plant_data / f"{stage}-heats.csv", tmp_path, stage)
    for command in (
        ["train", "endpoint", "earlier.csv", "--stage", stage, "--out", "model"],
        ["predict", "model", "later.csv", "--out", "predicted.csv"],
    ):
        await asyncio.to_thread(meltgate, *command, cwd=tmp_path)
    with (tmp_path / "predicted.csv").open(encoding="utf-8-sig") as file:
        predicted = list(csv.DictReader(file))

    playback = of_table(read_table(tmp_path / "later.csv"), station, Stage(stage))
    async with playback.server() as level2:
        settings = patient(playback.settings(level2), interval_s=0.005)
        settings["stations"][station]["models"] = {"endpoint": "model"}
        async with GatewayProcess(tmp_path, settings) as gateway:
            for row in predicted:
                await level2.delivered(backlog=10)
                await level2.write(next(playback.scans))
                for tag in tags.values():
                    await gateway.shows(f"{station}.{tag}.HeatId", row["heat"])
                live = await gateway.read(*(f"{station}.{tag}" for tag in tags.values()))
                for target, data in zip(tags, live, strict=True):
                    offline = row[f"{target}_predicted"]
                    offline = (
                        pytest.approx(float(offline), abs=TOLERANCE[target]) if offline else None
                    )
                    assert data.Value.Value == offline, row
                worst = max(map(quality_of, live), key=["good", "uncertain", "bad"].index)
                assert worst == row["quality"], row
                await level2.write(next(playback.scans))  # The final probes.
                await level2.write(next(playback.scans))  # Idle.

    good = [row["quality"] == "good" for row in predicted]
    if stage == "lf":
        assert sum(good) >= 0.9 * len(good)
    else:
        assert good[5], "a lining older than any in training spoilt the heat"
