"""What waits for a subscriber: each monitored item's queue, and the order in which they go."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from asyncua import ua

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.filters import EventFilter
from meltgate.opcua.stack.streams import Stream, Streams, Watch

_Mode = ua.MonitoringMode
Line = dict["Item", None]
"""The items that have something to send, in the order in which they came to have it."""


class Outbox:
    """That of one subscription. `wake` is called when there may be something new in it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.values: Line = {}
        self.flags: dict[Any, None] = {}
        self.events: Line = {}

    def __bool__(self) -> bool:
        return bool(self.values or self.flags or self.events)

    def take(self, room: int) -> tuple[list[bytes], list[bytes]]:
        """Changes and events. A `.Valid` flag falls before, and rises after, all other values."""
        changes: list[bytes] = []
        events: list[bytes] = []
        for flag in list(islice(filter(FlagItem.has_fallen, self.flags), room)):
            del self.flags[flag]
            flag.send(changes, len(changes) + 1)
        _drain(self.values, changes, room)
        _drain(self.flags, changes, room)
        _drain(self.events, events, room - len(changes))
        return changes, events


def _drain(line: Line, sent: list[bytes], room: int) -> None:
    for item in list(islice(line, room - len(sent))):
        if len(sent) == room:
            break
        del line[item]
        item.send(sent, room)


class Item:
    __slots__ = "_handle", "_line", "_queue", "_served_line", "_wake", "mode", "target"

    def __init__(self, target: ua.ReadValueId, line: Line, wake: Callable[[], None]) -> None:
        self.target, self.mode = target, _Mode.Disabled
        self._line = self._served_line = line
        self._wake = wake
        self._handle = b""
        self._queue: list[bytes] = []

    def set_mode(self, mode: ua.MonitoringMode) -> None:
        """An item that samples without reporting waits in a line that nobody serves."""
        self._line.pop(self, None)
        self._line = self._served_line if mode == _Mode.Reporting else {}
        self.mode = mode
        if mode == _Mode.Disabled:
            self._queue.clear()
        elif self._queue:
            self.line_up()

    def line_up(self) -> None:
        if not self._line:
            self._wake()
        self._line[self] = None

    def send(self, sent: list[bytes], room: int) -> None:
        """Add to `sent` until it is `room` long. With more to send, line up again."""
        count = room - len(sent)
        sent += [self._handle + each for each in self._queue[:count]]
        del self._queue[:count]
        if self._queue:
            self.line_up()


class ValueItem(Item):
    """Its queue goes on in the stream's log, and is cut to size only when it is looked at."""

    __slots__ = "_read", "_size", "_stream", "_streams", "_watch", "discards_oldest"
    _stream: Stream
    """Only while it is not disabled."""
    _read: int

    def __init__(self, streams: Streams, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._streams = streams

    def configure(self, handle: int, watch: Watch, size: int, discards_oldest: bool) -> None:
        self.catch_up()
        self._handle, self._watch = encoding.uint32(handle), watch
        self._size, self.discards_oldest = size, discards_oldest
        if self.mode != _Mode.Disabled:
            self._cut()
            if watch != self._stream.watch:
                self._streams.leave(self, self._stream)
                self._follow(self._stream.latest)
                self._stream.offer(self._streams.current(watch))

    def set_mode(self, mode: ua.MonitoringMode) -> None:
        """An item that is enabled reports its value, changed or not."""
        self.catch_up()
        if self.mode == _Mode.Disabled != mode:
            self._follow(self._streams.current(self._watch))
            self._queue.append(self._stream.log[-1])
        elif self.mode != _Mode.Disabled == mode:
            self._streams.leave(self, self._stream)
            del self._stream
        super().set_mode(mode)

    def send(self, sent: list[bytes], room: int) -> None:
        stream = self._stream
        if self._read + 1 == stream.count and not self._queue:
            # Nearly always so, and with many subscribers this is where the time goes.
            sent.append(self._handle + stream.log[-1])
            self._read = stream.count
            stream.up_to_date.add(self)
        else:
            self.catch_up()
            super().send(sent, room)

    def catch_up(self) -> None:
        if self.mode != _Mode.Disabled and (unread := self._stream.count - self._read):
            self._queue += self._stream.log[-unread:]
            self._read = self._stream.count
            self._stream.up_to_date.add(self)
            self._cut()

    def _follow(self, latest: ua.DataValue) -> None:
        self._stream = self._streams.join(self, self._watch, latest)
        self._read = self._stream.count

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


class EventItem(Item):
    __slots__ = ("_filter",)

    def configure(self, handle: int, wanted: EventFilter) -> None:
        self._handle, self._filter = encoding.uint32(handle), wanted

    def offer(self, event: Any, filtered: bool) -> None:
        if self.mode != _Mode.Disabled and (not filtered or self._filter.eval(event)):
            self._queue.append(encoding.event([*map(event.select, self._filter.clauses)]))
            del self._queue[: -limits.QUEUED_EVENTS]
            self.line_up()
