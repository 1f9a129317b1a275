import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate_plugins.flame.colour import colour
from meltgate_plugins.flame.paper.channels import PUBLISHED, Channels
from meltgate_plugins.flame.paper.mic import mic
from meltgate_plugins.flame.paper.reduct import discretise, find_reduct
from meltgate_plugins.replay.blow import PAPER_GRID_NM


def test_mic_gives_the_reference_values():
    x = np.linspace(0, 1, 1000)
    y = np.sin(10 * np.pi * x) + x
    noise = np.random.RandomState(0).uniform(-1, 1, 1000)
    assert mic(x, y) == pytest.approx(1, abs=1e-12)
    assert mic(x, y + noise) == pytest.approx(0.505716693417, abs=1e-11)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=60))
def test_mic_is_a_symmetric_share_that_only_the_order_of_values_decides(points):
    x, y = np.array(points, float).T
    assert 0 <= mic(x, y) <= 1 + 1e-12
    assert mic(np.exp(y), x**3) == pytest.approx(mic(x, y))


@pytest.mark.parametrize("seed", range(2))
def test_the_search_recovers_a_planted_reduct(seed):
    rng = np.random.default_rng(seed)
    codes = discretise(rng.normal(size=(975, 2048)), 4)
    planted = sorted(rng.choice(2048, 4, replace=False))
    reduct = find_reduct(codes, codes[:, planted].sum(axis=1) // 2, rng)
    assert (reduct.attributes, reduct.dependency) == (planted, 1)
    assert reduct.fitness[-1] == 1 + (2048 - 4) / 2048


def test_rows_that_no_attribute_tells_apart_count_against_the_dependency():
    codes = [[0, 0, 1], [0, 0, 1], [1, 0, 1], [2, 0, 1]]
    reduct = find_reduct(codes, ["hot", "cold", "hot", "cold"], np.random.default_rng(0))
    assert (reduct.attributes, reduct.dependency) == ([0], 0.5)


def test_the_published_bands_are_centred_on_the_published_wavelengths():
    centres_nm = Channels(PUBLISHED).of_lines(PAPER_GRID_NM)
    assert centres_nm.round().tolist() == [485, 488, 579, 646, 731, 776, 832, 860]


@pytest.mark.parametrize(("kelvin", "rgb"), [(2000, (255, 137, 18)), (6500, (255, 249, 253))])
def test_a_black_body_has_its_known_colour(kelvin, rgb):
    light = PAPER_GRID_NM**-5 / np.expm1(1.4388e7 / (PAPER_GRID_NM * kelvin))
    assert colour(PAPER_GRID_NM, light) == pytest.approx(rgb, abs=8)
