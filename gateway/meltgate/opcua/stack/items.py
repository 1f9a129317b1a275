"""Monitored items: which changes and events a subscriber is told of."""

import dataclasses
from typing import Any

from asyncua import ua
from asyncua.server.monitored_item_service import MonitoredItemService, WhereClauseEvaluator
from asyncua.ua import uaprotocol_auto

from meltgate.opcua import limits
from meltgate.opcua.nodes import is_valid_flag, node_id

_Codes, _Deadband, _Trigger = ua.StatusCodes, ua.DeadbandType, ua.DataChangeTrigger
_Attribute = ua.AttributeIds
_ANY_CHANGE = ua.DataChangeFilter(_Trigger.StatusValue, _Deadband.None_, 0.0)
_NUMBERS = {ua.NodeId(number) for number in range(ua.ObjectIds.SByte, ua.ObjectIds.Double + 1)}
_OPERATORS = set(ua.FilterOperator) - {
    ua.FilterOperator[name]
    for name in ("Like", "Cast", "InView", "RelatedTo", "BitwiseAnd", "BitwiseOr")
}
"""Those that asyncua evaluates. With any other, it would silently send no alarm."""


class Items(MonitoredItemService):
    """Those of one subscription."""

    def __init__(self, subscription: Any, core: Any) -> None:
        super().__init__(subscription, core.aspace)
        self._core = core
        self._changes: list[tuple[int, ua.DataValue]] = []

    def __len__(self) -> int:
        return len(self._monitored_items)

    def __contains__(self, item: object) -> bool:
        return item in self._monitored_items

    async def create_monitored_items(self, params: Any, read_denial: Any = None) -> list[Any]:
        """It has no cap on their number, and accepts filters that it will fail to apply."""
        room = self._core.settings.max_monitored_items - sum(
            len(each.items) for s in self._core.sessions for each in s.subscriptions.values()
        )
        room, results = room + len(self), []
        for request in params.ItemsToCreate:
            try:
                if len(self) >= room:
                    raise ua.UaStatusCodeError(_Codes.BadTooManyMonitoredItems)
                self._revise(request.ItemToMonitor, request.RequestedParameters)
            except ua.UaStatusCodeError as error:
                results.append(ua.MonitoredItemCreateResult(ua.StatusCode(error.code)))
            else:
                one = dataclasses.replace(params, ItemsToCreate=[request])
                results += await super().create_monitored_items(one, read_denial)
        return results

    def _modify_monitored_item(self, params: Any) -> Any:
        """It would take any filter and queue size, and ignore a new handle."""
        item, asked = self._monitored_items.get(params.MonitoredItemId), params.RequestedParameters
        if item is not None:
            try:
                self._revise(item.read_value_id, asked)
            except ua.UaStatusCodeError as error:
                return ua.MonitoredItemModifyResult(ua.StatusCode(error.code))
            item.client_handle = asked.ClientHandle
        return super()._modify_monitored_item(params)

    def _make_monitored_item_common(self, params: Any) -> Any:
        result, item = super()._make_monitored_item_common(params)
        item.reported, item.is_valid_flag = None, is_valid_flag(params.ItemToMonitor)
        return result, item

    def _revise_queue_size(self, requested: int) -> int:
        return requested

    def _revise(self, target: ua.ReadValueId, asked: ua.MonitoringParameters) -> None:
        if target.NodeId not in self.aspace:
            raise ua.UaStatusCodeError(_Codes.BadNodeIdUnknown)
        if target.AttributeId == _Attribute.EventNotifier:
            asked.QueueSize = limits.QUEUED_EVENTS
            _check_event_filter(asked.Filter)
        else:
            asked.QueueSize = min(asked.QueueSize or limits.QUEUED_VALUES, limits.QUEUED_VALUES)
            asked.Filter = self._absolute(target, asked.Filter)

    def _absolute(self, target: ua.ReadValueId, asked: Any) -> ua.DataChangeFilter:
        """It has no percent deadband, which is a share of the EURange."""
        if not asked:
            return _ANY_CHANGE
        # It decodes a filter as this class, of which `ua.DataChangeFilter` is only a subclass.
        if not isinstance(asked, uaprotocol_auto.DataChangeFilter):
            raise ua.UaStatusCodeError(_Codes.BadMonitoredItemFilterUnsupported)
        if asked.DeadbandType == _Deadband.None_:
            return asked
        data_type = self._attribute(target.NodeId, _Attribute.DataType)
        if target.AttributeId != _Attribute.Value or data_type not in _NUMBERS:
            raise ua.UaStatusCodeError(_Codes.BadFilterNotAllowed)
        band = asked.DeadbandValue
        if asked.DeadbandType == _Deadband.Absolute and band >= 0:
            return asked
        span = self._attribute(node_id(f"{target.NodeId.Identifier}.EURange"), _Attribute.Value)
        if asked.DeadbandType == _Deadband.Percent and span and 0 <= band <= 100:
            width = band / 100 * (span.High - span.Low)
            return ua.DataChangeFilter(asked.Trigger, _Deadband.Absolute, width)
        raise ua.UaStatusCodeError(_Codes.BadDeadbandFilterInvalid)

    def _attribute(self, node: ua.NodeId, attribute: int) -> Any:
        return self.aspace.read_attribute_value(node, attribute).Value.Value

    async def datachange_callback(self, handle: int, value: ua.DataValue) -> None:
        """This runs for every subscriber inside each write, so the work is left for `sift`."""
        if not self._changes:
            self.isub.wake()
        self._changes.append((handle, value))

    def sift(self) -> None:
        """Queue the changes that pass their items' filters."""
        for handle, value in self._changes:
            item = self._monitored_items.get(self._monitored_datachange.get(handle))
            if item and item.mode == ua.MonitoringMode.Reporting and _is_news(item, value):
                item.reported = value
                self.isub.queue(item, ua.MonitoredItemNotification(item.client_handle, value))
        self._changes.clear()

    async def _set_monitoring_mode(self, mode: ua.MonitoringMode, mid: int) -> Any:
        """An item that is enabled again must report its value, changed or not."""
        self.sift()
        if mid in self and mode != ua.MonitoringMode.Reporting:
            self._monitored_items[mid].reported = None
            self.isub.forget(mid)
        return await super()._set_monitoring_mode(mode, mid)

    def _delete_monitored_items(self, mid: int) -> Any:
        self.isub.forget(mid)
        return super()._delete_monitored_items(mid)

    async def announce(self, event: Any, only: int | None = None, filtered: bool = True) -> None:
        """Queue an event of the Server object.

        Its own way filters out the marks of a refresh, which part 9 says every client must get.
        """
        for number in self._monitored_events.get(ua.NodeId(ua.ObjectIds.Server), ()):
            item = self._monitored_items[number]
            if only not in (None, number) or item.mode != ua.MonitoringMode.Reporting:
                continue
            if not filtered or _Where(self.logger, self.aspace, item.filter.WhereClause).eval(
                event
            ):
                fields = event.to_event_fields(item.filter.SelectClauses)
                queued = ua.EventFieldList(item.client_handle, fields)
                await self.isub.enqueue_event(number, queued, item.queue_size)


class _Where(WhereClauseEvaluator):
    """Its OfType knows no subtypes, and it reads `ActiveState/Id` as `ActiveState`."""

    def _eval_el(self, index: int, event: Any) -> Any:
        element = self.elements[index]
        if element.FilterOperator == ua.FilterOperator.OfType:
            return self._eval_op(element.FilterOperands[0], event) in event.lineage
        return super()._eval_el(index, event)

    def _eval_op(self, op: Any, event: Any) -> Any:
        if isinstance(op, ua.SimpleAttributeOperand):
            return event.to_event_fields([op])[0].Value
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


def _is_news(item: Any, new: ua.DataValue) -> bool:
    """asyncua's deadband hides changes of status, and fails for good on a Bad value."""
    old, wanted = item.reported, item.filter
    if old is None or old.StatusCode.value != new.StatusCode.value:
        return True
    if wanted.Trigger == _Trigger.Status:
        return False
    before, after = old.Value.Value, new.Value.Value
    if wanted.DeadbandType == _Deadband.Absolute and before is not None and after is not None:
        return bool(abs(after - before) > wanted.DeadbandValue)
    if wanted.Trigger == _Trigger.StatusValueTimestamp:
        return bool(before != after or old.SourceTimestamp != new.SourceTimestamp)
    return bool(before != after)
