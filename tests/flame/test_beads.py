import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybaselines import Baseline

from meltgate.api import UserError
from meltgate_plugins.flame.beads import beads
from meltgate_plugins.replay.frames import read_blows

USUAL = {
    "cutoff": 0.005,
    "asymmetry": 6,
    "lambdas": (40, 400, 320),
    "epsilon": 0.1,
    "iterations": 30,
}


def reference(frame, cutoff, asymmetry, lambdas, epsilon, iterations):
    options = {"max_iter": iterations - 1, "tol": -1, "eps_0": epsilon, "eps_1": epsilon}
    return Baseline().beads(np.asarray(frame, float), cutoff, *lambdas, asymmetry, **options)[0]


def hill_with_a_line(points=600, seed=0):
    x = np.linspace(-1, 1, points)
    hill = 500 + 8000 * np.exp(-4 * x**2)
    line = 3000 * np.exp(-(((x - 0.3) / 0.006) ** 2))
    return hill, hill + line + np.random.default_rng(seed).normal(0, 20, points)


def test_baselines_of_flames_agree_with_pybaselines_to_a_tenth_of_a_count(blows):
    frames = blows[0].counts[::70][:7]
    expected = [reference(frame, **USUAL) for frame in frames]
    np.testing.assert_allclose(beads(frames, **USUAL), expected, rtol=0, atol=0.1)


@pytest.mark.parametrize("name", ["mercury-lamp.txt", "tungsten-lamp.txt"])
def test_baselines_of_real_lamps_agree_with_pybaselines_to_two_counts(plant_data, name):
    frame = next(read_blows(plant_data / "spectra" / name)).counts[0]
    np.testing.assert_allclose(beads(frame, **USUAL), reference(frame, **USUAL), rtol=0, atol=2)


@given(
    points=st.integers(12, 200),
    cutoff=st.floats(0.01, 0.2),
    asymmetry=st.floats(1, 10),
    lambdas=st.tuples(st.floats(1, 100), st.floats(0, 500), st.floats(0, 500)),
    epsilon=st.floats(0.1, 10),
    iterations=st.integers(1, 6),
)
def test_every_setting_means_what_it_does_in_pybaselines(points, **settings):
    frame = hill_with_a_line(points)[1]
    np.testing.assert_allclose(beads(frame, **settings), reference(frame, **settings), atol=0.1)


@given(st.integers(0, 11))
def test_a_frames_baseline_does_not_depend_on_the_stack_it_is_in(count):
    stack = np.reshape([k * hill_with_a_line(80, k)[1] for k in range(count)], (count, 80))
    singly = np.reshape([beads(frame) for frame in stack], stack.shape)
    np.testing.assert_allclose(beads(stack), singly, rtol=0, atol=0.1)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e3])
def test_the_defaults_find_the_continuum_under_a_line_in_any_unit(unit):
    hill, frame = hill_with_a_line(2048)
    assert np.abs(beads(unit * frame) / unit - hill)[100:-100].max() < 150


@pytest.mark.parametrize(
    ("frame", "settings", "named"),
    [
        ([1, 2, np.nan, 4, 5, 6], {}, "NaN"),
        ([1, 2, 3], {}, "5 points"),
        (range(9), {"cutoff": 0.5}, "cutoff"),
        (range(9), {"epsilon": 0}, "epsilon"),
        (range(9), {"lambdas": (1, 2)}, "three lambdas"),
        (hill_with_a_line(2048)[1], {"cutoff": 1e-7, "epsilon": 1e-14}, "precision"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(frame, settings, named):
    with pytest.raises(UserError, match=named):
        beads(frame, **settings)


def test_spectrum_writes_the_first_frame_with_its_baseline_and_draws_it(command, tmp_path):
    hill, frame = hill_with_a_line(2048)
    rows = [f"{400 + 0.25 * k:.2f}\t{count:.2f}" for k, count in enumerate(frame)]
    export = tmp_path / "lamp.txt"
    export.write_text("\n".join([">>>>>Begin Spectral Data<<<<<", *rows]))
    command("spectrum", export, "--out", tmp_path / "lamp.csv", "--plot")
    header, *cells = csv.reader((tmp_path / "lamp.csv").read_text().splitlines())
    wavelengths_nm, intensity, baseline = np.array(cells, float).T
    assert header == ["wavelength_nm", "intensity", "baseline"]
    assert (wavelengths_nm[[0, -1]] == [400, 911.75]).all()
    assert (intensity == frame.round(2)).all()
    assert np.abs(baseline - hill)[100:-100].max() < 150
    assert (tmp_path / "lamp.png").read_bytes().startswith(b"\x89PNG")
