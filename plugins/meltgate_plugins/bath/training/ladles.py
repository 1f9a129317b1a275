"""Fitting a ladle station's balance, its filter, and what its stays are usually like."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from math import inf

import numpy as np
from scipy.optimize import minimize

from meltgate.api import SIGNALS
from meltgate.learning.network import Array
from meltgate_plugins.bath.balance import MINUTES, Balance, Moment
from meltgate_plugins.bath.belief import Belief
from meltgate_plugins.bath.card import Practice
from meltgate_plugins.bath.filter import Noise
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.history import ARC_ON, ENERGIES, TUNDISH_PROBE
from meltgate_plugins.bath.training.coefficients import fit_coefficients, unnamed_prior
from meltgate_plugins.bath.training.kinetics import spread_of
from meltgate_plugins.bath.units import Steel, Terms, Unit
from meltgate_plugins.bath.units.base import USUAL_STEEL_T, textbook, weighed
from meltgate_plugins.bath.units.caster import LAST_TUNDISH

_NOISE_STAYS = 500
"""The filter has eight numbers, which the latest so many stays settle well enough."""
_NOISE_BOUNDS = {
    "probe": (2.0, 100),
    "poor_share": (0.005, 0.3),
    "poor": (100, 2500),
    "upset_share": (0.002, 0.2),
    "per_min": (0.01, 30),
    "per_heating_k": (0.01, 10),
    "per_additions_k": (0.01, 30),
}
_TWINS = 0.9
"""A total that correlates this well with a lever, or with the time, only measures that again."""
_FEWEST_USES = 10
_JUDGED_ARC_MIN = 3.0


def survey(
    stays: Sequence[Heat], unit: Unit, steel_t: float | None, early: Collection[str]
) -> Balance:
    """A balance of the signals that these stays have, with its coefficients yet to be fitted.

    The `early` signals are known before the stay, so none is an addition.
    """
    histories = [stay.last for stay in stays]
    ends = [h.trace.dips[-1].time for h in histories]
    used = Counter(
        s
        for h, end in zip(histories, ends, strict=True)
        for s in h.trace.totals
        if h.total(s, end) and s not in early
    )
    totals = {
        s: np.array([h.total(s, end) for h, end in zip(histories, ends, strict=True)])
        for s in sorted(used)
    }
    used.update(s for h in histories for s in (*unit.reads, "steel_t") if s in h.trace.levels)
    used.update(ARC_ON for h in histories if h.trace.arc.times)
    arcs = "arc" in unit.coefficients
    energy = next((s for s in ENERGIES if arcs and used[s] > len(stays) / 10), None)
    minutes = np.array([h.minutes(end) for h, end in zip(histories, ends, strict=True)])
    levers = [totals[s] for lever in unit.levers for s in lever.signals if s in totals]
    for signal, amounts in totals.items():
        twins = (
            [minutes]
            if signal == "argon_min"
            else [*levers, minutes]
            if signal not in SIGNALS
            else []
        )
        if not unit.blows and any(_correlation(amounts, other) > _TWINS for other in twins):
            del used[signal]
    masses = [mass for stay in stays if (mass := stay.setting.steel.mass_t)]
    if masses and not unit.blows:
        used["steel_t"] = len(masses)
    burnt = [
        h.trace.arc.minutes_on(end) or h.total("heating_min", end)
        for h, end in zip(histories, ends, strict=True)
    ]
    powers = (
        [e / m for e, m in zip(totals[energy], burnt, strict=True) if e and m] if energy else []
    )
    own = [
        s for s in totals if s in used and (s not in SIGNALS or (s == energy and s != "energy_kwh"))
    ]
    usual = {s: _mean(totals[s]) for s in totals if s in used}
    if unit.tundish:
        entered = (h.trace for h in histories if h.trace.dips[0].signal != TUNDISH_PROBE)
        carried = [t.previous_c - t.dips[0].value for t in entered if t.previous_c]
        usual[LAST_TUNDISH] = float(np.median(carried)) if carried else 0.0
        minutes = np.array(
            [h.minutes(h.trace.left or end) for h, end in zip(histories, ends, strict=True)]
        )
    return Balance(
        stage=unit.stage,
        coefficients=textbook(unit.coefficients) | dict.fromkeys(own, 0.0),
        signals={signal: used[signal] / len(stays) for signal in sorted(used)},
        usual=usual | {MINUTES: _mean(minutes)},
        energy=energy or ("energy_kwh" if arcs else None),
        power_per_min=float(np.median(powers)) if powers else None,
        steel_t=float(np.median(masses)) if masses else steel_t or USUAL_STEEL_T,
    )


def fit_balance(stays: Sequence[Heat], balance: Balance, whole_stays: bool) -> Balance:
    """Over the changes from probe to probe, in which operators' steering hides little."""
    steps = [
        (
            {name: b.get(name, 0.0) - a.get(name, 0.0) for name in a.keys() | b.keys()},
            after_c - before_c,
        )
        for stay in stays
        for (_, a, before_c), (_, b, after_c) in pairwise(_probed(stay, balance))
    ]
    table = dict(balance.unit.coefficients)
    for name in sorted(balance.unnamed):
        table[name] = unnamed_prior(
            np.array([terms.get(name, 0.0) for terms, _ in steps]), name == balance.energy
        )
    levers = [
        s if s in balance.unnamed else lever.coefficient for s, lever in balance.levers.items()
    ]
    # Nothing measures a ladle once it is open, so its own losses stay the textbook's.
    unseen = balance.unit.terms({}, 0.0, Steel()) if balance.unit.tundish else {}
    fixed = {name: table[name].textbook for name in unseen}
    coefficients = fit_coefficients(steps, table, fixed, levers if whole_stays else ())
    return balance.but(coefficients=coefficients)


def fit_noise(stays: Sequence[Heat], balance: Balance, arrival: Belief) -> Noise:
    """The noise under which the probes are likeliest."""
    probed = [_levels(stay, balance) for stay in stays[-_NOISE_STAYS:]]

    def noise_of(numbers: Array) -> Noise:
        sizes = dict(zip(_NOISE_BOUNDS, np.exp(numbers[1:]).tolist(), strict=True))
        return Noise(poor_shift_k=10 * float(numbers[0]), **sizes)

    def misfit(numbers: Array) -> float:
        noise, total = noise_of(numbers), 0.0
        for stay in probed:
            belief, then = arrival, stay[0][0]
            for moment, level_c in stay:
                carried = Belief(belief.mean, belief.variance + noise.gained(then, moment))
                (belief, likelihood), then = noise.weigh(carried, level_c), moment
                total -= likelihood
        return total / len(probed)

    start = [0.0, *np.log([getattr(Noise(), name) for name in _NOISE_BOUNDS])]
    bounds = [(-6, 1), *np.log(list(_NOISE_BOUNDS.values()))]
    return noise_of(
        minimize(misfit, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 15}).x
    )


def practice_of(stays: Sequence[Heat], balance: Balance) -> Practice:
    levels = [_levels(stay, balance) for stay in stays]
    low, middle, high = np.quantile([each[0][1] for each in levels], [0.05, 0.5, 0.95]).tolist()
    ends, missed_k = (
        [each[-1][0] for each in levels],
        np.array([each[-1][1] - each[0][1] for each in levels]),
    )
    minutes, weights = np.array([end.minutes for end in ends]), balance.coefficients
    levers = {
        s: s if s in balance.unnamed else lever.coefficient for s, lever in balance.levers.items()
    }
    steered_k = np.array(
        [sum(weights[n] * end.terms.get(n, 0.0) for n in levers.values()) for end in ends]
    )
    additions = balance.additions - set(levers.values())
    added_k = np.array(
        [sum(weights[n] * q for n, q in end.terms.items() if n in additions) for end in ends]
    )
    lost_k = np.array([end.change_k for end in ends]) - steered_k - added_k
    cooling = (
        -np.cov(minutes, lost_k)[0, 1] / minutes.var()
        if minutes.std() > 1
        else -lost_k.mean() / max(minutes.mean(), 1)
    )
    uses = {s: sum(end.amounts.get(s, 0.0) > 0 for end in ends) for s in levers}
    waits_min = [b.minutes - a.minutes for each in levels for (a, _), (b, _) in pairwise(each)]
    return Practice(
        shortest_wait_min=float(np.quantile(waits_min or [0.0], 0.05)),
        arrival_c=middle,
        arrival_spread_k=max((high - low) / 3.29, 5.0),
        stays_min=tuple(np.quantile(minutes, np.linspace(0.005, 0.995, 100)).round(2).tolist()),
        steering_k=(
            float(np.quantile(steered_k, 0.05)),
            _mean(steered_k),
            float(np.quantile(steered_k, 0.95)),
        ),
        spread_k=max(spread_of(missed_k), 1.0),
        additions_k=spread_of(added_k - added_k.mean()),
        cooling_k_per_min=max(float(cooling), 0.1),
        heated_share=uses.get(balance.heater or "", 0) / len(ends),
        power=_power_range(stays, balance),
        unmeasured=tuple(signal for signal, count in uses.items() if count < _FEWEST_USES),
    )


def _probed(stay: Heat, balance: Balance) -> list[tuple[Moment, Terms, float]]:
    """Each dip's moment, the terms of the place where it was taken, and its value."""
    steel, tundish, found = balance.steel(stay.setting.steel), balance.unit.tundish, []
    for dip in stay.last.trace.dips:
        moment = balance.at(stay.last, dip.time, steel)
        below = (
            tundish(moment.amounts, moment.minutes)
            if tundish and dip.signal == TUNDISH_PROBE
            else {}
        )
        found.append((moment, moment.terms | below, dip.value))
    return found


def _levels(stay: Heat, balance: Balance) -> list[tuple[Moment, float]]:
    return [(m, c - weighed(balance.coefficients, terms)) for m, terms, c in _probed(stay, balance)]


def _power_range(stays: Sequence[Heat], balance: Balance) -> tuple[float, float] | None:
    """Well beyond all but the wildest of the records, after any arc."""
    powers = []
    for history in (stay.last for stay in stays):
        for time in (*history.trace.arc.times[1::2], inf):
            burnt_min = history.trace.arc.minutes_on(min(time, 1e12)) or history.total(
                "heating_min", time
            )
            if burnt_min > _JUDGED_ARC_MIN and (
                energy := history.total(balance.energy or "", time)
            ):
                powers.append(energy / burnt_min)
    if len(powers) < _FEWEST_USES:
        return None
    low, high = np.quantile(powers, [0.002, 0.998]).tolist()
    return low / 1.3, high * 1.3


def _mean(values: Array) -> float:
    return float(values.clip(*np.quantile(values, [0.005, 0.995])).mean())


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() and second.std() else 0.0
