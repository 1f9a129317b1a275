"""The simulated flame against the published statistics of real ones."""

import numpy as np
import pytest

from meltgate_plugins.replay.frames import read_blows
from meltgate_plugins.simulator.flame import Flame, as_row
from meltgate_plugins.simulator.flame_blows import simulate_blows, write_recordings
from meltgate_plugins.simulator.flame_detector import DARK_COUNTS, Detector
from meltgate_plugins.simulator.usb4000_rig import MID_BLOW

GRID_NM = np.union1d(np.arange(345, 1040, 5.0), np.r_[586:591:0.25, 764:772:0.25])


def at(nm):
    return abs(GRID_NM - nm).argmin()


def brightness(blow):
    return np.median(blow.counts[:, at(680) : at(740)], axis=1)


@pytest.fixture(scope="module")
def blows():
    return [blow for seed in range(2) for blow in simulate_blows(24, seed, GRID_NM)]


@pytest.fixture(scope="module")
def counts(blows):
    return np.vstack([blow.counts for blow in blows])


def test_median_counts_are_the_published_ones(counts):
    medians = np.median(counts, axis=0) + DARK_COUNTS
    found = [medians[at(nm)] for nm in (400, 550, 600, 700, 750, 815, 900, 1000)]
    assert found == pytest.approx([527, 1961, 4027, 8272, 9869, 10583, 8690, 3163], rel=0.25)


@pytest.mark.parametrize(("nm", "height"), [(589, 0.17), (766.5, 0.27)])
def test_alkali_lines_stand_above_the_continuum(counts, nm, height):
    medians = np.median(counts, axis=0)
    continuum = np.interp(
        nm, GRID_NM[[at(nm - 10), at(nm + 10)]], medians[[at(nm - 10), at(nm + 10)]]
    )
    assert medians[at(nm - 2) : at(nm + 1)].max() / continuum - 1 == pytest.approx(height, abs=0.04)


def test_potassium_stands_higher_in_bright_frames(counts):
    bright = counts[counts[:, at(750)] > np.percentile(counts[:, at(750)], 95)]
    peaks = np.median(bright[:, at(764) : at(768)] / bright[:, [at(755)]], axis=0)
    assert peaks.max() - 1 == pytest.approx(0.4, abs=0.08)


def test_flicker_is_violent_and_forgets_within_a_second(blows):
    plateaus = [np.log(brightness(b)[500:1400].clip(1)) for b in blows if len(b.times) > 1400]
    scatter = [each - each.mean() for each in plateaus]
    sigmas = [each.std() for each in scatter]
    assert 0.3 < np.percentile(sigmas, 10) < 0.45 < np.median(sigmas) < 0.7

    def correlation(lag):
        return np.median([np.corrcoef(each[lag:], each[:-lag])[0, 1] for each in scatter])

    assert correlation(1) == pytest.approx(0.5, abs=0.08)
    assert correlation(2) == pytest.approx(0, abs=0.12)


def test_some_frames_saturate(blows):
    assert 0.003 < np.concatenate([blow.saturated for blow in blows]).mean() < 0.014


def test_three_components_hold_nearly_all_variance_and_brightness_comes_first(counts):
    variances, components = np.linalg.eigh(np.cov(counts[::5].T))
    assert 0.996 < variances[-3:].sum() / variances.sum() < 0.9998
    assert abs(np.corrcoef(components[:, -1], counts.mean(axis=0))[0, 1]) > 0.99


def test_blow_starts_dim_and_most_but_not_all_decline_at_the_end(blows):
    whole = [brightness(blow) for blow in blows if len(blow.times) > 1600]
    starts, ends = np.array(
        [[np.median(b[:200]), np.median(b[-60:])] / np.median(b[500:1400]) for b in whole]
    ).T
    assert starts.max() < 0.2
    assert np.median(ends) < 0.75
    assert (ends > 0.8).sum() >= 3


def test_instruments_have_hot_pixels_spikes_and_an_offset():
    detectors = [Detector(seed, np.linspace(345, 1040, 3648)) for seed in range(8)]
    assert max(detector.offset_nm for detector in detectors) == 0.9
    dark = detectors[0].expose(np.zeros((500, 3648), np.float32), 0.01) - DARK_COUNTS
    hot = np.median(dark, axis=0) > 400
    assert hot.sum() in (1, 2)
    assert (dark[:, ~hot] > 400).mean() == pytest.approx(0.0006, rel=0.15)


def test_window_fouls_until_it_is_cleaned_and_the_skirt_hides_some_flames():
    flames = [Flame(0, number, np.array([750.0])) for number in range(25)]
    depths = [flame.window_depth for flame in flames]
    assert (np.diff(depths[:24]) > 0).all() and depths[24] < depths[23]
    blow_s = np.arange(1000.0)
    hiding = [flame for flame in flames if flame.hidden(blow_s).any()]
    assert 2 <= len(hiding) <= 15
    down_s = blow_s[hiding[0].hidden(blow_s)][0]
    before, during = (
        hiding[0].light(as_row(MID_BLOW._replace(blow_s=s)), 0.0) for s in (down_s - 1, down_s)
    )
    assert during < 0.02 * before


def test_one_bath_gives_another_colour_in_another_heat():
    def colour(number, temperature_c):
        bath = as_row(MID_BLOW._replace(temperature_c=temperature_c))
        light = Flame(0, number, np.array([620.0, 880.0])).light(bath, np.arange(0, 600.0))
        return np.log(light[:, 0] / light[:, 1]).mean()

    per_k = (colour(0, 1650) - colour(0, 1600)) / 50
    assert per_k > 0
    assert np.std([colour(number, 1600) for number in range(20)]) / per_k > 8


def test_probes_label_the_frames_that_they_measured(blows):
    errors = np.concatenate([b.labels["temperature_c"] - b.truth["temperature_c"] for b in blows])
    assert len(blows) < np.isfinite(errors).sum() <= 3 * len(blows)
    assert np.nanmedian(abs(errors)) < 5
    assert sum(np.isfinite(blow.labels["carbon_pct"][-1]) for blow in blows) > 0.9 * len(blows)


def test_seed_fixes_the_blows_and_recordings_keep_them_but_not_their_truth(blows, tmp_path):
    write_recordings(tmp_path, simulate_blows(2, 0, GRID_NM))
    for read, blow in zip(read_blows(tmp_path), blows[:2], strict=True):
        assert np.array_equal(read.counts, blow.counts)
        assert np.array_equal(read.labels["carbon_pct"], blow.labels["carbon_pct"], equal_nan=True)
        assert read.simulated and not read.truth
