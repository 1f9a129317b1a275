"""The bath now and at the end of the blow, from the networks, the probes and the kinetics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from meltgate.api import GOOD, Cause, Probe, Quality, Stay, Verdict, bad, uncertain
from meltgate_plugins.flame.beliefs import TEMPERATURE, Belief, Quantity, fuse
from meltgate_plugins.flame.kinetics import Kinetics
from meltgate_plugins.flame.process import PLAN, Process
from meltgate_plugins.flame.settings import FlameSettings

_STANDING_K_PER_S, _STANDING_SD_K_PER_S = 1 / 60, 0.7 / 60
"""What a bath loses in the converter with the oxygen off."""
_PROBE_CORRELATION = 0.5
"""A heat that warms unusually fast misleads the networks and the kinetics alike."""
_FURTHEST_REACHES = 1.5
TOO_EARLY = uncertain(Cause.OUTSIDE_TRAINING, "the end of the blow is too far off to tell")
_NO_OXYGEN = bad(Cause.MISSING_INPUT, "the oxygen blown is not known")
_TEXTBOOK = uncertain(
    Cause.UNFITTED_MODEL, "too few heats in training had a sublance probe to fit the end of a blow"
)


@dataclass(frozen=True, slots=True)
class Bath:
    """One stay, at the time `now`."""

    stay: Stay
    process: Process
    now: float
    kinetics: Kinetics
    settings: FlameSettings

    def blended(
        self, quantity: Quantity, seen: Belief | None, seen_at: float, probes: Sequence[Probe]
    ) -> Belief | None:
        """What a network saw, and the latest of the probes, each brought up to date."""
        seen = seen and self._carried(quantity, seen, seen_at)
        probed = self._probed(quantity, probes)
        if seen is None or probed is None:
            return seen or probed
        return fuse(seen, probed, _PROBE_CORRELATION, "the probe and the model")

    def at_end(self, quantity: Quantity, belief: Belief) -> Belief | Verdict:
        """When the planned oxygen has been blown, give or take what operators do about plans."""
        kinetics, point = self.kinetics, self.process.point(self.now)
        if self.process.since is None:
            return belief
        if math.isnan(progress := kinetics.progress(point)):
            return _NO_OXYGEN
        left, left_sd = kinetics.still_to_go(progress, self.process.good.get(PLAN))
        if (trust := self.reach_verdict(left)) is TOO_EARLY:
            return trust._replace(quality=Quality.BAD)
        end = kinetics.carry(quantity, belief, left, self.process.pending_kg(self.now), left_sd)
        if quantity is TEMPERATURE:
            unknown_kg = kinetics.late_coolant_kg * min(left / kinetics.reach, 1)
            end = end._replace(sd=math.hypot(end.sd, kinetics.chill_k_per_kg * unknown_kg))
        return end.capped(trust)

    def reach_verdict(self, progress: float) -> Verdict:
        """How far the kinetics can be trusted over so much progress."""
        if progress > _FURTHEST_REACHES * self.kinetics.reach:
            return TOO_EARLY
        return GOOD if self.kinetics.fitted else _TEXTBOOK

    def _probed(self, quantity: Quantity, probes: Sequence[Probe]) -> Belief | None:
        low, high = quantity.span
        taken = [
            (probe.time, probe.value)
            for probe in probes
            if probe.quantity == quantity.name and probe.verdict.good
            if probe.value is not None and low < probe.value < high
            if self.process.covers(probe.time)
        ]
        if not taken:
            return None
        time, value = max(taken)
        settings = self.settings
        sd = settings.probe_error_k if quantity is TEMPERATURE else settings.probe_carbon_error
        return self._carried(quantity, Belief(quantity.level(value), sd), time)

    def _carried(self, quantity: Quantity, belief: Belief, time: float) -> Belief | None:
        """None if the way since then is unknown, or longer than the kinetics hold."""
        if time >= self.now:
            return belief
        kinetics = self.kinetics
        then, now = self.process.point_at(time, self.now), self.process.point(self.now)
        blown_s = now.blown_s - then.blown_s
        progress = max(kinetics.progress(now) - kinetics.progress(then), 0.0) if blown_s else 0.0
        if not progress <= 2 * _FURTHEST_REACHES * kinetics.reach or then.blown_s == 0:
            return None
        belief = kinetics.carry(quantity, belief, progress, now.melted_kg - then.melted_kg)
        if quantity is not TEMPERATURE:
            return belief
        stood_s = self.now - time - blown_s
        sd = math.hypot(belief.sd, _STANDING_SD_K_PER_S * stood_s)
        return Belief(belief.mean - _STANDING_K_PER_S * stood_s, sd, belief.verdict)
