"""A plant's files as passages: a heat table for one stage, an event log for every stage and way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from meltgate.api import Site, Stage, StationSettings, UserError
from meltgate.engine import Shop
from meltgate.tables import Table, TableOptions, read_events, read_table
from meltgate_plugins.ladle import balance
from meltgate_plugins.ladle.fit import (
    INPUTS,
    MINUTES,
    Balance,
    Balances,
    Fit,
    balances_of,
    known_amounts,
)
from meltgate_plugins.ladle.heat import Heat, MeltShop
from meltgate_plugins.ladle.journeys import Journey, Journeys
from meltgate_plugins.ladle.passages import Passage, along_way, through_stay
from meltgate_plugins.ladle.settings import LadleSettings
from meltgate_plugins.ladle.stages import stages_of
from meltgate_plugins.ladle.temperature import LIQUID_C

PLAUSIBLE = {"start_temperature_c": LIQUID_C, "hot_metal_kg": (1e3, 1e6), "steel_t": (1, 1e3)}


@dataclass
class Log:
    """Every visit in an event log, each with the journey that led to it."""

    shop: MeltShop
    journeys: list[Journey] = field(default_factory=list)

    def with_fits(self, fits: Mapping[Stage, Fit]) -> "Log":
        """A way is measured by probes inside the stations, which these carry to their doors."""
        balances = dict(self.shop.balances)
        for stage, fit in fits.items():
            for name in self.shop.site.named(stage):
                balances[name] = Balances(Balance(fit, name, INPUTS[stage]), balances[name].onward)
        return Log(self.shop._replace(balances=balances), self.journeys)

    def stays(self, stage: Stage) -> list[Passage]:
        heats = (Heat(j, self.shop) for j in self.journeys if j[-1].stage is stage)
        return [passage for heat in heats if (passage := through_stay(heat))]

    def ways(self, origin: Stage) -> list[Passage]:
        heats = (Heat(j, self.shop) for j in self.journeys if j[1:] and j[-2].stage is origin)
        return [passage for heat in heats if (passage := along_way(heat))]


def is_event_log(path: Path, options: TableOptions) -> bool:
    # Options may name an event log's signals, which are no columns: so none is insisted on.
    lenient = TableOptions().over(options.model_dump() | {"keep": (), "drop": ()})
    table = read_table(path, lenient)
    return "signal" in table and "value" in table


def read_log(
    path: Path, options: TableOptions, named: Mapping[str, Stage], steel_t: float | None
) -> Log:
    events = read_events(path, options)
    stations = {}
    for name, told in stages_of(events.readings).items():
        if (stage := named.get(name, told)) is None:
            raise UserError(f"{path}: what kind of station is {name}? Give --station {name}=STAGE")
        stations[name] = StationSettings(stage=stage)
    if "arc_energy" in events.signals and "energy_kwh" not in events.signals:
        raise UserError(
            f"{path} has arc_energy in the plant's own unit, and a heat balance needs kWh: "
            "convert it, and name it energy_kwh"
        )
    if steel_t is None and "steel_t" not in events.signals:
        raise UserError(f"{path} has no steel_t: give the usual mass of a heat with --steel-t")
    site, shop, journeys = Site(stations), Shop(stations), Journeys()
    log = Log(MeltShop(site, LadleSettings(steel_t=steel_t), balances_of(site)))
    for scan in events.scans():
        log.journeys += journeys.follow(shop.apply(scan)[0], shop.stations, shop.now)
        journeys.give_up(shop.now, log.shop.settings.times.lost_min)
    # A log may end with heats still present, or never say that one has left.
    log.journeys += [j for j in journeys.by_heat.values() if j[-1].stay.ended is None]
    log.journeys.sort(key=lambda journey: journey[-1].stay.began)
    return log


def heat_ids(table: Table) -> list[str]:
    ids = table.texts("heat") if "heat" in table else [""] * len(table)
    return [heat or str(line) for heat, line in zip(ids, table.lines, strict=True)]


def table_stays(
    table: Table, stage: Stage, steel_t: float | None, signals: Sequence[str]
) -> list[Passage | str]:
    """For each row, its passage or why it has none. With no end temperature, `after_c` is NaN."""
    if not len(table):
        raise UserError(f"{table.path} holds no heats: give a table with a row for each")
    needed = ["hot_metal_kg", "scrap_kg"]
    if stage is not Stage.BOF:
        if steel_t is None and "steel_t" not in table:
            raise UserError(f"{table.path} has no steel_t: give a heat's usual mass with --steel-t")
        needed = ["start_temperature_c", "treatment_min"] + ["steel_t"] * ("steel_t" in table)
        needed += ["energy_kwh"] * (stage is Stage.LF)
    optional = (*signals, "tap_to_start_min", "end_temperature_c")
    columns = {n: table.numbers(n) for n in (*needed, *(n for n in optional if n in table))}
    times = table.times("time") if "time" in table else [math.nan] * len(table)
    passages: list[Passage | str] = []
    for row, heat in enumerate(heat_ids(table)):
        values = {n: float(c[row]) for n, c in columns.items() if math.isfinite(c[row])}
        if stage is not Stage.BOF and steel_t:
            values.setdefault("steel_t", steel_t)
        fault = _fault(values, needed)
        passages.append(fault or _row_passage(stage, heat, float(times[row]), values))
    return passages


def _fault(values: Mapping[str, float], needed: list[str]) -> str:
    for name in needed:
        low, high = PLAUSIBLE.get(name, (0, math.inf))
        if name not in values:
            return f"{name} is missing"
        if not low <= values[name] <= high:
            return f"{name} is not plausible"
    return ""


def _row_passage(stage: Stage, heat: str, time: float, values: Mapping[str, float]) -> Passage:
    amounts = known_amounts(INPUTS[stage], values)
    end_c = values.get("end_temperature_c", math.nan)
    end_c = end_c if LIQUID_C[0] <= end_c <= LIQUID_C[1] else math.nan
    if stage is Stage.BOF:
        return Passage(heat, time, "", amounts, balance.blow_terms(amounts), 0.0, end_c)
    minutes, steel_t = values["treatment_min"], values["steel_t"]
    filled_min = max(values.get("tap_to_start_min", balance.USUAL_FILLED_MIN), 0.0)
    terms = balance.treatment_terms(stage, amounts, minutes, steel_t, filled_min=filled_min)
    amounts |= {MINUTES: minutes, "steel_t": steel_t}
    return Passage(heat, time, "", amounts, terms, values["start_temperature_c"], end_c)
