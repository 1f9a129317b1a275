"""What waits for a subscriber: each monitored item's queue, and the order in which they go."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from asyncua import ua

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.change_logs import ChangeLog, ChangeLogs, Selection
from meltgate.opcua.stack.filters import EventFilter

_Mode = ua.MonitoringMode
Waiting = dict["MonitoredItem", None]
"""The items that have something to send, in the order in which they came to have it."""


class Outbox:
    """All that one subscription has yet to send. `wake` is called when there may be more."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.values: Waiting = {}
        self.flags: dict[Any, None] = {}
        self.events: Waiting = {}
        self._changes: list[bytes] = []
        self._events: list[bytes] = []
        """Those that left their queues, and did not fit into the last message."""

    def __bool__(self) -> bool:
        return bool(self.values or self.flags or self.events or self._changes or self._events)

    def take(self, room: int, room_bytes: int) -> tuple[list[bytes], list[bytes]]:
        """The changes and events for one message: at most `room` of them, in `room_bytes`."""
        if not (self._changes or self._events):
            self._changes, self._events = self._dequeue(room)
        changes, events = self._changes, self._events
        count = encoding.how_many_fit((changes + events)[:room], room_bytes)
        if count == 0 and changes:
            count, changes[0] = 1, encoding.too_large_change(changes[0])
        elif count == 0 and events:
            count, events[0] = 1, encoding.too_large_event(events[0])
        event_count = max(0, count - len(changes))
        self._changes, self._events = changes[count:], events[event_count:]
        return changes[:count], events[:event_count]

    def _dequeue(self, room: int) -> tuple[list[bytes], list[bytes]]:
        """A `.Valid` flag falls before, and rises after, all other values."""
        changes: list[bytes] = []
        events: list[bytes] = []
        for flag in list(islice(filter(FlagItem.has_fallen, self.flags), room)):
            del self.flags[flag]
            flag.send(changes, len(changes) + 1)
        _drain(self.values, changes, room)
        _drain(self.flags, changes, room)
        _drain(self.events, events, room - len(changes))
        return changes, events


def _drain(waiting: Waiting, sent: list[bytes], room: int) -> None:
    for item in list(islice(waiting, room - len(sent))):
        if len(sent) == room:
            break
        del waiting[item]
        item.send(sent, room)


class MonitoredItem:
    """A client's interest in one node, with its queue of encoded notifications."""

    __slots__ = "_handle", "_queue", "_reported", "_waiting", "_wake", "mode", "target"

    def __init__(self, target: ua.ReadValueId, waiting: Waiting, wake: Callable[[], None]) -> None:
        self.target, self.mode = target, _Mode.Disabled
        self._waiting = self._reported = waiting
        self._wake = wake
        self._handle = b""
        self._queue: list[bytes] = []

    def set_mode(self, mode: ua.MonitoringMode) -> None:
        """An item that samples without reporting keeps its queue, and stays out of the outbox."""
        self._waiting.pop(self, None)
        self._waiting = self._reported if mode == _Mode.Reporting else {}
        self.mode = mode
        if mode == _Mode.Disabled:
            self._queue.clear()
        elif self._queue:
            self.mark_waiting()

    def mark_waiting(self) -> None:
        if not self._waiting:
            self._wake()
        self._waiting[self] = None

    def send(self, sent: list[bytes], room: int) -> None:
        """Add to `sent` until it is `room` long. With more to send, wait for another turn."""
        count = room - len(sent)
        sent += [self._handle + each for each in self._queue[:count]]
        del self._queue[:count]
        if self._queue:
            self.mark_waiting()


class ValueItem(MonitoredItem):
    """Monitors a value. Unread changes wait in the shared log until the queue is looked at."""

    __slots__ = "_change_logs", "_changes", "_read", "_selection", "_size", "discards_oldest"
    _changes: ChangeLog
    """Only while it is not disabled."""
    _read: int

    def __init__(self, change_logs: ChangeLogs, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._change_logs = change_logs

    def configure(
        self, handle: int, selection: Selection, size: int, discards_oldest: bool
    ) -> None:
        self.catch_up()
        self._handle, self._selection = encoding.uint32(handle), selection
        self._size, self.discards_oldest = size, discards_oldest
        if self.mode != _Mode.Disabled:
            self._cut()
            if selection != self._changes.selection:
                self._change_logs.leave(self, self._changes)
                self._follow(self._changes.latest)
                self._changes.offer(self._change_logs.current(selection))

    def set_mode(self, mode: ua.MonitoringMode) -> None:
        """An item that is enabled reports its value, changed or not."""
        self.catch_up()
        if self.mode == _Mode.Disabled != mode:
            self._follow(self._change_logs.current(self._selection))
            self._queue.append(self._changes.log[-1])
        elif self.mode != _Mode.Disabled == mode:
            self._change_logs.leave(self, self._changes)
            del self._changes
        super().set_mode(mode)

    def send(self, sent: list[bytes], room: int) -> None:
        changes = self._changes
        if self._read + 1 == changes.count and not self._queue:
            # Nearly always so, and with many subscribers this is where the time goes.
            sent.append(self._handle + changes.log[-1])
            self._read = changes.count
            changes.up_to_date.add(self)
        else:
            self.catch_up()
            super().send(sent, room)

    def catch_up(self) -> None:
        if self.mode != _Mode.Disabled and (unread := self._changes.count - self._read):
            self._queue += self._changes.log[-unread:]
            self._read = self._changes.count
            self._changes.up_to_date.add(self)
            self._cut()

    def _follow(self, latest: ua.DataValue) -> None:
        self._changes = self._change_logs.join(self, self._selection, latest)
        self._read = self._changes.count

    def _cut(self) -> None:
        """As part 4 says: the latest value always stays, and a queue of one never overflows."""
        queue, size = self._queue, self._size
        if len(queue) <= size:
            return
        if size == 1:
            del queue[:-1]
        elif self.discards_oldest:
            queue[: 1 - size] = [encoding.overflowed(queue[-size])]
        else:
            queue[size - 1 :] = [encoding.overflowed(queue[-1])]


class FlagItem(ValueItem):
    """A `.Valid` flag. A queue of one would forget that it had been down."""

    __slots__ = ()

    def has_fallen(self) -> bool:
        self.catch_up()
        return not encoding.is_true(self._queue[0])

    def _cut(self) -> None:
        """Whatever its size, it holds the last fall and the rise since then."""
        falls = [each for each in self._queue if not encoding.is_true(each)]
        self._queue = falls[-1:] + [each for each in self._queue[-1:] if encoding.is_true(each)]


class EventItem(MonitoredItem):
    """Monitors the events of the Server object."""

    __slots__ = ("_filter",)

    def configure(self, handle: int, wanted: EventFilter) -> None:
        self._handle, self._filter = encoding.uint32(handle), wanted

    def offer(self, event: Any, filtered: bool) -> None:
        if self.mode != _Mode.Disabled and (not filtered or self._filter.eval(event)):
            self._queue.append(encoding.event([*map(event.select, self._filter.clauses)]))
            del self._queue[: -limits.QUEUED_EVENTS]
            self.mark_waiting()
