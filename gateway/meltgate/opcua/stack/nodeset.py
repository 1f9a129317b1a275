"""NodeSet2 XML."""

from collections.abc import Iterable
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.xmlexporter import XmlExporter


async def write_nodes(path: Path, server: Server, nodes: Iterable[ua.NodeId]) -> None:
    exporter = XmlExporter(server)
    exporter._export_values = True  # The public option warns of the fault that is mended below.
    await exporter.build_etree([server.get_node(node) for node in nodes])
    # asyncua names a structure's data type, not its XML encoding, so others read no value.
    for type_id in exporter.etree.iter("uax:TypeId"):
        name = ua.ObjectIdNames[ua.NodeId.from_string(type_id[0].text).Identifier]
        type_id[0].text = f"i={getattr(ua.ObjectIds, f'{name}_Encoding_DefaultXml')}"
    await exporter.write_xml(path)
