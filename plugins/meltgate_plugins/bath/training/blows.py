"""Fitting a converter's two balances, the kinetics of a blow's end, and each sensor's scatter."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from meltgate.learning.network import Array
from meltgate_plugins.bath.balance import Balance
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, Quantity
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.card import BlowScatter, Offgas, Practice
from meltgate_plugins.bath.dynamics import Dynamics
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.training.coefficients import fit_coefficients, unnamed_prior
from meltgate_plugins.bath.training.kinetics import Pair, fitted_kinetics, spread_of
from meltgate_plugins.bath.units.converter import (
    AIM_CARBON,
    OXYGEN,
    OXYGEN_COEFFICIENTS,
    REFERENCE_BLOW,
    oxygen_terms,
)

_WIRED_SHARE = 0.8
_FEWEST_BLOWS = 20
_GAS_MOMENTS_S = (0.0, 15.0, 30.0, 50.0)
"""Before the oxygen stopped."""


def fit_kinetics(blows: Sequence[Blow]) -> Kinetics | None:
    """None if the records measure no blow's progress."""
    clock: Literal["oxygen_nm3", "blown_s"]
    for clock in ("oxygen_nm3", "blown_s"):
        trial = Kinetics.from_textbook(clock, 1.0, 1.0)
        ends = np.array(
            [Dynamics(blow.history, trial, 0.06).progress(blow.ended()) for blow in blows]
        )
        if np.mean(ends > 0) >= _WIRED_SHARE:
            end = float(np.median(ends[ends > 0]))
            kinetics = Kinetics.from_textbook(clock, end, spread_of(ends[ends > 0] - end))
            return fitted_kinetics(kinetics, {q: _pairs(blows, kinetics, q) for q in QUANTITIES})
    return None


def fit_balances(
    blows: Sequence[Blow], balance: Balance, kinetics: Kinetics | None
) -> tuple[Balance, dict[str, float] | None, Practice]:
    """The heat balance, the oxygen balance if the oxygen is known, and the usual practice."""
    charges = [blow.charge(blow.ended(), reached=True)[0] for blow in blows]
    usual = {
        signal: float(np.median(given))
        for signal in (*REFERENCE_BLOW, "hot_metal_kg", "scrap_kg")
        if (signal in balance.counted or signal == AIM_CARBON)
        and (given := [c[signal] for c in charges if c.get(signal)])
    }
    balance = balance.but(usual=balance.usual | usual)
    steps = []
    for blow, charge in zip(blows, charges, strict=True):
        result, filled = (
            blow.result(),
            usual | {s: v for s, v in charge.items() if v or s not in usual},
        )
        assert result is not None
        steps.append((balance.terms(filled, 0.0, balance.steel(blow.setting.steel)), result.value))
    table = dict(balance.unit.coefficients)
    for name in sorted(balance.unnamed):
        table[name] = unnamed_prior(np.array([terms.get(name, 0.0) for terms, _ in steps]), False)
    fixed, steered = {}, ["coolant", "scrap"]
    if kinetics and kinetics.fitted:
        # At the same end carbon, ore also saves oxygen, and so the heat which that would give.
        chill = kinetics.chill_k_per_kg + kinetics.warming_k * kinetics.coolant_progress_per_kg
        fixed = {
            "coolant": float(np.clip(chill * usual["hot_metal_kg"] / 1000, *table["coolant"][1:3]))
        }
        steered = []
    coefficients = fit_coefficients(steps, table, fixed, steered)
    balance = balance.but(coefficients=coefficients)
    blown = [
        (oxygen_terms(c), nm3)
        for b, c in zip(blows, charges, strict=True)
        if (nm3 := b.history.total(OXYGEN, b.ended()))
    ]
    oxygen = (
        fit_coefficients(blown, OXYGEN_COEFFICIENTS)
        if len(blown) >= _WIRED_SHARE * len(blows)
        else None
    )
    fluxes = balance.additions - {"scrap", "coolant"}
    fluxed_k = np.array(
        [sum(coefficients[n] * q for n, q in terms.items() if n in fluxes) for terms, _ in steps]
    )
    missed_k = [c - sum(coefficients[n] * q for n, q in terms.items()) for terms, c in steps]
    unused = tuple(
        s for s in balance.levers if sum(bool(c.get(s)) for c in charges) < _FEWEST_BLOWS / 2
    )
    practice = Practice(
        spread_k=spread_of(missed_k),
        additions_k=spread_of(fluxed_k - fluxed_k.mean()),
        unmeasured=unused,
    )
    return balance, oxygen, practice


def fit_scatter(blows: Sequence[Blow]) -> BlowScatter | None:
    """From how far the charge, the probes and the off-gas were from each blow's final probes.

    What the charge's miss and a probe's miss have in common is the final probe's own.
    """
    misses = np.full((len(blows), 2, 2), np.nan)
    gases = []
    for number, blow in enumerate(blows):
        dynamics, time = blow.dynamics(), blow.ended()
        state = blow.by_charge(dynamics, time)
        probes = dict(dynamics.in_blow(time))
        for place, quantity in enumerate(QUANTITIES):
            if final := blow.result(quantity):
                true = dynamics.said_by(quantity, final.value, final.time, time)
                misses[number, place, 0] = true - (state.to_go if place else state.settled).mean
                if dip := probes.get(quantity):
                    misses[number, place, 1] = true - dynamics.said_by(
                        quantity, dip.value, dip.time, time
                    )
        gases += _gas_readings(blow, dynamics)
    if np.isfinite(misses[:, :, 0]).all(axis=1).sum() < _FEWEST_BLOWS:
        return None
    charge, probe, last = zip(*map(_variances, misses.transpose(1, 2, 0)), strict=True)
    correlation = correlation_of(misses[:, :, 0].T)
    return BlowScatter(
        charge=charge,
        probe=probe,
        last=last,
        correlation=correlation,
        offgas=_offgas(gases, last[1]),
    )


def usual_stop(blows: Sequence[Blow]) -> tuple[float, float]:
    """How far past the aim carbon, as the filter has it, operators stop the oxygen."""
    past = np.array(
        [-blow.weighed_state(blow.dynamics(), blow.ended(), False).to_go.mean for blow in blows]
    )
    return float(np.median(past)), max(spread_of(past - np.median(past)), 1e-3)


def _pairs(blows: Sequence[Blow], kinetics: Kinetics, quantity: Quantity) -> list[Pair]:
    pairs = []
    for blow in blows:
        dynamics, final = Dynamics(blow.history, kinetics, 0.06), blow.result(quantity)
        probe = dict(dynamics.in_blow(blow.ended())).get(quantity)
        if (
            final
            and probe
            and (progress := dynamics.progress(final.time) - dynamics.progress(probe.time)) > 0
        ):
            before_kg, after_kg = (
                blow.history.total("coolant_kg", dip.time) for dip in (probe, final)
            )
            melted_kg = (
                after_kg
                - before_kg
                + dynamics.unmelted_kg(probe.time)
                - dynamics.unmelted_kg(final.time)
            )
            pairs.append(
                Pair(quantity.level(probe.value), quantity.level(final.value), progress, melted_kg)
            )
    return pairs


def _gas_readings(blow: Blow, dynamics: Dynamics) -> list[tuple[float, float]]:
    """The off-gas near the end, each time with the progress then left to the reference carbon."""
    sample, stops = blow.result(CARBON), blow.history.trace.work.times[1:2]
    reference, found = Dynamics(blow.history, dynamics.kinetics, REFERENCE_BLOW[AIM_CARBON]), []
    for before_s in _GAS_MOMENTS_S if sample and stops else ():
        if read := reference.gas_logit(stops[0] - before_s):
            assert sample is not None
            found.append((read[0], reference.said_by(CARBON, sample.value, sample.time, read[1])))
    return found


def _offgas(readings: Sequence[tuple[float, float]], last_variance: float) -> Offgas | None:
    if len(readings) < 2 * _FEWEST_BLOWS:
        return None
    logits, to_go = np.transpose(readings)
    slope, offset = np.polyfit(logits, to_go, 1)
    variance = spread_of(offset + slope * logits - to_go) ** 2
    return (
        Offgas(offset=offset, slope=slope, variance=max(variance - last_variance, variance / 3))
        if slope > 0
        else None
    )


def _variances(misses: Array) -> tuple[float, float, float]:
    """Of the charge's own error, the probe's, and what both miss."""
    charge = spread_of(misses[0] - np.nanmedian(misses[0])) ** 2
    if np.isfinite(misses).all(axis=0).sum() < _FEWEST_BLOWS:
        return 0.8 * charge, charge, 0.2 * charge
    probe = spread_of(misses[1]) ** 2
    shared = correlation_of(misses) * np.sqrt(charge * probe)
    last = float(np.clip(shared, 0.1 * min(charge, probe), 0.8 * min(charge, probe)))
    return charge - last, probe - last, last


def correlation_of(rows: Array) -> float:
    """Between two rows, where both are known, with their wildest values drawn in."""
    rows = rows[:, np.isfinite(rows).all(axis=0)]
    low, high = np.quantile(rows, [0.02, 0.98], axis=1, keepdims=True)
    return float(np.asarray(np.corrcoef(rows.clip(low, high)))[0, 1])
