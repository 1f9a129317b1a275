"""What a change of a trigger tag announces."""

from meltgate.shaping._samples import Sample

_LAST_COUNTS = frozenset({-1, 99, 999, 9999, *(2**bits - 1 for bits in (7, 8, 15, 16, 31, 32))})
"""Where a count starts again, by its type or by the PLC's program."""
_LONGEST_SKIP = 100
"""A trigger that moves further at once is a time or an id, not a count."""


def fires(before: Sample | None, last: Sample, new: Sample) -> bool:
    """Any change announces an event, except a bit that falls and a count that is reset.

    A count that wraps to 0 does. Some PLCs keep "true" as -1 or 255, but reach it from 0.
    """
    if repr(new.raw) == repr(last.raw):
        return False
    counted_up = before is None or bool(before.raw)
    return bool(new.raw) or (is_count(last) and last.raw in _LAST_COUNTS and counted_up)


def is_count(sample: Sample) -> bool:
    return isinstance(sample.raw, int | float) and sample.raw not in (0, 1)


def skipped(last: Sample, new: Sample) -> bool:
    """Whether a count has moved on by more than one, so that an event went unseen."""
    if not (isinstance(last.raw, int | float) and isinstance(new.raw, int | float)):
        return False
    step = new.raw - last.raw
    if step < 0:
        # Counts start again at 0, or at 1 where 0 means "none yet".
        top = min((each for each in _LAST_COUNTS if each >= last.raw), default=last.raw)
        lowest = -top - 1 if new.raw < 0 else min(new.raw, 1)
        step = top - last.raw + 1 + new.raw - lowest
    return bool(new.raw) and 1 < step <= _LONGEST_SKIP
