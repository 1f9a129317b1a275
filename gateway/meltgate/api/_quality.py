"""How far a value may be trusted, and why."""

from enum import IntEnum
from typing import NamedTuple


class Quality(IntEnum):
    """Good means that a person may act on the value. Higher is worse."""

    GOOD = 0
    UNCERTAIN = 1
    BAD = 2

    def __str__(self) -> str:
        return self.name.lower()


class Cause(IntEnum):
    """Why a value is not Good. PLCs read these as `.ReasonCode`, so a number never changes."""

    NONE = 0
    """The value is Good."""
    STARTING = 1
    """The gateway, or a figure over several heats, has too little to go on yet."""
    NO_HEAT = 2
    """No heat is there, or the one that the value was about has gone."""
    NO_MODEL = 3
    """No model is configured for this tag, or its bundle could not be loaded."""
    STALE_INPUT = 4
    """An input has stopped coming: its source is lost, or the PLC's heartbeat has stopped."""
    BAD_INPUT = 5
    """An input is Bad or Uncertain at its source, or makes no sense."""
    MISSING_INPUT = 6
    """An input that is needed is not wired, or has not come for this heat."""
    JOINED_MIDWAY = 7
    """Part of the heat's stay was not seen."""
    OUTSIDE_TRAINING = 8
    """An input lies far outside what the model was trained on."""
    NO_SKILL = 9
    """At this point of the stage, the model scored no better than guessing."""
    DRIFT = 10
    """The model's recent errors are larger than they should be."""
    WIDE_INTERVAL = 11
    """The interval is wider than allowed."""
    SIMULATED_MODEL = 12
    """The model was trained on simulated heats."""
    UNFITTED_MODEL = 13
    """The heat balance has textbook coefficients, not this plant's."""
    NO_AIM = 14
    """There is no aim to steer to."""
    NOT_ENABLED = 15
    """No engineer has enabled this advice yet."""
    UNREACHABLE = 16
    """The target cannot be met within the limits."""
    NO_FLAME = 17
    """The flame cannot be read."""
    WRONG_PHASE = 18
    """The value has no meaning in this phase."""
    IMPLAUSIBLE = 19
    """The result is no number, or lies outside the tag's range."""
    EXPIRED = 20
    """The value was not renewed in time, or the gateway has stopped."""
    PLUGIN_FAULT = 21
    """The predictor failed or was too slow."""


_FAULTS = {
    Cause.STALE_INPUT,
    Cause.BAD_INPUT,
    Cause.JOINED_MIDWAY,
    Cause.PLUGIN_FAULT,
    Cause.EXPIRED,
}


class Verdict(NamedTuple):
    """A quality with its cause, and the reason in plain words."""

    quality: Quality
    cause: Cause
    reason: str

    @property
    def good(self) -> bool:
        return self.quality is Quality.GOOD

    @property
    def bad(self) -> bool:
        return self.quality is Quality.BAD


GOOD = Verdict(Quality.GOOD, Cause.NONE, "")


def uncertain(cause: Cause, reason: str) -> Verdict:
    return Verdict(Quality.UNCERTAIN, cause, reason)


def bad(cause: Cause, reason: str) -> Verdict:
    return Verdict(Quality.BAD, cause, reason)


def standing_in(own: Verdict, replaced: Verdict) -> Verdict:
    """A value may stand in for a weak one, but a fault must not change a Good value unseen."""
    return worst(own, uncertain(*replaced[1:])) if replaced.cause in _FAULTS else own


def worst(*verdicts: Verdict) -> Verdict:
    """The first of the worst verdicts: an estimate is no better than anything that it used."""
    found = verdicts[0] if verdicts else GOOD
    for verdict in verdicts:
        if verdict.quality > found.quality:
            found = verdict
    return found
