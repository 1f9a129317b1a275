"""Plugins that show whatever a test tells them to, and freeze the gateway on request."""

import asyncio
import json
import os
import signal
import time

import numpy as np

from meltgate import api
from meltgate.api import Cause, Estimate, Output, Shape

NM = np.linspace(400, 900, 1800)
GLOW = 20 * (NM - 400) + 9000 * np.exp(-(((NM - 589) / 2) ** 2))


def _kind(signal):
    if signal[0].isupper():
        return api.Kind.LEVEL
    return api.Kind.EVENT if signal == "tundish_temperature_c" else api.kind_of(signal)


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
                    api.Reading(cue["station"], name, value, cue["time"], _kind(name))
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
            Output("LF1.Incoming.Temperature", "The next ladle", "°C"),
            Output("Ladle1.HeatId", "Its heat", shape=Shape.TEXT),
            Output("Ladle1.Temperature", "Now", "°C"),
            Output("Ladle1.CasterTemperature", "At the caster", "°C"),
            Output('Yard.Odd"Name\\', "A tag of no station", shape=Shape.COUNT),
        ]
        self._heat = ""

    def update(self, step):
        station = step.stations["LF1"]
        told = {signal: reading.value for signal, reading in station.tags.items()}
        if told.get("hang_on") == os.getpid():  # Not again, when a restart restores the tag.
            time.sleep(600)
        self._heat = heat = station.present or self._heat
        verdict = station.tags["bath_c"].verdict if "bath_c" in told else api.GOOD
        if told.get("doubt_on"):
            verdict = api.worst(verdict, api.uncertain(Cause.SIMULATED_MODEL, told["doubt_on"]))
        yield Estimate("Ladle1.HeatId", heat, step.now, heat, verdict=station.verdict)
        yield Estimate("LF1.Incoming.Temperature", "next-9", step.now, 1571.0, 1561.0, 1581.0)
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


_WATERFALL = {"Start": "At the last probe", "Arc": "Arc heating", "Walls": "Lost to the walls"}
_LADLE_AMOUNTS = {"EnergyToTarget": "kWh", "CoolantToTarget": "kg"}
_STEERED = dict.fromkeys(("Temperature", "EndTemperature", "TargetTemperature"), "°C")
_STEERED |= {"EndTemperatureNoAction": "°C", "MinutesToDeparture": "min"}
_UNITS = {
    "BOF1": _STEERED
    | {"Carbon": "%", "EndCarbon": "%", "CoolantToTarget": "kg", "ScrapToTarget": "kg"}
    | {"OxygenToCarbon": "Nm³", "OxygenToTemperature": "Nm³", "Action": ""},
    "LF1": _STEERED
    | _LADLE_AMOUNTS
    | {"ArcMinutesToTarget": "min"}
    | {f"{when}.{t}": unit for when in ("IfEarly", "IfLate") for t, unit in _LADLE_AMOUNTS.items()}
    | {f"Balance.{term}": "°C" if term == "Start" else "K" for term in _WATERFALL},
    "Caster1": {"Temperature": "°C", "TundishTemperature": "°C", "Superheat": "K"},
}
_SCORED_BY = {
    "Temperature": "probe_temperature_c",
    "EndTemperature": "end_temperature_c",
    "EndCarbon": "end_carbon_pct",
    "TundishTemperature": "tundish_temperature_c",
}
_HALF_WIDTHS = {"°C": 5, "K": 4, "%": 0.02, "kWh": 300, "kg": 100, "Nm³": 150, "min": 1}


class Dictated(api.Predictor):
    """A whole line. Each tag shows the reading of its name; a text says why it is not Good.

    `"DRIFT 1600 why"` is Uncertain, and `"STALE_INPUT - why"` is Bad.
    """

    def __init__(self, settings, site):
        self.outputs = [
            Output(
                f"{station}.{part}",
                _WATERFALL.get(part.removeprefix("Balance."), f"About {part}"),
                unit,
                None if "." in part else (-200, 1e5 if unit in ("kg", "kWh", "Nm³") else 1900),
                Shape.NUMBER if "." in part else Shape.ESTIMATE if unit else Shape.TEXT,
                lifetime_s=60,
                follows=station,
                scored_by=_SCORED_BY.get(part),
            )
            for station, units in _UNITS.items()
            for part, unit in units.items()
        ]

    def update(self, step):
        for output in self.outputs:
            station = step.stations[output.follows]
            told = station.tags.get(output.tag.partition(".")[2])
            value, verdict = told.value if told else "WRONG_PHASE - not now", api.GOOD
            if isinstance(value, str) and " " in value:
                cause, figure, reason = value.split(" ", 2)
                value = None if figure == "-" else float(figure)
                verdict = (api.bad if value is None else api.uncertain)(Cause[cause], reason)
            low = high = None
            if output.shape is Shape.ESTIMATE and value is not None:
                half = _HALF_WIDTHS[output.unit]
                low, high = max(0, value - half), value + half
            yield Estimate(output.tag, station.present, step.now, value, low, high, verdict, "m-1")
