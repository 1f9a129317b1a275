"""The plain words that open every report: may the forecast be served, and the advice followed?"""

from collections.abc import Mapping
from typing import NamedTuple

from meltgate.learning.report import Tone
from meltgate_plugins.bath.belief import QUANTITIES
from meltgate_plugins.bath.offline.scoring import FIRST, Trial, followable
from meltgate_plugins.bath.sensors import NEXT_PROBE, usual

NO_VERDICT = "No verdict"
_LEAST_COVERAGE = 0.8
_MOSTLY_GOOD = 0.5
_FEWEST_JUDGED = 10


class Finding(NamedTuple):
    paragraphs: list[str]
    """The first is the headline."""
    tone: Tone


def finding_of(trials: Mapping[str, Trial], basis: str, simulated: bool) -> Finding:
    ends = [name for q in QUANTITIES for name in (usual(q.final), q.final)]
    forecasts = [trials[name] for name in (*ends, NEXT_PROBE) if name in trials]
    advice = {name: t for name, t in trials.items() if t.is_advice and not name.endswith(FIRST)}
    sound = [trial for trial in forecasts if not _fault(trial)]
    followed = [
        name for name in followable(trials) if not (advice[name].skilled and _fault(advice[name]))
    ]
    followed = [
        n for n in followed if advice[n].skilled or advice[n].mae < 3 * advice[n].guessed_mae
    ]
    if forecasts and not sound and all(_unproven(trial) for trial in forecasts):
        served = f"{NO_VERDICT}: the forecast is nearer than guessing, but that could be luck."
    elif not sound and followed:
        served = "The forecast may not be served: operators end heats as closely as it can tell."
    elif not sound:
        served = "No: the forecast may not be served."
    elif len(sound) < len(forecasts):
        served = "The forecast may be served, but only in part."
    else:
        served = "The forecast may be served."
    if not advice:
        advised = "These records can judge no advice."
    elif not followed:
        advised = "The advice may not be followed."
    else:
        advised = (
            f"The advice may be followed{'' if len(followed) == len(advice) else ', but only'} on "
            f"{', '.join(followed)}."
        )
    paragraphs = [f"{served} {advised}", *map(_account, (*forecasts, *advice.values())), basis]
    if simulated:
        paragraphs.append("The model was trained on simulated heats, and suits no real plant.")
    whole = len(sound) == len(forecasts) and len(followed) == len(advice) and not simulated
    return Finding(paragraphs, "bad" if not sound else "good" if whole else "uncertain")


def figure(value: float, unit: str) -> str:
    """An error, with as many digits as mean something."""
    return (
        f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {'K' if unit == '°C' else unit}"
    )


def _unproven(trial: Trial) -> bool:
    return len(trial.actual) < _FEWEST_JUDGED and trial.mae < trial.guessed_mae


def _fault(trial: Trial) -> str:
    if not trial.skilled:
        return "too seldom used to judge by itself" if trial.seldom else "no better than guessing"
    if trial.coverage < _LEAST_COVERAGE:
        return "better than guessing, but its interval is too narrow"
    return "" if trial.good.mean() > _MOSTLY_GOOD else "better than guessing, but seldom Good"


def _account(trial: Trial) -> str:
    return (
        f"{trial.title}: {_fault(trial) or 'better than guessing'}. It is off by "
        f"{figure(trial.mae, trial.unit)} on average, against "
        f"{figure(trial.guessed_mae, trial.unit)} for guessing. Of {len(trial.actual):,} cases, "
        f"{trial.good.mean():.0%} were Good, and the 90% interval held {trial.coverage:.0%}."
    )


def of_several(findings: Mapping[str, Finding]) -> Finding:
    """By station."""
    tones = [each.tone for each in findings.values()]
    sound = [name for name, each in findings.items() if each.tone != "bad"]
    headline = (
        f"Forecasts may be served at {', '.join(sound)}." if sound else "No forecast may be served."
    )
    if all(each.paragraphs[0].startswith(NO_VERDICT) for each in findings.values()):
        headline = f"{NO_VERDICT} at any station."
    lines = (f"{name}: {each.paragraphs[0]}" for name, each in findings.items())
    return Finding(
        [headline, *lines],
        "bad" if not sound else "good" if set(tones) == {"good"} else "uncertain",
    )
