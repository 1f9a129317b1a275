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
    STARTING = 1
    NO_HEAT = 2
    NO_MODEL = 3
    STALE_INPUT = 4
    BAD_INPUT = 5
    MISSING_INPUT = 6
    JOINED_MIDWAY = 7
    OUTSIDE_TRAINING = 8
    NO_SKILL = 9
    DRIFT = 10
    WIDE_INTERVAL = 11
    SIMULATED_MODEL = 12
    UNFITTED_MODEL = 13
    NO_AIM = 14
    NOT_ENABLED = 15
    UNREACHABLE = 16
    NO_FLAME = 17
    WRONG_PHASE = 18
    IMPLAUSIBLE = 19
    EXPIRED = 20
    PLUGIN_FAULT = 21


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


def worst(*verdicts: Verdict) -> Verdict:
    """The first of the worst verdicts: an estimate is no better than anything that it used."""
    found = verdicts[0] if verdicts else GOOD
    for verdict in verdicts:
        if verdict.quality > found.quality:
            found = verdict
    return found
