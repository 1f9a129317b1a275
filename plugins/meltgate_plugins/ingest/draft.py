"""A first recipe for a folder of tables: guesses, for an engineer to correct."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meltgate.api import CLOCK, HEAT, PROBES, SIGNALS, Stage, UserError, station_name
from meltgate.tables import Table, column_name, read_table
from meltgate_plugins.ingest.extract import Numbers
from meltgate_plugins.ingest.placing import ids
from meltgate_plugins.ingest.recipe import is_amount
from meltgate_plugins.ingest.run import tables_in

_HEAT = re.compile(
    r"(heat|melt|key|nplv|plavka|schmelze|colada|coulée|.*плавк[аи])(_?(id|no|nr|num\w*))?(_\d)?"
)
_STATION = re.compile(r"station|unit|furnace|converter|vessel|aggregat|агрегат")
_MATERIAL = re.compile(r"material|code|материал")
_ENERGY = re.compile(r"(?<!re)active|^power|energ|kwh|энерг")
_ARC = re.compile(r"arc|heating|power|дуг|нагрев")
_DATE = re.compile(r"\d{1,4}[-./ ]\w+[-./ ]\d{1,4}")
_STEEL_C = (1450, 1800)
_MOST_NAMES = 100
"""Of stations or materials. A column with more distinct values holds something else."""
_INTRODUCTION = """\
# A draft: each line is a guess. The manual's page "Plant records" explains the keys, and its
# list of signals gives the names and units that the models know.

[defaults]
# timezone = "Europe/Berlin"  # The zone of the plant's clocks. Without it, times are UTC.
"""


@dataclass
class _Look:
    """What a table's columns seem to hold."""

    table: Table
    heat: str
    dates: list[str]

    @property
    def others(self) -> list[str]:
        return [name for name in self.table.names if name not in (self.heat, *self.dates)]

    def quoted(self, column: str) -> str:
        """The header, unless it would be taken for a pattern or for another column."""
        header = self.table.headers[column]
        return _text(header if self.table.matching(header) == [column] else column)

    def named(self, pattern: re.Pattern[str]) -> str | None:
        """The first column of a few labels whose name fits."""
        fitting = (name for name in self.others if pattern.search(name))
        return next((n for n in fitting if len(set(self.table.texts(n))) <= _MOST_NAMES), None)

    def numbers(self, column: str) -> Numbers:
        """Its known values; none if it holds text."""
        try:
            values = self.table.numbers(column) if self.table.is_numeric(column) else np.zeros(0)
        except UserError:
            values = np.zeros(0)
        return values[~np.isnan(values)]


def write_draft(folder: Path, recipe: Path) -> None:
    if recipe.exists():
        raise UserError(f"{recipe} exists: name another file for the draft")
    tables, notes = [], []
    for file in tables_in(folder):
        try:
            tables.append(read_table(file))
        except UserError as error:
            notes.append(f"# Not read: {' '.join(str(error).split())}")
    if not (tables := [table for table in tables if len(table) and table.names]):
        raise UserError("\n".join([*notes, f"{folder} holds no tables: give --from their folder"]))
    shared = Counter(name for table in tables for name in table.names)
    looks = [_look(table, shared) for table in tables]
    twins = {id(look): twin for look in looks for twin in looks if _is_twin(twin, look)}
    looks = [look for look in looks if not any(look is twin for twin in twins.values())]
    stations = _stations(looks)
    lines = [_INTRODUCTION]
    for station, stage in stations.items():
        lines += [f"[stations.{_key(station)}]", f'stage = "{stage}"  # bof, lf, rh or caster', ""]
    headings: Counter[str] = Counter()
    for look in looks:
        headings[name := column_name(look.table.path.stem) or "table"] += 1
        heading = f"{name}_{headings[name]}" if headings[name] > 1 else name
        entry = [f"[tables.{_key(heading)}]", *_entry(look, twins.get(id(look)), list(stations))]
        useful = any(line.startswith(("signals", "during")) for line in entry)
        lines += [line if useful or line.startswith("#") else f"# {line}" for line in entry] + [""]
    recipe.parent.mkdir(parents=True, exist_ok=True)
    recipe.write_text("\n".join([*lines, *notes]).rstrip() + "\n", encoding="utf-8")


def _look(table: Table, shared: Counter[str]) -> _Look:
    def holds_dates(column: str) -> bool:
        sample = [text for text in table.texts(column) if text][:50]
        return bool(sample) and all(map(_DATE.match, sample))

    dates = list(filter(holds_dates, table.names))
    heat = max(table.names, key=lambda n: (n not in dates, bool(_HEAT.fullmatch(n)), shared[n]))
    return _Look(table, heat, dates)


def _is_twin(times: _Look, amounts: _Look) -> bool:
    alike = set(times.table.names) == set(amounts.table.names)
    return alike and bool(times.dates) and not amounts.dates


def _stations(looks: Sequence[_Look]) -> dict[str, Stage]:
    names = " ".join(name for look in looks for name in look.table.names)
    usual = Stage.BOF if re.search("hot_metal|blow|чугун", names) else Stage.LF
    codes = {
        code
        for look in looks
        if (column := look.named(_STATION))
        for code in ids(look.table, column).distinct
    }
    found = [_station_for(code, usual) for code in sorted(codes - {""})] or [f"{usual.upper()}1"]
    return {n: next((s for s in Stage if n.lower().startswith(s)), usual) for n in found}


def _station_for(code: str, stage: Stage) -> str:
    return station_name(
        f"{stage.upper()}{code}" if len(code) < 3 and not code[1:].isalpha() else code
    )


def _entry(look: _Look, twin: _Look | None, stations: list[str]) -> Iterator[str]:
    table, columns = look.table, look.others
    yield f"file = {_text(table.path.name)}"
    yield f"heat = {look.quoted(look.heat)}"
    if column := look.named(_STATION):
        columns.remove(column)
        codes = sorted(set(ids(table, column).distinct) - {""})
        names = {c: s for c in codes for t in Stage if (s := _station_for(c, t)) in stations}
        yield f"station_column = {look.quoted(column)}"
        yield f"stations = {{ {', '.join(f'{_key(c)} = {_text(s)}' for c, s in names.items())} }}"
    elif stations[1:] and (twin or look.dates):
        yield f"station = {_text(stations[0])}"
    per_heat = len(set(table.texts(look.heat))) > 0.9 * len(table)
    material = None if per_heat else look.named(_MATERIAL)
    interval = len(look.dates) == 2 and not per_heat
    if twin:
        yield f"times = {_text(twin.table.path.name)}"
        yield f'signals."*" = [{", ".join(map(look.quoted, columns))}]  # A signal for each'
        yield '# signals.alloy_kg = ["…", "…"]  # Or sum some under a name that the models know'
        return
    if interval:
        start, end = sorted(look.dates, key=lambda n: bool(re.search("end|stop|off|кон", n)))
        yield from (f"start = {look.quoted(start)}", f"end = {look.quoted(end)}")
        if _ARC.search(" ".join([table.path.stem.lower(), *table.names])):
            yield 'during = "arc_on"'
    elif look.dates:
        yield f"{'arrival' if per_heat else 'time'} = {look.quoted(look.dates[0])}"
    if material:
        columns.remove(material)
        yield from _materials(look, material, columns)
    else:
        yield from _signals(look, columns, per_heat or not look.dates, interval)


def _materials(look: _Look, material: str, columns: list[str]) -> Iterator[str]:
    weights = [name for name in columns if look.numbers(name).size]
    weights.sort(key=lambda name: not re.search("weight|mass|kg|amount|вес|масс", name))
    yield "# List several codes to sum them under a name that the models know, such as alloy_kg."
    for code in sorted(set(ids(look.table, material).distinct) - {""}) if weights else ():
        keys = f"column = {look.quoted(weights[0])}, code = {look.quoted(material)}"
        signal = _key(f"added_{column_name(code)}_kg")
        yield f"signals.{signal} = {{ {keys}, codes = [{_text(code)}] }}"


def _signals(look: _Look, columns: list[str], per_heat: bool, interval: bool) -> Iterator[str]:
    """A column with no evident meaning is left as a comment: it may have been measured last."""
    values = {column: look.numbers(column) for column in columns}
    names = {c: c for c in columns if c in SIGNALS and c not in (HEAT, CLOCK)}
    dips = [column for column in columns if _is_bath_temperature(values[column])]
    if dips and names.keys().isdisjoint(PROBES):
        names |= {dips[0]: "start_temperature_c"} if per_heat else {}
        names[dips[-1] if per_heat else dips[0]] = f"{'end' if per_heat else 'probe'}_temperature_c"
    energies = [c for c in columns if _ENERGY.search(c) and values[c].size and c not in dips]
    if energies and names.keys().isdisjoint(("energy_kwh", "arc_energy")):
        energy = min(energies, key=len)
        names[energy] = "energy_kwh" if "kwh" in energy else "arc_energy"
    for column in columns:
        name, source = names.get(column, column), look.quoted(column)
        if is_amount(name) and values[column].size and not (per_heat or interval):
            kind = "total" if _only_rises(look, column) else "batches"
            source = f'{{ column = {source}, kind = "{kind}" }}'
        yield f"{'' if column in names else '# '}signals.{_key(name)} = {source}"


def _is_bath_temperature(values: Numbers) -> bool:
    liquid = (values > _STEEL_C[0]) & (values < _STEEL_C[1])
    return bool(liquid.sum() > 0.9 * np.count_nonzero(values))


def _only_rises(look: _Look, column: str) -> bool:
    values = look.table.numbers(column)
    heats = np.array(look.table.texts(look.heat), object)[~np.isnan(values)]
    steps = np.diff(values[~np.isnan(values)])[heats[1:] == heats[:-1]]
    return bool((steps >= 0).all() and (steps > 0).any())


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _text(name)
