"""How heats turned out: a record of each stay at a station, and the figures of many.

The shift's page and `backtest` both count with this module, which does no I/O. `figures(stays)` is
all that most callers need. Counts add up, so a long period can also be figured from stored sums:
`figures_from(add([count(monday), count(tuesday)]))`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from meltgate.api import Quality, Stage

END_TOLERANCE_K = {Stage.BOF: 10.0, Stage.LF: 5.0, Stage.RH: 5.0}
"""A heat ends on aim if its final probe is this close to it."""
CARBON_TOLERANCE_PCT = 0.02
ARRIVAL_TOLERANCE_K = 10.0
"""A heat further than this from its aim on arrival is cold or hot."""
FOLLOWED_WITHIN = {
    "energy_kwh": 400.0,
    "aluminium_kg": 30.0,
    "oxygen_nm3": 200.0,
    "coolant_kg": 600.0,
    "scrap_kg": 1000.0,
}
"""Advice was followed if the amount used is this close to it: roughly 5 K in 200 t of steel.

Its interval is no measure, since wide advice would then count as followed whatever was done.
"""
FOLLOWED_SHARE = 0.1
"""Likewise, as a share of the advice, for a lever in a plant's own unit."""
_ROUNDING = 1e-9
Counts = Mapping[str, float]
"""Sums over stays, by what is summed. They can be stored as JSON."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """What a tag showed, with its 90% interval."""

    value: float
    low: float | None = None
    high: float | None = None
    quality: Quality = Quality.GOOD
    model: str = ""


@dataclass(frozen=True, slots=True)
class ProbeRecord:
    """A measurement, and the forecast of it that stood just before."""

    time: float
    signal: str
    """Such as `probe_temperature_c` or `end_carbon_pct`."""
    value: float
    forecast: Forecast | None = None
    quality: Quality = Quality.GOOD
    """The measurement's own. Only a Good one scores a forecast."""


@dataclass(frozen=True, slots=True)
class AdviceRecord:
    """One lever at one moment of decision."""

    time: float
    lever: str
    """Its signal, such as `energy_kwh`."""
    advised: Forecast | None
    """The amount still to give, or None if the advice was Bad."""
    used: float | None
    """The amount given from then until the stay ended, if that is known."""

    @property
    def followed(self) -> bool | None:
        """None unless the advice was Good, and either amount is large enough to matter."""
        advised, used = self.advised, self.used
        if advised is None or advised.quality is not Quality.GOOD or used is None:
            return None
        tolerance = FOLLOWED_WITHIN.get(self.lever, FOLLOWED_SHARE * advised.value)
        if max(advised.value, used) <= tolerance:
            return None
        return abs(used - advised.value) <= tolerance


@dataclass(frozen=True, slots=True)
class StayRecord:
    """One stay of one heat at one station. None stands for what is not known."""

    station: str
    stage: Stage
    heat: str
    began: float
    ended: float | None = None
    grade: str | None = None
    steel_t: float | None = None
    arrival_c: float | None = None
    arrival_aim_c: float | None = None
    """At a caster: the liquidus plus the aim for the superheat."""
    end_c: float | None = None
    """The first final probe, before any reblow."""
    aim_c: float | None = None
    end_carbon_pct: float | None = None
    aim_carbon_pct: float | None = None
    reblows: int | None = None
    """How often the blow, or the treatment, was started again."""
    energy_kwh: float | None = None
    probes: tuple[ProbeRecord, ...] | None = None
    advice: tuple[AdviceRecord, ...] = ()


class Share(NamedTuple):
    """So many of so many that could be judged."""

    part: int
    whole: int


class Errors(NamedTuple):
    """Forecasts less measurements, in the measurement's unit."""

    probes: int
    mean_absolute: float
    bias: float
    in_interval: Share
    good: Share
    mean_absolute_when_good: float | None


class AdviceFigures(NamedTuple):
    good: Share
    """Of all the moments of decision."""
    followed: Share
    """Of the Good advice where the amount advised or used was large enough to matter."""
    mean_difference: float | None
    """Between that advice and the amount used, without sign, in the lever's unit."""


class Figures(NamedTuple):
    stays: int
    on_aim: Share
    ended_cold: Share
    ended_hot: Share
    carbon_on_aim: Share
    cold_arrivals: Share
    hot_arrivals: Share
    reblown: Share
    kwh_per_t: float | None
    probes_per_stay: float | None
    """Of temperature."""
    advice: dict[str, AdviceFigures]
    """By lever."""
    errors: dict[tuple[str, str], Errors]
    """By the probes' signal and the model."""


def figures(stays: Iterable[StayRecord]) -> Figures:
    """The figures of these stays, usually one station's."""
    return figures_from(count(stays))


def count(stays: Iterable[StayRecord]) -> Counts:
    sums: dict[str, float] = defaultdict(float)
    for stay in stays:
        for key, amount in _terms(stay):
            if amount:
                sums[key] += amount
    return dict(sums)


def add(parts: Iterable[Counts]) -> Counts:
    sums: dict[str, float] = defaultdict(float)
    for part in parts:
        for key, amount in part.items():
            sums[key] += amount
    return dict(sums)


def figures_from(counts: Counts) -> Figures:
    def share(part: str, whole: str) -> Share:
        return Share(round(counts.get(part, 0)), round(counts.get(whole, 0)))

    def mean(total: str, over: str) -> float | None:
        return counts.get(total, 0) / counts[over] if over in counts else None

    def subjects(name: str) -> list[str]:
        return sorted(key.partition(" ")[2] for key in counts if key.startswith(f"{name} "))

    def advice(lever: str) -> AdviceFigures:
        return AdviceFigures(
            share(f"advice_good {lever}", f"decisions {lever}"),
            share(f"followed {lever}", f"compared {lever}"),
            mean(f"difference {lever}", f"compared {lever}"),
        )

    def errors(of: str) -> Errors:
        probes = counts[f"scored {of}"]
        return Errors(
            round(probes),
            counts.get(f"absolute_error {of}", 0) / probes,
            counts.get(f"error {of}", 0) / probes,
            share(f"in_interval {of}", f"with_interval {of}"),
            share(f"good {of}", f"scored {of}"),
            mean(f"good_absolute_error {of}", f"good {of}"),
        )

    return Figures(
        stays=round(counts.get("stays", 0)),
        on_aim=share("end_on_aim", "end_judged"),
        ended_cold=share("end_below", "end_judged"),
        ended_hot=share("end_above", "end_judged"),
        carbon_on_aim=share("carbon_on_aim", "carbon_judged"),
        cold_arrivals=share("arrival_below", "arrival_judged"),
        hot_arrivals=share("arrival_above", "arrival_judged"),
        reblown=share("reblown", "blows_known"),
        kwh_per_t=mean("energy_kwh", "heated_t"),
        probes_per_stay=mean("probes", "probes_known"),
        advice={lever: advice(lever) for lever in subjects("decisions")},
        errors={of.partition(" ")[::2]: errors(of) for of in subjects("scored")},
    )


def verdicts(stay: StayRecord) -> dict[str, str]:
    """For `end`, `carbon` and `arrival`, where measured and aimed: `below`, `on_aim` or `above`."""
    found = {}
    for name, measured, aim, tolerance in (
        ("end", stay.end_c, stay.aim_c, END_TOLERANCE_K.get(stay.stage)),
        ("carbon", stay.end_carbon_pct, stay.aim_carbon_pct, CARBON_TOLERANCE_PCT),
        ("arrival", stay.arrival_c, stay.arrival_aim_c, ARRIVAL_TOLERANCE_K),
    ):
        if measured is not None and aim is not None and tolerance is not None:
            near = abs(measured - aim) <= tolerance + _ROUNDING
            found[name] = "on_aim" if near else "below" if measured < aim else "above"
    return found


def _terms(stay: StayRecord) -> Iterator[tuple[str, float]]:
    yield "stays", 1
    for name, verdict in verdicts(stay).items():
        yield f"{name}_judged", 1
        yield f"{name}_{verdict}", 1
    if stay.reblows is not None:
        yield "blows_known", 1
        yield "reblown", stay.reblows > 0
    if stay.energy_kwh is not None and stay.steel_t:
        yield "energy_kwh", stay.energy_kwh
        yield "heated_t", stay.steel_t
    if stay.probes is not None:
        yield "probes_known", 1
        for probe in stay.probes:
            yield "probes", probe.signal.endswith("temperature_c")
            yield from _probe_terms(probe)
    for advice in stay.advice:
        yield from _advice_terms(advice)


def _probe_terms(probe: ProbeRecord) -> Iterator[tuple[str, float]]:
    if (forecast := probe.forecast) is None or probe.quality is not Quality.GOOD:
        return
    of, error = f"{probe.signal} {forecast.model}", forecast.value - probe.value
    yield f"scored {of}", 1
    yield f"error {of}", error
    yield f"absolute_error {of}", abs(error)
    if (covered := _covers(forecast, probe.value)) is not None:
        yield f"with_interval {of}", 1
        yield f"in_interval {of}", covered
    if forecast.quality is Quality.GOOD:
        yield f"good {of}", 1
        yield f"good_absolute_error {of}", abs(error)


def _advice_terms(advice: AdviceRecord) -> Iterator[tuple[str, float]]:
    lever, advised = advice.lever, advice.advised
    yield f"decisions {lever}", 1
    yield f"advice_good {lever}", advised is not None and advised.quality is Quality.GOOD
    if advised is not None and advice.used is not None and advice.followed is not None:
        yield f"compared {lever}", 1
        yield f"followed {lever}", advice.followed
        yield f"difference {lever}", abs(advised.value - advice.used)


def _covers(forecast: Forecast, value: float) -> bool | None:
    low, high = forecast.low, forecast.high
    return None if low is None or high is None else low <= value <= high
