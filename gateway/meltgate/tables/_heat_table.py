"""What a table must be like for a model to be trained on its rows as heats."""

import numpy as np

from meltgate.api import HEAT
from meltgate.errors import UserError
from meltgate.tables._names import TIME
from meltgate.tables._table import Table

MAX_HEAT_COLUMNS = 500
_MOST_REPEATS = 0.25
"""Of the rows. Some heats do come back to a station, and have a row for each stay."""
_NEAR_S, _NEAR_ROWS = 86_400, 100
"""Farther apart than this, one id is two heats: plants start their numbering again."""


def require_heat_table(table: Table) -> None:
    """Refuse a table with a row for each probe or addition, or with too many columns to fit."""
    if len(table.names) > MAX_HEAT_COLUMNS:
        raise UserError(
            f"{table.path} has {len(table.names):,} columns, and a heat table may have "
            f"{MAX_HEAT_COLUMNS}: choose the inputs with --keep or --drop"
        )
    if HEAT not in table:
        return
    heats = table.texts(HEAT)
    times = table.times(TIME) if TIME in table else np.full(len(table), np.nan)
    latest: dict[str, int] = {}
    repeats = []
    for row in np.argsort(times, kind="stable").tolist():
        earlier, latest[heats[row]] = latest.get(heats[row]), row
        if earlier is not None and heats[row]:
            apart_s = times[row] - times[earlier]
            near = abs(row - earlier) <= _NEAR_ROWS if np.isnan(apart_s) else apart_s <= _NEAR_S
            # A row that is only a copy does no harm: it is counted once.
            if near and table.row(row) != table.row(earlier):
                repeats.append((earlier, row))
    if len(repeats) > _MOST_REPEATS * len(table):
        earlier, row = repeats[0]
        raise UserError(
            f"{table.path} has {len(table):,} rows for {len(table) - len(repeats):,} heats: heat "
            f"{heats[row]} is on lines {table.lines[earlier]} and {table.lines[row]}. A heat table "
            "has one row for each heat at one station. To make one from a row for each probe, "
            "draft a recipe with `meltgate ingest RECIPE --from DIR --draft`"
        )
