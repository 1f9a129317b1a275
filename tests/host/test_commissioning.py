"""From the example settings to tags that are wired in the right units."""

import asyncio
from pathlib import Path

import pytest
from asyncua import Server, ua
from click.testing import CliRunner

from meltgate.cli.commissioning import check, init
from support import GatewayProcess, free_port

MODEL = Path(__file__).parents[2] / "models/lf-bath"


@pytest.fixture
async def plant():
    """The address of a Level-2 server that weighs in tonnes and measures in kelvins."""
    url, server = f"opc.tcp://127.0.0.1:{free_port()}", Server()
    await server.init()
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    space = await server.register_namespace("urn:werk")
    block = await server.nodes.objects.add_folder(space, "DB10")
    for name, value, kind in [
        ("SchmelzNr", 24711, ua.VariantType.Int16),
        ("Schrott", 45.0, ua.VariantType.Float),
        ("Zaehler", 8.1e7, ua.VariantType.Float),
        ("MessNr", 1, ua.VariantType.Int16),
        ("Temp", 1853.0, ua.VariantType.Float),
    ]:
        await block.add_variable(ua.NodeId(name, space), name, value, kind)
    async with server:
        yield url


def test_init_writes_sound_settings_and_never_overwrites(tmp_path):
    config = tmp_path / "meltgate.toml"
    assert CliRunner().invoke(init, [str(config)]).exit_code == 0
    checked = CliRunner().invoke(check, ["--config", str(config)])
    assert "is sound" in checked.output
    assert "no source feeds BOF1 its `heat`" in checked.output
    config.write_text("# mine")
    assert CliRunner().invoke(init, [str(config)]).exit_code != 0
    assert config.read_text() == "# mine"


async def test_wrong_units_are_flagged_and_the_advice_cures_them(plant, tmp_path):
    heat = {"heat": "nsu=urn:werk;s=SchmelzNr"}

    def check_with(folder, scale, offset, kind, status):
        meter = {"node": "nsu=urn:werk;s=Zaehler", "kind": kind}
        scrap = {"node": "nsu=urn:werk;s=Schrott", "scale": scale}
        temperature = {"node": "nsu=urn:werk;s=Temp", "offset": offset}
        probe = temperature | {"trigger": "nsu=urn:werk;s=MessNr"}
        ladle = {"start_temperature_c": temperature, "probe_temperature_c": probe}
        settings = {
            "stations": {
                "BOF1": {"stage": "bof", "models": {"bath": MODEL.with_name("bof-bath")}},
                "LF1": {"stage": "lf", "models": {"bath": MODEL}},
            },
            "sources": {
                "level2": {
                    "url": plant,
                    "timeout_s": 60,
                    "tags": {
                        "BOF1": heat | {"scrap_kg": scrap},
                        "LF1": heat | ladle | {"energy_kwh": meter},
                    },
                }
            },
        }
        gateway = GatewayProcess(tmp_path / folder, settings)
        return gateway.command("check", "--connect", status=status)

    wrong, cured = await asyncio.gather(
        check_with("wrong", 1, 0, "total", status=2),
        check_with("cured", 1000, -273.15, "counter", status=0),
    )
    assert "try scale = 1000" in wrong
    assert "try offset = -273.15" in wrong
    assert 'try kind = "counter"' in wrong
    assert "LF1 probe_temperature_c is 1853.0" in wrong
    assert "is sound" in cured
