"""What each of a plant's files can teach, and the refusals of those that can teach nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from meltgate.api import Stage, UserError
from meltgate.learning.tflite import Quantisation
from meltgate.tables import Table, TableOptions, column_name, require_heat_table
from meltgate_plugins.bath.belief import Quantity
from meltgate_plugins.bath.card import Records
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.offline.records import HeatTable, StationLog, heat_table, unused_rows
from meltgate_plugins.bath.tags import quantities_of
from meltgate_plugins.bath.training.columns import choose_inputs, known_at_end, vessel_column
from meltgate_plugins.bath.training.station import Recipe
from meltgate_plugins.bath.training.stays import Inputs, heat_keys, inputs_of_log
from meltgate_plugins.bath.training.trainer import Course
from meltgate_plugins.bath.units import unit_of


@dataclass(frozen=True)
class Choices:
    """What the user said on the command line."""

    kind: str
    options: TableOptions
    fewest_heats: int
    origin: Literal["plant", "simulated"] = "plant"
    method: Literal["default", "paper"] = "default"
    quantisation: Quantisation = "residual"
    seed: int = 0
    steel_t: float | None = None
    at_start: Sequence[str] = ()
    at_end: Sequence[str] = ()
    vessel: str | None = None


@dataclass
class LeftOut:
    columns: dict[str, str] = field(default_factory=dict)
    """The reason, by column."""
    lines: dict[str, list[int]] = field(default_factory=dict)
    """Lines of the file, by reason."""


def of_table(
    table: Table, stage: Stage, choices: Choices, station: str = ""
) -> tuple[Course, LeftOut]:
    require_heat_table(table)
    quantities, unmeasured = _quantities(table, stage, choices.fewest_heats)
    targets = [quantity.final for quantity in quantities]
    numbers, labels, left_out = choose_inputs(table, targets, [*choices.at_start, *choices.at_end])
    vessel = column_name(choices.vessel) if choices.vessel else vessel_column(table, labels)
    if vessel and vessel not in labels:
        raise UserError(
            f"--vessel {vessel} names no text input: use one of {', '.join(labels)}, or --text"
        )
    if choices.method == "paper":
        left_out |= dict.fromkeys(labels, "is text, which the paper's method does not take")
        labels, vessel = [], None
    inputs = Inputs(
        numbers, labels, frozenset(known_at_end(numbers, choices.at_start, choices.at_end))
    )
    heats = heat_table(table, stage, numbers, labels, inputs.late, vessel, station)
    for heat in heats.heats if unmeasured else ():
        for name in unmeasured:
            heat.values.pop(name, None)
    for quantity in quantities:
        _require_enough(heats, quantity, choices.fewest_heats)
    records = Records(
        table=choices.options.model_dump(mode="json"),
        vessel=vessel,
        zero_means_missing=tuple(n for n in numbers if table.column(n).zero_means_missing),
        empty_means_zero=tuple(n for n in numbers if table.column(n).empty_means_zero),
    )
    recipe = Recipe(unit_of(stage), inputs, records, choices.method, choices.steel_t, choices.seed)
    unused = dict(unused_rows(heats, quantities))
    if choices.method == "paper":
        gappy = np.isnan([table.numbers(name) for name in numbers]).any(axis=0)
        if gappy.any():
            why = "an input is missing, and the paper's method drops such heats"
            unused[why] = np.array(table.lines)[gappy].tolist()
    return Course(recipe, table=heats), LeftOut(left_out | unmeasured, unused)


def of_log(
    log: StationLog, logged: Sequence[Heat], stations: Sequence[str], choices: Choices
) -> Course:
    unit = unit_of(log.stages[stations[0]])
    stays = [stay for stay in logged if stay.last.stay.station in stations]
    heats = len(heat_keys(stay for stay in stays if len(stay.last.trace.dips) > (not unit.blows)))
    if heats < choices.fewest_heats:
        probes = "a temperature probe" if unit.blows else "two or more temperature probes"
        raise UserError(
            f"{log.log.path} has {heats} heats with {probes} at {', '.join(stations)}, and "
            f"training needs {choices.fewest_heats}: give a longer log, or name the probes with "
            "--rename OLD=probe_temperature_c"
        )
    inputs, settings = inputs_of_log(stays), log.stations
    records = Records(
        table=choices.options.model_dump(mode="json"),
        log=True,
        by_order=all(settings[name].probes == "by_order" for name in stations),
        stations=dict(log.stages),
        empty_means_zero=tuple(
            sorted({s for stay in stays for s in stay.last.trace.totals} & inputs.late)
        ),
    )
    return Course(
        Recipe(unit, inputs, records, choices.method, choices.steel_t, choices.seed), stations
    )


def _quantities(table: Table, stage: Stage, fewest: int) -> tuple[list[Quantity], dict[str, str]]:
    """The stage's targets that the table holds, and why any column of them is passed over."""
    given = [quantity for quantity in quantities_of(unit_of(stage)) if quantity.final in table]
    if not given:
        raise UserError(
            f"{table.path} has no column end_temperature_c: name the one that holds the final "
            f"probe with --temperature COLUMN. It has {', '.join(table.names[:60])}"
        )
    enough = [q for q in given if (table.numbers(q.final) > 0).sum() >= fewest] or given[:1]
    few = f"holds fewer than {fewest} results, so it is not forecast"
    return enough, {quantity.final: few for quantity in given if quantity not in enough}


def _require_enough(heats: HeatTable, quantity: Quantity, fewest: int) -> None:
    results = (heat.values.get(quantity.final) for heat in heats.heats)
    possible = [each for each in results if isinstance(each, float) and quantity.possible(each)]
    path, (low, high) = heats.table.path, quantity.end_span
    if len(possible) < fewest:
        raise UserError(
            f"{path} has {len(possible)} heats with {quantity.final} between {low:g} and "
            f"{high:g} {quantity.unit}, and training needs {fewest}: export a longer "
            "period, or check the column and its unit"
        )
    if len(set(possible)) == 1:
        raise UserError(
            f"{path}: {quantity.final} is {possible[0]:g} for every heat, so it is an aim "
            f"and no measurement: name the measured column with --{quantity.word.lower()}"
        )
