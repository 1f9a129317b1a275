"""What one blow's flame has looked like lately, and whether it can be read at all."""

import math
from enum import StrEnum
from typing import Any

import numpy as np

from meltgate.api import Frame
from meltgate_plugins.flame.bands import CENTRES_NM, Array, Look

MEMORIES_S = np.array([4.0, 25.0, 200.0])
"""Flicker averages out in the first. The last holds what this heat's fume and window do to the
colour, so that a network can take it away."""
FEATURES = len(MEMORIES_S) * (len(CENTRES_NM) + 1) - 1
_BRIGHTNESS = -1
_DARK_BELOW_NOISES = 3.0
_HIDDEN_BELOW = math.log(0.1)
"""Of the usual brightness. Flicker almost never goes so low; a lowered skirt does."""
_LEAST_SHARE = 1e-3
_GAP_S, _SETTLING_S = 15.0, 3.0
_UNSTATED_EXPOSURE_S = 1.0


class Sight(StrEnum):
    """The optics' health."""

    CLEAR = "clear"
    IDLE = "idle"
    MISSING = "no frames"
    DARK = "dark"
    HIDDEN = "hidden"
    SATURATED = "saturated"
    FROZEN = "frozen"
    FOULED = "fouled"
    OFF_RANGE = "wrong wavelengths"


class Eye:
    """Running means of each band's share of the light, which no exposure or brightness changes.

    Times are seconds of blowing, so a pause before a reblow makes it forget nothing. The means are
    weighted by age alone, so they are the same at any frame rate.
    """

    def __init__(self) -> None:
        self.sight = Sight.MISSING
        """The latest frame's."""
        self.peak_light: float | None = None
        """The brightest that the flame has been for a while, in counts a second."""
        self.read_s: float | None = None
        """When the last clear frame came."""
        self.looked_s = 0.0
        """When the last frame of any kind came."""
        self._sums = np.zeros((len(MEMORIES_S), len(CENTRES_NM) + 2))
        """For each memory: the weights, the shares, and the logarithm of the brightness."""
        self._missed = self._regained_s = self._last_level = 0.0

    def see(self, frame: Frame, look: Look | None, blown_s: float) -> None:
        self.looked_s = blown_s
        if look is None:
            self.sight = Sight.OFF_RANGE
            return
        level = float(look.levels.sum()) / len(look.levels)
        self.sight = self._judge(frame, level, look.noise)
        self._last_level = level if math.isfinite(level) else 0.0
        if self.sight is not Sight.CLEAR:
            return
        waited_s = max(blown_s - (self.read_s or 0.0), 0.0)
        kept = np.exp(-waited_s / MEMORIES_S)
        self._sums *= kept[:, None]
        self._sums += [1.0, *(look.levels / level).tolist(), math.log(level / frame.exposure_s)]
        self._missed *= float(kept[-1])
        if waited_s > _GAP_S:
            self._missed, self._regained_s = self._missed + 1 - float(kept[-1]), blown_s
        self.read_s = blown_s
        if frame.exposure_s != _UNSTATED_EXPOSURE_S:
            self.peak_light = max(self.peak_light or 0.0, math.exp(self._usual_brightness()))

    @property
    def settled(self) -> bool:
        """Whether enough has been seen since a gap for the means to be what training saw."""
        return self._missed < 0.5 and (self.read_s or 0.0) >= self._regained_s + _SETTLING_S

    def features(self) -> Array:
        """Each memory's log shares, and its brightness against that of the longest memory."""
        means = self._sums[:, 1:] / self._sums[:, :1]
        shares = np.log(np.maximum(means[:, :_BRIGHTNESS], _LEAST_SHARE))
        return np.concatenate([shares.ravel(), means[:-1, _BRIGHTNESS] - means[-1, _BRIGHTNESS]])

    def save(self) -> dict[str, Any]:
        return vars(self) | {"_sums": self._sums.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state, sight=Sight(state["sight"]), _sums=np.array(state["_sums"]))

    def _judge(self, frame: Frame, level: float, noise: float) -> Sight:
        if frame.saturated:
            return Sight.SATURATED
        if not (_DARK_BELOW_NOISES * noise < level < math.inf and 0 < frame.exposure_s < math.inf):
            return Sight.DARK
        if level == self._last_level:
            return Sight.FROZEN
        brightness = math.log(level / frame.exposure_s)
        if self.read_s is not None and brightness < self._usual_brightness() + _HIDDEN_BELOW:
            return Sight.HIDDEN
        return Sight.CLEAR

    def _usual_brightness(self) -> float:
        return float(self._sums[1, _BRIGHTNESS] / self._sums[1, 0])
