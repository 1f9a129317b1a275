"""One station's tags, kept and sent as its PLC would."""

from collections.abc import Iterator, Mapping

from meltgate.api import HEAT, PHASE, SIGNALS, Feed, Kind, Phase, Reading, Stage, kind_of
from meltgate_plugins.simulator.timeline import Timeline

_UNWIRED = {
    Stage.LF: ("arc_energy", "start_carbon_pct", "probe_carbon_pct"),
    Stage.RH: ("start_carbon_pct", "probe_carbon_pct"),
}
_TEXTS = {HEAT: "", PHASE: Phase.IDLE.value, "grade": "", "planned_route": ""}
_DECIMALS = {"pct": 4, "min": 2, "nm3": 1, "t": 1, "s": 1, "c": 1}


class Panel:
    def __init__(self, station: str, stage: Stage, timeline: Timeline) -> None:
        self.station, self.stage, self._timeline = station, stage, timeline
        wired = [
            signal
            for signal, documented in SIGNALS.items()
            if stage in documented.stages.split() and signal not in _UNWIRED.get(stage, ())
        ]
        self._totals = [signal for signal in wired if kind_of(signal) is Kind.TOTAL]
        wired += [f"planned_{total}" for total in self._totals]
        wired += {Stage.BOF: ["planned_steel_t"], Stage.RH: ["planned_vacuum_pa"]}.get(stage, [])
        self._kinds = {signal: kind_of(signal) for signal in wired}
        self._decimals = {signal: _DECIMALS.get(signal.split("_")[-1], 0) for signal in wired}
        self._values: dict[str, float | str] = {}
        self._written: dict[str, float] = {}
        self._sent: dict[str, float | str] = {}
        self._unsent: dict[str, None] = {}
        self._rates: Mapping[str, float] = {}
        self._metered = timeline.now
        self._results: list[Reading] = []
        held = [signal for signal, kind in self._kinds.items() if kind is not Kind.EVENT]
        self.write(**{signal: _TEXTS.get(signal, 0.0) for signal in held})

    @property
    def feeds(self) -> list[Feed]:
        return [Feed(self.station, signal, kind) for signal, kind in self._kinds.items()]

    @property
    def heat(self) -> str:
        return str(self._values[HEAT])

    def total(self, signal: str) -> float:
        self._meter()
        return float(self._values[signal])

    def write(self, **values: float | str) -> None:
        for signal, value in values.items():
            self._values[signal], self._written[signal] = value, self._timeline.now
            self._unsent[signal] = None

    def plan(self, **totals: float) -> None:
        self.write(**{f"planned_{signal}": amount for signal, amount in totals.items()})

    def enter(self, phase: Phase) -> None:
        self.write(phase=phase.value)

    def admit(self, heat: str) -> None:
        self.write(heat=heat, **dict.fromkeys(self._totals, 0.0))

    def add(self, **amounts: float) -> None:
        self.write(**{signal: self.total(signal) + more for signal, more in amounts.items()})

    def run(self, **rates_per_s: float) -> None:
        """From now on these totals grow, and no others."""
        self._meter()
        self._rates = rates_per_s

    def report(self, signal: str, value: float, heat: str, sampled: float) -> None:
        """A laboratory's result, which names its heat and its sampling time."""
        result = round(value, self._decimals[signal])
        self._results.append(Reading(self.station, signal, result, sampled, Kind.EVENT, heat=heat))

    def changes(self, epoch: float, first: bool) -> Iterator[Reading]:
        """What a scan sends. The first tells when each tag was written, as a subscription does."""
        self._meter()
        for signal in self._unsent:
            value, kind = self._values[signal], self._kinds[signal]
            if not isinstance(value, str):
                value = round(float(value), self._decimals[signal])
            if kind is Kind.EVENT or self._sent.get(signal) != value:
                self._sent[signal] = value
                time = self._written[signal] if first else self._timeline.now
                yield Reading(self.station, signal, value, epoch + time, kind)
        self._unsent.clear()
        if self._results:
            if not first:
                yield from (result._replace(time=epoch + result.time) for result in self._results)
            self._results.clear()

    def _meter(self) -> None:
        now = self._timeline.now
        seconds, self._metered = now - self._metered, now
        if seconds:
            for signal, rate in self._rates.items():
                self._values[signal] = float(self._values[signal]) + rate * seconds
                self._written[signal], self._unsent[signal] = now, None
