"""The address space that a set of outputs gives."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from asyncua import ua

from meltgate.api import Output, Shape

NAMESPACE, INDEX = "urn:meltgate", 2
_Type = ua.VariantType
TYPES = {
    Shape.ESTIMATE: _Type.Float,
    Shape.NUMBER: _Type.Float,
    Shape.COUNT: _Type.UInt32,
    Shape.TEXT: _Type.String,
    Shape.FLAG: _Type.Boolean,
    Shape.ALARM: _Type.Boolean,
}
CHILDREN = {
    "Low": (_Type.Float, "The lower end of the 90% interval"),
    "High": (_Type.Float, "The upper end of the 90% interval"),
    "HeatId": (_Type.String, "The heat that the value is for"),
    "Reason": (_Type.String, "Why the value is not Good"),
    "ReasonCode": (_Type.Int16, "The reason as a number; 0 if Good"),
    "Sequence": (_Type.UInt32, "Counts the changes"),
    "Valid": (_Type.Boolean, "True only while a person may act on the value"),
}
# UNECE Recommendation 20, which OPC UA part 8 prescribes for unit ids.
_UNIT_CODES = {
    "°C": "CEL", "K": "KEL", "%": "P1", "kg": "KGM", "t": "TNE", "kWh": "KWH", "Nm³": "NM3",
    "min": "MIN", "s": "SEC",
}  # fmt: skip


class Variable(NamedTuple):
    tag: str
    type: ua.VariantType
    description: str
    unit: str = ""
    span: tuple[float, float] | None = None


def node_id(tag: str) -> ua.NodeId:
    return ua.NodeId(tag, INDEX)


def variables(outputs: Iterable[Output]) -> Iterator[Variable]:
    """Every tag that a client can read, an estimate's children included."""
    for output in outputs:
        yield Variable(
            output.tag, TYPES[output.shape], output.description, output.unit, output.span
        )
        if output.shape is Shape.ESTIMATE:
            for name, (kind, description) in CHILDREN.items():
                unit = output.unit if kind is _Type.Float else ""
                yield Variable(f"{output.tag}.{name}", kind, description, unit)


def address_space(outputs: Iterable[Output]) -> Iterator[ua.AddNodesItem]:
    """Parents come before their children. Each part of a tag's name is one level."""
    listed = {variable.tag: variable for variable in variables(outputs)}
    folders: set[str] = set()
    for tag in sorted(listed, key=lambda tag: tag.count(".")):
        parts = tag.split(".")
        for folder in (".".join(parts[:depth]) for depth in range(1, len(parts))):
            if folder not in listed and folder not in folders:
                folders.add(folder)
                yield _item(folder, ua.ObjectAttributes(), ua.ObjectIds.BaseObjectType)
        yield from _variable(listed[tag])


def _variable(variable: Variable) -> Iterator[ua.AddNodesItem]:
    attributes = _read_only(variable.type.value, ua.Variant())
    attributes.Description = ua.LocalizedText(variable.description)
    if variable.span is None or variable.type is not _Type.Float:
        yield _item(variable.tag, attributes, ua.ObjectIds.BaseDataVariableType)
        return
    yield _item(variable.tag, attributes, ua.ObjectIds.AnalogItemType)
    code = _UNIT_CODES.get(variable.unit)
    unit = ua.EUInformation(
        "http://www.opcfoundation.org/UA/units/un/cefact",
        int.from_bytes(code.encode()) if code else -1,
        ua.LocalizedText(variable.unit),
        ua.LocalizedText(variable.unit),
    )
    span = ua.Range(float(variable.span[0]), float(variable.span[1]))
    for name, data_type, value in (
        ("EURange", ua.ObjectIds.Range, span),
        ("EngineeringUnits", ua.ObjectIds.EUInformation, unit),
    ):
        attributes = _read_only(data_type, ua.Variant(value))
        item = _item(f"{variable.tag}.{name}", attributes, ua.ObjectIds.PropertyType)
        item.BrowseName = ua.QualifiedName(name, 0)
        item.ReferenceTypeId = ua.NodeId(ua.ObjectIds.HasProperty)
        yield item


def _read_only(data_type: int, value: ua.Variant) -> ua.VariableAttributes:
    readable = ua.AccessLevel.CurrentRead.mask
    return ua.VariableAttributes(
        Value=value,
        DataType=ua.NodeId(data_type),
        ValueRank=ua.ValueRank.Scalar,
        AccessLevel=readable,
        UserAccessLevel=readable,
    )


def _item(
    tag: str, attributes: ua.ObjectAttributes | ua.VariableAttributes, definition: int
) -> ua.AddNodesItem:
    parent, _, name = tag.rpartition(".")
    attributes.DisplayName = ua.LocalizedText(name)
    is_object = isinstance(attributes, ua.ObjectAttributes)
    return ua.AddNodesItem(
        ParentNodeId=node_id(parent) if parent else ua.NodeId(ua.ObjectIds.ObjectsFolder),
        ReferenceTypeId=ua.NodeId(ua.ObjectIds.HasComponent if parent else ua.ObjectIds.Organizes),
        RequestedNewNodeId=node_id(tag),
        BrowseName=ua.QualifiedName(name, INDEX),
        NodeClass=ua.NodeClass.Object if is_object else ua.NodeClass.Variable,
        NodeAttributes=attributes,
        TypeDefinition=ua.NodeId(definition),
    )
