"""The types that PLCs serve, as they come over the wire."""

import struct
import time
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.common.structures104 import new_enum, new_struct, new_struct_field

from level2.rig import Listener, source_for
from meltgate_plugins.level2 import node_ids
from support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
T, PROBE = ua.VariantType, "probe_temperature_c"


@pytest.mark.parametrize(
    "shown",
    [
        ua.Variant(list(b"A17\0\0"), T.Byte),
        ua.Variant([*map(ord, "A17  ")], T.UInt16),
        ua.Variant(b"A17\0", T.ByteString),
        ua.Variant(ua.LocalizedText("A17", "de")),
    ],
)
async def test_a_heat_id_may_be_characters_bytes_or_localised_text(plc, shown):
    await plc.write(heat=shown)
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await heard.shows("heat", "A17")


async def test_a_real_is_compared_with_blanks_and_stored_at_its_own_precision(plc):
    await plc.write(heat="1", delay_min=0, **{PROBE: ua.Variant(0.0, T.Float)})
    wired = plc.settings(heat={}, delay_min={}, **{PROBE: {"blank": [0, 1999.9]}})
    async with Listener(source_for(wired)) as heard:
        await heard.lives(1)
        for value in (1580.3, 1999.9, 1575.1):
            await plc.write(**{PROBE: ua.Variant(value, T.Float)})
        await plc.flush(heard)
    assert [value for value in heard.values(PROBE) if value] == [1580.3, 1575.1]


@pytest.mark.parametrize(
    ("kind", "values", "used"),
    [(T.UInt16, [65400, 65500, 64, 164], 300), (T.Int16, [-20000, -19900, -25000, -24900], None)],
    ids=["wraps", "is set back"],
)
async def test_a_meters_type_says_where_it_wraps(plc, kind, values, used):
    await plc.write(heat="", delay_min=0, energy_kwh=ua.Variant(values[0], kind))
    wired = plc.settings(heat={}, delay_min={}, energy_kwh={"kind": "counter"})
    async with Listener(source_for(wired)) as heard:
        await heard.lives(1)
        await plc.write(heat="1")
        for value in values[1:]:
            await plc.write(energy_kwh=ua.Variant(value, kind))
        await plc.flush(heard)
    total = heard.shop.stations["LF1"].stay.values["energy_kwh"]
    assert (total.value if total.verdict.good else None) == used


async def test_members_of_the_servers_own_nested_structure_are_read(plc, server):
    index = await server.register_namespace(plc.uri)
    word = await server.get_node(ua.ObjectIds.UInt16).add_data_type(index, "WORD")
    mode = await new_enum(server, index, "Mode", ["Off", "On"])
    bin_, _ = await new_struct(server, index, "Bin", [new_struct_field("Kg", T.Float)])
    members = [
        new_struct_field("Heat", T.String),
        new_struct_field("Spare", T.Double, optional=True),
        new_struct_field("Mode", mode),
        new_struct_field("Status", word),
        new_struct_field("Bins", bin_, array=True),
    ]
    _, [encoding] = await new_struct(server, index, "Furnace", members)
    body = struct.pack("<Ii3siHiff", 0, 3, b"A17", 1, 0x8004, 2, 1.0, 206.3)
    await plc.write(db=ua.ExtensionObject(encoding.nodeid, body))
    db = {"node": plc.node("db")}
    wired = plc.settings(
        heat=db | {"field": "Heat"},
        arc_on=db | {"field": "Status", "bit": 2},
        lime_kg=db | {"field": "Bins.Kg", "index": 1},
    )
    async with Listener(source_for(wired)) as heard:
        await heard.lives(1)
        assert [reading.value for reading in heard.scans[0]] == ["A17", 1, 206.3]
        await plc.write(db=ua.ExtensionObject(encoding.nodeid, body + b"\0\0"))
        await heard.spoils("lime_kg", "does not fit its structure's definition")


async def test_a_structure_of_the_standards_and_a_row_of_a_matrix_are_read(plc):
    await plc.write(aim=ua.Range(1570.0, 1590.0), bins=ua.Variant([[1, 2], [3, 4]], T.Int16))
    aim, bins = {"node": plc.node("aim"), "field": "High"}, {"node": plc.node("bins"), "index": 2}
    async with Listener(source_for(plc.settings(aim_temperature_c=aim, lime_kg=bins))) as heard:
        await heard.lives(1)
    assert [reading.value for reading in heard.scans[0]] == [1590, 3]


@pytest.mark.parametrize(("zone", "good"), [({"time_zone": "Etc/GMT-3"}, True), ({}, False)])
async def test_a_sampling_time_in_the_plcs_local_time_needs_its_zone(plc, zone, good):
    def as_dt(stamp):
        text = f"{datetime.fromtimestamp(stamp, UTC):%y%m%d%H%M%S}0001"
        return ua.Variant(list(bytes.fromhex(text)), T.Byte)

    await plc.write(heat="5001", probe_carbon_pct=0.0, n=0, of="00000000", when=as_dt(631152000))
    lab = {"trigger": plc.node("n"), "heat": plc.node("of"), "sampled": plc.node("when")}
    async with Listener(source_for(plc.settings(heat={}, probe_carbon_pct=lab | zone))) as heard:
        await heard.lives(1)
        taken = int(time.time()) - 300
        await plc.write(probe_carbon_pct=0.08, n=1, of="00005001", when=as_dt(taken + 3 * 3600))
        await until(heard.probes)
    [probe] = heard.shop.stations["LF1"].stay.probes
    assert (probe.verdict.good, abs(probe.time - taken) < 60) == (good, good)


@pytest.mark.parametrize("opaque", ["d31000010203", "d31d76df869b", "0102"])
async def test_an_opaque_node_id_reads_back_as_it_is_written(opaque):
    node = ua.NodeId(bytes.fromhex(opaque), 3)
    assert node_ids.parse(f"ns=3;{node_ids.identifier(node)}").Identifier == node.Identifier
    assert node_ids.parse(f"ns=3;b=0x{opaque}").Identifier == node.Identifier
