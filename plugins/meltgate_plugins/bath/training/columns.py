"""Which of a table's columns a model may learn from, and when in the stage each is known."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from meltgate.api import HEAT, PHASE, PROBES, SIGNALS, Kind, Role, UserError, kind_of
from meltgate.learning.network import Array
from meltgate.tables import Table, column_name
from meltgate_plugins.bath.checks import is_age
from meltgate_plugins.bath.offline.records import FINALS, TIME

_ID_WORDS = {"id", "index", "no", "nr", "num", "number", "serial"}
_START_WORDS = {"start", "first", "initial", "entry", "arrival", "charge", "scrap", "idle"}
_RESULT_WORDS = {"end", "ending", "final", "last", "result", "reblow", "reblown", "turndown"}
_TAP_RESULTS = {"temperature", "temp", "c", "pct", "carbon", "ppm"}
_VESSEL_WORDS = {"station", "vessel", "converter", "furnace", "unit", "bof", "lf", "rh"}
_MOST_VESSELS = 12
_END_LEVELS = ("probe_", "offgas_", "vacuum_", "arc_on")
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?|\d{1,4}[-./]\d\d?[-./]\d{1,4}([ T].*)?")
_DURATIONS = ("_s", "_min", "_h")
_FEWEST_VALUES = 10


class Choice(NamedTuple):
    numbers: list[str]
    labels: list[str]
    left_out: dict[str, str]
    """The reason, by column."""


def choose_inputs(table: Table, targets: Collection[str], vouched: Sequence[str] = ()) -> Choice:
    """A column that is `vouched` for, by its name and no pattern, is kept whatever it is called."""
    named = {column_name(part) for entry in vouched for part in entry.split(",")}
    choice = Choice([], [], {})
    results = {name: table.numbers(name) for name in targets}
    for name in table.names:
        if name in (HEAT, TIME, PHASE, *targets):
            continue
        numeric = table.is_numeric(name) and name not in ("ladle", *_VESSEL_WORDS)
        fault = _fault_of_clock(name, table.texts(name)) or _fault_of_name(name, name in named)
        if name == "steel_t" and numeric and np.nanstd(table.numbers(name)) == 0:
            pass  # The balance needs it, though it never varies.
        elif not fault and numeric:
            fault = _fault_of_numbers(name, table.numbers(name), results)
        elif not fault:
            fault = _fault_of_labels(name, table.texts(name))
        if fault:
            choice.left_out[name] = fault
        else:
            (choice.numbers if numeric else choice.labels).append(name)
    if not choice.numbers:
        reasons = "".join(f"; {name} {why}" for name, why in choice.left_out.items())
        raise UserError(f"{table.path} has no numeric input to learn from: add some{reasons}")
    return choice


def known_at_end(names: Sequence[str], at_start: Sequence[str], at_end: Sequence[str]) -> set[str]:
    """The numeric inputs that settle only at the stage's end, by their names or by the options."""
    early, late = _matching(names, at_start, "--at-start"), _matching(names, at_end, "--at-end")
    # Naming a few in one option and `*` in the other is the short way to list them all.
    if "*" in at_start:
        early -= late
    return ({name for name in names if ends_late(name)} | late) - early


def ends_late(name: str) -> bool:
    """Only a name that says otherwise is taken to be known before the stage ends."""
    if name.startswith(_END_LEVELS):
        return True
    if name in SIGNALS:
        return kind_of(name) is Kind.TOTAL
    early = name.startswith(("hot_metal", "planned_", "aim_", "grade_", "ladle_")) or is_age(name)
    return not (early or _START_WORDS.intersection(name.split("_")))


def vessel_column(table: Table, labels: Sequence[str]) -> str | None:
    """The text column, if any, that tells several vessels apart."""
    for name in labels:
        if (
            _VESSEL_WORDS.intersection(name.split("_"))
            and len(set(table.texts(name))) <= _MOST_VESSELS
        ):
            return name
    return None


def _matching(names: Sequence[str], entries: Sequence[str], option: str) -> set[str]:
    found: set[str] = set()
    for entry in (part for listed in entries for part in listed.split(",")):
        pattern = "*".join(map(column_name, entry.split("*")))
        matches = {name for name in names if fnmatchcase(name, pattern)}
        if not matches:
            raise UserError(f"{option} {entry!r} names no numeric input: use {', '.join(names)}")
        found |= matches
    return found


def _fault_of_name(name: str, vouched: bool) -> str | None:
    if name in FINALS or (name in PROBES and PROBES[name][0] is Role.FINAL):
        return "is measured with the final probe"
    words = set(name.split("_"))
    tapped = words & {"tap", "tapping", "tapped"} and words & _TAP_RESULTS
    planned = words & {"planned", "aim", "target"}
    if name in SIGNALS or vouched or planned or not (tapped or words & _RESULT_WORDS):
        return None
    return "looks like a result: name it with --at-start or --at-end if it is none"


def _fault_of_clock(name: str, texts: Sequence[str]) -> str | None:
    sample = [text for text in texts[:: 1 + len(texts) // 500] if text]
    clocks = sum(bool(_CLOCK.fullmatch(text)) for text in sample)
    if 2 * clocks > len(sample) and name not in SIGNALS and not name.endswith(_DURATIONS):
        return "holds dates or clock times"
    return None


def _fault_of_labels(name: str, texts: Sequence[str]) -> str | None:
    given = [text for text in texts if text]
    distinct = len(set(given))
    if len(given) < _FEWEST_VALUES:
        return "is all but empty"
    if distinct == 1:
        return "never changes"
    return "looks like an id" if 2 * distinct > len(given) and name not in SIGNALS else None


def _fault_of_numbers(name: str, values: Array, results: Mapping[str, Array]) -> str | None:
    seen = values[np.isfinite(values)]
    if len(seen) < _FEWEST_VALUES:
        return "is all but empty"
    if seen.min() == seen.max():
        return "never changes"
    for target, measured in results.items():
        if _repeats(values, measured, documented=name in SIGNALS):
            return f"repeats {target}"
    if name not in SIGNALS and not is_age(name) and _counts_heats(name, seen):
        return "looks like an id or a clock"
    return None


def _repeats(values: Array, measured: Array, documented: bool) -> bool:
    """Whether a column is the target again: as it is, or rounded, or in another unit."""
    both = (values != 0) & np.isfinite(values) & (measured > 0)
    if both.sum() < _FEWEST_VALUES:
        return False
    values, measured = values[both], measured[both]
    if np.mean(np.isclose(values, measured, rtol=1e-6)) > 0.5:
        return True
    # A documented signal may truly foretell the end that well: an entry probe, at a steady RH.
    return not documented and _rank_agreement(values, measured) > 0.98


def _counts_heats(name: str, values: Array) -> bool:
    distinct = np.unique(values)
    if len(distinct) < 0.8 * len(values):
        return False
    consecutive = np.mean(np.diff(distinct) == 1) > 0.8
    in_order = _rank_agreement(values, np.arange(len(values), dtype=float)) > 0.98
    return bool(consecutive or in_order or _ID_WORDS.intersection(name.split("_")))


def _rank_agreement(first: Array, second: Array) -> float:
    ranks = [np.searchsorted(np.sort(each), each) for each in (first, second)]
    if not all(rank.any() for rank in ranks):
        return 0.0
    return abs(float(np.corrcoef(np.array(ranks, float))[0, 1]))
