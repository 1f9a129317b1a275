"""The mock server in the manner of an S7-1500, against the same heats played plainly."""

import csv
import itertools
import os
import re
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from level2.rig import Listener, SourceClock, source_for
from meltgate.api import PROBES, Kind, Stage, heat_key
from meltgate.engine import Shop, summarise
from meltgate.shaping import Tag
from meltgate.tables import read_events
from meltgate_plugins.simulator.mock_server import NAMESPACE
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_events, of_plant, play

ROWS = int(os.environ.get("MELTGATE_S7_ROWS", 600))
"""The whole of the real log takes five minutes."""


async def stays_over_s7(playback):
    async with playback.server(history=False, manner="s7-1500") as server:
        source = source_for(server.source_settings(), playback.stations)
        async with Listener(source, SourceClock(), playback.stations) as heard:
            await play(server, playback.scans)
            await server.finish()
            await server.delivered()
    assert heard.faults == []
    return list(dict.fromkeys(event.stay for event in heard.events))


@pytest.mark.timeout(240 + ROWS / 50)
async def test_a_real_log_gives_the_probes_and_totals_that_it_holds(plant_data, tmp_path):
    with (plant_data / "lf-events.csv").open() as whole:
        (part := tmp_path / "part.csv").write_text("".join(itertools.islice(whole, ROWS)))
    probes, totals = defaultdict(list), {}
    for row in csv.DictReader(part.read_text().splitlines()):
        if row["signal"] in PROBES:
            probes[row["heat"]].append(float(row["value"]))
        elif row["signal"] != "arc_on" and float(row["value"]):
            totals[row["heat"], row["signal"]] = float(row["value"])

    # A heat that comes back after hours has several stays, and the log counts on through them.
    seen, summed = defaultdict(list), defaultdict(float)
    for stay in await stays_over_s7(of_events(read_events(part), {"LF1": Stage.LF})):
        for probe in stay.probes:
            seen[heat_key(stay.heat)].append(probe.value if probe.verdict.good else None)
        for signal, reading in stay.values.items():
            assert reading.verdict.good
            if reading.kind is Kind.TOTAL and reading.value:
                summed[heat_key(stay.heat), signal] += reading.value
    assert (seen, len(seen) > 20) == (probes, True)
    assert summed == pytest.approx(totals)


async def test_the_simulated_shop_gives_the_same_heats_as_it_does_directly():
    def plant():
        return Plant(3, heats=2, step_s=15)

    def recorded(stays):
        return {
            (stay.station, heat_key(stay.heat), signal): value
            for stay in stays
            for signal, value in summarise(stay).items()
            if value
        }

    shop = Shop(plant().stations)
    direct = dict.fromkeys(e.stay for scan in plant().scans() for e in shop.apply(scan)[0])
    assert recorded(await stays_over_s7(of_plant(plant()))) == pytest.approx(recorded(direct))
    assert len(recorded(direct)) > 100


def test_the_manuals_example_is_the_mocks_own_wiring():
    page = (Path(__file__).parents[2] / "docs" / "level2.md").read_text()
    example = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0].replace("urn:plant", NAMESPACE)
    shown = tomllib.loads(example)["sources"]["level2"]["tags"]["LF1"]
    served = of_plant(Plant(0)).server(manner="s7-1500").source_settings()["tags"]["LF1"]
    assert shown.pop("phase")["phases"].items() <= served["phase"]["phases"].items()
    assert {signal: Tag.model_validate(tag) for signal, tag in shown.items()} == {
        signal: Tag.model_validate(served[signal]) for signal in shown
    }
