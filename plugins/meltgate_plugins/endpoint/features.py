"""From heats to a network's inputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meltgate_plugins.endpoint.details import Encoding, Label, Scale
from meltgate_plugins.endpoint.heats import Heats, Labels
from meltgate_plugins.endpoint.quantities import Array, Mask

REMEMBERED_HEATS = 8
_SINGLE_HEATS = 3
_SPARE_LABELS = 8


def _per(amount: Array, base: Array) -> Array:
    return np.divide(amount, base, out=np.zeros_like(amount), where=base > 0)


BALANCE_TERMS: dict[str, tuple[str, Callable[[Array, Array], Array], str]] = {
    "arc power": ("energy_kwh", _per, "heating_min"),
    "energy per tonne": ("energy_kwh", _per, "steel_t"),
    "time without arc": ("treatment_min", np.subtract, "heating_min"),
    "stirring gas": ("argon_nm3", np.add, "nitrogen_nm3"),
    "aluminium per tonne": ("aluminium_kg", _per, "steel_t"),
    "scrap ratio": ("scrap_kg", _per, "hot_metal_kg"),
    "oxygen per hot metal": ("oxygen_nm3", _per, "hot_metal_kg"),
    "blow per hot metal": ("blow_s", _per, "hot_metal_kg"),
}
"""What a heat balance would make of two inputs. A term is used where a plant has both."""


class Past(NamedTuple):
    """What the last heats leave to the next one."""

    results: Sequence[float | None] = (None,) * REMEMBERED_HEATS
    """Scaled, and oldest first."""
    grade: str | None = None
    run: int = 3
    """How many heats of that grade came before the last one, without a break."""
    odd: bool = False
    """The last result lay outside what training saw."""


class Features(NamedTuple):
    rows: Array
    """The network's inputs."""
    numbers: Array
    groups: Array
    """A column for each common label, and some that the others share."""
    results: Array
    """The scaled results. NaN where there is none or it is not believed."""
    changeover: Mask
    unmeasured: Array
    """1 if the heat before has no result; 2 if no remembered heat has, so nothing is corrected."""
    past: Past
    """After the last of these heats."""


def encode(encoding: Encoding, heats: Heats, past: Past) -> Features:
    """No row depends on its own heat's result, or on any later heat."""
    numbers = _scaled(encoding.numbers, with_balance_terms(encoding.typical, heats))
    for name, (*weights, constant) in encoding.stand_ins.items():
        absent, place = heats.missing(name), list(encoding.numbers).index(name)
        numbers[absent, place] = numbers[absent] @ weights + constant
    coded = [_coded(label, heats.labels[name]) for name, label in encoding.labels.items()]
    results, odd = _believed(encoding, heats, past.odd)
    earlier = np.concatenate([np.array(past.results, float), results])
    recent = sliding_window_view(earlier[:-1], REMEMBERED_HEATS)
    grades = _grades(heats, encoding)
    changeover, run = _campaigns(grades, past)
    columns = [numbers, *(columns for columns, _ in coded)]
    if encoding.remembers:
        columns += [_last_results(recent), 2.0 * changeover - 0.5, np.log1p(run) - 1.5]
    return Features(
        np.column_stack(columns),
        numbers,
        np.column_stack([np.empty((len(heats), 0)), *(groups for _, groups in coded)]),
        results,
        changeover,
        np.isnan(recent[:, -1]).astype(float) + np.isnan(recent).all(axis=1),
        Past(
            [None if np.isnan(result) else float(result) for result in earlier[-REMEMBERED_HEATS:]],
            grades[-1],
            int(run[-1]),
            odd,
        ),
    )


def with_balance_terms(typical: Mapping[str, float], heats: Heats) -> dict[str, Array]:
    """The numeric inputs, typical where missing, and the terms that can be made of them."""
    numbers = {
        name: np.where(heats.missing(name), value, heats.numbers[name])
        for name, value in typical.items()
    }
    for term, (first, combine, second) in BALANCE_TERMS.items():
        if first in numbers and second in numbers:
            numbers[term] = combine(numbers[first], numbers[second])
    return numbers


def family(label: str) -> str:
    """Grades that are named alike are mostly made alike: S235 and S275, 42CrMo4 and 42MnV7."""
    return label[:2].casefold()


def to_scaled(encoding: Encoding, values: Array) -> Array:
    plain = np.log(values) if encoding.logarithmic else values
    return (plain - encoding.target.centre) / encoding.target.spread


def to_units(encoding: Encoding, scaled: Array) -> Array:
    plain = scaled * encoding.target.spread + encoding.target.centre
    return np.exp(plain) if encoding.logarithmic else plain


def _scaled(scales: Mapping[str, Scale], numbers: Mapping[str, Array]) -> Array:
    centre, spread, low, high = np.transpose(
        [(s.centre, s.spread, s.low, s.high) for s in scales.values()]
    )
    rows = np.column_stack([numbers[name] for name in scales])
    scaled: Array = (rows.clip(low, high) - centre) / spread
    return scaled


def _coded(label: Label, texts: Labels) -> tuple[Array, Array]:
    """The network's columns for a text input, and the correction's."""
    common = len(label.common)
    slots = {text: common + crc32(text.encode()) % _SPARE_LABELS for text in set(texts)}
    slots |= {text: slot for slot, text in enumerate(label.common)}
    groups = np.eye(common + _SPARE_LABELS)[[slots[text] for text in texts]]
    kin = [label.families.get(family(text), 0.0) for text in texts]
    effects = [label.effects.get(text, usual) for text, usual in zip(texts, kin, strict=True)]
    return 2 * np.column_stack([groups[:, :common], effects, kin]), groups


def _believed(encoding: Encoding, heats: Heats, was_odd: bool) -> tuple[Array, bool]:
    """One result far from all that training saw is a false dip; two in a row are news."""
    values = heats.measured[encoding.quantity.name]
    taken = np.flatnonzero(encoding.quantity.possible(values))
    odd = (values[taken] < encoding.target.low) | (values[taken] > encoding.target.high)
    follows_odd = np.concatenate([[was_odd], odd])
    believed = taken[~odd | follows_odd[:-1]]
    results = np.full(len(heats), np.nan)
    results[believed] = to_scaled(encoding, values[believed])
    return results, bool(follows_odd[-1])


def _last_results(recent: Array) -> Array:
    """The last few results and the mean of more, which stands in for any that is absent."""
    known = ~np.isnan(recent)
    clipped = np.where(known, recent, 0).clip(-3, 4)
    mean = clipped.sum(axis=1) / np.maximum(known.sum(axis=1), _SINGLE_HEATS)
    filled = np.where(known, clipped, mean[:, None])
    return np.column_stack([filled[:, -_SINGLE_HEATS:], mean])


def _grades(heats: Heats, encoding: Encoding) -> Labels:
    """The grade, or failing that the first text input."""
    name = "grade" if "grade" in encoding.labels else next(iter(encoding.labels), None)
    return np.full(len(heats), "", object) if name is None else heats.labels[name]


def _campaigns(grades: Labels, past: Past) -> tuple[Mask, Array]:
    """Which heats start a run of one grade, and how far into its run each is.

    The first heat of a casting sequence is sent hotter, to warm the tundish.
    """
    before = np.array([grades[0] if past.grade is None else past.grade, *grades[:-1]], object)
    changeover = grades != before
    position = np.arange(len(grades))
    began = np.maximum.accumulate(np.where(changeover, position, -1 - past.run))
    return changeover, np.minimum(position - began, 40).astype(float)
