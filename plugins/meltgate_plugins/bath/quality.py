"""Every reason why the bath model calls a value not Good. The manual's table is made from this.

Beyond these, a value is no better than any reading or estimate that went into it.
"""

from enum import Enum

from meltgate.api import Cause, Quality, Verdict

MOST_UNCHECKED_HEATS, MOST_UNCHECKED_HOURS = 30, 24
OLDEST_PROBE_MIN = 60
_UNCERTAIN, _BAD = Quality.UNCERTAIN, Quality.BAD


class Rule(Enum):
    """Each has its quality, its cause, the reason that is served, and what ends it."""

    def __init__(self, quality: Quality, cause: Cause, reason: str, until: str) -> None:
        self.quality, self.cause, self.reason, self.until = quality, cause, reason, until
        self._plain = Verdict(quality, cause, reason)

    def __call__(self, **facts: object) -> Verdict:
        if not facts:
            return self._plain
        return Verdict(self.quality, self.cause, self.reason.format(**facts))

    # fmt: off
    NEGATIVE = (_UNCERTAIN, Cause.BAD_INPUT,
        "{signal} is {value:g}, and no amount can be negative", "A possible value")
    NOT_A_NUMBER = (_UNCERTAIN, Cause.BAD_INPUT,
        "{signal} is text, not a number", "A number")
    FALLEN = (_UNCERTAIN, Cause.BAD_INPUT,
        "{signal} has fallen since the last probe", "The next probe")
    AT_ODDS = (_UNCERTAIN, Cause.BAD_INPUT,
        "{signal} {value:g} is at odds with {other} {amount:g}: check both, and their units",
        "Values that agree")
    OXYGEN_STANDS = (_UNCERTAIN, Cause.BAD_INPUT,
        "oxygen_nm3 has stood still for 90 s of the blow: check the meter and the lance",
        "More oxygen, or the end of the blow")
    MISSING = (_UNCERTAIN, Cause.MISSING_INPUT,
        "{signal} is missing", "Its reading")
    ENERGY_UNREPORTED = (_UNCERTAIN, Cause.MISSING_INPUT,
        "the arc has burnt, but {signal} has not grown", "Its reading")
    OUTSIDE_TRAINING = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "{signal} {value:.6g} is far outside {low:.6g} to {high:.6g}, as in training",
        "Training on such heats")
    OTHER_UNIT = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "{signal} {value:g} is far below the amounts in training: check its unit",
        "The unit of training")
    NEW_SIGNAL = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "the model has never seen {signal}", "The next probe, or `ignored_totals`")
    UNLIKE_TRAINING = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "{signals} leave this heat {apart_k:.0f} K {side} than such heats usually end: "
        "check them, and take a probe",
        "More heating or cooling, or a probe")

    NEVER_MEASURED = (_BAD, Cause.MISSING_INPUT,
        "heat {heat} has no temperature probe yet", "A probe")
    UNPROBED = (_UNCERTAIN, Cause.MISSING_INPUT,
        "this heat has had no sound temperature probe here yet", "A probe")
    NOT_LIQUID = (_UNCERTAIN, Cause.BAD_INPUT,
        "{signal} {value:g} °C is not liquid steel: take another probe", "A sound probe")
    UNLIKELY_PROBE = (_UNCERTAIN, Cause.IMPLAUSIBLE,
        "{signal} {value:.4g} is {surprise:+.3g} {unit} off what was expected: take another probe",
        "The next probe")
    OLD_PROBE = (_UNCERTAIN, Cause.NO_SKILL,
        f"nothing has measured this heat for over {OLDEST_PROBE_MIN} minutes: take a probe",
        "A probe")
    OLD_FLAME = (_UNCERTAIN, Cause.NO_SKILL,
        "the flame went out minutes ago, and the bath has cooled since", "A reblow")
    GAP = (_UNCERTAIN, Cause.JOINED_MIDWAY,
        "the heat was out of sight for a while: take a probe", "The next probe")
    LASTING_GAP = (_UNCERTAIN, Cause.JOINED_MIDWAY,
        "part of this heat's treatment was not seen", "A probe at the next station")

    STUCK_PROBE = (_UNCERTAIN, Cause.DRIFT,
        "every probe of the last two heats read {value:g} °C: check the instrument",
        "A probe that differs")
    NO_HEATING = (_UNCERTAIN, Cause.DRIFT,
        "the last two heats show no {signal}, which nearly every heat has: check its tag",
        "A heat that shows some")
    STEADY_MISS = (_UNCERTAIN, Cause.DRIFT,
        "the latest heats ended far {side} than their heat balance: check the meters and probes",
        "Two heats in a row that fit it")
    SHIFTED = (_UNCERTAIN, Cause.DRIFT,
        "the latest results were far from their forecasts", "A result that agrees")
    DRIFT = (_UNCERTAIN, Cause.DRIFT,
        "recent results have drifted from the model of {what}: train it again",
        "Results that agree, a reset or a new model")
    UNCHECKED = (_UNCERTAIN, Cause.DRIFT,
        f"no result has checked the model for {MOST_UNCHECKED_HEATS} heats", "A result")
    STOPPAGE = (_UNCERTAIN, Cause.DRIFT,
        f"there was no result for over {MOST_UNCHECKED_HOURS} hours, so ladles and vessels may be "
        "cold", "Two results")

    TEXTBOOK = (_UNCERTAIN, Cause.UNFITTED_MODEL,
        "{what} has textbook values, not this plant's", "Training")
    UNMEASURED_EFFECT = (_UNCERTAIN, Cause.UNFITTED_MODEL,
        "the records did not show the effect of {signal}", "Training on heats that used it")
    UNKNOWN_WAY = (_UNCERTAIN, Cause.UNFITTED_MODEL,
        "the way from {station} to a {stage} was not in the records", "Training on such heats")
    NO_SKILL = (_UNCERTAIN, Cause.NO_SKILL,
        "in training, {what} was no better than guessing", "A model that beats guessing")
    TOO_EARLY = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "the end of the blow is too far off to tell", "The last minutes of the blow")

    GUESSED_PLAN = (_UNCERTAIN, Cause.MISSING_INPUT,
        "no {signal} in a tag or in the settings", "That tag or setting")
    OVERDUE = (_UNCERTAIN, Cause.MISSING_INPUT,
        "heat {heat} is more than {minutes:g} min behind its plan", "Its arrival, or a new plan")
    LADLE_UNSEEN = (_UNCERTAIN, Cause.JOINED_MIDWAY,
        "the ladle was out of sight for long enough to have been treated", "The next probe")
    STATION_UNHEARD = (_UNCERTAIN, Cause.STARTING,
        "{station} has given no heat id yet", "Its first reading")
    OTHER_ROUTE_UNKNOWN = (_UNCERTAIN, Cause.MISSING_INPUT,
        "the route of heat {heat} is unknown, so it may come first", "Its route")
    SHARED_LADLE = (_UNCERTAIN, Cause.IMPLAUSIBLE,
        "two heats under way name this ladle", "One of them leaving")
    BAD_ROUTE = (_BAD, Cause.BAD_INPUT,
        "{station} planned_route {fault}", "A sound route")
    UNWEIGHED_SCRAP = (_UNCERTAIN, Cause.MISSING_INPUT,
        "the scrap has not been weighed yet", "The weighing")
    NO_CHARGE = (_BAD, Cause.MISSING_INPUT,
        "neither hot_metal_kg nor a probe is known yet", "The weighing, or a probe")
    HIGH_CARBON = (_UNCERTAIN, Cause.OUTSIDE_TRAINING,
        "above 0.5% C, give the grade's liquidus_c", "That setting or tag")

    NOT_ENABLED = (_UNCERTAIN, Cause.NOT_ENABLED,
        "no engineer has enabled advice yet", "`advice = true`")
    NO_AIM = (_BAD, Cause.NO_AIM,
        "the route has no caster, and there is no aim_temperature_c", "An aim")
    IMPOSSIBLE_AIM = (_BAD, Cause.IMPLAUSIBLE,
        "{signal} {value:g} is no aim for steel", "A possible aim")
    IMPOSSIBLE_END = (_UNCERTAIN, Cause.IMPLAUSIBLE,
        "no ladle holds steel at {value:.0f} °C", "A probe, or a smaller change in a what-if")
    OUT_OF_REACH = (_UNCERTAIN, Cause.UNREACHABLE,
        "out of reach within the limits: the heat stays {missed_k:.0f} K too {side}",
        "More time, or wider limits")
    CARBON_FLOOR = (_BAD, Cause.UNREACHABLE,
        "no blow here reaches {value:g}% C", "A higher aim")
    WRONG_PHASE = (_BAD, Cause.WRONG_PHASE,
        "{what}", "The phase in which the tag has a meaning")
    # fmt: on
