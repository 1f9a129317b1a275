"""Adding nodes in little memory, and removing them in little time."""

from collections.abc import Iterable
from typing import Any

from asyncua import ua
from asyncua.server.address_space import NodeManagementService

_PARTS = {
    ua.NodeId(getattr(ua.ObjectIds, name)) for name in ("HasComponent", "HasProperty", "Organizes")
}


class NodeManagement(NodeManagementService):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._shared: dict[tuple[Any, ...], ua.DataValue] = {}

    def _add_node_attributes(self, node: Any, item: Any, add_timestamps: bool) -> None:
        """asyncua gives each node its own copy of every flag and mask: a fifth of its size.

        A write replaces a DataValue and never alters it, so they can be shared.
        """
        super()._add_node_attributes(node, item, add_timestamps)
        for attribute, held in node.attributes.items():
            value = held.value.Value.Value
            if attribute != ua.AttributeIds.Value and isinstance(value, int | float | None):
                held.value = self._shared.setdefault((attribute, value), held.value)

    def remove_trees(self, roots: Iterable[ua.NodeId]) -> None:
        """asyncua searches the whole address space once for each node that it deletes."""
        space, waiting, removed = self._aspace, list(roots), set()
        while waiting:
            if (node := waiting.pop()) not in removed:
                removed.add(node)
                below = (each for each in space[node].references if each.IsForward)
                waiting += [each.NodeId for each in below if each.ReferenceTypeId in _PARTS]
        for node in removed:
            del space[node]
        for held in map(space.get, space.keys()):
            kept = [each for each in held.references if each.NodeId not in removed]
            if len(kept) < len(held.references):
                held.references = kept
                held._forget_reference_index()
