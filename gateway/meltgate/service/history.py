"""Choosing which of a tag's estimates the journal keeps."""

from collections.abc import Iterable, Mapping

from meltgate.api import Estimate, Output, Shape

DEADBAND = 0.0005
"""A move by this share of a tag's range is kept: a quarter of a kelvin in 500."""
QUIET_S = 60.0
"""A smaller move is kept once this long has passed."""
FASTEST_S = 1.0
"""Moves are kept no closer than this. A change of quality, heat or model is always kept."""
_INSTANT_S = 0.001


class HistoryFilter:
    def __init__(self, outputs: Mapping[str, Output], may_rewind: bool) -> None:
        self._may_rewind = may_rewind
        self._kept: dict[str, Estimate] = {}
        self._skipped: dict[str, Estimate] = {}
        """Each tag's latest move, if it was too small or too soon to keep."""
        self._bands = {
            tag: DEADBAND * (output.span[1] - output.span[0]) if output.span else float("inf")
            for tag, output in outputs.items()
            if output.shape in (Shape.ESTIMATE, Shape.NUMBER, Shape.COUNT)
        }

    def worth_keeping(self, estimates: Iterable[Estimate]) -> list[Estimate]:
        chosen = []
        for estimate in estimates:
            if not estimate.time:
                continue
            tag, skipped = estimate.tag, self._skipped.pop(estimate.tag, None)
            if not self._differs(estimate):
                if estimate.value != self._kept[tag].value:
                    self._skipped[tag] = estimate
                continue
            # A heat's last value is its result, however little it moved.
            last = skipped and (estimate.verdict.bad or estimate.heat != skipped.heat)
            for each in (skipped, estimate) if skipped and last else (estimate,):
                kept = self._kept[tag] = self._in_order(each)
                chosen.append(kept)
        return chosen

    def _in_order(self, new: Estimate) -> Estimate:
        """What is served later comes later, though it rests on readings with an older time."""
        old = self._kept.get(new.tag)
        if old is None or new.time > old.time or self._may_rewind:
            return new
        return new._replace(time=old.time + _INSTANT_S)

    def _differs(self, new: Estimate) -> bool:
        old = self._kept.get(new.tag)
        if old is None or (old.heat, old.verdict[:2], old.model) != (
            new.heat,
            new.verdict[:2],
            new.model,
        ):
            return True
        if old.value == new.value:
            return False
        if new.tag not in self._bands or old.value is None or new.value is None:
            return True
        waited, moved = abs(new.time - old.time), abs(float(new.value) - float(old.value))
        return waited >= (FASTEST_S if moved >= self._bands[new.tag] else QUIET_S)
