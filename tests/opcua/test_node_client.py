"""The gateway as an independent OPC UA stack meets it."""

import asyncio
import json
from asyncio.subprocess import PIPE

from meltgate.journal import JournalReader
from opcua.rig import PASSWORD
from support import until


async def test_node_opcua_uses_every_service_encrypted(locked, trusted, node, tmp_path):
    def journalled():
        with JournalReader(locked.state) as journal:
            return 300 in [estimate.value for estimate in journal.history("LF1.Value")]

    async def obey(ask, detail=None):
        if ask == "trust":
            return await locked.command("certs", "trust", detail)
        for step in [(110, "good"), (111, "bad"), (112, "uncertain"), (300, "good")]:
            await locked.serve(*step)
        return await until(journalled)

    async with locked.connected(trusted) as locked.client:
        locked.new_heat()
        await locked.serve(100)
        locked.send(steel_t=200, probe_temperature_c=1580, alarm_on="too cold")
        await locked.shows("LF1.Alarm", True)
        ours = locked.state / "certificates" / "own.der"
        command = node(
            "scada_client.js", locked.url, tmp_path, ours, "shift", PASSWORD, locked.heat
        )
        scada, said = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE), {}
        try:
            async for line in scada.stdout:
                if line.startswith(b"{") and "ask" in (said := json.loads(line)):
                    await obey(**said)
                    scada.stdin.write(b"done\n")
        except BaseException:
            scada.kill()
            raise
        finally:
            await scada.communicate(b"")
    locked.client = None

    assert scada.returncode == 0
    saw = said["saw"]
    assert {"Value", "Temperature", "Divide"} <= set(saw["browsed"])
    assert (saw["read"], saw["write"]) == (100, "BadNotWritable")
    assert saw["changes"] == [
        [100, "Good"],
        [None, "BadSensorFailure"],
        [112, "UncertainSubNormal"],
        [300, "Good"],
    ]
    assert saw["history"][-3:] == [None, 112, 300]
    assert (saw["whatIf"]["status"], saw["whatIf"]["Stations"]) == ("Good", ["LF1", "Caster1"])
    assert 5 < saw["whatIf"]["Change"][0] < 30
    assert saw["alarm"] == {"message": "too cold", "status": "Good"}
