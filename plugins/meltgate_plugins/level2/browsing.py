"""Listing a server's tags."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tomli_w
from asyncua import ua

from meltgate.shaping import Sample
from meltgate_plugins.level2.link import Link
from meltgate_plugins.level2.structures import Structures

_DESCRIBING = {
    ua.NodeId(ua.ObjectIds.HasProperty),
    ua.NodeId(ua.ObjectIds.HasHistoricalConfiguration),
}
_STANDARD = {ua.NodeId(ua.ObjectIds.Server), ua.NodeId(ua.ObjectIds.Aliases)}


class Listed(NamedTuple):
    path: tuple[str, ...]
    node: str
    type: str
    value: str
    unit: str

    def as_setting(self) -> str:
        """A line of TOML. Whatever the server calls things, it stays one line of plain text."""
        setting = tomli_w.dumps({self.path[-1]: self.node}).strip()
        about = f"{'/'.join(self.path)}: {self.type} {self.value} {self.unit}".strip()
        return "".join(
            char if char.isprintable() else f"\\U{ord(char):08X}"
            for char in f"{setting}  # {about}"
        )


async def list_tags(link: Link, words: Sequence[str], max_nodes: int) -> tuple[list[Listed], bool]:
    """The variables whose path or NodeId holds all the words, and whether the search was whole."""
    paths, units, whole = await _walk(link, max_nodes)
    names = {node: link.portable(node) for node in paths}
    nodes = [
        node
        for node, path in paths.items()
        if all(word.casefold() in f"{'/'.join(path)} {names[node]}".casefold() for word in words)
    ]
    with_unit = [node for node in nodes if node in units]
    unit_values = await link.read([units[node] for node in with_unit])
    unit_of = dict(zip(with_unit, map(_unit, unit_values), strict=True))
    values, types = await link.read(nodes), await link.read(nodes, ua.AttributeIds.DataType)
    samples = await Structures(link).samples(zip(nodes, values, strict=True))
    listed = [
        Listed(paths[node], names[node], _type(kind, value), _shown(sample), unit_of.get(node, ""))
        for node, value, sample, kind in zip(nodes, values, samples, types, strict=True)
    ]
    return sorted(listed), whole


async def _walk(
    link: Link, max_nodes: int
) -> tuple[dict[ua.NodeId, tuple[str, ...]], dict[ua.NodeId, ua.NodeId], bool]:
    """Each variable's path, and the node that holds its unit. References may form loops."""
    paths: dict[ua.NodeId, tuple[str, ...]] = {ua.NodeId(ua.ObjectIds.ObjectsFolder): ()}
    queue, variables, units = list(paths), {}, {}
    while queue and len(paths) < max_nodes:
        parents, queue = queue[:100], queue[100:]
        for parent, references in zip(parents, await _children(link, parents), strict=True):
            for node, reference in _local(references):
                name = reference.BrowseName.Name or ""
                if name == "EngineeringUnits":
                    units[parent] = node
                describes_tag = reference.ReferenceTypeId in _DESCRIBING and parent in variables
                if node in paths or node in _STANDARD or describes_tag:
                    continue
                paths[node] = (*paths[parent], name)
                queue.append(node)
                if reference.NodeClass == ua.NodeClass.Variable:
                    variables[node] = paths[node]
    return variables, units, not queue


def _local(references: list[Any]) -> Iterator[tuple[ua.NodeId, Any]]:
    for reference in references:
        target = reference.NodeId
        if not getattr(target, "ServerIndex", 0):
            yield ua.NodeId(target.Identifier, target.NamespaceIndex), reference


async def _children(link: Link, parents: list[ua.NodeId]) -> list[list[Any]]:
    async def browse(nodes: list[ua.NodeId]) -> list[list[Any]]:
        request = ua.BrowseRequest()
        request.Parameters.RequestedMaxReferencesPerNode = link.limits.per_reply
        request.Parameters.NodesToBrowse = [_downwards(node) for node in nodes]
        results = (await link.ask(request)).Results
        found = [await _to_the_end(link, result) for result in results]
        for i, result in enumerate(results):
            # A PLC keeps only a few long listings open at once.
            if result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints and len(nodes) > 1:
                [found[i]] = await browse([nodes[i]])
        return found

    return await link.in_batches(browse, parents)


async def _to_the_end(link: Link, result: Any) -> list[Any]:
    references = list(result.References or ())
    while result.ContinuationPoint:
        request = ua.BrowseNextRequest()
        request.Parameters.ReleaseContinuationPoints = False
        request.Parameters.ContinuationPoints = [result.ContinuationPoint]
        [result] = (await link.ask(request)).Parameters.Results
        references += result.References or ()
    return references


def _downwards(node: ua.NodeId) -> ua.BrowseDescription:
    return ua.BrowseDescription(
        NodeId=node,
        BrowseDirection=ua.BrowseDirection.Forward,
        ReferenceTypeId=ua.NodeId(ua.ObjectIds.HierarchicalReferences),
        IncludeSubtypes=True,
        NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
        ResultMask=ua.BrowseResultMask.All,
    )


def _type(declared: ua.DataValue, value: ua.DataValue) -> str:
    if value.Value is not None and value.Value.VariantType is not ua.VariantType.Null:
        return str(value.Value.VariantType.name) + "[]" * bool(value.Value.is_array)
    node = declared.Value and declared.Value.Value
    standard = isinstance(node, ua.NodeId) and node.NamespaceIndex == 0
    return ua.ObjectIdNames.get(node.Identifier, "?") if standard else "?"


def _shown(sample: Sample) -> str:
    status = "" if sample.status.good else f"({sample.status.reason.removeprefix('is ')})"
    raw = sample.raw
    text = f"{raw:.10g}" if isinstance(raw, float) else repr(raw) if isinstance(raw, str) else raw
    return status if sample.bad else f"{str(text)[:120]} {status}".strip()


def _unit(value: ua.DataValue) -> str:
    unit = value.Value and value.Value.Value
    text = unit.DisplayName.Text if isinstance(unit, ua.EUInformation) else unit
    return text if isinstance(text, str) else ""
