"""From a plant's file to a bundle of kind `balance` for each stage."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from meltgate.api import SIGNALS, Stage, UserError
from meltgate.bundles import Bundle, Card, Input, Target
from meltgate.tables import TableOptions, format_time, read_table
from meltgate_plugins.ladle.fit import COEFFICIENTS, INPUTS, KIND, Fit
from meltgate_plugins.ladle.fitting import FEWEST_PASSAGES, Trial, fit_and_try
from meltgate_plugins.ladle.passages import Passage
from meltgate_plugins.ladle.records import is_event_log, read_log, table_stays

TARGETS = {"stage": "end_temperature_c", "onward": "arrival_temperature_c"}
_UNMEASURED = "end_temperature_c is missing or not plausible"


class Recipe(NamedTuple):
    options: TableOptions
    stations: Mapping[str, Stage]
    """The stages of those of an event log's stations that the user named."""
    steel_t: float | None
    origin: Literal["plant", "simulated"]


class Trained(NamedTuple):
    bundle: Bundle
    trials: dict[str, Trial]
    """For `stage` and, if it was fitted, `onward`."""
    notes: list[str]


def train(path: Path, stage: Stage | None, recipe: Recipe) -> dict[Stage, Trained]:
    """With no `stage`, every stage of which an event log holds enough."""
    if is_event_log(path, recipe.options):
        return _from_log(path, stage, recipe)
    if stage is None:
        raise UserError(f"{path} is a heat table: say whose with --stage bof, lf or rh")
    table = read_table(path, recipe.options)
    table.column("end_temperature_c")
    rows = table_stays(table, stage, recipe.steel_t, INPUTS[stage])
    rows = [r if isinstance(r, str) or math.isfinite(r.after_c) else _UNMEASURED for r in rows]
    passages = [row for row in rows if not isinstance(row, str)]
    faults = Counter(row for row in rows if isinstance(row, str))
    notes = [f"Rows left out, as {fault}: {count:,}." for fault, count in faults.items()]
    _require_enough(path, stage, passages, " ".join(notes))
    notes.append("A heat table shows no way between stations: fit that from an event log.")
    fitted = {"stage": fit_and_try(passages, COEFFICIENTS["stage"][stage])}
    return {stage: _trained(stage, passages, fitted, recipe, notes)}


def _from_log(path: Path, wanted: Stage | None, recipe: Recipe) -> dict[Stage, Trained]:
    log = read_log(path, recipe.options, recipe.stations, recipe.steel_t)
    stays = {stage: log.stays(stage) for stage in COEFFICIENTS["stage"]}
    most = wanted or max(stays, key=lambda stage: len(stays[stage]))
    _require_enough(path, most, stays[most], "A ladle's stay needs two probes; a blow, its charge.")
    own = {
        stage: fit_and_try(passages, COEFFICIENTS["stage"][stage])
        for stage, passages in stays.items()
        if _heats(passages) >= FEWEST_PASSAGES
    }
    log, trained = log.with_fits({stage: fit for stage, (fit, _) in own.items()}), {}
    for stage in [wanted] if wanted else own:
        fitted, notes = {"stage": own[stage]}, []
        ways = log.ways(stage)
        if _heats(ways) >= FEWEST_PASSAGES:
            fitted["onward"] = fit_and_try(ways, COEFFICIENTS["onward"][stage])
        else:
            notes.append(
                f"Only {_heats(ways)} heats were probed again at the next station, and "
                f"{FEWEST_PASSAGES} are needed: the way there keeps its textbook values."
            )
        trained[stage] = _trained(stage, stays[stage], fitted, recipe, notes)
    return trained


def _heats(passages: Sequence[Passage]) -> int:
    return len({passage.heat for passage in passages})


def _require_enough(path: Path, stage: Stage, passages: Sequence[Passage], hint: str) -> None:
    if _heats(passages) < FEWEST_PASSAGES:
        raise UserError(
            f"{path} has {_heats(passages)} usable heats at the {stage.upper()}: "
            f"collect at least {FEWEST_PASSAGES}. {hint}".strip()
        )


def _trained(
    stage: Stage,
    stays: Sequence[Passage],
    fitted: Mapping[str, tuple[Fit, Trial]],
    recipe: Recipe,
    notes: list[str],
) -> Trained:
    fit = fitted["stage"][0]
    first, last = (
        format_time(p.time) if math.isfinite(p.time) else p.heat for p in (stays[0], stays[-1])
    )
    card = Card(
        kind=KIND,
        stage=stage,
        method="default",
        origin=recipe.origin,
        heats=_heats(stays),
        period=(first, last),
        inputs=tuple(
            Input(name=s, unit=SIGNALS[s].unit, low=low, high=high, typical=fit.usual[s])
            for s, (low, high) in fit.ranges.items()
            if s in SIGNALS
        ),
        targets=tuple(
            Target(name=TARGETS[part], unit="°C", scores=trial.scores)
            for part, (_, trial) in fitted.items()
        ),
        details={
            **{part: each.model_dump(mode="json") for part, (each, _) in fitted.items()},
            "table": recipe.options.model_dump(mode="json"),
            "stations": dict(recipe.stations),
            "steel_t": recipe.steel_t,
        },
    )
    return Trained(Bundle.of(card, {}), {part: t for part, (_, t) in fitted.items()}, notes)
