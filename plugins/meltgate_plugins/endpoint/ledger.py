"""One station's latest heats, and what a model has learnt from them.

What is learnt is always the result of going through the heats in the order of their arrival. A
late, corrected or voided result only means going through the last few again.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from meltgate.api import Verdict
from meltgate_plugins.endpoint.features import Past
from meltgate_plugins.endpoint.forecaster import BLANK, Memory
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.model import Model

KEPT_HEATS = 50
_SAVED_LESSONS = 4
Memories = dict[str, Memory]


class Forecast(NamedTuple):
    value: float
    low: float
    high: float
    verdict: Verdict


@dataclass
class Entry:
    key: str
    row: dict[str, float | str] = field(default_factory=dict)
    """The stay as a row of a heat table."""
    frozen: dict[str, Forecast] | None = None
    """By target: the forecasts as they stood before the final probe."""
    frozen_by: int | None = None
    """That probe's serial."""
    blows: int = 0
    """How often work had started by then."""
    after_break: bool = False
    """Heats went by unseen before this one."""
    forgotten: bool = False
    """It had its result before a reset."""


@dataclass
class Book:
    """What is saved."""

    settled: Memories = field(default_factory=dict)
    """What was learnt from the heats before the first entry."""
    entries: list[Entry] = field(default_factory=list)
    shelved: bool = False
    """Another model has served since the last entry."""
    learnt: dict[int, Memories] = field(default_factory=dict)
    """What the first so many entries have taught. Any that is absent is worked out again."""

    def abridged(self) -> "Book":
        """To save: with just enough that a restart need not go through every heat again."""
        return replace(self, learnt=dict(sorted(self.learnt.items())[-_SAVED_LESSONS:]))


class Ledger:
    def __init__(self, model: Model, book: Book) -> None:
        self.model, self.book = model, book

    def find(self, key: str) -> Entry | None:
        return next((entry for entry in reversed(self.book.entries) if entry.key == key), None)

    def open(self, key: str) -> Entry:
        book = self.book
        if len(book.entries) >= KEPT_HEATS:
            book.settled = self._learnt_from(1)
            book.learnt = {count - 1: each for count, each in book.learnt.items() if count > 1}
            del book.entries[0]
        book.entries.append(Entry(key, after_break=book.shelved))
        book.shelved = False
        return book.entries[-1]

    def record(self, entry: Entry, row: dict[str, float | str]) -> None:
        if row != entry.row:
            entry.row, place = row, self._place(entry)
            for count in range(place + 1, len(self.book.entries) + 1):
                self.book.learnt.pop(count, None)

    def before(self, entry: Entry) -> Memories:
        """What the heats that arrived before this one have taught."""
        memories = self._learnt_from(self._place(entry))
        if entry.after_break:
            return {target: memory._replace(past=Past()) for target, memory in memories.items()}
        return memories

    def drifting(self) -> list[str]:
        """The targets whose drift flag is up, after every result so far."""
        entries, targets = self.book.entries, self.model.forecasters.keys()
        count = len(entries)
        while count and targets.isdisjoint(entries[count - 1].row):
            count -= 1
        return [name for name, memory in self._learnt_from(count).items() if memory.watch.drifting]

    def outcomes(self, target: str) -> list[tuple[float, float]]:
        """The frozen forecast and the result, for each heat that has both."""
        return [
            (entry.frozen[target].value, result)
            for entry in self.book.entries
            if entry.frozen and not entry.forgotten and not entry.frozen[target].verdict.bad
            if isinstance(result := entry.row.get(target), float)
        ]

    def reset(self, open_keys: set[str]) -> None:
        """Forget all. The heats still at the station keep their frozen forecasts."""
        self.book = Book(entries=[e for e in self.book.entries if e.key in open_keys])
        for entry in self.book.entries:
            entry.forgotten = entry.frozen is not None

    def _place(self, entry: Entry) -> int:
        entries = self.book.entries
        return next(n for n in reversed(range(len(entries))) if entries[n] is entry)

    def _learnt_from(self, count: int) -> Memories:
        """From the first `count` entries."""
        forecasters, learnt = self.model.forecasters, self.book.learnt
        known = next((n for n in range(count, 0, -1) if n in learnt), 0)
        for taken, entry in enumerate(self.book.entries[known:count], known + 1):
            memories = self.before(entry)
            if not entry.forgotten:
                heat = Heats.of_one(self.model.as_meant(entry.row, final=True), self.model.inputs)
                memories = {t: f.run(heat, memories[t])[1] for t, f in forecasters.items()}
            learnt[taken] = memories
        if count:
            return learnt[count]
        return {target: self.book.settled.get(target, BLANK) for target in forecasters}
