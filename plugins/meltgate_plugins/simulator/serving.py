"""What `meltgate simulate` does with a playback: serve it, and write the settings to follow it."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import tomli_w

from meltgate.api import Stage, UserError, station_name
from meltgate.bundles import load_bundle
from meltgate.tables import TableOptions, read_events, read_table
from meltgate_plugins.simulator.playback import Playback, of_events, of_table, play

_HEADER = "# Written by `meltgate simulate`, which replaces this file while this line is first.\n"
_FORM = {"sheet", "encoding", "separator", "header_line"}
_USUAL_NAMES = {Stage.BOF: "BOF1", Stage.LF: "LF1", Stage.RH: "RH1", Stage.CASTER: "Caster1"}


def of_file(path: Path, options: TableOptions, station: str | None, stage: str | None) -> Playback:
    """An event log is told from a heat table by its columns."""
    # Options may name a log's signals, which are no columns: as inherited, they need not be there.
    form = TableOptions.model_validate(options.model_dump(include=_FORM))
    whole = form.over(options.model_dump(include={"rename"}))
    if not {"signal", "value"} <= set(read_table(path, whole).names):
        if station is None and stage is None:
            raise UserError(f"{path} is a heat table: say whose with --stage bof, lf or rh")
        station = station or _USUAL_NAMES[Stage(str(stage))]
        name = _served_names([station])[station]
        return of_table(read_table(path, options), name, _stage_of(station, stage))
    if station is not None:
        raise UserError(f"{path} is an event log, which names its stations: leave out --station")
    log = read_events(path, options)
    names = _served_names(log.stations)
    log = replace(log, readings=[r._replace(station=names[r.station]) for r in log.readings])
    return of_events(log, {new: _stage_of(old, stage) for old, new in names.items()})


def _served_names(stations: Sequence[str]) -> dict[str, str]:
    """A file may call a station anything, but the gateway's settings may not."""
    names: dict[str, str] = {}
    for station in stations:
        name = station_name(station)
        if name in names.values():
            raise UserError(f"two stations would be served as {name}: rename {station!r}")
        if name != station:
            click.echo(f"The station {station!r} is served as {name}")
        names[station] = name
    return names


def _stage_of(station: str, given: str | None) -> Stage:
    stage = given or next((each for each in Stage if station.lower().startswith(each)), None)
    if stage is None:
        raise UserError(f"the name {station!r} does not tell its stage: give --stage")
    return Stage(stage)


def serve(
    playback: Playback,
    port: int,
    speed: float,
    settings: Path | None,
    models: Sequence[Path],
    manner: str,
) -> None:
    bundles = _by_station(playback, models)
    if settings and settings.exists() and not settings.read_bytes().startswith(_HEADER.encode()):
        raise UserError(f"{settings} holds other settings: remove it, or name another file")

    async def run() -> None:
        async with playback.server(port, history=manner == "plain", manner=manner) as server:
            if settings:
                tables = playback.settings(server)
                for station, folders in bundles.items():
                    tables["stations"][station]["models"] = folders
                settings.write_text(_HEADER + tomli_w.dumps(tables), encoding="utf-8")
            follow = f"meltgate run --config {settings}" if settings else "a subscriber"
            click.echo(f"Serving {server.url}; waiting for {follow}")
            await server.delivered()
            click.echo("Playing")
            await play(server, playback.scans, speed)
            await server.finish()
            await server.delivered()
            click.echo("Played to the end")

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())


def _by_station(playback: Playback, models: Sequence[Path]) -> dict[str, dict[str, str]]:
    """Each bundle serves every station of the stage that it was trained for."""
    found: dict[str, dict[str, str]] = {}
    for folder in models:
        card = load_bundle(folder).card
        names = [name for name, each in playback.stations.items() if each.stage == card.stage]
        if not names:
            raise UserError(f"{folder} is a model for a {card.stage} station, and none is played")
        for name in names:
            found.setdefault(name, {})[card.kind] = str(folder.resolve())
    return found
