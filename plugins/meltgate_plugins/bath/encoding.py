"""From named values to a network's inputs."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import add, sub
from typing import NamedTuple
from zlib import crc32

import numpy as np

from meltgate.api import as_text
from meltgate_plugins.bath.belief import Array, Record, clip

Row = Mapping[str, float | str]
REMEMBERED_HEATS = 8
SPARE_LABELS = 8
_SINGLE_HEATS = 3


def _per(amount: float, base: float) -> float:
    return amount / base if base > 0 else 0.0


DERIVED: dict[str, tuple[str, Callable[[float, float], float], str]] = {
    "arc power": ("energy_kwh", _per, "heating_min"),
    "energy per tonne": ("energy_kwh", _per, "steel_t"),
    "time without arc": ("treatment_min", sub, "heating_min"),
    "stirring gas": ("argon_nm3", add, "nitrogen_nm3"),
    "aluminium per tonne": ("aluminium_kg", _per, "steel_t"),
    "scrap ratio": ("scrap_kg", _per, "hot_metal_kg"),
    "oxygen per hot metal": ("oxygen_nm3", _per, "hot_metal_kg"),
    "blow per hot metal": ("blow_s", _per, "hot_metal_kg"),
}
"""What a heat balance would make of two inputs. Each is used where a network has both."""


class Past(NamedTuple):
    """What the last heats leave to the next one."""

    results: Sequence[float | None] = (None,) * REMEMBERED_HEATS
    """Scaled, and oldest first."""
    grade: str | None = None
    run: int = 3
    """How many heats of that grade came before the last one, without a break."""
    odd: bool = False
    """The last result lay outside what training saw."""

    def place_of(self, grade: str) -> int:
        """How far into a run of one grade the next heat is. The first is often sent hotter."""
        return min(self.run + 1, 40) if self.grade in (None, grade) else 0


class Scale(Record):
    """A number is clipped to `low`…`high` and becomes (value − centre) / spread."""

    centre: float
    spread: float
    low: float
    high: float


class Label(Record):
    common: tuple[str, ...]
    """The texts seen often enough to have a network input each."""
    effects: dict[str, float]
    """For every text seen, the mean of the scaled target, shrunk towards its family's."""
    families: dict[str, float]
    """The same for each family, which is all there is to go on for a new grade."""

    def slot(self, text: str) -> int:
        """A place of its own for a common text. The others share a few."""
        if text in self.common:
            return self.common.index(text)
        return len(self.common) + crc32(text.encode()) % SPARE_LABELS


class Encoded(NamedTuple):
    inputs: Array
    slots: list[int]
    """For each text input, its place among the online correction's offsets."""
    grade: str
    unknown: list[str]
    """The inputs that were missing, or were texts that training never saw."""


class Encoding(Record):
    numbers: dict[str, Scale]
    """The numeric inputs, then those derived from them."""
    typical: dict[str, float]
    """What stands in for each numeric input that is missing."""
    stand_ins: dict[str, tuple[float, ...]] = {}  # noqa: RUF012
    """For an in-process probe not taken: its weights on the scaled numbers, then a constant."""
    reads: dict[str, str] = {}  # noqa: RUF012
    """Inputs that take another name's value, and are typical if that is absent or 0."""
    labels: dict[str, Label] = {}  # noqa: RUF012
    target: Scale
    """Results outside its limits are doubted as false dips."""
    logarithmic: bool = False
    remembers: bool = False
    """The network also sees how the last heats ended."""

    def encode(self, row: Row, past: Past) -> Encoded:
        values, unknown = self.plain(row)
        low, high, centre, spread = self._scales
        numbers = (np.minimum(np.maximum(values, low), high) - centre) / spread
        for name, (*weights, constant) in self.stand_ins.items():
            if name in unknown or name in self.reads:
                numbers[list(self.numbers).index(name)] = numbers @ weights + constant
        rest: list[float] = []
        slots, offset, grade = [], 0, ""
        for name, label in self.labels.items():
            text = spelling(row.get(name, ""))
            slot, kin = label.slot(text), label.families.get(family(text), 0.0)
            flags = [0.0] * len(label.common)
            if slot < len(flags):
                flags[slot] = 2.0
            rest += [*flags, 2 * label.effects.get(text, kin), 2 * kin]
            slots.append(offset + slot)
            offset += len(flags) + SPARE_LABELS
            grade = text if name == self._grade else grade
            if text not in label.effects:
                unknown.append(name)
        if self.remembers:
            run = past.place_of(grade)
            rest += [*_last_results(past.results), 2.0 * (run == 0) - 0.5, math.log1p(run) - 1.5]
        return Encoded(np.concatenate([numbers, rest]) if rest else numbers, slots, grade, unknown)

    def plain(self, row: Row) -> tuple[list[float], list[str]]:
        """The numbers in their own units, and the names of those that were missing."""
        typical, reads = self.typical, self.reads
        if reads:
            row = {
                **row,
                **{name: row.get(other) or typical[name] for name, other in reads.items()},
            }
        found = [row.get(name) for name in typical]
        unknown = [name for name, v in zip(typical, found, strict=True) if type(v) is not float]
        values: list[float] = found  # type: ignore[assignment]
        if unknown:
            values = [
                v if type(v) is float else t for v, t in zip(found, typical.values(), strict=True)
            ]
        values += [combine(values[a], values[b]) for a, combine, b in self._derived]
        return values, unknown

    def reading(self, reads: Mapping[str, str]) -> "Encoding":
        return self.but(reads={**self.reads, **reads})

    def scaled(self, value: float) -> float:
        plain = math.log(value) if self.logarithmic else value
        return (plain - self.target.centre) / self.target.spread

    def after(self, past: Past, grade: str, result: float | None) -> Past:
        """One result far from all that training saw is a false dip; two in a row are news."""
        odd, scaled = past.odd, None
        if result is not None:
            odd = not self.target.low <= result <= self.target.high
            scaled = self.scaled(result) if past.odd or not odd else None
        return Past((*past.results[1:], scaled), grade, past.place_of(grade), odd)

    @cached_property
    def offsets(self) -> int:
        """How many places the texts have between them."""
        return sum(len(label.common) + SPARE_LABELS for label in self.labels.values())

    @cached_property
    def _grade(self) -> str | None:
        return "grade" if "grade" in self.labels else next(iter(self.labels), None)

    @cached_property
    def _scales(self) -> list[Array]:
        scales = [(s.low, s.high, s.centre, s.spread) for s in self.numbers.values()]
        return list(np.array(scales).reshape(-1, 4).T.copy())

    @cached_property
    def _derived(self) -> list[tuple[int, Callable[[float, float], float], int]]:
        names = list(self.typical)
        made = (DERIVED[name] for name in self.numbers if name not in self.typical)
        return [(names.index(a), combine, names.index(b)) for a, combine, b in made]


def family(label: str) -> str:
    """Grades that are named alike are mostly made alike: S235 and S275, 42CrMo4 and 42MnV7."""
    return label[:2].casefold()


def spelling(value: float | str) -> str:
    """One spelling for a grade, whether it comes as the text `07` or as the number 7."""
    text = as_text(value)
    # Seven digits are what a PLC's 32-bit float keeps of a grade like 1.4301.
    if "." in text and text.replace(".", "", 1).isdecimal():
        return f"{float(text):.7g}"
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _last_results(results: Sequence[float | None]) -> list[float]:
    """The last few results and the mean of more, which stands in for any that is absent."""
    known = [clip(result, -3, 4) for result in results if result is not None]
    mean = sum(known) / max(len(known), _SINGLE_HEATS)
    return [*(mean if r is None else clip(r, -3, 4) for r in results[-_SINGLE_HEATS:]), mean]
