"""Plugins from outside the product, which misbehave when a test tells them to."""

import asyncio
import itertools
import json
import time

from meltgate.api import (
    HEAT,
    Cause,
    Estimate,
    Feed,
    Output,
    Predictor,
    Probed,
    Reading,
    Section,
    SettingsPath,
    Shape,
    Source,
    bad,
    kind_of,
)


class ScriptSource(Source):
    """Follows a file that holds one scan a line. `fault` makes it misbehave for as long as set."""

    class Settings(Section):
        file: SettingsPath
        station: str = "LF1"

    silence_s = 1.0

    def __init__(self, settings, site):
        self._file, self._station = settings.file, settings.station
        self.feeds = [Feed(self._station, s, kind_of(s)) for s in (HEAT, "energy_kwh")]

    async def scans(self, clock):
        seen = 0
        while True:
            lines = self._file.read_text().split("\n")[:-1]
            changed = {}
            for line in lines[seen:]:
                changed |= json.loads(line)
            fault = json.loads(lines[-1]).get("fault") if lines else None
            if fault == "raise":
                raise ConnectionError("the cable is cut")
            if fault == "block":
                time.sleep(0.2)
                continue
            seen = len(lines)
            changed.pop("fault", None)
            if fault == "flood":
                changed |= {f"noise_{i}_kw": clock.now() for i in range(200)}
            else:
                await asyncio.sleep(0.01)
            yield [
                Reading(self._station, s, v, clock.now(), kind_of(s)) for s, v in changed.items()
            ]


class EchoPredictor(Predictor):
    """Serves the heat's energy and a count of all probes, until `<name>_on` names a fault."""

    class Settings(Section):
        name: str
        station: str = "LF1"
        uses: str | None = None

    def __init__(self, settings, site):
        self._settings, self._probes = settings, 0
        self._tag = f"{settings.station}.{settings.name}"
        self.outputs = [
            Output(self._tag, "Energy", "kWh", (0, 9000), follows=settings.station),
            Output(f"{self._tag}Probes", "Probes seen", shape=Shape.COUNT),
        ]

    def update(self, step):
        stay = step.stations[self._settings.station].stay
        fault = stay and stay.text(f"{self._settings.name}_on")
        if fault == "raise":
            raise ZeroDivisionError
        if fault == "flood":
            return itertools.repeat(Estimate(self._tag, stay.heat, step.now, 1.0))
        if fault == "silent":
            return []
        if fault == "hang":
            time.sleep(4)
        self._probes += sum(isinstance(event, Probed) for event in step.events)
        count = Estimate(f"{self._tag}Probes", "", step.now, self._probes)
        if self._settings.uses:
            return [count, step.upstream[self._settings.uses]._replace(tag=self._tag)]
        if stay is None:
            return [count, Estimate.none(self._tag, step.now, bad(Cause.NO_HEAT, "no heat"))]
        energy, verdict = stay.number("energy_kwh"), stay.verdict("energy_kwh")
        return [count, Estimate(self._tag, stay.heat, step.now, energy, energy, energy, verdict)]

    def save(self):
        return self._probes

    def restore(self, state):
        self._probes = state
