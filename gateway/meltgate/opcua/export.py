"""The tag list as files that engineering tools import."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from meltgate.api import Output, Shape
from meltgate.opcua.nodes import node_id, variables
from meltgate.opcua.server import with_nodes
from meltgate.opcua.stack.nodeset import write_nodes
from meltgate.service.gateway import Gateway
from meltgate.tables import write_table

_HEADER = ("node_id", "tag", "type", "unit", "low", "high", "history", "alarm", "description")


def write_tag_list(path: Path, outputs: Iterable[Output]) -> None:
    outputs = list(outputs)
    alarms = {output.tag for output in outputs if output.shape is Shape.ALARM}
    rows = (
        (
            node_id(each.tag).to_string(),
            each.tag,
            each.type.name,
            each.unit,
            *(each.span or (None, None)),
            "yes" if each.has_history else "no",
            "yes" if each.tag in alarms else "no",
            each.description,
        )
        for each in variables(outputs)
    )
    write_table(path, _HEADER, rows)


def write_nodeset(path: Path, gateway: Gateway) -> None:
    """Exported from the same server that clients would meet, though this one never listens."""

    async def export() -> None:
        await write_nodes(path, *await with_nodes(gateway))

    path.parent.mkdir(parents=True, exist_ok=True)
    asyncio.run(export())
