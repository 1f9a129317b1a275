"""`meltgate tags`, against what a running gateway serves."""

import asyncio
import csv
import json
import subprocess

from asyncua import ua

from opcua.rig import Steered


async def test_the_csv_lists_every_variable_that_a_client_can_browse(gateway):
    rows = {row["tag"]: row for row in csv.DictReader((await gateway.command("tags")).splitlines())}
    waiting, served = [gateway.node("LF1"), gateway.node("Gateway")], {}
    for node in waiting:
        waiting += await node.get_children(ua.ObjectIds.HasComponent)
        if await node.read_node_class() == ua.NodeClass.Variable:
            served[node.nodeid.to_string()] = (await node.read_data_type_as_variant_type()).name
    assert {row["node_id"]: row["type"] for row in rows.values()} == served
    assert (rows["LF1.Value"]["unit"], rows["LF1.Value"]["high"]) == ("kWh", "2000")
    assert not rows["LF1.Value"]["description"].startswith("=")
    assert rows["LF1.Alarm"]["alarm"] == "yes"


async def test_another_stack_imports_the_nodeset_of_a_gateway_that_never_ran(tmp_path, node):
    stopped = Steered(tmp_path)
    assert await stopped.command("tags", "--out", tmp_path / "tags.xml") == ""
    assert not stopped.state.exists()
    command = node("read_nodeset.js", tmp_path / "tags.xml", "LF1.Value", "LF1.Divide")
    printed = await asyncio.to_thread(subprocess.check_output, command)
    assert json.loads(printed.splitlines()[-1]) == {
        "description": "=Energy <&>",
        "high": 2000,
        "unit": "kWh",
        "inputs": ["Parts"],
    }
