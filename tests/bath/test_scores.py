import numpy as np
import pytest

from meltgate.learning.scores import beats, impacts, score


def test_scores_follow_their_definitions_and_skip_unmeasured_heats():
    predicted = np.array([1603, 1590, 1612, 1600.0])
    found = score([1600, 1600, 1600, np.nan], predicted, "°C", predicted - 10, predicted + 10)
    expected = {"count": 3, "mae": 25 / 3, "rmse": (253 / 3) ** 0.5, "bias": 5 / 3, "width": 20}
    shares = {"within_5": 1 / 3, "within_10": 2 / 3, "within_15": 1, "within_20": 1}
    assert found == pytest.approx(expected | shares | {"coverage": 2 / 3})


def test_carbon_on_the_edge_of_a_band_is_a_hit():
    assert score([0.06], [0.08], "%")["within_0.02"] == 1


def test_gain_must_be_both_large_enough_and_more_than_luck():
    measured, guessed = np.zeros(400), np.full(400, 10.0)
    assert beats(measured, 0.9 * guessed, guessed)
    assert not beats(measured, 0.97 * guessed, guessed)
    assert not beats(measured[:4], [0, 16, 0, 16], guessed[:4])


def test_miv_of_a_linear_model_is_a_fifth_of_each_term():
    rows = np.array([[10.0, 100.0], [30.0, 100.0]])
    found = impacts(lambda rows: rows @ [2, -1], rows, rows @ [2, -1])
    assert [impact.miv for impact in found] == pytest.approx([8, -20])
    assert found[1].rmse == pytest.approx(10)
