"""Models that are trained once for all the tests that use them."""

import pytest

from bath.commands import train, train_on_log, without_reports, write_log
from bath.furnace import furnace_rows
from bath.made_up import bof_heats, lf_heats
from meltgate.bundles import load_bundle


@pytest.fixture(scope="session")
def lf_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lf")
    train(folder, lf_heats(500), "lf")
    return folder / "model"


@pytest.fixture(scope="session")
def bof_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bof")
    train(folder, bof_heats(400), "bof", "--zero-means-missing", "hot_metal_si_pct")
    return folder / "model"


@pytest.fixture(scope="session")
def furnace_log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("furnace") / "events.csv", furnace_rows(120))


@pytest.fixture(scope="session")
def furnace_model(furnace_log):
    return train_on_log(furnace_log, furnace_log.with_name("model"))


@pytest.fixture(scope="session")
def furnace_bundle(furnace_model):
    return load_bundle(furnace_model)


@pytest.fixture
def no_report():
    with without_reports():
        yield
