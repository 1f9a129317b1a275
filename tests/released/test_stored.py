"""What each release stored must open whole. These files are never made again.

`<release>.tar.xz` holds the state folder of a gateway that was killed with a blow and a ladle
treatment under way, on a simulated shop that had drifted from its models. Its last readings follow
the snapshot, and its log has not been checkpointed. With it come that gateway's bundles, one of its
recordings, the shop's next hour, and the records of three other heats.

`<release>.pinned.json.xz` says what is in them: heats, imported results, actions, one tag's
history, each predictor's saved corrections, and each network's outputs for three fixed inputs.
"""

import asyncio
import csv
import json
import lzma
import os
import tarfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from meltgate.bundles import load_bundle
from meltgate.journal import JournalReader
from meltgate.service.control_client import request
from meltgate_plugins.replay.recording import read_recording
from support import GatewayProcess, until

HERE = Path(__file__).parent
BEGAN, HOUR_S = 1_767_225_600, 3600
STAGES = {"BOF1": "bof", "LF1": "lf", "RH1": "rh", "Caster1": "caster"}


class Release(NamedTuple):
    version: str
    killed: int
    under_way: dict[str, str]
    """The heat at each place when the gateway was killed."""
    biases_k: dict[str, float]
    """What each station's end point had learnt."""
    totals: dict[tuple[str, str], float]
    """By station and signal: where the heat that was under way ended."""


RELEASES = [
    Release(
        "0.1.0",
        1_767_250_140,
        {"BOF1": "100009", "LF1": "100008", "Caster1": "100007", "Ladle4": "100008"},
        {"BOF1": -17.13},
        {("BOF1", "oxygen_nm3"): 11004.1, ("LF1", "energy_kwh"): 6572},
    ),
    Release(
        "0.2.0",
        1_767_244_820,
        {"BOF1": "100008", "LF1": "100007", "Caster1": "100006", "Ladle1": "100007"},
        {"BOF1": -8.31},
        {("BOF1", "oxygen_nm3"): 10820.3, ("LF1", "energy_kwh"): 8894},
    ),
]


@pytest.fixture(params=RELEASES, ids=lambda release: release.version)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    with tarfile.open(HERE / f"{release.version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def pinned(release):
    return json.loads(lzma.decompress((HERE / f"{release.version}.pinned.json.xz").read_bytes()))


@pytest.fixture
def gateway(stored):
    def models(stage):
        folders = (stored / "bundles").glob(f"{stage}-*")
        return {folder.name.split("-")[1]: f"bundles/{folder.name}" for folder in folders}

    settings = {
        "stations": {name: {"stage": s, "models": models(s)} for name, s in STAGES.items()},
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


def heats_with_results(pinned):
    heats = {tuple(stay): dict(summary) for *stay, summary in pinned["heats"]}
    for *stay, signal, value in pinned["results"]:
        heats[tuple(stay)][signal] = value
    return {stay: {k: v for k, v in row.items() if v is not None} for stay, row in heats.items()}


async def reached(gateway, time):
    async def status():
        state = await asyncio.to_thread(request, gateway.state, "status")
        return state["time"] >= time and state["healthy"] and state

    return await until(status)


def test_its_journal_gives_all_that_was_stored(stored, pinned):
    with JournalReader(stored / "state") as journal:
        assert {heat[:3]: heat.summary for heat in journal.heats()} == heats_with_results(pinned)
        assert sum(map(len, journal.scans())) == pinned["readings"]
        saved = journal.snapshot()[0]["predictors"]
    assert {name: saved[name]["state"] for name in pinned["corrections"]} == pinned["corrections"]


def test_its_heats_are_exported(gateway, pinned, command):
    out = gateway.folder / "exported"
    command("export", "--out", out, "--config", gateway.config)
    for name in ("BOF1", "LF1", "RH1"):
        exported = [
            (row["heat"], float(row["end_temperature_c"]))
            for row in rows(out / f"{name}-heats.csv")
        ]
        assert exported == [
            (heat, summary["end_temperature_c"])
            for (station, heat, _), summary in heats_with_results(pinned).items()
            if station == name and "end_temperature_c" in summary
        ]
    assert len(rows(out / "events.csv")) > 8000


async def test_a_gateway_serves_its_history_and_resumes_its_heats_and_corrections(
    gateway, release, pinned
):
    span = [datetime.fromtimestamp(time, UTC) for time in (BEGAN, release.killed - 1)]
    async with gateway:
        history = await gateway.node("LF1.Temperature").read_raw_history(*span, return_bounds=False)
        status = await reached(gateway, release.killed + 1)
        (gateway.folder / "go").touch()
        assert (await reached(gateway, release.killed + HOUR_S))["faults"] == []
    kept = [row for row in pinned["history"]["LF1.Temperature"] if row[0] < release.killed]
    assert [h.SourceTimestamp.timestamp() for h in history] == approx(
        [t for t, _ in kept], abs=1e-3
    )
    assert [h.Value.Value for h in history] == approx([value for _, value in kept])
    assert status["actions"] == pinned["actions"][::-1]
    for place, heat in release.under_way.items():
        assert status["tags"][f"{place}.HeatId"]["value"] == heat
    for station, bias_k in release.biases_k.items():
        served = status["tags"][f"{station}.Endpoint.TemperatureBias"]["value"]
        # A heat that ended after the snapshot is forecast afresh, and so counts a little otherwise.
        assert served == approx(bias_k, abs=0.5)
    for complaint in ("could not take up its saved state", "cannot be recovered", "ERROR"):
        assert complaint not in gateway.log
    with JournalReader(gateway.state) as journal:
        heats = {heat[:3]: heat.summary for heat in journal.heats()}
    assert heats.keys() > heats_with_results(pinned).keys()
    ended = {stay[:2]: summary for stay, summary in heats.items()}
    for (station, signal), total in release.totals.items():
        assert ended[station, release.under_way[station]][signal] == total


def test_its_networks_give_what_they_gave(stored, pinned):
    bundles = {folder.name: load_bundle(folder) for folder in (stored / "bundles").iterdir()}
    assert {b.card.kind for b in bundles.values()} == {"endpoint", "tracker", "balance", "flame"}
    for name, bundle in bundles.items():
        networks = pinned["networks"].get(name, {})
        assert bundle.networks.keys() == networks.keys()
        for network, case in networks.items():
            outputs = bundle.runner(network)(case["inputs"])
            assert outputs == approx(np.array(case["outputs"]), abs=1e-4)


def test_its_recording_is_read_whole(stored, pinned):
    blow = read_recording(stored / "blow.frames")
    assert pinned["recording"] == {
        "heat": blow.heat,
        "times": blow.times.tolist(),
        "peak_counts": blow.counts.max(axis=1).tolist(),
        "readings": len(blow.readings),
    }


@pytest.mark.parametrize(
    ("bundle", "records", "quantity", "low", "high"),
    [
        ("bof-endpoint", "bof-heats.csv", "end_temperature_c", 1550, 1750),
        ("bof-endpoint", "bof-heats.csv", "end_carbon_pct", 0.01, 0.2),
        ("lf-balance", "lf-heats.csv", "end_temperature_c", 1500, 1700),
        ("lf-tracker", "events.csv", "temperature_c", 1500, 1700),
        ("bof-flame", "blow.frames", "temperature_c", 1550, 1750),
        ("bof-flame", "blow.frames", "carbon_pct", 0.01, 0.5),
    ],
)
def test_its_bundles_still_predict(stored, command, bundle, records, quantity, low, high):
    out = stored / "predicted.csv"
    command("predict", stored / "bundles" / bundle, stored / records, "--out", out)
    predicted = [row[f"{quantity}_predicted"] for row in rows(out)]
    assert low < float([text for text in predicted if text][-1]) < high
