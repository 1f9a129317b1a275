"""A shop and some heats to try a plugin on. The numbers are plausible, but obey no physics."""

from collections.abc import Callable, Iterator, Mapping

from meltgate.api import (
    HEAT,
    PHASE,
    Phase,
    Reading,
    Site,
    Stage,
    StationSettings,
    kind_of,
    tick,
)

SHOP = Site(
    {
        "BOF1": StationSettings(stage=Stage.BOF),
        "LF1": StationSettings(stage=Stage.LF),
        "RH1": StationSettings(stage=Stage.RH),
        "Caster1": StationSettings(stage=Stage.CASTER),
    }
)
"""One station of each stage, with no models."""

Values = Mapping[str, float | str]
Extra = Callable[[str, float], Values]
_START, _SCAN_S, _SCANS_PER_STAY, _SCANS_BETWEEN_STAYS = 1_800_000_000.0, 60.0, 20, 5
_WORK = {Stage.BOF: Phase.BLOWING, Stage.CASTER: Phase.CASTING}
_STEEL_C = {Stage.BOF: 1660.0, Stage.LF: 1595.0, Stage.RH: 1580.0, Stage.CASTER: 1555.0}
_TOTALS = {
    Stage.BOF: {"oxygen_nm3": 10_000.0, "blow_s": 960.0, "lime_kg": 8000.0},
    Stage.LF: {"energy_kwh": 5000.0, "treatment_min": 16.0, "alloy_kg": 400.0},
    Stage.RH: {"treatment_min": 16.0, "aluminium_kg": 60.0},
    Stage.CASTER: {},
}


def made_up_scans(site: Site, heats: int = 3, extra: Extra | None = None) -> list[list[Reading]]:
    """Heats that follow each other through the site's stations, in the order of the settings.

    `extra(station, share)` adds signals of your own, as `share` of the work goes from 0 to 1.
    """
    pitch = _SCANS_PER_STAY + _SCANS_BETWEEN_STAYS
    count = 1 + pitch * (heats + len(site.stations) - 1)
    scans = [[tick(_START + index * _SCAN_S)] for index in range(count)]

    def write(index: int, station: str, values: Values) -> None:
        time = scans[index][0].time
        scans[index] += (Reading(station, s, v, time, kind_of(s)) for s, v in values.items())

    for place, (name, station) in enumerate(site.stations.items()):
        write(0, name, {HEAT: "", PHASE: Phase.IDLE.value})
        for heat in range(heats):
            for index, (share, values) in enumerate(_stay(station.stage, heat)):
                own = extra(name, share) if extra else {}
                write(1 + pitch * (place + heat) + index, name, {**values, **own})
    return scans


def _stay(stage: Stage, number: int) -> Iterator[tuple[float, Values]]:
    steel_c = _STEEL_C[stage] + 3 * number
    arrival: Values = {HEAT: str(1001 + number), "ladle": 1.0 + number, "steel_t": 200.0 + number}
    entry = {} if stage is Stage.BOF else {"start_temperature_c": steel_c - 5}
    yield 0, {**arrival, **entry, **dict.fromkeys(_TOTALS[stage], 0.0)}
    steps, probed = _SCANS_PER_STAY - 4, stage is not Stage.CASTER
    for step in range(1, steps + 1):
        totals = {signal: total * step / steps for signal, total in _TOTALS[stage].items()}
        probe = {"probe_temperature_c": steel_c - 2} if probed and step == steps - 4 else {}
        yield step / steps, {PHASE: _WORK.get(stage, Phase.TREATING).value, **totals, **probe}
    yield 1, {PHASE: Phase.FINISHED.value}
    yield 1, {"end_temperature_c": steel_c} if probed else {}
    yield 1, {HEAT: "", PHASE: Phase.IDLE.value}
