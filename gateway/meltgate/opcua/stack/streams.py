"""A node's changes, filtered and encoded once for all the items that would see the same."""

from typing import TYPE_CHECKING, Any, NamedTuple

from asyncua import ua
from asyncua.server.index_range import read_index_range

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.filters import ChangeFilter

if TYPE_CHECKING:
    from meltgate.opcua.stack.queues import ValueItem

_KEPT = limits.QUEUED_VALUES
"""With the change that follows, enough to overflow the longest queue."""


class Watch(NamedTuple):
    node: ua.NodeId
    attribute: int
    index_range: str | None
    filter: ChangeFilter
    stamps: ua.TimestampsToReturn

    def part_of(self, data: ua.DataValue) -> ua.DataValue:
        return read_index_range(data, self.index_range) if self.index_range else data


class Stream:
    """It calls on every item at every write, even those of a client that has stopped asking.

    Here changes go into one log. An item is told of the first that it has not read, and then
    costs nothing until it has read them.
    """

    callback: int

    def __init__(self, streams: "Streams", watch: Watch, latest: ua.DataValue) -> None:
        self._encode, self.watch = streams.encode, watch
        self.latest = latest
        """The last value to pass the filter, with which the next is compared."""
        self.log = [self._encode(latest, watch.stamps)]
        self.count = 0
        """Of all changes so far. The log holds the last of them."""
        self.items: set[ValueItem] = set()
        self.up_to_date: set[ValueItem] = set()

    def offer(self, data: ua.DataValue) -> None:
        if not self.watch.filter.passes(self.latest, data):
            return
        encoded = self._encode(data, self.watch.stamps)
        self._shorten()
        self.log.append(encoded)
        self.latest = data
        self.count += 1
        for item in self.up_to_date:
            item.line_up()
        self.up_to_date.clear()

    async def written(self, _: int, data: ua.DataValue) -> None:
        self.offer(self.watch.part_of(data))

    def _shorten(self) -> None:
        if len(self.up_to_date) == len(self.items):
            self.log.clear()
        elif len(self.log) >= 2 * _KEPT:
            for item in self.items:
                if not item.discards_oldest:
                    item.catch_up()
            del self.log[:-_KEPT]


class Streams:
    """Those of the whole server."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self._newest: dict[Watch, Stream] = {}
        self._encoded: dict[ua.TimestampsToReturn, tuple[ua.DataValue, bytes]] = {}

    def current(self, watch: Watch) -> ua.DataValue:
        return watch.part_of(self._space.read_attribute_value(watch.node, watch.attribute))

    def join(self, item: "ValueItem", watch: Watch, latest: ua.DataValue) -> Stream:
        """What a filter passes depends on what it last passed, so that too must be the same."""
        stream = self._newest.get(watch)
        if stream is None or stream.latest is not latest:
            stream = self._newest[watch] = Stream(self, watch, latest)
            _, stream.callback = self._space.add_datachange_callback(
                watch.node, watch.attribute, stream.written
            )
        stream.items.add(item)
        stream.up_to_date.add(item)
        return stream

    def leave(self, item: "ValueItem", stream: Stream) -> None:
        stream.items.remove(item)
        stream.up_to_date.discard(item)
        if not stream.items:
            self._space.delete_datachange_callback(stream.callback)
            if self._newest.get(stream.watch) is stream:
                del self._newest[stream.watch]

    def encode(self, data: ua.DataValue, stamps: ua.TimestampsToReturn) -> bytes:
        """A node's streams are offered a value one after another, so the last is remembered."""
        last = self._encoded.get(stamps)
        if last is None or last[0] is not data:
            last = self._encoded[stamps] = data, encoding.value(data, stamps)
        return last[1]
