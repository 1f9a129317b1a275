"""Heats as a model sees them, whether they come from a table or from the shop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meltgate.api import PROBES, Kind, Role, as_text, kind_of
from meltgate.bundles import Input
from meltgate_plugins.endpoint.quantities import QUANTITIES, Array, Mask

Labels = NDArray[np.object_]


@dataclass(frozen=True)
class Heats:
    """Columns with a row for each heat, in time order. What is missing is NaN or empty text."""

    ids: Labels
    numbers: Mapping[str, Array]
    labels: Mapping[str, Labels]
    measured: Mapping[str, Array]

    @classmethod
    def of_one(cls, values: Mapping[str, float | str], inputs: Sequence[Input]) -> "Heats":
        def number(name: str) -> Array:
            value = values.get(name)
            return np.array([value if isinstance(value, float) else np.nan])

        return cls(
            np.array([""], object),
            {i.name: number(i.name) for i in inputs if not is_label(i)},
            {i.name: as_labels([values.get(i.name, "")]) for i in inputs if is_label(i)},
            {name: number(name) for name in QUANTITIES},
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Heats":
        columns = (self.numbers, self.labels, self.measured)
        picked: list[Any] = [{name: v[rows] for name, v in group.items()} for group in columns]
        return Heats(self.ids[rows], *picked)

    def contents(self) -> object:
        """Equal for heats that a model cannot tell apart. As bytes, NaN equals itself."""
        numbers = [column.tobytes() for column in (*self.numbers.values(), *self.measured.values())]
        return numbers, [column.tolist() for column in self.labels.values()]

    def missing(self, name: str) -> Mask:
        if name in self.labels:
            return np.equal(self.labels[name], "")
        return np.isnan(self.numbers[name])

    def with_numbers(self, numbers: Mapping[str, Array]) -> "Heats":
        return replace(self, numbers={**self.numbers, **numbers})

    def at_start(self, inputs: Sequence[Input], planned: bool) -> "Heats":
        """The heats as they looked before any work was done, with or without their plans."""
        unknown = np.full(len(self), np.nan)
        plans = self.numbers if planned else {}
        return self.with_numbers(
            {
                i.name: anticipated(i, unknown, plans.get(plan_for(i.name), unknown))
                for i in inputs
                if i.known == "end"
            }
        )


def anticipated(described: Input, so_far: Array, planned: Array) -> Array:
    """What an input that is not final is taken to be: the plan, until a total passes it.

    A probe has no plan. It stays missing, and the model infers it from the other inputs.
    """
    if is_probe(described.name):
        return np.full_like(planned, np.nan)
    # PLCs leave a plan that nobody has entered at 0.
    expected = np.where(planned > 0, planned, described.typical)
    return np.fmax(expected, so_far) if kind_of(described.name) is Kind.TOTAL else expected


def plan_for(signal: str) -> str:
    return f"planned_{signal}"


def is_label(described: Input) -> bool:
    return isinstance(described.typical, str)


def is_probe(name: str) -> bool:
    """A measurement during the stage."""
    return name in PROBES and PROBES[name][0] is Role.PROCESS


def is_age(name: str) -> bool:
    """Ages only grow, so they soon leave any training range."""
    return name.endswith("_heats") or "age" in name.split("_")


def as_labels(values: Sequence[float | str]) -> Labels:
    """One spelling for a grade, whether it comes as the text `07` or as the number 7."""
    spelt = {value: _spelling(value) for value in set(values)}
    return np.array([spelt[value] for value in values], object)


def _spelling(value: float | str) -> str:
    text = as_text(value)
    # Seven digits are what a PLC's 32-bit float keeps of a grade like 1.4301.
    if text.replace(".", "", 1).isdecimal() and "." in text:
        return f"{float(text):.7g}"
    return text.lstrip("0") or "0" if text.isdecimal() else text
