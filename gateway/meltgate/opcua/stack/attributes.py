"""The memory that nodes take."""

from typing import Any

from asyncua import ua
from asyncua.server.address_space import NodeManagementService


class Nodes(NodeManagementService):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._shared: dict[tuple[Any, ...], ua.DataValue] = {}

    def _add_node_attributes(self, node: Any, item: Any, add_timestamps: bool) -> None:
        """It gives each node its own copy of every flag and mask, which is a fifth of its size.

        A write replaces a DataValue and never alters it, so they can be shared.
        """
        super()._add_node_attributes(node, item, add_timestamps)
        for attribute, held in node.attributes.items():
            value = held.value.Value.Value
            if attribute != ua.AttributeIds.Value and isinstance(value, int | float | None):
                held.value = self._shared.setdefault((attribute, value), held.value)
