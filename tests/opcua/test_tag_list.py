"""`meltgate tags`, against what a running gateway serves."""

import csv

from asyncua import Server, ua

from opcua.rig import Steered, tag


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


async def test_the_nodeset_imports_into_another_server_and_needs_no_gateway(tmp_path):
    stopped = Steered(tmp_path)
    await stopped.command("tags", "--out", tmp_path / "tags.xml")
    assert not stopped.state.exists()
    server = Server()
    await server.init()
    await server.import_xml(tmp_path / "tags.xml")
    assert (await server.get_namespace_array())[2] == "urn:meltgate"
    value = await server.nodes.objects.get_child(["2:LF1", "2:Value"])
    assert (await value.read_description()).Text == "=Energy <&>"
    assert (await (await value.get_child("0:EURange")).read_value()).High == 2000
    (parts,) = await server.get_node(tag("LF1.Divide.InputArguments")).read_value()
    assert parts.Name == "Parts"
