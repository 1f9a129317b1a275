"""A candidate model that runs unserved, scored beside the serving one on the same probes."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from meltgate.api import Estimate, Predictor, Probed, Step

_KEPT_PROBES = 1000
_KEPT_HEATS = 50


class Shadow(Predictor):
    """Runs just ahead of the serving predictor, so neither's estimate has yet seen the probe."""

    outputs = ()

    def __init__(self, candidate: Predictor, station: str) -> None:
        self.candidate = candidate
        self.serving: Mapping[str, Estimate] = {}
        """The serving predictor's standing estimates."""
        self._station = station
        self._scored = {
            o.tag: o.scored_by for o in candidate.outputs if o.scored_by and o.follows == station
        }
        self._own: dict[str, Estimate] = {}
        self._frozen: dict[str, list[float]] = {}
        self._pairs: dict[str, dict[str, list[float]]] = {tag: {} for tag in self._scored}
        """By tag and probe: the serving prediction, the candidate's, and the measurement."""

    def update(self, step: Step) -> Iterable[Estimate]:
        for tag, ours in self._own.items():
            theirs = self.serving.get(tag)
            if (
                theirs
                and theirs.heat == ours.heat
                and theirs.number is not None
                and ours.number is not None
            ):
                _remember(
                    self._frozen, f"{tag}/{ours.heat}", [theirs.number, ours.number], _KEPT_HEATS
                )
        for event in step.events:
            if isinstance(event, Probed) and event.stay.station == self._station:
                self._score(event)
        self._own |= {e.tag: e for e in self.candidate.update(step) if e.tag in self._scored}
        return ()

    def scores(self) -> dict[str, dict[str, float]]:
        """By tag: the number of probes, and each model's mean absolute error on them."""
        return {
            tag: {
                "probes": len(pairs),
                "serving": fmean(
                    abs(serving - measured) for serving, _, measured in pairs.values()
                ),
                "candidate": fmean(abs(ours - measured) for _, ours, measured in pairs.values()),
            }
            for tag, pairs in self._pairs.items()
            if pairs
        }

    def save(self) -> Any:
        return {"candidate": self.candidate.save(), "frozen": self._frozen, "pairs": self._pairs}

    def restore(self, state: Any) -> None:
        if state["candidate"] is not None:
            self.candidate.restore(state["candidate"])
        self._frozen |= state.get("frozen", {})
        self._pairs |= state.get("pairs", {})

    def _score(self, event: Probed) -> None:
        stay, probe = event.stay, event.probe
        for tag, signal in self._scored.items():
            pairs, key = self._pairs[tag], f"{stay.key}/{probe.serial}"
            if signal != probe.signal:
                continue
            if probe.value is None or not probe.verdict.good:
                pairs.pop(key, None)
            elif key in pairs:
                pairs[key][2] = probe.value
            elif self._is_first_look(event) and (frozen := self._frozen.get(f"{tag}/{stay.heat}")):
                _remember(pairs, key, [*frozen, probe.value], _KEPT_PROBES)

    @staticmethod
    def _is_first_look(event: Probed) -> bool:
        """Not a correction, and not the final probe after a reblow, which no forecast was for."""
        labelled = event.stay.final(event.probe.quantity)
        return event.replaces is None and (event.probe.role != "final" or labelled == event.probe)


def _remember(kept: dict[str, list[float]], key: str, value: list[float], most: int) -> None:
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
