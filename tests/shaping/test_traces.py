"""A dip thermocouple's live signal, wired rightly and wrongly."""

import math
import random

import pytest

from shaping.station import FAILED, furnace

PROBE = "probe_temperature_c"
TRACE = {"node": "t", "kind": "trace"}


def dip(bath_c, step_s, idle=25.0, lasts_s=7.0, seed=0):
    """A first-order rise with noise, and a quick fall."""
    noise = random.Random(seed)
    times = [step_s * (n + noise.random() / 9 + 0.8) for n in range(round(lasts_s / step_s))]
    rise = [bath_c - (bath_c - 25) * math.exp(-t / 0.45) + noise.gauss(0, 0.5) for t in times]
    return [round(value, 1) for value in rise] + [bath_c - 300, 600.0, idle]


def played(tag, values, step_s, idle=25.0):
    wired = furnace(PROBE, tag, skew_s=step_s, t=idle)
    wired.wait(60)
    for value in values:
        wired.write(step_s, t=value)
    return wired


@pytest.mark.parametrize("idle", [25.0, 0.0, 3276.7])
@pytest.mark.parametrize("step_s", [0.1, 0.5, 1.0])
def test_each_dips_plateau_is_one_probe(step_s, idle):
    values = [value for n in range(3) for value in dip(1580 + 9 * n, step_s, idle, seed=n)]
    probes = played(TRACE, values, step_s, idle).probes()
    assert probes == pytest.approx([1580, 1589, 1598], abs=1.5)


@pytest.mark.parametrize(
    "values",
    [
        dip(1580, 0.5, lasts_s=2.5),
        [1400.0, 1540.0, 1542.0, 1300.0, 25.0],
        [1400.0, 1580.0, FAILED, 1580.0, 25.0],
        [1500.0, 1820.0, 1820.5, 1820.0, 1820.5, 1820.0, 25.0],
    ],
    ids=["pulled out early", "a peak", "a broken lead", "burnt out"],
)
def test_a_dip_with_no_plateau_is_no_probe(values):
    assert played(TRACE, values, 0.5).stay().probes == []


def test_a_plateau_that_the_instrument_holds_is_told_once_without_waiting_for_its_end():
    wired = played(TRACE, [900.0, 1510.0, 1580.0], 0.5)
    assert wired.probes() == [1580]
    for value in (1581.0, 1530.0, 25.0):
        wired.write(t=value)
    assert wired.probes() == [1580]


def test_two_plateaus_in_one_dip_are_uncertain():
    values = [1520.0, 1521.0, 1520.0, 1521.0, 1580.0, 1581.0, 1580.0, 1581.0, 25.0]
    [probe] = played(TRACE, values, 0.5).stay().probes
    assert (round(probe.value, -1), probe.verdict.good) == (1580, False)


@pytest.mark.parametrize("idle", [25.0, 0.0])
@pytest.mark.parametrize("step_s", [0.1, 0.7, 1.0])
def test_a_trace_wired_as_a_plain_probe_leaves_no_probe_standing(step_s, idle):
    wired = played("t", dip(1580, step_s, idle) * 2, step_s, idle)
    assert wired.probes() == []
    assert 'set kind = "trace"' in wired.shop.stations["LF1"].tags[PROBE].verdict.reason
    told = [r.value for r in wired.readings if r.signal == PROBE and (r.value or 0) > 1000]
    assert len(told) <= (0 if idle or step_s < 0.5 else 2)


def test_a_latched_probe_is_believed_after_a_failed_dip_which_is_itself_no_probe():
    wired = furnace(PROBE, "t", t=0.0)
    for value in (1580.0, 850.0, 1575.0, 1590.0):
        wired.write(60, t=value)
    assert wired.probes() == [1580, 1575, 1590]
