"""A real ladle furnace: fitted to the first three quarters of its heats, tried on the rest."""

import pytest

from meltgate.api import PROBES, Stage, tick
from meltgate.tables import read_events
from meltgate_plugins.simulator.playback import of_events
from support import GatewayProcess, quality_of, until
from tracker.furnace import mae_and_coverage, read_csv, replay, train, write_log

CATBOOST_MAE_K = 3.98


@pytest.fixture(scope="module")
def real(plant_data, tmp_path_factory):
    """The model, and the rows of the heats that it has not seen."""
    folder = tmp_path_factory.mktemp("real")
    rows = [list(row.values()) for row in read_csv(plant_data / "lf-events.csv")]
    heats = list(dict.fromkeys(row[2] for row in rows))
    later = set(heats[len(heats) * 3 // 4 :])
    log = write_log(folder / "earlier.csv", [row for row in rows if row[2] not in later])
    return train(log, folder / "model"), [row for row in rows if row[2] in later]


def test_the_next_probe_is_foreseen_better_than_by_catboost_with_true_intervals(real, tmp_path):
    model, rows = real
    mae, coverage = mae_and_coverage(replay(write_log(tmp_path / "log.csv", rows), model, tmp_path))
    assert mae < CATBOOST_MAE_K
    assert 0.87 <= coverage <= 0.93


async def test_the_live_tag_equals_replay_at_each_probe(real, tmp_path):
    model, rows = real
    log = write_log(tmp_path / "log.csv", rows[:200])
    expected = replay(log, model, tmp_path)
    playback = of_events(read_events(log), {"LF1": Stage.LF})
    tags = [f"LF1.Temperature{child}" for child in ("", ".Low", ".High")]
    shown = []

    async def caught_up():
        found = await gateway.read(*tags)
        stamped = max(each.SourceTimestamp for each in found).timestamp()
        return abs(stamped - server.now) < 2e-6 and found

    async with playback.server() as server:
        settings = playback.settings(server)
        settings["stations"]["LF1"]["models"] = {"tracker": model}
        async with GatewayProcess(tmp_path / "gateway", settings) as gateway:
            await server.delivered()
            for scan in playback.scans:
                if scan[0].signal in PROBES:
                    await server.write([tick(scan[0].time)])
                    shown.append(await until(caught_up))
                await server.write(scan)

    assert len(shown) == len(expected) > 30
    for found, row in zip(shown, expected, strict=True):
        wanted = [float(row[name]) for name in ("predicted", "low", "high")]
        assert [each.Value.Value for each in found] == pytest.approx(wanted, abs=0.02), row
        assert quality_of(found[0]) == row["quality"], row
