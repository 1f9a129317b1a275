"""How each scored tag fared against its recent probes, by what it showed just before each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from meltgate.api import Output, Role, Stay
from meltgate.journal import JournalReader

RECENT_PROBES = 20


def recent(
    outputs: Iterable[Output], stays: Sequence[Stay], journal: JournalReader
) -> dict[str, list[dict[str, Any]]]:
    """By tag, oldest first."""
    found = {}
    for output in outputs:
        if output.scored_by:
            newest_first = _scores(output, reversed(stays), journal)
            found[output.tag] = list(itertools.islice(newest_first, RECENT_PROBES))[::-1]
    return found


def _scores(
    output: Output, stays: Iterable[Stay], journal: JournalReader
) -> Iterator[dict[str, Any]]:
    for stay in (stay for stay in stays if stay.station == output.follows):
        for probe in reversed(stay.probes):
            if probe.signal != output.scored_by or probe.value is None or not probe.verdict.good:
                continue
            if probe.role is Role.FINAL and probe != stay.final(probe.quantity):
                continue  # It follows a reblow, which no forecast was for.
            if probe.time <= (stay.gap_ended or 0):
                continue  # The gateway may have been down, and showing nothing.
            # An estimate that has seen a probe is never stamped earlier than that probe.
            before = math.nextafter(probe.time, 0)
            for shown in journal.history(output.tag, stay.began, before, 1, newest_first=True):
                if shown.heat == stay.heat and shown.number is not None:
                    low, high = shown.low, shown.high
                    yield {
                        "heat": stay.heat,
                        "error": shown.number - probe.value,
                        "hit": None if low is None or high is None else low <= probe.value <= high,
                    }
