"""Plugins that show whatever a test tells them to, and freeze the gateway on request."""

import asyncio
import json
import signal
import time

import numpy as np

from meltgate import api
from meltgate.api import Cause, Estimate, Output, Shape

NM = np.linspace(400, 900, 1800)
GLOW = 20 * (NM - 400) + 9000 * np.exp(-(((NM - 589) / 2) ** 2))


class Cues(api.Source):
    class Settings(api.Section):
        file: api.SettingsPath

    feeds = tuple(api.Feed("LF1", signal, api.Kind.LEVEL) for signal in ("heat", "bath_c"))

    def __init__(self, settings, site):
        self._file, self._seen, self._on = settings.file, 0, {}
        # Python runs a signal's handler on the main thread, so this stops only the event loop.
        signal.signal(signal.SIGUSR2, lambda *_: self._wait_for_thaw())

    async def scans(self, clock):
        while True:
            for line in self._file.read_text().split("\n")[self._seen : -1]:
                self._seen += 1
                cue = json.loads(line)
                self._on |= cue["values"]
                yield [api.tick(cue["time"])] + [
                    api.Reading(cue["station"], name, value, cue["time"], api.kind_of(name))
                    for name, value in cue["values"].items()
                ]
            if self._on.get("cut_on"):
                raise ConnectionError("the cable is cut")
            frame = api.Frame("LF1", clock.now(), NM, GLOW.astype(np.float32))
            yield [frame] if self._on.get("flame_on") else []
            await asyncio.sleep(0.02)

    def _wait_for_thaw(self):
        while not self._file.with_name("thaw").exists():
            time.sleep(0.02)


class Prompted(api.Predictor):
    def __init__(self, settings, site):
        self.outputs = [
            Output("LF1.Temperature", "Now", "°C", follows="LF1", scored_by="probe_temperature_c"),
            Output("LF1.TargetTemperature", "The target", "°C", follows="LF1"),
            Output("LF1.EnergyToTarget", "Energy to give", "kWh", follows="LF1"),
            Output("Ladle1.HeatId", "Its heat", shape=Shape.TEXT),
            Output("Ladle1.Temperature", "Now", "°C"),
            Output("Ladle1.CasterTemperature", "At the caster", "°C"),
            Output('Yard.Odd"Name\\', "A tag of no station", shape=Shape.COUNT),
        ]
        self._heat = ""

    def update(self, step):
        station = step.stations["LF1"]
        told = {signal: reading.value for signal, reading in station.tags.items()}
        if told.get("hang_on"):
            time.sleep(600)
        self._heat = heat = station.present or self._heat
        verdict = station.tags["bath_c"].verdict if "bath_c" in told else api.GOOD
        if told.get("doubt_on"):
            verdict = api.worst(verdict, api.uncertain(Cause.SIMULATED_MODEL, told["doubt_on"]))
        yield Estimate("Ladle1.HeatId", heat, step.now, heat)
        yield Estimate('Yard.Odd"Name\\', "", step.now, 3)
        bath_c = told.get("bath_c")
        for tag, value in {
            "LF1.Temperature": bath_c,
            "LF1.TargetTemperature": 1610.0,
            "LF1.EnergyToTarget": 0.0,
            "Ladle1.Temperature": bath_c,
            "Ladle1.CasterTemperature": None,
        }.items():
            if value is None:
                yield Estimate.none(tag, step.now, api.bad(Cause.MISSING_INPUT, "not known"), heat)
            else:
                yield Estimate(tag, heat, step.now, value, value - 5, value + 5, verdict)
