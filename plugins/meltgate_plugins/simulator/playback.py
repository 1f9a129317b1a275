"""The simulated shop, a heat table or an event log as the PLC scans of a mock Level-2 server."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from meltgate.api import (
    CLOCK,
    HEAT,
    PHASE,
    PROBES,
    Feed,
    Kind,
    Phase,
    Reading,
    Role,
    Scan,
    Stage,
    Station,
    StationSettings,
    UserError,
    tick,
)
from meltgate.engine import Shop
from meltgate.tables import EventLog, Table
from meltgate_plugins.simulator.mock_server import MockLevel2, scan_time
from meltgate_plugins.simulator.plant import START, Plant
from meltgate_plugins.simulator.s7_server import S7Level2

MANNERS: dict[str, type[MockLevel2]] = {"plain": MockLevel2, "s7-1500": S7Level2}
_TICK_S = 0.25
_HEAT_S = 2400.0
"""The spacing of the heats of a table that gives no times."""
_FINALS = [signal for signal, (role, _) in PROBES.items() if role is Role.FINAL]


@dataclass(frozen=True)
class Playback:
    """Scans that can be played once: by `play`, or one by one with the server's `write`."""

    stations: Mapping[str, StationSettings]
    feeds: list[Feed]
    start: float
    scans: Iterator[Scan]
    opening: Scan = ()

    def server(self, port: int = 0, history: bool = True, manner: str = "plain") -> MockLevel2:
        return MANNERS[manner](self.feeds, self.start, port, self.opening, history)

    def settings(self, server: MockLevel2) -> dict[str, Any]:
        """The tables of a settings file for a gateway that follows this playback."""
        stations = {
            name: station.model_dump(mode="json", exclude_defaults=True)
            for name, station in self.stations.items()
        }
        sources = {"level2": server.source_settings()}
        return {"clock": "source", "stations": stations, "sources": sources}


async def play(server: MockLevel2, scans: Iterable[Scan], speed: float = math.inf) -> None:
    """Write scans at `speed` times real time, but only as fast as a subscriber takes them."""
    due = time.monotonic()
    for scan in scans:
        await server.delivered(server.room)
        target = scan_time(scan) or server.now
        # Time spent waiting for the subscriber is not made up for.
        due = max(due, time.monotonic() - _TICK_S) + max(0, target - server.now) / speed
        while (early_s := due - time.monotonic()) > 2 * _TICK_S:
            await server.write([tick(target - early_s * speed)])
            await asyncio.sleep(_TICK_S)
            await server.delivered(server.room)
        await asyncio.sleep(max(0, early_s))
        await server.write(scan)
    await server.delivered()


def of_plant(plant: Plant) -> Playback:
    opening = plant.scan()
    return Playback(plant.stations, plant.feeds, plant.now, plant.scans(), opening)


def of_table(table: Table, station: str, stage: Stage) -> Playback:
    """Three scans a heat: its id and inputs with the work finished, its final probes, then idle."""
    columns = {
        name: _cells(table, name)
        for name in table.names
        if name not in (HEAT, PHASE, CLOCK, "time")
    }
    heats = table.texts(HEAT) if HEAT in table else [""] * len(table)
    times = table.times("time").tolist() if "time" in table else [math.nan] * len(table)
    start = next((each for each in times if not math.isnan(each)), START) - 3

    def scans() -> Iterator[Scan]:
        at = start
        for row, given in enumerate(times):
            at = at + _HEAT_S if math.isnan(given) and row else max(at + 3, given)
            heat = heats[row] or f"line {table.lines[row]}"
            cells = [
                Reading(station, name, values[row], at + (name in _FINALS), Kind.EVENT)
                for name, values in columns.items()
                if values[row] is not None
            ]
            yield [*state(heat, Phase.FINISHED, at), *(r for r in cells if r.time == at)]
            yield [tick(at + 1), *(r for r in cells if r.time > at)]
            yield state("", Phase.IDLE, at + 2)

    def state(heat: str, phase: Phase, at: float) -> list[Reading]:
        return [Reading(station, HEAT, heat, at), Reading(station, PHASE, phase.value, at)]

    feeds = [Feed(station, name, Kind.LEVEL) for name in (HEAT, PHASE)]
    feeds += [Feed(station, name, Kind.EVENT) for name in columns]
    return Playback({station: StationSettings(stage=stage)}, feeds, start, scans())


def _cells(table: Table, name: str) -> list[float | str | None]:
    if table.is_numeric(name):
        return [None if math.isnan(each) else each for each in table.numbers(name).tolist()]
    return [text or None for text in table.texts(name)]


def of_events(log: EventLog, stages: Mapping[str, Stage]) -> Playback:
    """A scan a row, and before it one for any change of heat. `stages` is by station."""
    if not log.readings:
        raise UserError(f"{log.path} holds no events")
    stations = {name: StationSettings(stage=stages[name], scan_s=0) for name in log.stations}
    feeds = [Feed(name, HEAT, Kind.LEVEL) for name in stations]
    feeds += dict.fromkeys(
        Feed(r.station, r.signal, r.kind) for r in log.readings if r.signal != HEAT
    )
    scans = _kept_apart(_as_a_plc_shows(log, stations, feeds))
    return Playback(stations, feeds, log.readings[0].time - 1, scans)


def _as_a_plc_shows(
    log: EventLog, stations: Mapping[str, StationSettings], feeds: list[Feed]
) -> Iterator[list[Reading]]:
    """A PLC has one phase and one set of totals a station, and loads a heat's own with its id."""
    shop = Shop(stations)
    for scan in log.scans():
        for reading in scan:
            shop.apply([reading])
            station, unnamed = shop.stations[reading.station], reading._replace(heat=None)
            if reading.signal == HEAT:
                yield [unnamed, *_loaded(station, feeds, reading.time)]
            elif station.stay and reading.heat == station.present:
                yield [unnamed]
            elif reading.signal in PROBES:
                yield [reading]


def _loaded(station: Station, feeds: list[Feed], time: float) -> Iterator[Reading]:
    stay = station.stay
    for name, signal, kind in feeds:
        if name == station.name and kind is Kind.TOTAL:
            yield Reading(name, signal, (stay and stay.number(signal)) or 0.0, time, kind)
        elif name == station.name and signal == PHASE and stay:
            yield Reading(name, signal, stay.phase.value, time, kind)


def _kept_apart(scans: Iterable[list[Reading]]) -> Iterator[Scan]:
    """Only timestamps order a server's tags, so scans of the same second get a microsecond each."""
    last_us = 0
    for scan in scans:
        last_us = max(last_us + 1, round(scan[0].time * 1e6))
        yield [reading._replace(time=last_us / 1e6) for reading in scan]
