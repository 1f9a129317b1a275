"""What it takes to run an outage again, with the readings that a lost source brings back."""

import heapq
import json
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from meltgate.api import PROBES, Changed, Event, Frame, Reading, Scan, Step
from meltgate.engine import Shop

LONGEST_S = 660.0
MOST_READINGS = 100_000
"""Past either, running it all again would hold up the sources that were never lost."""
_MOST_FRAMES = 2000


class Taken(NamedTuple):
    scan: Scan
    orders: Sequence[Event] = ()
    lost: str = ""
    """The source whose feeds this scan marks stale."""
    missed: bool = False
    """The engine has yet to see it."""
    undone: bool = False
    """It marked a loss that has been made good, so the engine is not to see it again."""

    @property
    def time(self) -> float:
        return max(item.time for item in self.scan)


class Outage:
    """The engine's state from before a source was lost, and all that it has taken since."""

    def __init__(self, state: Any) -> None:
        self.awaited: set[str] = set()
        self._state = json.dumps(state)
        self._taken: list[Taken] = []
        self._frames: deque[Taken] = deque(maxlen=_MOST_FRAMES)
        self._ends_at, self._room = time.monotonic() + LONGEST_S, MOST_READINGS

    @property
    def state(self) -> Any:
        return json.loads(self._state)

    @property
    def over(self) -> bool:
        return not self.awaited or self._room < 0 or time.monotonic() > self._ends_at

    def note(self, taken: Taken) -> None:
        if isinstance(taken.scan[0], Frame):
            self._frames.append(taken)
        else:
            self._taken.append(taken)
            self._room -= len(taken.scan)

    def leave_unfilled(self, source: str) -> None:
        """The source is back without what it missed, so its loss stands."""
        if source in self.awaited:
            self.awaited.remove(source)
            self._taken = [t._replace(lost="") if t.lost == source else t for t in self._taken]

    def fill(self, source: str, missed: Sequence[Taken]) -> list[Taken]:
        """All that the engine would have taken since `state`, had the source not been lost."""
        self.awaited.remove(source)
        whole = _in_time([t._replace(undone=t.lost == source) for t in self._taken], missed)
        self._taken = [taken._replace(missed=False) for taken in whole if not taken.undone]
        self._room -= sum(len(taken.scan) for taken in missed)
        return _in_time(whole, self._frames)


def retraction(loss: Taken, shop: Shop) -> Step:
    """For recorders, which were shown a loss: the values that it had marked stale."""
    events = [
        Changed(stay, stay.values[stale.signal])
        for stale in loss.scan
        if isinstance(stale, Reading) and stale.signal not in PROBES
        for stay in shop.stations[stale.station].stays.values()
        if stale.signal in stay.values
    ]
    return Step(max(shop.now, loss.time), shop.stations, events, frozenset(), {})


def _in_time(*streams: Iterable[Taken]) -> list[Taken]:
    return list(heapq.merge(*streams, key=lambda taken: taken.time))
