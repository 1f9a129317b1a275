"""The services that create, change and delete monitored items."""

import itertools
from collections.abc import Callable
from typing import Any

from asyncua import ua
from asyncua.server.index_range import read_index_range

from meltgate.opcua import limits
from meltgate.opcua.nodes import is_valid_flag
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.change_logs import Selection
from meltgate.opcua.stack.filters import EventFilter, change_filter
from meltgate.opcua.stack.queues import EventItem, FlagItem, Outbox, ValueItem

_Codes, _Attribute = ua.StatusCodes, ua.AttributeIds
_SERVER = ua.NodeId(ua.ObjectIds.Server)


class MonitoredItems:
    """One subscription's monitored items, in place of asyncua's `MonitoredItemService`.

    That has no cap on their number, and ignores the discard policy and the choice of timestamps.
    """

    def __init__(self, shared: Any, outbox: Outbox) -> None:
        self._shared, self._outbox = shared, outbox
        self._items: dict[int, ValueItem | EventItem] = {}
        self._listeners: dict[int, EventItem] = {}
        """Those that watch the events of the Server object. No other node has any."""
        self._numbers = itertools.count(1)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, item: object) -> bool:
        return item in self._items

    async def create_monitored_items(
        self, params: Any, read_denial: Callable[[ua.ReadValueId], int | None]
    ) -> list[Any]:
        encoding.require_valid(params.TimestampsToReturn)
        room = self._shared.settings.max_monitored_items - sum(
            len(each.items) for s in self._shared.sessions for each in s.subscriptions.values()
        )
        room, results = room + len(self), []
        for request in params.ItemsToCreate:
            try:
                if len(self) >= room:
                    raise ua.UaStatusCodeError(_Codes.BadTooManyMonitoredItems)
                item = self._new(request.ItemToMonitor, read_denial)
                revised = self._revise(item, request.RequestedParameters, params.TimestampsToReturn)
            except ua.UaStatusCodeError as error:
                results.append(ua.MonitoredItemCreateResult(ua.StatusCode(error.code)))
                continue
            item.set_mode(request.MonitoringMode)
            self._items[number := next(self._numbers)] = item
            if isinstance(item, EventItem) and item.target.NodeId == _SERVER:
                self._listeners[number] = item
            results.append(ua.MonitoredItemCreateResult(ua.StatusCode(), number, *revised))
        return results

    def modify_monitored_items(self, params: Any) -> list[Any]:
        encoding.require_valid(params.TimestampsToReturn)
        results = []
        for request in params.ItemsToModify:
            try:
                if (item := self._items.get(request.MonitoredItemId)) is None:
                    raise ua.UaStatusCodeError(_Codes.BadMonitoredItemIdInvalid)
                revised = self._revise(item, request.RequestedParameters, params.TimestampsToReturn)
                results.append(ua.MonitoredItemModifyResult(ua.StatusCode(), *revised))
            except ua.UaStatusCodeError as error:
                results.append(ua.MonitoredItemModifyResult(ua.StatusCode(error.code)))
        return results

    async def set_monitoring_mode(self, mode: ua.MonitoringMode, numbers: list[int]) -> list[Any]:
        return [_set_mode(self._items.get(number), mode) for number in numbers]

    def delete_monitored_items(self, numbers: list[int]) -> list[Any]:
        for number in numbers:
            self._listeners.pop(number, None)
        return [_set_mode(self._items.pop(n, None), ua.MonitoringMode.Disabled) for n in numbers]

    def clear(self) -> None:
        self.delete_monitored_items(list(self._items))

    def announce(self, event: Any, only: int | None = None, filtered: bool = True) -> None:
        """Part 9 says that every client must get the marks of a refresh, whatever its filter."""
        for number, item in self._listeners.items():
            if only in (None, number):
                item.offer(event, filtered)

    def _new(
        self, target: ua.ReadValueId, read_denial: Callable[[ua.ReadValueId], int | None]
    ) -> ValueItem | EventItem:
        space, outbox = self._shared.aspace, self._outbox
        if target.NodeId not in space:
            raise ua.UaStatusCodeError(_Codes.BadNodeIdUnknown)
        if target.AttributeId not in space[target.NodeId].attributes:
            raise ua.UaStatusCodeError(_Codes.BadAttributeIdInvalid)
        if target.AttributeId == _Attribute.EventNotifier:
            notifier = space.read_attribute_value(target.NodeId, target.AttributeId).Value.Value
            if not ua.ua_binary.test_bit(notifier or 0, ua.EventNotifier.SubscribeToEvents):
                raise ua.UaStatusCodeError(_Codes.BadNotReadable)
            return EventItem(target, outbox.events, outbox.wake)
        if denial := read_denial(target):
            raise ua.UaStatusCodeError(denial)
        if target.IndexRange:
            # A range that selects nothing is no fault of the item's: the value may grow.
            tried = read_index_range(ua.DataValue(ua.Variant("text")), target.IndexRange)
            if tried.StatusCode.value == _Codes.BadIndexRangeInvalid:
                raise ua.UaStatusCodeError(_Codes.BadIndexRangeInvalid)
        if is_valid_flag(target):
            return FlagItem(self._shared.change_logs, target, outbox.flags, outbox.wake)
        return ValueItem(self._shared.change_logs, target, outbox.values, outbox.wake)

    def _revise(
        self, item: ValueItem | EventItem, asked: Any, stamps: ua.TimestampsToReturn
    ) -> tuple[float, int]:
        """Give the item what it asks for, and return its sampling interval and queue size.

        An interval of 0 says that every change is reported. A value that was sampled less often
        could lag behind its `.Valid` flag.
        """
        space, target = self._shared.aspace, item.target
        if isinstance(item, EventItem):
            size = limits.QUEUED_EVENTS
            item.configure(asked.ClientHandle, EventFilter(space, asked.Filter))
        else:
            size = min(asked.QueueSize or 1, limits.QUEUED_VALUES)
            wanted = change_filter(space, target, asked.Filter)
            selection = Selection(
                target.NodeId, target.AttributeId, target.IndexRange, wanted, stamps
            )
            item.configure(asked.ClientHandle, selection, size, asked.DiscardOldest)
        return 0.0, size


def _set_mode(item: ValueItem | EventItem | None, mode: ua.MonitoringMode) -> ua.StatusCode:
    if item is None:
        return ua.StatusCode(_Codes.BadMonitoredItemIdInvalid)
    item.set_mode(mode)
    return ua.StatusCode()
