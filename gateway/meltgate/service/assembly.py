"""Building the plugins that the settings name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from meltgate.api import Output, Predictor, Recorder, Site, Source, UserError
from meltgate.settings import Settings, validated
from meltgate.system.discovery import installed

BATH = "bath"
BATH_TABLES = ("endpoint", "flame", "tracker", "ladle")
"""The shipped predictor runs first, and these tables under `[predictors]` are its settings."""


def build_sources(settings: Settings, site: Site) -> dict[str, Source]:
    sources: dict[str, Source] = {
        name: _build("sources", name, table, settings, site)
        for name, table in _enabled(settings.sources).items()
    }
    fed: dict[tuple[str, str], str] = {}
    for name, source in sources.items():
        frames = [(source.watches, "frames")] if source.watches else []
        for station, signal in (*(feed[:2] for feed in source.feeds), *frames):
            if station not in settings.stations:
                raise UserError(f"sources.{name} feeds {station}: add a [stations.{station}] table")
            if signal != signal.lower():
                raise UserError(f"sources.{name}: write the signal {signal} in lower case")
            other = fed.setdefault((station, signal), name)
            if other != name:
                raise UserError(f"sources.{other} and sources.{name} both feed {station} {signal}")
    return sources


def build_recorders(settings: Settings, site: Site) -> dict[str, Recorder]:
    tables = _enabled(settings.recorders)
    return {
        name: _build("recorders", name, table, settings, site) for name, table in tables.items()
    }


def build_predictors(settings: Settings, site: Site) -> dict[str, Predictor]:
    predictors: dict[str, Predictor] = {}
    upstream: dict[str, Output] = {}
    for name, table in _enabled(_predictor_tables(settings)).items():
        seen = replace(site, upstream=dict(upstream))
        predictors[name] = _build("predictors", name, table, settings, seen)
        upstream |= {output.tag: output for output in predictors[name].outputs}
    if unknown := sorted(settings.max_width.keys() - upstream.keys()):
        raise UserError(f"max_width: no tag is called {unknown[0]}; `meltgate tags` lists them")
    return predictors


def _predictor_tables(settings: Settings) -> dict[str, dict[str, Any]]:
    tables = dict(settings.predictors)
    own = {n: tables.pop(n) for n in BATH_TABLES if n in tables and "plugin" not in tables[n]}
    for name in own.keys() & tables.get(BATH, {}).keys():
        raise UserError(f"[predictors.{name}] and [predictors.{BATH}.{name}] are one: merge them")
    unused = len(own) == len(BATH_TABLES) and not _enabled(own)
    return {BATH: own | {"enabled": not unused} | tables.pop(BATH, {})} | tables


def _enabled(tables: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {
        name: table
        for name, table in tables.items()
        if table.get("enabled") not in (False, "false")
    }


def _build(group: str, name: str, table: dict[str, Any], settings: Settings, site: Site) -> Any:
    plugin = installed(group, table.get("plugin", name))
    own = {key: value for key, value in table.items() if key not in ("plugin", "enabled")}
    if (group, name) == ("predictors", BATH):
        for part in (part for part in BATH_TABLES if part in own):
            section = plugin.Settings.model_fields[part].annotation
            validated(section, own[part], f"[{group}.{part}]", settings.folder)
    return plugin(validated(plugin.Settings, own, f"[{group}.{name}]", settings.folder), site)
