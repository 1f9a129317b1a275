"""A node's changes, filtered and encoded once for all the items that would see the same."""

from typing import Any, NamedTuple, Protocol

from asyncua import ua
from asyncua.server.index_range import read_index_range

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.filters import ChangeFilter

_KEPT = limits.QUEUED_VALUES
"""With the change that follows, enough to overflow the longest queue."""


class Reader(Protocol):
    """What a change log needs of a monitored item."""

    discards_oldest: bool

    def mark_waiting(self) -> None:
        """There is a change that the item has not read."""

    def catch_up(self) -> None:
        """Read them all now, since the oldest are about to be dropped."""


class Selection(NamedTuple):
    """Which of a node's changes an item wants, and in what form."""

    node: ua.NodeId
    attribute: int
    index_range: str | None
    filter: ChangeFilter
    stamps: ua.TimestampsToReturn

    def part_of(self, data: ua.DataValue) -> ua.DataValue:
        return read_index_range(data, self.index_range) if self.index_range else data


class ChangeLog:
    """The changes of one selection, shared by all the items that monitor it.

    asyncua calls every item at every write, even those of a client that has stopped asking. Here an
    item is told of the first change that it has not read, and then costs nothing until it reads.
    """

    callback: int

    def __init__(
        self, change_logs: "ChangeLogs", selection: Selection, latest: ua.DataValue
    ) -> None:
        self._encode, self.selection = change_logs.encode, selection
        self.latest = latest
        """The last value to pass the filter, with which the next is compared."""
        self.log = [self._encode(latest, selection.stamps)]
        self.count = 0
        """Of all changes so far. The log holds the last of them."""
        self.items: set[Reader] = set()
        self.up_to_date: set[Reader] = set()

    def offer(self, data: ua.DataValue) -> None:
        if not self.selection.filter.passes(self.latest, data):
            return
        encoded = self._encode(data, self.selection.stamps)
        self._shorten()
        self.log.append(encoded)
        self.latest = data
        self.count += 1
        for item in self.up_to_date:
            item.mark_waiting()
        self.up_to_date.clear()

    async def written(self, _: int, data: ua.DataValue) -> None:
        self.offer(self.selection.part_of(data))

    def _shorten(self) -> None:
        if len(self.up_to_date) == len(self.items):
            self.log.clear()
        elif len(self.log) >= 2 * _KEPT:
            for item in self.items:
                if not item.discards_oldest:
                    item.catch_up()
            del self.log[:-_KEPT]


class ChangeLogs:
    """All the server's change logs."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self._newest: dict[Selection, ChangeLog] = {}
        self._encoded: dict[ua.TimestampsToReturn, tuple[ua.DataValue, bytes]] = {}

    def current(self, selection: Selection) -> ua.DataValue:
        return selection.part_of(
            self._space.read_attribute_value(selection.node, selection.attribute)
        )

    def join(self, item: Reader, selection: Selection, latest: ua.DataValue) -> ChangeLog:
        """What a filter passes depends on what it last passed, so that too must be the same."""
        changes = self._newest.get(selection)
        if changes is None or changes.latest is not latest:
            changes = self._newest[selection] = ChangeLog(self, selection, latest)
            _, changes.callback = self._space.add_datachange_callback(
                selection.node, selection.attribute, changes.written
            )
        changes.items.add(item)
        changes.up_to_date.add(item)
        return changes

    def leave(self, item: Reader, changes: ChangeLog) -> None:
        changes.items.remove(item)
        changes.up_to_date.discard(item)
        if not changes.items:
            self._space.delete_datachange_callback(changes.callback)
            if self._newest.get(changes.selection) is changes:
                del self._newest[changes.selection]

    def encode(self, data: ua.DataValue, stamps: ua.TimestampsToReturn) -> bytes:
        """A node's logs are offered a value one after another, so the last is remembered."""
        last = self._encoded.get(stamps)
        if last is None or last[0] is not data:
            last = self._encoded[stamps] = data, encoding.value(data, stamps)
        return last[1]
