"""One station of the engine's shop, fed by hand."""

import json

from meltgate.api import Cause, Kind, Reading, StationSettings, bad, kind_of
from meltgate.engine import Shop

STALE = bad(Cause.STALE_INPUT, "lost")


class Furnace:
    def __init__(self, started=True, **settings):
        self.settings = {"LF1": StationSettings(**{"stage": "lf"} | settings)}
        self.shop = Shop(self.settings)
        if started:
            self.scan(0, heat="", energy_kwh=0, probe_temperature_c=None)

    def scan(self, time, **values):
        readings = [Reading("LF1", s, v, 1000.0 + time, self.kind(s)) for s, v in values.items()]
        return self.shop.apply(readings)[0]

    def result(self, time, heat, signal, value):
        self.shop.apply([Reading("LF1", signal, value, 1000.0 + time, Kind.EVENT, heat=heat)])

    def lose(self, time):
        tags = self.station.tags.values()
        self.shop.apply([tag._replace(time=1000.0 + time, verdict=STALE) for tag in tags])

    def restart(self):
        saved = json.dumps(self.shop.save())
        self.shop = Shop(self.settings)
        self.shop.restore(json.loads(saved))

    def kind(self, signal):
        return {"meter_kwh": Kind.COUNTER, "bin_kg": Kind.BATCHES}.get(signal, kind_of(signal))

    def of(self, heat):
        return [s for s in (*self.station.gone, *self.station.stays.values()) if s.heat == heat][-1]

    def probes(self, heat):
        return [probe.value for probe in self.of(heat).probes if probe.value is not None]

    @property
    def station(self):
        return self.shop.stations["LF1"]
