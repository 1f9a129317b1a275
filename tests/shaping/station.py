"""Tags that are written by hand, shaped, and followed by the engine."""

import json
import math

from meltgate.api import Cause, Reading, StationSettings, bad, tick
from meltgate.engine import Shop
from meltgate.shaping import Pace, Sample, Shaper, Tag

FAILED = Sample(None, status=bad(Cause.BAD_INPUT, "has failed"))


class Wired:
    """`tags` is by station. Before each step, all but what is saved is thrown away."""

    def __init__(self, tags, skew_s=0.1, **first):
        self._tags = {
            name: {signal: Tag.model_validate(tag) for signal, tag in signals.items()}
            for name, signals in tags.items()
        }
        self._stations = {name: StationSettings(stage="lf") for name in tags}
        self.shop, self.shaper = Shop(self._stations), Shaper(self._tags, self._stations)
        self.now, self.skew_s, self.held, self.readings = 1000.0, skew_s, {}, []
        self._hold(first)
        self._apply(self.shaper.start(self.held, self.now, self._pace))

    def write(self, after_s=5.0, **values):
        self.wait(after_s)
        self._apply(self.shaper.take(self._hold(values), self._pace))

    def wait(self, seconds=5.0):
        self.now += seconds
        saved = json.loads(json.dumps(self.shaper.save()))
        self.shaper = Shaper(self._tags, self._stations)
        self.shaper.restore(saved)
        self._apply([*self.shaper.wait(self._pace._replace(elapsed_s=self.now - 1e-6))])
        self._apply([tick(self.now)])

    def lose(self, seconds, **meanwhile):
        lost = bad(Cause.STALE_INPUT, "lost")
        self._apply([Reading(*f[:2], None, self.now, f.kind, lost) for f in self.shaper.feeds])
        self.now += seconds
        self._hold(meanwhile)
        self._apply(self.shaper.start(self.held, self.now, self._pace))

    def stay(self, station="LF1"):
        self.wait()
        return self.shop.stations[station].stay

    def amount(self, signal, station="LF1"):
        """The total if it is Good, and else None."""
        stay = self.stay(station)
        return stay.number(signal) if stay.verdict(signal).good else None

    def probes(self, station="LF1"):
        return [p.value for p in self.stay(station).probes if p.value and p.verdict.good]

    @property
    def _pace(self):
        return Pace(self.now, self.skew_s)

    def _hold(self, values):
        news = {
            node: (raw if isinstance(raw, Sample) else Sample(raw))._replace(
                time=self.now, stamp=self.now
            )
            for node, raw in values.items()
        }
        self.held |= news
        return news

    def _apply(self, readings):
        self.readings += readings
        self.shop.apply(readings)


def furnace(signal, tag, skew_s=0.1, **first):
    """Heat 1 has come to LF1 in plain sight."""
    wired = Wired({"LF1": {"heat": "id", signal: tag}}, skew_s, id="", **first)
    wired.write(id="1")
    return wired


def read_each_second(wired, writes, offsets):
    """`writes` are the PLC's scans by time. Each tag is read at its own offset in the second."""
    began, seen = math.ceil(wired.now) + 5, {}
    for time, values in writes:
        for node, value in values.items():
            seen[math.floor(time - offsets[node]) + 1 + offsets[node], node] = value
    for (time, node), value in sorted(seen.items()):
        if wired.held[node].raw != value:
            wired.write(began + time - wired.now, **{node: value})
