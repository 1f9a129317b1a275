"""One station's data block, kept as an S7-1500's program would keep it."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from meltgate.api import HEAT, PHASE, PROBES, SIGNALS, Feed, Kind, Phase, Reading, as_text
from meltgate_plugins.simulator.mock_server import heat_in_tag

T = ua.VariantType
DTL_MEMBERS = {
    "YEAR": T.UInt16,
    **dict.fromkeys(("MONTH", "DAY", "WEEKDAY", "HOUR", "MINUTE", "SECOND"), T.Byte),
    "NANOSECOND": T.UInt32,
}
HOLD_S = 3.0
"""How long the program leaves each announcement standing for a server that reads once a second."""
_STATES = {phase: 10 * number for number, phase in enumerate(Phase, 1)}
_ARC_BIT, _STROBE_BIT, _ALWAYS_SET = 2, 5, 0x8001
_METERED = ("energy_kwh", "arc_energy")
_METER_STEP, _METER_AT_FIRST = 1e-4, 2**31 - 20_000
_LANCE, _AIR_C = "probe_temperature_c", 25.0
_DIP = (-600, -70, -9, -0.4, 0, 0, 0, -0.7, -250)
"""How far a dip's trace is from the bath's temperature, second by second."""
_OTHER_CAR_S = 30.0
_KEPT_HEATS = 100

Write = Callable[[str, Any, Any, float], None]
"""Takes a tag's name, value and type (or its structure's name), and the time."""


class DataBlock:
    """Turns a station's readings into writes. It does one thing at a time, so some come late.

    The station is car 1 of a twin station. Between its heats, car 2 has the meter and the lance.
    """

    def __init__(self, station: str, feeds: Sequence[Feed], write: Write, now: float) -> None:
        self.station, self._write = station, write
        kinds = self._kinds = {feed.signal: feed.kind for feed in feeds}
        totals = [s for s, kind in kinds.items() if kind is Kind.TOTAL and s not in _METERED]
        timed = [s for s in totals if s.endswith(("_min", "_s", "_nm3", "_pa"))]
        self._totals = dict.fromkeys(timed, 0.0)
        self._codes = {s: code for code, s in enumerate((s for s in totals if s not in timed), 11)}
        self._meters = {signal: _METER_AT_FIRST for signal in _METERED if signal in kinds}
        numeric = (s for s in kinds if s.startswith("planned_") and s != "planned_route")
        numeric_too = (s for s in kinds if s in SIGNALS and SIGNALS[s].unit)
        self.plan = {s: 0.0 for s in (*numeric, *numeric_too) if kinds[s] is Kind.LEVEL}
        """The members of its structure `Plan`."""
        self._status, self._heat = _ALWAYS_SET, ""
        self._counts: dict[str, int] = defaultdict(lambda: 250)
        self._amounts: dict[str, dict[str, float]] = {}
        """By heat: the totals that have been shown. They count on until the heat leaves."""
        self._time = self._changed = now
        self._lay_out()

    def tags(self, node: Callable[[str], str]) -> dict[str, Any]:
        """The station's table of settings. `node` gives a tag's NodeId."""
        return {signal: self._tag(signal, node) for signal in self._kinds}

    def run(self, scan: Iterable[Reading], now: float) -> None:
        """`now` is as far as the server has got, and nothing can happen before it."""
        readings = [reading for reading in scan if reading.value is not None]
        if not readings:
            return
        time, self._time = max(r.time for r in readings), max(self._time, now)
        leaving = [r for r in readings if _is_leaving(r)]
        for reading in (r for r in readings if r.signal == HEAT and r not in leaving):
            if self._time + HOLD_S + _OTHER_CAR_S < time:
                self._serve_other_car()
            self._time = max(self._time, time, self._changed + HOLD_S)
            self._show(reading)
        self._time = max(self._time, time)
        rest = [r for r in readings if r.signal != HEAT and r not in leaving]
        in_turn = [r for r in rest if r.signal in PROBES or r.signal in self._codes]
        for reading in (r for r in rest if r not in in_turn):
            self._show(reading)
        if any(r.signal == HEAT or r.kind is Kind.EVENT for r in readings):
            self._time += HOLD_S
        for reading in sorted(in_turn, key=lambda reading: reading.signal in PROBES):
            self._announce(reading)
        if leaving:
            self._amounts.pop(self._heat, None)
            self._time = max(self._time, self._changed + HOLD_S)
            for reading in leaving:
                self._show(reading)
            self._time += HOLD_S

    def _tag(self, signal: str, node: Callable[[str], str]) -> Any:
        ours = {"only_while": {"node": node("Car"), "is": 1}}
        own, count = {"node": node(signal)}, node(f"{signal}_count")
        if signal == PHASE:
            return own | {"phases": {str(code): phase.value for phase, code in _STATES.items()}}
        if signal == "arc_on":
            return {"node": node("Status"), "bit": _ARC_BIT} | ours
        if signal == _LANCE:
            return own | {"kind": "trace"} | ours
        if signal in self._meters:
            return own | {"kind": "counter", "scale": _METER_STEP} | ours
        if signal in self._totals:
            return {"node": node("Totals"), "index": list(self._totals).index(signal)}
        if signal in self.plan:
            return {"node": node("Plan"), "field": signal}
        if signal in self._codes:
            strobe = {"node": node("Status"), "bit": _STROBE_BIT}
            batches = {"node": node("Weight"), "kind": "batches", "trigger": strobe}
            return batches | {"code": node("Material"), "codes": [self._codes[signal]]}
        if signal in PROBES:
            named = {part: node(f"{signal}_{part}") for part in ("heat", "sampled")}
            return own | {"trigger": count, "blank": [-1]} | named
        if self._kinds[signal] is Kind.EVENT:
            return own | {"kind": "event", "trigger": count, "blank": [-1e30]}
        return own

    def _lay_out(self) -> None:
        self._put("Car", 1, T.Byte)
        self._put("Status", self._status, T.UInt16)
        self._put("Material", 0, T.Int16)
        self._put("Weight", 0.0, T.Float)
        for signal, kind in self._kinds.items():
            first: float | str = "" if signal in (HEAT, "grade", "planned_route") else 0.0
            if signal == _LANCE:
                self._put(signal, _AIR_C, T.Float)
            elif signal in PROBES:
                self._result(Reading(self.station, signal, -1.0, 0.0))
            elif signal not in self._codes:
                first = Phase.IDLE.value if signal == PHASE else first
                self._show(Reading(self.station, signal, -1e30 if kind is Kind.EVENT else first, 0))

    def _show(self, reading: Reading) -> None:
        signal, value = reading.signal, reading.value or 0.0
        if signal == HEAT:
            self._heat = as_text(reading.value or "")
            self._put(signal, _characters(self._heat), T.Byte)
        elif signal == PHASE:
            self._put(signal, _STATES[Phase(str(value))], T.Int16)
        elif signal == "arc_on":
            self._set_bit(_ARC_BIT, bool(value))
        elif signal in self._meters:
            self._turn_meter(signal, self._growth(signal, round(float(value) / _METER_STEP)))
        elif signal in self._totals:
            self._totals[signal] = float(value)
            self._put("Totals", list(self._totals.values()), T.Float)
        elif signal in self.plan:
            self.plan[signal] = float(value)
            self._put("Plan", struct.pack(f"<{len(self.plan)}f", *self.plan.values()), "Plan")
        elif not isinstance(reading.value, str):
            self._put(signal, value, T.Float)
        elif signal == "grade":
            self._put(signal, ua.LocalizedText(reading.value), T.LocalizedText)
        elif signal == "planned_route":
            self._put(signal, reading.value.encode().ljust(32, b"\0"), T.ByteString)
        else:
            self._put(signal, reading.value, T.String)
        if self._kinds[signal] is Kind.EVENT:
            self._count(signal)

    def _announce(self, reading: Reading) -> None:
        signal, value = reading.signal, float(reading.value or 0)
        if signal == _LANCE:
            if reading.heat in (None, self._heat):
                self._dip(value)
        elif signal in PROBES:
            self._result(reading)
            self._time += HOLD_S
        elif weight := self._growth(signal, value):
            self._put("Material", self._codes[signal], T.Int16)
            self._put("Weight", weight, T.Float)
            for raised in (True, False):
                self._set_bit(_STROBE_BIT, raised)
                self._time += HOLD_S * 2 / 3

    def _result(self, reading: Reading) -> None:
        signal, moment = reading.signal, datetime.fromtimestamp(reading.time, UTC)
        self._put(signal, reading.value, T.Float)
        self._put(f"{signal}_heat", _characters(reading.heat or ""), T.Byte)
        date = moment.timetuple()[:3]
        clock = moment.hour, moment.minute, moment.second
        weekday = moment.isoweekday() % 7 + 1
        if signal.startswith("end_"):
            dtl = struct.pack("<H6BI", *date, weekday, *clock, moment.microsecond * 1000)
            self._put(f"{signal}_sampled", dtl, "DTL")
        elif signal.startswith("probe_") and reading.time:
            dt = f"{moment:%y%m%d%H%M%S}{moment.microsecond // 1000:03}{weekday}"
            self._put(f"{signal}_sampled", list(bytes.fromhex(dt)), T.Byte)
        elif signal.startswith("probe_"):
            self._put(f"{signal}_sampled", [0x90, 1, 1, 0, 0, 0, 0, 2], T.Byte)
        else:
            self._put(f"{signal}_sampled", moment, T.DateTime)  # An LDT.
        self._count(signal)

    def _dip(self, bath_c: float) -> None:
        for value in (*(bath_c + off for off in _DIP), _AIR_C):
            self._put(_LANCE, value, T.Float)
            self._time += 1

    def _serve_other_car(self) -> None:
        for car in (2, 1):
            self._time += HOLD_S
            self._put("Car", car, T.Byte)
            self._time += HOLD_S
            for signal in self._meters if car == 2 else ():
                self._turn_meter(signal, 31_416)
            if car == 2 and _LANCE in self._kinds:
                self._dip(1690.0)

    def _growth(self, signal: str, total: float) -> float:
        shown = self._amounts[self._heat] = self._amounts.pop(self._heat, {})
        if len(self._amounts) > _KEPT_HEATS:
            del self._amounts[next(iter(self._amounts))]
        growth = max(0.0, total - shown.get(signal, 0.0))
        shown[signal] = shown.get(signal, 0.0) + growth
        return growth

    def _turn_meter(self, signal: str, steps: float) -> None:
        self._meters[signal] = (self._meters[signal] + int(steps) + 2**31) % 2**32 - 2**31
        self._put(signal, self._meters[signal], T.Int32)

    def _count(self, signal: str) -> None:
        self._counts[signal] = (self._counts[signal] + 1) % 256
        self._put(f"{signal}_count", self._counts[signal], T.Byte)

    def _set_bit(self, bit: int, on: bool) -> None:
        self._status = self._status & ~(1 << bit) | on << bit
        self._put("Status", self._status, T.UInt16)

    def _put(self, name: str, value: Any, kind: Any) -> None:
        self._changed = self._time
        self._write(f"{self.station}.{name}", value, kind, self._time)


def _is_leaving(reading: Reading) -> bool:
    ends = reading.signal == PHASE and reading.value in (Phase.IDLE, Phase.ABORTED)
    return ends or (reading.signal == HEAT and not reading.value)


def _characters(heat: str) -> list[int]:
    """A heat id as an array of CHAR. A number is padded with zeros, and none is all zeros."""
    text = heat_in_tag(heat)
    return list((text.zfill(8) if not text or text.isdecimal() else text).encode().ljust(12))
