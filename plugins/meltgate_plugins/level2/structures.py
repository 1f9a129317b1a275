"""Decoding a server's own structures, such as a PLC's UDTs, by the definitions that it serves.

asyncua would generate classes from them and register those for the whole process, under
namespace indexes that another server, or this one after a restart, may use for something else.
"""

import functools
import math
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, unpack_uatype

from meltgate.shaping import Sample, Unusable
from meltgate_plugins.level2.link import Link
from meltgate_plugins.level2.samples import plain, sample_of

_Read = Callable[[Buffer], tuple[Any, Any]]
_DEEPEST = 16
_ENUMERATION, _LAST_BUILT_IN = ua.ObjectIds.Enumeration, ua.ObjectIds.DiagnosticInfo


class _Member(NamedTuple):
    name: str
    read: _Read
    rank: int
    optional: bool


class Structures:
    """What one session has learnt of its server's structures."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._decoders: dict[ua.NodeId, Any] = {}

    async def samples(self, values: Iterable[tuple[ua.NodeId, ua.DataValue]]) -> list[Sample]:
        """Each value comes with its variable's NodeId."""
        samples = []
        for variable, value in values:
            held = value.Value.Value if value.Value else None
            first = held[0] if isinstance(held, list) and held else held
            if isinstance(first, ua.ExtensionObject) and first.TypeId not in self._decoders:
                self._decoders[first.TypeId] = await self._decoder(first.TypeId, variable)
            samples.append(sample_of(value, self._decoders))
        return samples

    async def _decoder(self, encoding: ua.NodeId, variable: ua.NodeId) -> Any:
        with suppress(ua.UaStatusCodeError, Unusable):
            kind = await self._above(encoding, ua.ObjectIds.HasEncoding)
            kind = kind or await self._attribute(variable, ua.AttributeIds.DataType)
            definition = kind and await self._attribute(kind, ua.AttributeIds.DataTypeDefinition)
            if isinstance(definition, ua.StructureDefinition):
                return functools.partial(_whole, await self._structure(definition, _DEEPEST))
        return None

    async def _structure(self, definition: Any, depth: int) -> _Read:
        if definition.StructureType > ua.StructureType.Union:
            raise Unusable
        members = [
            _Member(f.Name, await self._reader(f.DataType, depth - 1), f.ValueRank, f.IsOptional)
            for f in definition.Fields or ()
        ]
        return functools.partial(_members, members, definition.StructureType)

    async def _reader(self, kind: ua.NodeId | None, depth: int) -> _Read:
        if kind is None or depth == 0:
            raise Unusable
        if kind.NamespaceIndex == 0 and kind.Identifier in range(1, _ENUMERATION + 1):
            abstract = "Int32" if kind.Identifier == _ENUMERATION else "Variant"
            concrete = kind.Identifier <= _LAST_BUILT_IN
            built_in = ua.VariantType(kind.Identifier) if concrete else ua.VariantType[abstract]
            return lambda data: plain(unpack_uatype(built_in, data), built_in, self._decoders)
        definition = await self._attribute(kind, ua.AttributeIds.DataTypeDefinition)
        if isinstance(definition, ua.StructureDefinition):
            return await self._structure(definition, depth)
        # An enumeration, or a PLC's own name for a plain type, such as Siemens' WORD.
        return await self._reader(await self._above(kind, ua.ObjectIds.HasSubtype), depth - 1)

    async def _attribute(self, node: ua.NodeId, attribute: ua.AttributeIds) -> Any:
        [found] = await self._link.read([node], attribute)
        return found.Value.Value if found.Value else None

    async def _above(self, node: ua.NodeId, reference: int) -> ua.NodeId | None:
        request = ua.BrowseRequest()
        request.Parameters.NodesToBrowse = [
            ua.BrowseDescription(node, ua.BrowseDirection.Inverse, ua.NodeId(reference), False)
        ]
        results = (await self._link.ask(request)).Results
        targets = (each.NodeId for result in results for each in result.References or ())
        return next((ua.NodeId(each.Identifier, each.NamespaceIndex) for each in targets), None)


def _whole(read: _Read, body: bytes) -> tuple[Any, Any]:
    data = Buffer(body)
    with suppress(ua.UaError, struct.error, ValueError, OverflowError):
        found = read(data)
        if not len(data):
            return found
    raise Unusable("does not fit its structure's definition")


def _members(members: list[_Member], form: ua.StructureType, data: Buffer) -> tuple[Any, Any]:
    if form == ua.StructureType.Union:
        chosen = Primitives.UInt32.unpack(data)
        members = members[chosen - 1 : chosen] if chosen else []
    elif form == ua.StructureType.StructureWithOptionalFields:
        mask, optional = Primitives.UInt32.unpack(data), [m for m in members if m.optional]
        members = [m for m in members if not m.optional or mask >> optional.index(m) & 1]
    raws, widths = {}, {}
    for name, read, rank, _ in members:
        if rank < 1:
            raws[name], widths[name] = read(data)
            continue
        count = Primitives.Int32.unpack(data)
        if rank > 1 and count > 0:
            count = math.prod(Primitives.Int32.unpack(data) for _ in range(count))
        if count > len(data):
            raise ValueError
        elements = [read(data) for _ in range(count)]
        raws[name], widths[name] = [raw for raw, _ in elements], elements[0][1] if elements else 0
    return raws, widths
