"""Made-up heats at LF1, whose temperature rises in step with the energy."""

import random

START = 1_800_000_000.0


class Furnace:
    def __init__(self, gain=0.01, by_order=False):
        self.gain, self.by_order = gain, by_order
        self.now, self.count = START, 0
        self.stuck_at = None
        self.meter_dead = False
        self._random = random.Random(1)

    def scans(self, heats):
        """Pairs of a time and the values that changed then."""
        if self.now == START:
            yield self._at({"heat": ""})
        for _ in range(heats):
            yield from map(self._at, self.heat())

    def heat(self):
        self.count += 1
        arrival, energy = self._random.uniform(1550, 1580), self._random.uniform(3000, 5000)
        first, last = ["probe_temperature_c"] * 2 if self.by_order else _NAMED
        return [
            {"heat": str(self.count), "planned_kwh": energy, "energy_kwh": self._meter(0)},
            {first: self._probe(arrival)},
            {"energy_kwh": self._meter(energy / 2)},
            {"probe_temperature_c": self._probe(arrival + self.gain * energy / 2)},
            {"energy_kwh": self._meter(energy)},
            {last: self._probe(arrival + self.gain * energy)},
            {"heat": ""},
        ]

    def _at(self, values):
        self.now += 300
        return self.now, values

    def _meter(self, energy):
        return None if self.meter_dead else energy

    def _probe(self, temperature):
        return self.stuck_at or round(temperature + self._random.gauss(0, 1.5), 2)


_NAMED = "start_temperature_c", "end_temperature_c"
