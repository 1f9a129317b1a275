"""The stays that records hold, followed as the gateway follows them, and their inputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from meltgate.api import PHASE, PROBES, SIGNALS, Kind, Site, heat_key
from meltgate.engine import Shop
from meltgate_plugins.bath.card import Limit
from meltgate_plugins.bath.encoding import Row
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.heats import Heats, Journey
from meltgate_plugins.bath.history import History, Recent
from meltgate_plugins.bath.offline.records import HeatTable, StationLog
from meltgate_plugins.bath.settings import LadleSettings
from meltgate_plugins.bath.training.columns import ends_late

_SLIPS = 0.001
"""The wildest so much of an input at each end is taken for slips."""
_OFTEN_MISSING = 0.05
_LABELS = ("grade", "ladle")


class Inputs(NamedTuple):
    numbers: Sequence[str]
    labels: Sequence[str]
    late: frozenset[str]
    """The numbers that are settled only when the stage ends."""

    @property
    def early(self) -> list[str]:
        return [name for name in self.numbers if name not in self.late]


def stays_of(records: HeatTable | StationLog, settings: LadleSettings) -> list[Heat]:
    """Each with the journey that led to it, in the order of arrival."""
    site, engine = Site(records.stations), Shop(records.stations)
    heats, journeys = Heats(lambda stay: Recent()), dict[History, Journey]()

    def keep(history: History) -> None:
        journeys.setdefault(history, heats.journey_to(history))

    heats.left = keep
    for scan in records.scans():
        heats.give_up(engine.now, settings.times.lost_min)
        heats.follow(engine.apply(scan)[0], engine.stations, engine.now)
    for history in heats.histories.values():
        keep(history)
    # A result that comes long after its stay makes a history of its own, with less in it.
    whole = {history.trace.key: journey for history, journey in reversed(journeys.items())}
    return sorted(
        (Heat(each, site, settings) for each in whole.values()),
        key=lambda heat: heat.last.stay.began,
    )


def heat_keys(stays: Iterable[Heat]) -> list[str]:
    return list(dict.fromkeys(heat_key(stay.id) for stay in stays))


def inputs_of_log(stays: Sequence[Heat]) -> Inputs:
    """Every total, and whatever else most stays have and not all alike."""
    histories = [stay.last for stay in stays if stay.last.trace.dips]
    # What comes only after the last probe, such as the alloys for tapping, is no part of the stay.
    totals = {s for h in histories for s in h.trace.totals if h.total(s, h.trace.dips[-1].time)}
    values: dict[str, list[float | str]] = {}
    for stay in stays:
        for signal, reading in stay.last.stay.values.items():
            if reading.value is not None and signal != PHASE and reading.kind is not Kind.TOTAL:
                values.setdefault(signal, []).append(reading.value)
    common = {
        s: each for s, each in values.items() if 2 * len(each) > len(stays) and len(set(each)) > 1
    }
    texts = [s for s, each in common.items() if isinstance(each[0], str) or s in _LABELS]
    labels = [s for s in texts if 2 * len(set(common[s])) <= len(common[s]) or s in SIGNALS]
    levels = [s for s in common if s not in texts and (s in PROBES or not ends_late(s))]
    numbers = sorted({*levels, *totals})
    return Inputs(
        numbers, sorted(labels), frozenset(s for s in numbers if s in totals or ends_late(s))
    )


def limits_of(
    rows: Sequence[Row], inputs: Inputs
) -> tuple[dict[str, Limit], dict[str, float | str]]:
    """Each input's limits, and its typical value."""
    limits, typical = {}, dict[str, float | str]()
    for name in inputs.numbers:
        seen = np.array([value for row in rows if isinstance(value := row.get(name), float)])
        optional = len(seen) <= (1 - _OFTEN_MISSING) * len(rows)
        seen = seen if len(seen) else np.zeros(1)
        low, typical[name], high = np.quantile(
            seen, [_SLIPS, 0.5, 1 - _SLIPS], method="nearest"
        ).tolist()
        if low == high:
            low, high = float(seen.min()), float(seen.max())
        least = (
            float(np.quantile(seen[seen > 0], _SLIPS, method="nearest"))
            if (seen > 0).any()
            else 0.0
        )
        limits[name] = Limit(
            low=low, high=high, least=least, late=name in inputs.late, optional=optional
        )
    for name in inputs.labels:
        counts = Counter(str(row[name]) for row in rows if row.get(name))
        typical[name] = counts.most_common(1)[0][0] if counts else ""
        limits[name] = Limit(
            low=0, high=0, optional=counts.total() <= (1 - _OFTEN_MISSING) * len(rows)
        )
    return limits, typical
