"""What a total, a counter or a batch says of a stay, and how far that can be trusted."""

from meltgate.api import GOOD, Cause, Kind, Reading, Stay, Verdict, uncertain, worst
from meltgate.engine._memory import Memory

_START_UNSEEN = "was not known when the heat began"
_DECIMALS = 9
"""Sums and differences are rounded, so that 0.1 + 0.2 is stored as 0.3."""


def fell(old: Reading, new: Reading, to_share: float = 1.0) -> bool:
    was, now = old.value, new.value
    return isinstance(was, float) and isinstance(now, float) and was > 0 and now < to_share * was


def on_arrival(memory: Memory, stay: Stay, tag: Reading, *, fresh: bool) -> Reading | None:
    """The stay's total as its heat's id appears, or None if the tag holds nothing for it."""
    signal, held = tag.signal, stay.values.get(tag.signal)
    if fresh and tag.value and tag.kind is Kind.TOTAL:
        memory.left_over.append(signal)
    if tag.kind is Kind.BATCHES:
        verdict = tag.verdict if tag.verdict.bad else GOOD
        return summed(stay, tag._replace(value=None, verdict=verdict, heat=None))
    if tag.verdict.bad:
        return tag._replace(value=stay.number(signal))
    if tag.kind is Kind.COUNTER:
        memory.counted_from[signal] = float(tag.value or 0) - (stay.number(signal) or 0.0)
        return counted(memory, stay, tag, tag)
    if fresh:
        return tag if tag.value == 0 else None
    if tag.value == (stay.number(signal) or 0):
        return None
    return (held or tag)._replace(verdict=astray(tag))


def totalled(
    memory: Memory,
    stay: Stay,
    reading: Reading,
    tag: Reading | None,
    *,
    scan_s: float,
    loaded: bool,
) -> Reading:
    """`loaded` is true if the reading is known to have been written for this heat."""
    signal, held = reading.signal, stay.values.get(reading.signal)
    if signal in memory.left_over:
        if tag is not None and not fell(tag, reading) and not loaded:
            why = "has not been reset since the last heat; if it never is, make it an event"
            return reading._replace(verdict=_doubt(reading, Cause.BAD_INPUT, why))
        memory.left_over.remove(signal)
    elif held and reading.time > memory.since + scan_s and fell(held, reading, to_share=0.5):
        stay.doubts[signal] = _doubt(reading, Cause.BAD_INPUT, "was reset during the heat")
    if held and signal in stay.doubts:
        return held._replace(verdict=stay.doubts[signal])
    return reading


def counted(memory: Memory, stay: Stay, reading: Reading, tag: Reading | None) -> Reading:
    signal, zeros, count = reading.signal, memory.counted_from, float(reading.value or 0)
    doubt = None
    if signal not in zeros:
        doubt = _doubt(reading, Cause.JOINED_MIDWAY, _START_UNSEEN)
    elif tag is not None and isinstance(tag.value, float) and count < tag.value:
        doubt = _doubt(reading, Cause.BAD_INPUT, "ran backwards during the heat")
    if doubt:
        stay.doubts[signal], zeros[signal] = doubt, count - (stay.number(signal) or 0.0)
    verdict = worst(reading.verdict, stay.doubts.get(signal, GOOD))
    total = round(count - zeros[signal], _DECIMALS)
    return Reading(reading.station, signal, total, reading.time, Kind.TOTAL, verdict)


def summed(stay: Stay, batch: Reading) -> Reading:
    """The stay's total with this batch in it. A batch with no value only brings its verdict."""
    signal, verdict = batch.signal, batch.verdict
    if signal not in stay.values and batch.heat is None and (stay.joined or verdict.bad):
        stay.doubts[signal] = _doubt(batch, Cause.JOINED_MIDWAY, _START_UNSEEN)
    if not (verdict.good or verdict.bad):
        stay.doubts.setdefault(signal, verdict)
    total = round((stay.number(signal) or 0.0) + float(batch.value or 0), _DECIMALS)
    verdict = worst(verdict, stay.doubts.get(signal, GOOD))
    # A batch that is told late must not date the total before one that it includes.
    time = max(batch.time, stay.values.get(signal, batch).time)
    return batch._replace(value=total, time=time, kind=Kind.TOTAL, verdict=verdict)


def confirmed(memory: Memory, stay: Stay, held: Reading, again: Reading) -> Verdict:
    """The verdict on a value that we hold, now that its tag has been sent again."""
    if again.signal in stay.doubts:
        return stay.doubts[again.signal]
    doubted = held.value != again.value or again.signal in memory.left_over
    return astray(again) if again.kind is Kind.TOTAL and doubted else again.verdict


def astray(tag: Reading) -> Verdict:
    return _doubt(tag, Cause.BAD_INPUT, "may hold another heat's amount")


def _doubt(reading: Reading, cause: Cause, why: str) -> Verdict:
    return uncertain(cause, f"{reading.station} {reading.signal} {why}")
