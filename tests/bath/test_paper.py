"""The ladle paper's pipeline. Its Table 3 gives each input's limits, and Table 4 one heat."""

import numpy as np
import pytest

from bath.commands import (
    T,
    column,
    errors,
    good,
    predict,
    train,
)
from bath.made_up import changed, lf_heats, shifted
from meltgate.api import Stage
from meltgate.bundles import load_bundle
from meltgate_plugins.bath.training import paper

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
    rows = np.transpose(
        [[value, *np.linspace(low, high, 19)] for low, high, value, _ in TABLES[stage]]
    )
    names = [f"input_{n}" for n in range(rows.shape[1])]
    encoding, _ = paper.fit(names, rows, np.linspace(1560, 1640, 20), paper.PUBLISHED[stage], 0)
    assert paper.scaled(encoding, rows)[0].round(3).tolist() == [row[3] for row in TABLES[stage]]


def test_paper_method_screens_searches_learns_and_is_never_corrected(tmp_path, no_report):
    said = train(tmp_path, changed(lf_heats(160), 7, energy_kwh=""), "lf", "--method", "paper")
    assert "Rows left out: 1 (an input is missing" in said
    model, later = tmp_path / "model", lf_heats(60, seed=1)
    settings = load_bundle(model).card.details["sensors"][T]["settings"]
    assert (settings["rate"], settings["momentum"]) == (0.2, 0.95)
    assert 3 <= settings["hidden"] <= 12
    rows = predict(model, later)
    assert np.abs(errors(rows, later)).mean() < 5
    moved = predict(model, shifted(later, 10))
    # The balance does follow the results, and a heat that is at odds with it is moved and doubted.
    agreeing = good(moved) & good(rows)
    assert agreeing.sum() >= 5
    assert (column(moved, f"{T}_predicted") == column(rows, f"{T}_predicted"))[agreeing].all()
