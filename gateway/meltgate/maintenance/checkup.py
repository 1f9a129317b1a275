"""Checking that bundles and sources fit together, before anything is served."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping

from meltgate.api import (
    HEAT,
    PROBES,
    SIGNALS,
    SKEW,
    Finding,
    Frame,
    Kind,
    Reading,
    Site,
    Source,
    as_text,
    heat_key,
)
from meltgate.bundles import Input
from meltgate.service.clock import PlantClock

_PLAUSIBLE = {"°C": (1100.0, 1850.0), "%": (0.0, 100.0), "t": (5.0, 500.0)}
"""What any melt shop's tags stay within, for signals that no model gives a range."""
_MOST_IN_A_HEAT = {"kWh": 40_000.0, "kg": 40_000.0, "Nm³": 40_000.0, "min": 600.0, "s": 3600.0}
"""Likewise for totals. One that holds more has been counting for many heats."""
_STRAGGLERS_S = 5.0
"""A probe waits for the rest of its tags, so it may follow the first scan."""
_IDLE_C = 300.0
_SENTINELS = {9999, 99999, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1}
"""What instruments and analogue inputs show for "no reading" or "out of range"."""
_Slips = dict[str, Callable[[float], float]]
_OF_TEMPERATURES: _Slips = {
    "offset = -273.15 (it looks like kelvins)": lambda value: value - 273.15,
    "scale = 0.5556, offset = -17.78 (it looks like °F)": lambda value: (value - 32) / 1.8,
    "scale = 0.1": lambda value: value / 10,
    "scale = 0.01": lambda value: value / 100,
}
_OF_TIMES: _Slips = {
    "scale = 60": lambda value: value * 60,
    "scale = 0.016667": lambda value: value / 60,
    "scale = 0.001": lambda value: value / 1000,
    "scale = 0.000016667": lambda value: value / 60_000,
}
_OF_AMOUNTS: _Slips = {
    "scale = 1000": lambda value: value * 1000,
    "scale = 0.001": lambda value: value / 1000,
    "scale = 0.1": lambda value: value / 10,
    "scale = 0.01": lambda value: value / 100,
    "scale = 100": lambda value: value * 100,
}
_SLIPS = {"°C": _OF_TEMPERATURES, "min": _OF_TIMES, "s": _OF_TIMES}


def wiring(site: Site, sources: Mapping[str, Source]) -> Iterator[Finding]:
    fed = {(feed.station, feed.signal) for source in sources.values() for feed in source.feeds}
    for fault in site.refused.values():
        yield Finding(fault, fatal=True)
    for name, station in site.stations.items():
        if (name, HEAT) not in fed:
            yield Finding(f"no source feeds {name} its `heat`, so its tags will stay Bad")
        elif (
            station.stage != "caster"
            and station.probes == "named"
            and (name, "end_temperature_c") not in fed
        ):
            yield Finding(
                f"{name} has no end_temperature_c, so no heat will be labelled: "
                'wire it, or set probes = "by_order"'
            )
    for (name, kind), bundle in site.bundles.items():
        if not (verdict := site.model_verdict(name, kind)).good:
            yield Finding(f"{name} {kind}: {verdict.reason}, so it is never Good")
        by_order = site.stations[name].probes == "by_order"
        inputs = [i.name for i in bundle.card.inputs if not (by_order and i.name in PROBES)]
        # Other kinds also list inputs that they work out for themselves.
        unfed = [i for i in inputs if (name, i) not in fed and (kind == "endpoint" or i in SIGNALS)]
        if unfed:
            yield Finding(f"{name} {kind}: no source feeds its inputs {', '.join(unfed)}")


async def sample(source: Source, clock: PlantClock) -> list[Reading | Frame]:
    """Each feed's present value, or a first frame."""
    found: dict[tuple[str, str], Reading | Frame] = {}
    wanted = {(feed.station, feed.signal) for feed in source.feeds}
    until = math.inf
    async with (
        asyncio.timeout(source.patience_s),
        contextlib.aclosing(source.scans(clock)) as scans,
    ):
        async for scan in scans:
            clock.source_time = max([clock.source_time, *(item.time for item in scan)])
            heard = {(i.station, getattr(i, "signal", "frame")): i for i in scan if i.station}
            heard = {feed: item for feed, item in heard.items() if feed[1] != SKEW}
            if heard and not found:
                until = time.monotonic() + _STRAGGLERS_S
            found |= heard
            if (found and wanted <= found.keys()) or time.monotonic() > until:
                break
    return list(found.values())


def unheard(source: Source, items: list[Reading | Frame]) -> Iterator[Finding]:
    """The feeds that gave no value to judge, such as a probe that waits for its trigger."""
    heard = {(item.station, getattr(item, "signal", "frame")) for item in items}
    for station, signal, _ in source.feeds:
        if (station, signal) not in heard:
            yield Finding(f"{station} {signal} gave no value, so its unit was not checked")


def left_running(items: list[Reading | Frame]) -> Iterator[Finding]:
    """Totals that hold an amount at an empty station, as a lifetime meter would."""
    readings = [item for item in items if isinstance(item, Reading) and item.verdict.good]
    ids = {r.station: as_text(r.value or "") for r in readings if r.signal == HEAT}
    for station, signal, value, _, kind, *_ in readings:
        if kind is Kind.TOTAL and value and station in ids and not heat_key(ids[station]):
            cure = 'unless the PLC zeroes it for each heat, set kind = "counter"'
            yield Finding(f"{station} {signal} is {value!r} with no heat there: {cure}")


def unit_of(reading: Reading, site: Site) -> str:
    if reading.signal in SIGNALS:
        return SIGNALS[reading.signal].unit
    return next((known.unit for known in _as_trained(reading, site)), "")


def doubt(reading: Reading, site: Site) -> str:
    """Why a value can't be what its signal should hold, and what would cure it."""
    value, trained = reading.value, next(_as_trained(reading, site), None)
    unit = unit_of(reading, site)
    if isinstance(value, str) and (trained or unit):
        return "it is text, where a number is needed"
    if not isinstance(value, float) or value == 0:
        return ""
    if trained and trained.low is not None and trained.high is not None:
        margin = (trained.high - trained.low) / 2
        low, high = (
            max(trained.low - margin, min(trained.low, trained.low / 10)),
            trained.high + margin,
        )
        usual = f"its model saw {trained.low:g} to {trained.high:g}"
    elif reading.kind is Kind.TOTAL and unit in _MOST_IN_A_HEAT:
        low, high = 0, _MOST_IN_A_HEAT[unit]
        usual = f"no heat takes over {high:g} {unit}"
    elif unit in _PLAUSIBLE:
        low, high = _PLAUSIBLE[unit]
        usual = f"{low:g} to {high:g} is plausible"
    else:
        return ""
    growing = reading.kind is Kind.TOTAL and 0 <= value <= high
    if low <= value <= high or growing or reading.kind is Kind.COUNTER:
        return ""
    if any(round(abs(value) * 10**shift, 3) in _SENTINELS for shift in range(3)):
        cure = (
            "list its raw value in blank" if reading.kind is Kind.EVENT else "check the instrument"
        )
        return f'that is how an instrument says "no reading": {cure}'
    if reading.signal in PROBES and unit == "°C" and value < _IDLE_C:
        return 'that is an idle thermocouple: if the tag is its live signal, set kind = "trace"'
    slips = _SLIPS.get(unit, _OF_AMOUNTS)
    cures = [name for name, fix in slips.items() if low <= fix(value) <= high][:1]
    if reading.kind is Kind.TOTAL and value > high:
        cures.insert(0, 'kind = "counter", if the tag is never zeroed')
    return f"{usual}: try {'; or '.join(cures)}" if cures else usual


def _as_trained(reading: Reading, site: Site) -> Iterator[Input]:
    for (station, _), bundle in site.bundles.items():
        for known in bundle.card.inputs if station == reading.station else ():
            if known.name == reading.signal and known.low is not None:
                yield known
