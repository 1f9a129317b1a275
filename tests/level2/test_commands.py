"""`meltgate browse` and `meltgate simulate`."""

import asyncio
import tomllib
from asyncio.subprocess import PIPE

import pytest
from asyncua import ua
from click.testing import CliRunner

from meltgate.bundles import Bundle, Card, write_bundle
from meltgate.cli import main
from meltgate.tables import read_events, read_table
from support import MELTGATE, GatewayProcess, free_port

pytestmark = pytest.mark.asyncio(loop_scope="module")
HEATS = "heat,time,energy_kwh\n41,2026-03-01 08:00,900\n42,2026-03-01 09:00,950\n"
EVENTS = "time,station,heat,signal,value\n2026-03-01 08:00,Furnace,41,energy_kwh,900\n"


async def command(*arguments, status=0):
    done = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, arguments)))
    assert done.exit_code == status, (done.output, done.exception)
    return done.output


async def test_browse_prints_settings_with_type_value_and_unit(plc, server):
    awkward = 'x" = 1\n[evil]\x1b[2J\u202e'
    await plc.write(Energy=1250.5, Grade="S355\x9b", **{awkward: True})
    await plc.write(status="BadSensorFailure", Broken=1.0)
    index = await server.get_namespace_index(plc.uri)
    energy = server.get_node(ua.NodeId("Energy", index))
    unit = ua.EUInformation(DisplayName=ua.LocalizedText("kWh"))
    await energy.add_property(index, "EngineeringUnits", unit)
    await energy.add_reference(server.nodes.objects, ua.ObjectIds.Organizes)

    listed = await command("browse", plc.url, f"{plc.uri};")
    names = ("Energy", "Grade", "Broken", awkward)
    assert tomllib.loads(listed) == {name: plc.node(name) for name in names}
    assert "# Energy: Double 1250.5 kWh" in listed
    assert "(BadSensorFailure)" in listed
    assert listed.replace("\n", "").isprintable()
    assert list(tomllib.loads(await command("browse", plc.url, plc.uri, "ENERG"))) == ["Energy"]


async def test_browse_explains_a_server_that_is_not_there():
    url = f"opc.tcp://127.0.0.1:{free_port()}"
    assert "is the server running?" in await command("browse", url, status=2)


async def test_a_gateway_follows_a_played_table_with_the_settings_written_for_it(tmp_path):
    (tmp_path / "heats.csv").write_text(HEATS)
    played = await asyncio.create_subprocess_exec(
        *(*MELTGATE, "simulate", "heats.csv", "--stage", "lf", "--port", "0"),
        *("--settings", "played.toml"),
        cwd=tmp_path,
        stdout=PIPE,
    )
    try:
        assert b"meltgate run --config played.toml" in await played.stdout.readline()
        settings = tomllib.loads((tmp_path / "played.toml").read_text())
        async with GatewayProcess(tmp_path / "gateway", settings) as gateway:
            assert b"Played to the end" in await played.stdout.read()
            assert "source level2 is" in gateway.log
        assert await played.wait() == 0
    finally:
        if played.returncode is None:
            played.kill()
            await played.communicate()


async def test_the_settings_give_a_model_to_each_station_of_its_stage(tmp_path, monkeypatch):
    async def nobody_comes(_server):
        raise KeyboardInterrupt

    monkeypatch.setattr("meltgate_plugins.simulator.mock_server.MockLevel2.delivered", nobody_comes)
    about = {"method": "default", "origin": "plant", "heats": 1, "period": ("1", "1")}
    card = Card(kind="balance", stage="lf", inputs=(), targets=(), **about)
    write_bundle(Bundle.of(card, {}), model := tmp_path / "model")
    wired = ("--port", 0, "--settings", tmp_path / "shop.toml", "--model", model)
    await command("simulate", "--converters", 2, *wired)
    stations = tomllib.loads((tmp_path / "shop.toml").read_text())["stations"]
    served = {name: each["models"] for name, each in stations.items() if "models" in each}
    assert served == {name: {"balance": str(model)} for name in ("LF1", "LF2")}
    (tmp_path / "heats.csv").write_text(HEATS)
    refusal = await command("simulate", tmp_path / "heats.csv", "--stage", "rh", *wired, status=2)
    assert "none is played" in refusal


async def test_simulate_writes_heat_tables_and_an_event_log(tmp_path):
    await command("simulate", "--write", tmp_path / "records", "--heats", 3)
    assert len(read_table(tmp_path / "records" / "bof-heats.csv")) == 3
    assert "LF1" in read_events(tmp_path / "records" / "events.csv").stations


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("heats.csv", "say whose with --stage"),
        ("events.csv", "give --stage"),
        ("events.csv --station LF1 --rename energy_kwh=arc_energy", "names its stations"),
        ("heats.csv --stage lf --settings events.csv", "holds other settings"),
        ("heats.csv --write out", "leave out FILE"),
        ("--model bundle", "give --settings"),
        ("--speed nan", "must be above 0"),
    ],
)
async def test_simulate_refuses_what_it_cannot_do(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "heats.csv").write_text(HEATS)
    (tmp_path / "events.csv").write_text(EVENTS)
    assert complaint in await command("simulate", *arguments.split(), "--port", 0, status=2)
    assert (tmp_path / "events.csv").read_text() == EVENTS


async def test_simulate_explains_a_port_that_is_taken(server):
    refusal = await command("simulate", "--port", server.bserver.port, status=2)
    assert "cannot listen on" in refusal
