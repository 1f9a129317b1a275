"""The fields of the events that the server sends."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

from asyncua import ua

from meltgate.opcua.nodes import node_id

_Ids, _Type = ua.ObjectIds, ua.VariantType
SEVERITY = 700
"""On the scale of 1 to 1000, every alarm here is "medium high": act soon, but nothing trips."""


@dataclass
class EventFields:
    lineage: tuple[ua.NodeId, ...] = ()
    """Its type, then each type from which that derives."""
    fields: dict[str, ua.Variant] = field(default_factory=dict)
    """By browse path, or by the name of an attribute."""

    def select(self, operand: ua.SimpleAttributeOperand) -> ua.Variant:
        """A field that it lacks is null."""
        path = "/".join(name.Name for name in operand.BrowsePath or ())
        return self.fields.get(path or ua.AttributeIds(operand.AttributeId).name, ua.Variant())


def alarm_event(
    event_id: bytes,
    tag: str,
    condition: ua.NodeId,
    message: str,
    quality: ua.StatusCode,
    *,
    active: bool,
    acknowledged: bool,
    operator: str,
    comment: str,
) -> EventFields:
    lineage = [_Ids.AlarmConditionType, _Ids.AcknowledgeableConditionType, _Ids.ConditionType]
    event = _event(lineage, event_id, node_id(tag), tag, message, SEVERITY)
    event.fields.update(
        {
            "NodeId": ua.Variant(condition),
            "ConditionName": ua.Variant(tag.rpartition(".")[2]),
            "ConditionClassId": ua.Variant(ua.NodeId(_Ids.BaseConditionClassType)),
            "ConditionClassName": _text("BaseConditionClass"),
            "BranchId": ua.Variant(ua.NodeId()),
            "InputNode": ua.Variant(node_id(tag)),
            "Retain": ua.Variant(active or not acknowledged),
            "Quality": ua.Variant(quality),
            "LastSeverity": ua.Variant(SEVERITY, _Type.UInt16),
            "Comment": _text(comment),
            "ClientUserId": ua.Variant(operator),
            "SuppressedOrShelved": ua.Variant(False),
            "EnabledState": _text("Enabled"),
            "EnabledState/Id": ua.Variant(True),
            "ActiveState": _text("Active" if active else "Inactive"),
            "ActiveState/Id": ua.Variant(active),
            "AckedState": _text("Acknowledged" if acknowledged else "Unacknowledged"),
            "AckedState/Id": ua.Variant(acknowledged),
        }
    )
    return event


def refresh_mark(kind: int) -> EventFields:
    """The start or the end of the answer to ConditionRefresh."""
    lineage = [kind, _Ids.SystemEventType]
    return _event(lineage, secrets.token_bytes(16), ua.NodeId(_Ids.Server), "Server", "", 1)


def _event(
    lineage: list[int], event_id: bytes, source: ua.NodeId, name: str, message: str, severity: int
) -> EventFields:
    event = EventFields(tuple(map(ua.NodeId, [*lineage, _Ids.BaseEventType])))
    now = ua.Variant(datetime.now(UTC))
    event.fields.update(
        {
            "EventId": ua.Variant(event_id),
            "EventType": ua.Variant(event.lineage[0]),
            "SourceNode": ua.Variant(source),
            "SourceName": ua.Variant(name),
            "Time": now,
            "ReceiveTime": now,
            "Message": _text(message),
            "Severity": ua.Variant(severity, _Type.UInt16),
        }
    )
    return event


def _text(text: str) -> ua.Variant:
    return ua.Variant(ua.LocalizedText(text.encode(errors="replace").decode(), "en"))
