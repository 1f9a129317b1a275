"""A model's life in service: drift, export, training, shadow, promotion and rollback."""

import asyncio
import csv
import json

import pytest

from meltgate.api import Stage
from meltgate.journal import JournalReader
from meltgate.tables import read_table
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_table, play
from meltgate_plugins.simulator.records import write_records
from support import GatewayProcess, meltgate, patient, until

END = "LF1.EndTemperature"


class Subscriber:
    def __init__(self):
        self.seen = []

    def datachange_notification(self, node, value, data):
        self.seen.append((node.nodeid.Identifier, value))


def simulated_heats(folder, seed, heats, upset):
    plant = Plant(seed, heats=heats)
    if upset:
        plant.upset()
    folder.mkdir()
    write_records(plant, folder, events=False)
    return folder / "lf-heats.csv"


@pytest.mark.slow
async def test_a_drifted_model_is_replaced_and_restored_with_no_gap_in_the_tags(tmp_path):
    async def train(heats, out, *options):
        arguments = ("train", "endpoint", heats, "--stage", "lf", "--out", tmp_path / out)
        await asyncio.to_thread(meltgate, *arguments, *options)
        return tmp_path / out

    old = await train(simulated_heats(tmp_path / "before", 11, 250, upset=False), "old")
    drifted = read_table(simulated_heats(tmp_path / "after", 12, 330, upset=True))
    playback = of_table(drifted, "LF1", Stage.LF)

    async with playback.server() as level2:
        settings = patient(playback.settings(level2)) | {"retraining": {"enabled": False}}
        settings["stations"]["LF1"]["models"] = {"endpoint": "old"}
        async with GatewayProcess(tmp_path, settings) as gateway:
            played = 0

            async def run(heats):
                """Play on, and stop with a heat at the station, waiting for its final probe."""
                nonlocal played
                count = 3 * heats + (played == 0)
                await play(level2, [next(playback.scans) for _ in range(count)])
                played += heats
                await gateway.shows(f"{END}.HeatId", drifted.texts("heat")[played])

            async def serving():
                status = json.loads(await gateway.command("status", "--json"))
                return status["tags"][END]["model"]

            await run(200)
            first = await serving()
            await gateway.shows("LF1.Endpoint.Drift", True)
            assert await gateway.quality(END) == "uncertain"

            lab = tmp_path / "lab.csv"
            heats = drifted.texts("heat")
            lab.write_text(f"Heat;End temperature C\n{heats[3]};1601,5\n{heats[4]};void\nX;1600\n")
            assert "2 results imported; 1 left out" in await gateway.command("import", lab)
            await gateway.command("export", "--out", tmp_path / "export")
            with (tmp_path / "export/LF1-heats.csv").open(encoding="utf-8-sig") as file:
                exported = {row["heat"]: row["end_temperature_c"] for row in csv.DictReader(file)}
            assert float(exported[heats[3]]) == 1601.5 and heats[4] not in exported
            assert float(exported[heats[5]]) == drifted.numbers("end_temperature_c")[5]

            blind = await train(tmp_path / "export/LF1-heats.csv", "blind", "--keep", "steel_t")
            await gateway.command("shadow", "LF1", blind)
            assert "needs 20" in await gateway.command("promote", "LF1", status=2)
            await run(25)
            assert "scored worse" in await gateway.command("promote", "LF1", status=2)

            new = await train(tmp_path / "export/LF1-heats.csv", "new")
            await gateway.command("shadow", "LF1", new)
            await run(30)
            before = await gateway.value(END)
            subscriber = Subscriber()
            subscription = await gateway.client.create_subscription(10, subscriber)
            await subscription.subscribe_data_change(
                gateway.node(END), queuesize=1000, sampling_interval=0
            )

            next(old.glob("*.tflite")).write_bytes(b"damaged")
            assert "is damaged" in await gateway.command("promote", "LF1", old, "--force", status=2)
            assert await serving() == first
            await gateway.command("promote", "LF1")
            assert await serving() != first
            await gateway.turns(END, "good")
            await gateway.shows("LF1.Endpoint.Drift", False)
            await gateway.command("rollback", "LF1")
            assert await serving() == first

            await until(lambda: len(subscriber.seen) >= 3)
            values = [value for _, value in subscriber.seen]
            assert None not in values and values[0] == before != values[1] != values[2]

    with JournalReader(gateway.state) as journal:
        actions = [action for _, user, action, _ in reversed(journal.actions()) if user]
    assert actions == ["import", "shadow", "shadow", "promote", "rollback"]
