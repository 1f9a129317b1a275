"""The mock Level-2 server and its playback, seen through the real source and the engine."""

import asyncio
import itertools

import pytest
from asyncua import Client, ua

from level2.rig import Listener, SourceClock, source_for
from meltgate.api import HEAT, Departed, Probed, Stage
from meltgate.engine import Shop, summarise
from meltgate.tables import read_events, read_table
from meltgate_plugins.simulator.mock_server import NAMESPACE
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.playback import of_events, of_plant, of_table, play

TABLE = """heat,grade,steel_t,start_temperature_c,energy_kwh,furnace crew,end_temperature_c
0,S355,120,1550,4000,A,1590
B-7,S355,120,1550,,A,1590
B-7,С255,118.5,1561,0,,
"""


def listener(playback, server):
    source = source_for(server.source_settings(), playback.stations)
    return Listener(source, SourceClock(), playback.stations)


def stays_of(events):
    """Each stay's probes and values. A PLC shows 0 for a total that a log never mentions."""
    stays = dict.fromkeys(event.stay for event in events)
    return sorted(
        (
            (stay.station, stay.heat, round(stay.began, 2), stay.joined, stay.ended is None),
            [(p.signal, p.value, round(p.time, 2), p.verdict) for p in stay.probes],
            sorted((name, value) for name, value in summarise(stay).items() if value),
        )
        for stay in stays
    )


def offline(stations, scans):
    shop = Shop(stations)
    return [event for scan in scans for event in shop.apply(scan)[0]]


async def played(playback):
    async with playback.server() as server, listener(playback, server) as heard:
        await play(server, playback.scans)
    assert heard.faults == []
    return heard.events


@pytest.fixture
def table(tmp_path):
    (tmp_path / "heats.csv").write_text(TABLE)
    return of_table(read_table(tmp_path / "heats.csv"), "LF1", Stage.LF)


async def test_a_table_can_be_stepped_and_survives_a_restart_of_the_server(table):
    async def step():
        await server.delivered()
        await server.write(next(table.scans))
        await server.delivered()

    inputs = {"grade": "S355", "steel_t": 120, "start_temperature_c": 1550, "furnace_crew": "A"}
    async with table.server() as server, listener(table, server) as heard:
        await step()
        stay = heard.shop.stations["LF1"].stay
        assert (stay.heat, stay.finished, stay.joined) == ("heat 0", True, False)
        assert summarise(stay) == inputs | {"energy_kwh": 4000}
        await step()
        assert (stay.final("temperature_c").value, stay.ended) == (1590, None)
        await step()
        assert stay.ended is not None

        url = server.url
        await server.stop()
        await heard.fails()
        await server.start()
        assert server.url == url
        await play(server, table.scans)

    rows = [summarise(event.stay) for event in heard.events if isinstance(event, Departed)]
    assert rows[1:] == [
        inputs | {"end_temperature_c": 1590},
        {"grade": "С255", "steel_t": 118.5, "start_temperature_c": 1561, "energy_kwh": 0},
    ]


async def test_playback_waits_for_a_subscriber_and_nobody_can_write(table):
    async with table.server() as server:
        playing = asyncio.create_task(play(server, table.scans, speed=1e5))
        async with Client(server.url, timeout=60, watchdog_intervall=60) as client:
            index = await client.get_namespace_index(NAMESPACE)
            heat = client.get_node(ua.NodeId("LF1.heat", index))
            with pytest.raises(ua.uaerrors.BadNotWritable):
                await heat.write_value("9")
            with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                await client.nodes.objects.add_folder(index, "mine")
            assert await heat.read_value() == ""
        with pytest.raises(ua.UaStatusCodeError):
            await Client(server.url.replace("//", "//admin:any@"), timeout=60).connect()
        async with listener(table, server) as heard:
            await playing
    assert [value for value in heard.values(HEAT) if value] == ["heat 0", "B-7", "B-7"]


async def test_the_simulated_shop_gives_the_same_stays_over_opc_ua_as_directly():
    def plant():
        return Plant(3, heats=1, step_s=5)

    live = await played(of_plant(plant()))
    direct = offline(plant().stations, plant().scans())
    assert stays_of(live) == stays_of(direct)
    assert any(isinstance(e, Probed) and e.probe.quantity == "carbon_pct" for e in live)


async def test_interleaved_heats_of_a_log_keep_their_own_totals(tmp_path):
    rows = [
        "00:00,LF1,1,energy_kwh,500",
        "00:00,LF1,1,probe_temperature_c,1580",
        "00:00,LF1,1,probe_temperature_c,1580",
        "00:00,LF1,2,energy_kwh,500",
        "01:00,LF1,2,lime_kg,90",
        "02:00,LF1,1,lime_kg,40",
        "03:00,LF1,2,energy_kwh,650",
        "04:00,LF1,2,phase,idle",
        "05:00,LF1,2,end_temperature_c,1575",
    ]
    text = "time,station,heat,signal,value\n" + "".join(f"2026-03-01 08:{r}\n" for r in rows)
    (tmp_path / "events.csv").write_text(text)
    log = read_events(tmp_path / "events.csv")
    first, second = stays_of(await played(of_events(log, {"LF1": Stage.LF})))
    assert [probe[1] for probe in first[1]] == [1580, 1580]
    assert dict(first[2]) == {"energy_kwh": 500, "lime_kg": 40, "probe_temperature_c": 1580}
    assert dict(second[2]) == {"energy_kwh": 650, "lime_kg": 90, "end_temperature_c": 1575}


async def test_a_real_log_gives_the_same_stays_live_as_offline(plant_data, tmp_path):
    with (plant_data / "lf-events.csv").open() as whole:
        (tmp_path / "part.csv").write_text("".join(itertools.islice(whole, 1200)))
    log = read_events(tmp_path / "part.csv")
    playback = of_events(log, {"LF1": Stage.LF})
    expected = stays_of(offline(playback.stations, log.scans()))
    assert stays_of(await played(playback)) == expected
    assert len(expected) > 40
