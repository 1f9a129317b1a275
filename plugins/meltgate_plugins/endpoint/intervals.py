"""Setting the 90% interval from errors on heats that the network had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from meltgate.bundles import Input
from meltgate_plugins.endpoint.details import START, UNPLANNED, Interval
from meltgate_plugins.endpoint.features import Past, encode
from meltgate_plugins.endpoint.forecaster import Forecasts
from meltgate_plugins.endpoint.heats import Heats, plan_for
from meltgate_plugins.endpoint.methods import Fit
from meltgate_plugins.endpoint.quantities import Array
from meltgate_plugins.endpoint.watch import COVERAGE

Trial = tuple[Fit, Heats]
"""A fit, and later heats than it was fitted to."""
_LEAST_PART = 0.2
"""Whatever is unknown adds at least this share of the base, in quadrature."""
_FEWEST_CHANGEOVERS = 30
_LATEST = 1500


def early_views(heats: Heats, inputs: Sequence[Input]) -> dict[str, Heats]:
    """By occasion, the heats as they looked at the stage's start."""
    views = {START: heats.at_start(inputs, planned=True)}
    if any(each.known == "end" and plan_for(each.name) in heats.numbers for each in inputs):
        unknown = np.full(len(heats), np.nan)
        plans = {name: unknown for name in map(plan_for, heats.numbers) if name in heats.numbers}
        views[UNPLANNED] = heats.at_start(inputs, planned=False).with_numbers(plans)
    return views


def calibrate(fit: Fit, heats: Heats, trials: Sequence[Trial], inputs: Sequence[Input]) -> Fit:
    """`fit`, which was fitted to `heats`, with the interval that would have held in the trials."""
    spread = fit.calibration.encoding.target.spread

    def replay(interval: Interval, occasion: str = "", of: Sequence[Trial] = trials) -> Forecasts:
        runs = []
        for trial, later in of:
            ratio = trial.calibration.encoding.target.spread / spread
            early = (occasion, early_views(later, inputs)[occasion]) if occasion else None
            made, _ = _with(trial, _rescaled(interval, 1 / ratio)).forecaster.run(
                later, early=early
            )
            runs.append(made._replace(errors=made.errors * ratio, doubt=made.doubt * ratio**2))
        return Forecasts._make(map(np.concatenate, zip(*runs, strict=True)))

    plain = replay(Interval())
    overall = _reach(plain.errors**2) or 0.01
    parts = {name: max(p, _LEAST_PART * overall) for name, p in _blanked(fit, heats).items()}
    interval = Interval(
        base=overall,
        changeover=_changeover(plain),
        unmeasured=parts.pop("") if fit.calibration.encoding.remembers else 0.0,
        missing={name: part for name, part in parts.items() if name},
    )
    made = replay(interval)
    base = max(_reach(made.errors**2 - made.doubt), overall / 2)
    interval = interval.model_copy(update={"base": base})
    early = {}
    for occasion in early_views(heats[:1], inputs):
        # A fit to more heats leans harder on the totals, so it may miss them more than the trials.
        runs = (replay(interval, occasion, of) for of in (trials, [(fit, heats[-_LATEST:])]))
        early[occasion] = max(
            _reach(made.errors**2 - made.stretch**2 * (made.doubt + base**2)) for made in runs
        )
    return _with(fit, interval.model_copy(update={"early": early}))


def _reach(squares: Array) -> float:
    """The root of what nine in ten of these squares stay under."""
    known = squares[np.isfinite(squares)]
    if not len(known):
        return 0.0
    # A new heat is as likely to take any rank among these, the highest included.
    share = min(COVERAGE * (1 + 1 / len(known)), 1.0)
    return float(np.sqrt(max(np.quantile(known, share), 0.0)))


def _changeover(made: Forecasts) -> float:
    first, others = made.errors[made.changeover], made.errors[~made.changeover]
    if min(len(first), len(others)) < _FEWEST_CHANGEOVERS:
        return 0.0
    return _reach(first**2 - _reach(others**2) ** 2)


def _blanked(fit: Fit, heats: Heats) -> Mapping[str, float]:
    """How far forecasts move without each input; under "", without the last heats' results."""
    encoding, heats = fit.calibration.encoding, heats[-_LATEST:]
    unknown, unnamed = np.full(len(heats), np.nan), np.full(len(heats), "", object)

    def outputs(seen: Heats) -> Array:
        return fit.network(encode(encoding, seen, Past()).rows)[:, 0]

    without = {
        "": replace(heats, measured={encoding.name: unknown}),
        **{name: heats.with_numbers({name: unknown}) for name in encoding.typical},
        **{n: replace(heats, labels={**heats.labels, n: unnamed}) for n in encoding.labels},
    }
    whole = outputs(heats)
    return {name: _reach((outputs(seen) - whole) ** 2) for name, seen in without.items()}


def _rescaled(interval: Interval, ratio: float) -> Interval:
    return Interval(
        base=interval.base * ratio,
        changeover=interval.changeover * ratio,
        unmeasured=interval.unmeasured * ratio,
        missing={name: part * ratio for name, part in interval.missing.items()},
    )


def _with(fit: Fit, interval: Interval) -> Fit:
    return Fit(fit.calibration.model_copy(update={"interval": interval}), fit.network)
