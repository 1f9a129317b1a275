"""Quantised networks, and the folders that carry them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.api import UserError
from meltgate.bundles import SHIPPED, Runner, load_bundle
from meltgate.learning.fitting import fit_robust
from meltgate.learning.tflite import export

ROWS = np.random.default_rng(0).normal(size=(500, 8))


@pytest.fixture(scope="module")
def network():
    target = np.tanh(ROWS[:, 0] * ROWS[:, 1]) + ROWS[:, 2] / 2
    return fit_robust(ROWS, target, hidden=17, decay=1e-4, rng=np.random.default_rng(0))


def celsius(scaled):
    return 1600 + 20 * scaled


def test_residual_weights_cost_far_less_than_full_int8_and_both_costs_are_true(network):
    errors = {}
    for quantisation in ("residual", "int8"):
        content, errors[quantisation] = export(network, ROWS, celsius, "°C", quantisation)
        moved = np.abs(celsius(Runner(content)(ROWS)) - celsius(network(ROWS)))
        assert moved.max() == pytest.approx(errors[quantisation])
    assert errors["residual"] < 0.02 and 0.1 < errors["int8"] < 10


def test_export_refuses_a_default_model_that_quantisation_would_spoil(network):
    with pytest.raises(UserError, match="quantisation would add"):
        export(network, ROWS, lambda scaled: 1e5 * scaled, "°C")


def test_nan_never_becomes_a_plausible_temperature(network):
    rows = ROWS[:2].copy()
    rows[0, 3] = np.nan
    results = Runner(export(network, ROWS, celsius, "°C", "int8")[0])(rows)
    assert np.isnan(results[0, 0]) and np.isfinite(results[1, 0])


@given(st.data())
def test_a_flipped_bit_anywhere_is_refused_or_changes_nothing(tmp_path_factory, data):
    folder = shutil.copytree(SHIPPED / "bof-bath", tmp_path_factory.mktemp("bundle") / "copy")
    whole = load_bundle(folder)
    path = data.draw(st.sampled_from(sorted(folder.iterdir())))
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content)
    try:
        loaded = load_bundle(folder)
    except UserError as error:
        assert "is damaged" in str(error)
    else:
        assert (loaded.card, loaded.networks) == (whole.card, whole.networks)


OLD_RUNTIME = """
import json, sys
import numpy as np
from tflite_runtime.interpreter import Interpreter

for path, rows in json.load(sys.stdin).items():
    model, results = Interpreter(path), []
    model.allocate_tensors()
    for row in rows:
        model.set_tensor(model.get_input_details()[0]["index"], np.float32([row]))
        model.invoke()
        results.append(model.get_tensor(model.get_output_details()[0]["index"])[0].tolist())
    print(json.dumps(results))
"""


def test_shipped_networks_give_the_same_answers_under_tflite_runtime(tmp_path):
    if sys.version_info >= (3, 12):
        pytest.skip("tflite-runtime stops at Python 3.11")
    from ai_edge_litert.interpreter import Interpreter

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    python = tmp_path / "bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        "--no-compile",
    ]
    subprocess.run([*install, "tflite-runtime==2.14.0", "numpy<2"], check=True)
    rng, inputs = np.random.default_rng(0), {}
    for path in sorted(SHIPPED.glob("*/*.tflite")):
        width = Interpreter(str(path)).get_input_details()[0]["shape"][1]
        inputs[str(path)] = rng.normal(size=(20, width)).tolist()
    old = subprocess.run(
        [python, "-c", OLD_RUNTIME],
        input=json.dumps(inputs),
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(inputs) >= 4
    for (path, rows), line in zip(inputs.items(), old.stdout.splitlines(), strict=True):
        ours = Runner((SHIPPED / path).read_bytes())(rows)
        np.testing.assert_allclose(json.loads(line), ours, atol=1e-4)
