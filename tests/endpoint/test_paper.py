"""The ladle paper's pipeline. Its Table 3 gives each input's limits, and Table 4 one heat."""

import numpy as np
import pytest

from endpoint.made_up import T, changed, column, errors, lf_heats, predict, shifted, train
from meltgate.api import Stage
from meltgate.bundles import load_bundle
from meltgate_plugins.endpoint import paper_method
from meltgate_plugins.endpoint.features import Past, encode
from meltgate_plugins.endpoint.heats import Heats
from meltgate_plugins.endpoint.methods import Task
from meltgate_plugins.endpoint.quantities import TEMPERATURE

# Minimum, maximum, value, scaled value.
TABLES = {
    Stage.BOF: [
        (24650, 71100, 50000, 0.546),
        (123300, 204700, 150600, 0.335),
        (533, 1377, 701, 0.199),
        (29, 12375, 8638, 0.697),
        (1112, 1798, 1624, 0.746),
        (845, 970, 880, 0.280),
        (845, 2285, 1499, 0.454),
    ],
    Stage.LF: [
        (1088, 38963, 9356, 0.218),
        (2, 85, 21, 0.229),
        (33, 198, 93, 0.364),
        (1, 98, 6, 0.052),
        (936, 1756, 1588, 0.795),
        (184, 8593, 2717, 0.301),
    ],
    Stage.RH: [
        (1536, 1648, 1594, 0.518),
        (8, 599, 149, 0.239),
        (198649, 264279, 236160, 0.572),
        (50, 826, 83, 0.043),
        (1571, 9190, 6603, 0.660),
        (182, 8698, 2555, 0.279),
    ],
}


@pytest.mark.parametrize("stage", TABLES)
def test_scaling_fitted_to_table_3_gives_table_4(stage):
    numbers = {
        f"input_{n}": np.array([value, *np.linspace(low, high, 19)])
        for n, (low, high, value, _) in enumerate(TABLES[stage])
    }
    heats = Heats(np.full(20, "", object), numbers, {}, {T: np.linspace(1560, 1640, 20)})
    fit = paper_method.fit(Task(stage, TEMPERATURE, 0), heats, paper_method.PUBLISHED[stage])
    scaled = encode(fit.calibration.encoding, heats, Past()).rows[0]
    assert scaled.round(3).tolist() == [row[3] for row in TABLES[stage]]


def test_paper_method_screens_searches_learns_and_is_never_corrected(tmp_path, no_report):
    said = train(tmp_path, changed(lf_heats(160), 7, energy_kwh=""), "lf", "--method", "paper")
    assert "Rows left out: 1 (an input is missing or out of limits" in said
    model, later = tmp_path / "model", lf_heats(60, seed=1)
    settings = load_bundle(model).card.details["targets"][T]["settings"]
    assert (settings["rate"], settings["momentum"]) == (0.2, 0.95)
    assert 3 <= settings["hidden"] <= 12
    rows = predict(model, later)
    assert np.abs(errors(rows, later)).mean() < 5
    moved = predict(model, shifted(later, 10))
    assert (column(moved, f"{T}_predicted") == column(rows, f"{T}_predicted")).all()
