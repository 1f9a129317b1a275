"""The address space that a set of outputs and methods gives."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from asyncua import ua

from meltgate.api import Argument, Method, Output, Shape
from meltgate.service.health import HEARTBEAT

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
ARGUMENT_TYPES = {"number": _Type.Double, "text": _Type.String, "flag": _Type.Boolean}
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
    child: str = ""
    """Which of an estimate's children this is, if any."""

    @property
    def output(self) -> str:
        return self.tag.rpartition(".")[0] if self.child else self.tag

    @property
    def has_history(self) -> bool:
        """The journal keeps all but the two counters."""
        return self.child != "Sequence" and self.tag != HEARTBEAT


def node_id(tag: str) -> ua.NodeId:
    return ua.NodeId(tag, INDEX)


def is_valid_flag(target: ua.ReadValueId) -> bool:
    is_value = target.AttributeId == ua.AttributeIds.Value
    return is_value and str(target.NodeId.Identifier).endswith(".Valid")


def variables(outputs: Iterable[Output]) -> Iterator[Variable]:
    """Every tag that a client can read, an estimate's children included."""
    for output in outputs:
        yield Variable(
            output.tag, TYPES[output.shape], output.description, output.unit, output.span
        )
        if output.shape is Shape.ESTIMATE:
            for name, (kind, description) in CHILDREN.items():
                unit = output.unit if kind is _Type.Float else ""
                yield Variable(f"{output.tag}.{name}", kind, description, unit, child=name)


def address_space(outputs: Iterable[Output], methods: Iterable[Method]) -> list[ua.AddNodesItem]:
    """Parents come before their children. Each part of a tag's name is one level."""
    listed = {variable.tag: _variable(variable) for variable in variables(outputs)}
    listed |= {method.tag: _method(method) for method in methods}
    items, folders = [], set()
    for tag in sorted(listed, key=lambda tag: tag.count(".")):
        parts = tag.split(".")
        for folder in (".".join(parts[:depth]) for depth in range(1, len(parts))):
            if folder not in listed and folder not in folders:
                folders.add(folder)
                items.append(_item(folder, ua.ObjectAttributes(), ua.ObjectIds.BaseObjectType))
        items += listed[tag]
    return items


def _variable(variable: Variable) -> Iterator[ua.AddNodesItem]:
    attributes = _read_only(variable.type.value, ua.Variant(), variable.has_history)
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
    yield _property(variable.tag, "EURange", ua.ObjectIds.Range, span)
    yield _property(variable.tag, "EngineeringUnits", ua.ObjectIds.EUInformation, unit)


def _method(method: Method) -> Iterator[ua.AddNodesItem]:
    attributes = ua.MethodAttributes(Description=ua.LocalizedText(method.description))
    yield _item(method.tag, attributes, ua.ObjectIds.Null)
    for name, arguments in (("InputArguments", method.inputs), ("OutputArguments", method.outputs)):
        yield _property(method.tag, name, ua.ObjectIds.Argument, list(map(_argument, arguments)))


def _argument(argument: Argument) -> ua.Argument:
    return ua.Argument(
        argument.name,
        ua.NodeId(ARGUMENT_TYPES[argument.type].value),
        ua.ValueRank.OneDimension if argument.array else ua.ValueRank.Scalar,
        [0] if argument.array else [],
        ua.LocalizedText(argument.description),
    )


def _property(tag: str, name: str, data_type: int, value: object) -> ua.AddNodesItem:
    attributes = _read_only(data_type, ua.Variant(value, _Type.ExtensionObject))
    item = _item(f"{tag}.{name}", attributes, ua.ObjectIds.PropertyType)
    item.BrowseName = ua.QualifiedName(name, 0)
    item.ReferenceTypeId = ua.NodeId(ua.ObjectIds.HasProperty)
    return item


def _read_only(data_type: int, value: ua.Variant, history: bool = False) -> ua.VariableAttributes:
    readable = ua.AccessLevel.CurrentRead.mask | ua.AccessLevel.HistoryRead.mask * history
    return ua.VariableAttributes(
        Value=value,
        DataType=ua.NodeId(data_type),
        ValueRank=ua.ValueRank.OneDimension if value.is_array else ua.ValueRank.Scalar,
        AccessLevel=readable,
        UserAccessLevel=readable,
        Historizing=history,
    )


def _item(tag: str, attributes: Any, definition: int) -> ua.AddNodesItem:
    parent, _, name = tag.rpartition(".")
    attributes.DisplayName = ua.LocalizedText(name)
    return ua.AddNodesItem(
        ParentNodeId=node_id(parent) if parent else ua.NodeId(ua.ObjectIds.ObjectsFolder),
        ReferenceTypeId=ua.NodeId(ua.ObjectIds.HasComponent if parent else ua.ObjectIds.Organizes),
        RequestedNewNodeId=node_id(tag),
        BrowseName=ua.QualifiedName(name, INDEX),
        NodeClass=ua.NodeClass[type(attributes).__name__.removesuffix("Attributes")],
        NodeAttributes=attributes,
        TypeDefinition=ua.NodeId(definition),
    )
