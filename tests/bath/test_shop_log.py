"""Continuous totals, phases, entry and final probes, and four stations in one log."""

import numpy as np
import pytest

from bath.commands import (
    read,
    replay,
    run,
    train_on_log,
)
from meltgate.api import Site
from meltgate.bundles import load_bundle
from meltgate.engine import Engine
from meltgate.testing import PredictorContract
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.simulator.plant import Plant

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run("simulate", "--write", folder, "--heats", 56, "--seed", 1)
    for stage in ("lf", "rh"):
        train_on_log(folder / "events.csv", folder / stage, stage=stage)
    return folder / "events.csv"


@pytest.fixture(scope="module")
def site(shop_log):
    folders = {"LF1": shop_log.with_name("lf"), "RH1": shop_log.with_name("rh")}
    return Site(
        Plant().stations, {(name, "tracker"): load_bundle(f) for name, f in folders.items()}
    )


def test_good_tags_follow_the_true_temperature_between_probes(site):
    plant = Plant(2, heats=12)
    engine = Engine(site.stations, {"bath": BathPredictor(BathSettings(), site)})
    errors_k = {"LF1.Temperature": [], "RH1.Temperature": []}
    for scan in plant.scans():
        for estimate in engine.step(scan):
            if (
                estimate.tag in errors_k
                and estimate.verdict.good
                and (true_c := plant.temperatures_c().get(estimate.heat))
            ):
                errors_k[estimate.tag].append(abs(estimate.value - true_c))
    for errors in errors_k.values():
        assert len(errors) > 300
        assert np.mean(errors) < 5


def test_replay_has_a_row_for_every_probe_and_only_the_models_stage_has_values(shop_log):
    rows = replay(shop_log.with_name("rh"), [list(row.values()) for row in read(shop_log)])
    signals = {f"{role}_temperature_c" for role in ("start", "probe", "end")}
    assert len(rows) == sum(row["signal"] in signals for row in read(shop_log))
    assert {row["station"] for row in rows if row["predicted"]} == {"RH1"}
    assert {row["quality"] for row in rows if row["station"] != "RH1"} == {"bad"}


class TestContract(PredictorContract):
    plugin = BathPredictor

    @pytest.fixture(autouse=True)
    def _with_models(self, site):
        self.site = site

    def scans(self):
        scans = Plant(3, heats=1).scans()
        ours = [[r for r in scan if r.station in ("", "LF1", "RH1")] for scan in scans]
        return [scan for scan in ours if len(scan) > 1]
