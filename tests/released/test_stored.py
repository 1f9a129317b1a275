"""What the first release stored must open whole. The archive is never made again.

It holds the state folder of a gateway killed at `KILLED`, with a blow and a ladle treatment under
way on a simulated shop that had drifted from its models. Its last 1,427 readings follow the
snapshot, and its log has not been checkpointed. With it come that gateway's bundles, one of its
recordings, the shop's next hour, and the records of three other heats.
"""

import asyncio
import csv
import os
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pytest import approx

from meltgate.service.control_client import request
from support import GatewayProcess, until

HERE = Path(__file__).parent
BEGAN, KILLED, HOUR_S = 1_767_225_600, 1_767_250_140, 3600
KINDS = {
    "BOF1": ("bof", ["endpoint", "flame", "balance"]),
    "LF1": ("lf", ["endpoint", "tracker", "balance"]),
    "RH1": ("rh", ["balance"]),
    "Caster1": ("caster", []),
}
RESUMED = {
    "BOF1.HeatId": "100009",
    "LF1.HeatId": "100008",
    "Caster1.HeatId": "100007",
    "Ladle1.HeatId": "100007",
    "Ladle4.HeatId": "100008",
    "BOF1.EndTemperature": approx(1653.75, abs=0.5),  # 1651.47 with nothing learnt.
    "BOF1.EndCarbon": approx(0.0764, abs=0.001),  # 0.0803
    "BOF1.Endpoint.TemperatureBias": approx(-17.13, abs=0.1),
    "LF1.EndTemperature": approx(1597.14, abs=0.5),  # 1595.74
    "LF1.Endpoint.Drift": True,
    "BOF1.Temperature": approx(1379.08, abs=1),  # 1386.83
    "LF1.Temperature": approx(1601.24, abs=0.1),  # 1601.40
    "LF1.TargetTemperature": approx(1601.25, abs=0.5),
    "RH1.Incoming.Temperature": approx(1587.71, abs=0.5),
    "Caster1.Temperature": approx(1518.47, abs=0.5),
}


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(HERE / "stored.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def gateway(stored):
    settings = {
        "stations": {
            name: {"stage": stage, "models": {kind: f"bundles/{stage}-{kind}" for kind in kinds}}
            for name, (stage, kinds) in KINDS.items()
        },
        "sources": {"feed": {"scans": "sequel.json", "go": "go"}},
        "predictors": {
            "flame": {"patience_s": 60},
            "ladle": {"advice": True, "ladles": [1, 2, 3, 4, 5, 6]},
        },
        "clock": "source",
        "deadline_s": 60,
        "stuck_s": 120,
    }
    places = str(HERE / "outside"), os.environ.get("PYTHONPATH", "")
    return GatewayProcess(stored, settings, {"PYTHONPATH": os.pathsep.join(places)})


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [float(row[name]) for row in rows(path)]


async def reached(gateway, time):
    async def status():
        state = await asyncio.to_thread(request, gateway.state, "status")
        return state["time"] >= time and state["healthy"] and state

    return await until(status)


def test_its_heats_and_readings_are_exported(gateway, command):
    out = gateway.folder / "exported"
    command("export", "--out", out, "--config", gateway.config)
    ends = {
        name: column(out / f"{name}-heats.csv", "end_temperature_c") for name in list(KINDS)[:3]
    }
    assert ends == {
        "BOF1": [1627, 1666, 1646, 1646, 1662, 1650, 1637, 1662],
        "LF1": [1591.5, 1600, 1574, 1560, 1596, 1616, 1587],  # The first was imported over 1573.
        "RH1": [1566, 1544, 1576],
    }
    energies_kwh = column(out / "LF1-heats.csv", "energy_kwh")
    assert energies_kwh == [5900, 7461, 6450, 5294, 7648, 11679, 6561]
    assert len(rows(out / "events.csv")) == 11_699


async def test_its_history_and_actions_are_served(gateway):
    span = [datetime.fromtimestamp(time, UTC) for time in (BEGAN, KILLED)]
    async with gateway:
        history = await gateway.node("LF1.Temperature").read_raw_history(*span, return_bounds=False)
        actions = (await reached(gateway, KILLED))["actions"]
    assert len(history) == 1509
    assert [
        (h.SourceTimestamp.timestamp(), h.Value.Value) for h in (history[754], history[-1])
    ] == [
        (1_767_237_530, approx(1551.062)),
        (1_767_250_130, approx(1600.433)),
    ]
    assert [action[1:] for action in actions] == [
        ["root", "reset", "the corrections learnt at RH1 are forgotten"],
        ["root", "import", "1 results imported"],
    ]


async def test_its_heats_under_way_and_its_corrections_are_resumed(gateway, command):
    async with gateway:
        tags = (await reached(gateway, KILLED + 1))["tags"]
        assert {tag: tags[tag]["value"] for tag in RESUMED} == RESUMED
        (gateway.folder / "go").touch()
        assert (await reached(gateway, KILLED + HOUR_S))["faults"] == []
    for complaint in ("could not take up its saved state", "cannot be recovered", "ERROR"):
        assert complaint not in gateway.log
    out = gateway.folder / "exported"
    command("export", "--out", out, "--config", gateway.config)
    assert column(out / "BOF1-heats.csv", "oxygen_nm3")[7:] == [10931.7, 11004.1]
    assert column(out / "LF1-heats.csv", "energy_kwh")[6:] == [6561, 6572, 7858]


@pytest.mark.parametrize(
    ("bundle", "records", "quantity", "count", "row", "expected"),
    [
        ("bof-endpoint", "bof-heats.csv", "end_temperature_c", 3, 1, (1672.81, 1660.03, 1685.59)),
        ("bof-endpoint", "bof-heats.csv", "end_carbon_pct", 3, 1, (0.0458, 0.0356, 0.0590)),
        ("lf-balance", "lf-heats.csv", "end_temperature_c", 2, 1, (1625.9, 1615.9, 1635.8)),
        ("lf-tracker", "events.csv", "temperature_c", 23, 2, (1575.35, 1543.7, 1607.0)),
        ("bof-flame", "blow.frames", "temperature_c", 21, -1, (1609.61, 1599.03, 1620.2)),
        ("bof-flame", "blow.frames", "carbon_pct", 21, -1, (0.0866, 0.0721, 0.104)),
    ],
)
def test_its_bundles_predict_as_they_did(
    stored, command, bundle, records, quantity, count, row, expected
):
    out = stored / "predicted.csv"
    command("predict", stored / "bundles" / bundle, stored / records, "--out", out)
    found = rows(out)
    assert len(found) == count
    figures = [float(found[row][f"{quantity}_{part}"]) for part in ("predicted", "low", "high")]
    assert figures == approx(expected, abs=0.0002 if "carbon" in quantity else 0.1)
