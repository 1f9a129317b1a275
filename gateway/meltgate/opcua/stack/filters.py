"""Which changes and events a subscriber is told of, and which filters are refused."""

import logging
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.server.monitored_item_service import WhereClauseEvaluator
from asyncua.ua import uaprotocol_auto

from meltgate.opcua import limits
from meltgate.opcua.nodes import node_id

_Codes, _Deadband, _Trigger = ua.StatusCodes, ua.DeadbandType, ua.DataChangeTrigger
_Attribute = ua.AttributeIds
_NUMBERS = {ua.NodeId(number) for number in range(ua.ObjectIds.SByte, ua.ObjectIds.Double + 1)}
_OPERATORS = set(ua.FilterOperator) - {
    ua.FilterOperator[name]
    for name in ("Like", "Cast", "InView", "RelatedTo", "BitwiseAnd", "BitwiseOr")
}
"""Those that asyncua evaluates. With any other, it would silently send no alarm."""
_log = logging.getLogger(WhereClauseEvaluator.__module__)


class ChangeFilter(NamedTuple):
    trigger: ua.DataChangeTrigger = _Trigger.StatusValue
    deadband: float | None = None

    def passes(self, old: ua.DataValue, new: ua.DataValue) -> bool:
        """asyncua's deadband hides changes of status, and fails for good on a Bad value."""
        if old.StatusCode.value != new.StatusCode.value:
            return True
        if self.trigger == _Trigger.Status:
            return False
        before, after = old.Value.Value, new.Value.Value
        if self.deadband is not None and before is not None and after is not None:
            return bool(abs(after - before) > self.deadband)
        if self.trigger == _Trigger.StatusValueTimestamp:
            return bool(before != after or old.SourceTimestamp != new.SourceTimestamp)
        return bool(before != after)


def change_filter(space: Any, target: ua.ReadValueId, asked: Any) -> ChangeFilter:
    """asyncua accepts filters that it will fail to apply, and has no percent deadband."""
    if not asked:
        return ChangeFilter()
    # asyncua decodes a filter as this class, of which `ua.DataChangeFilter` is only a subclass.
    if not isinstance(asked, uaprotocol_auto.DataChangeFilter):
        raise ua.UaStatusCodeError(_Codes.BadMonitoredItemFilterUnsupported)
    if asked.DeadbandType == _Deadband.None_:
        return ChangeFilter(asked.Trigger)
    data_type = space.read_attribute_value(target.NodeId, _Attribute.DataType).Value.Value
    if target.AttributeId != _Attribute.Value or data_type not in _NUMBERS:
        raise ua.UaStatusCodeError(_Codes.BadFilterNotAllowed)
    band = asked.DeadbandValue
    if asked.DeadbandType == _Deadband.Absolute and band >= 0:
        return ChangeFilter(asked.Trigger, band)
    eu_range = node_id(f"{target.NodeId.Identifier}.EURange")
    span = space.read_attribute_value(eu_range, _Attribute.Value).Value.Value
    if asked.DeadbandType == _Deadband.Percent and span and 0 <= band <= 100:
        return ChangeFilter(asked.Trigger, band / 100 * (span.High - span.Low))
    raise ua.UaStatusCodeError(_Codes.BadDeadbandFilterInvalid)


class EventFilter(WhereClauseEvaluator):
    """A client's choice of events and of their fields.

    asyncua's OfType knows no subtypes, and it reads `ActiveState/Id` as `ActiveState`.
    """

    def __init__(self, space: Any, asked: Any) -> None:
        _check_event_filter(asked)
        super().__init__(_log, space, asked.WhereClause)
        self.clauses = asked.SelectClauses

    def _eval_el(self, index: int, event: Any) -> Any:
        element = self.elements[index]
        if element.FilterOperator == ua.FilterOperator.OfType:
            return self._eval_op(element.FilterOperands[0], event) in event.lineage
        return super()._eval_el(index, event)

    def _eval_op(self, op: Any, event: Any) -> Any:
        if isinstance(op, ua.AttributeOperand):
            path = [step.TargetName for step in op.BrowsePath.Elements]
            op = ua.SimpleAttributeOperand(op.NodeId, path, op.AttributeId)
        if isinstance(op, ua.SimpleAttributeOperand):
            return event.select(op).Value
        return super()._eval_op(op, event)


def _check_event_filter(asked: Any) -> None:
    """One client's filter must not be able to fail an event that others wait for, or hide it."""
    if not isinstance(asked, ua.EventFilter) or not asked.SelectClauses:
        raise ua.UaStatusCodeError(_Codes.BadEventFilterInvalid)
    elements = asked.WhereClause.Elements = asked.WhereClause.Elements or []
    if max(len(asked.SelectClauses), len(elements)) > limits.FILTER_CLAUSES:
        raise ua.UaStatusCodeError(_Codes.BadEventFilterInvalid)
    for clause in asked.SelectClauses:
        clause.BrowsePath = clause.BrowsePath or []
        if not all(name.Name for name in clause.BrowsePath) or not (
            clause.BrowsePath or clause.AttributeId in tuple(_Attribute)
        ):
            raise ua.UaStatusCodeError(_Codes.BadEventFilterInvalid)
    used = [0]
    for element in elements:
        if element.FilterOperator not in _OPERATORS:
            raise ua.UaStatusCodeError(_Codes.BadMonitoredItemFilterUnsupported)
        used += [o.Index for o in element.FilterOperands or () if isinstance(o, ua.ElementOperand)]
    if len(used) > len(set(used)):  # A loop, or work that doubles with each element.
        raise ua.UaStatusCodeError(_Codes.BadEventFilterInvalid)
