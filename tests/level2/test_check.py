"""Wirings that `meltgate check --connect` must not call sound."""

import asyncio

import pytest
from asyncua import ua

from level2.rig import Listener, source_for
from support import GatewayProcess

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_each_wrong_wiring_is_named_with_its_own_cure(plc, tmp_path):
    tags = {
        "heat": "0000",
        "arc_on": ua.Variant(0, ua.VariantType.UInt16),
        "energy_kwh": 183_422.0,
        "lime_kg": 900.0,
        "probe_temperature_c": 25.0,
        "end_temperature_c": ua.Variant(32767, ua.VariantType.Int16),
    }
    await plc.write(**tags)
    level2 = plc.settings(**{signal: {} for signal in tags}) | {"timeout_s": 60}
    level2["tags"]["LF1"]["end_temperature_c"]["scale"] = 0.1
    settings = {"stations": {"LF1": {"stage": "lf"}}, "sources": {"level2": level2}}
    said = await GatewayProcess(tmp_path, settings).command("check", "--connect", status=2)
    for cure in (
        "arc_on is a 16-bit word, not a bit: set bit",
        'energy_kwh is 183422.0, but no heat takes over 40000 kWh: try kind = "counter"',
        "lime_kg is 900.0 with no heat there",
        'is an idle thermocouple: if the tag is its live signal, set kind = "trace"',
        'is 3276.7, but that is how an instrument says "no reading"',
        "no heartbeat is set",
    ):
        assert cure in said
    assert "scale = 60" not in said and "kelvins" not in said


async def test_a_bit_is_no_heartbeat_on_a_server_that_reads_it_seldom(plc):
    await plc.write(heat="1", clock=ua.Variant(0, ua.VariantType.Byte))
    slow = {"heartbeat": {"node": plc.node("clock"), "bit": 5}, "interval_s": 0.5}
    async with Listener(source_for(plc.settings(heat={}) | slow)) as heard:
        while not heard.scans:
            await plc.write(clock=ua.Variant(32, ua.VariantType.Byte))
            await plc.write(clock=ua.Variant(0, ua.VariantType.Byte))
            await asyncio.sleep(0.1)
        [finding] = await heard.source.findings()
    assert finding.fatal and "use a counter" in finding.text
