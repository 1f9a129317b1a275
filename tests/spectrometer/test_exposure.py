import numpy as np
import pytest

from meltgate_plugins.simulator.flame import Flame, as_row
from meltgate_plugins.simulator.usb4000_rig import MID_BLOW
from meltgate_plugins.spectrometer.exposure import AutoExposure


def follow(rates, rate_hz=10, shortest_s=1e-4):
    """Each frame's fill and the number of changes, for light given in full scales a second."""
    exposure, fills, changes = AutoExposure(shortest_s, 0.05), [], 0
    for number, rate in enumerate(rates):
        fills.append(min(1, rate * exposure.exposure_s))
        changes += exposure.update(number / rate_hz, fills[-1])
    return np.array(fills), changes, exposure.exposure_s


@pytest.mark.parametrize("number", range(4))
def test_flicker_rarely_saturates_or_changes_the_exposure(number):
    light = Flame(0, number, np.array([766.5])).light(as_row(MID_BLOW), np.arange(0, 900, 0.1))
    fills, changes, _ = follow(4 * light[:, 0] / 65_000)
    assert (fills == 1).mean() < 0.005
    assert np.median(fills) > 0.08
    assert changes < 40


def test_flame_that_returns_from_behind_the_skirt_is_in_range_within_four_frames():
    fills, _, _ = follow([0.5] * 400 + [300.0] * 10)
    assert fills[400] == 1
    assert fills[404:].max() < 1


def test_exposure_lengthens_again_once_the_flame_stays_dim():
    assert follow([300.0] * 10 + [1.0] * 200)[2] < 0.003
    assert follow([300.0] * 10 + [1.0] * 400)[2] == 0.05


def test_exposure_rests_at_its_limit_under_blinding_light():
    _, changes, exposure_s = follow([1e6] * 100, shortest_s=0.0038)
    assert (changes, exposure_s) == (3, 0.0038)
