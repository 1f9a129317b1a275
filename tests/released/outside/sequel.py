"""A source that plays what the shop did after the kill, as far as a test lets it."""

import asyncio
import json

from meltgate.api import Kind, Reading, Section, SettingsPath, Source


class SequelSettings(Section):
    scans: SettingsPath
    """The first scan holds every tag as it stood."""
    go: SettingsPath
    """The rest wait until this file exists."""


class SequelSource(Source):
    Settings = SequelSettings
    feeds = ()
    silence_s = patience_s = 600

    def __init__(self, settings, site):
        self._settings = settings

    async def scans(self, clock):
        first, *rest = (
            [Reading(*fields, Kind(kind), heat=heat) for *fields, kind, heat in scan]
            for scan in json.loads(self._settings.scans.read_text())
        )
        yield first
        while not self._settings.go.exists():
            await asyncio.sleep(0.01)
        for scan in rest:
            yield scan
        await asyncio.Event().wait()
