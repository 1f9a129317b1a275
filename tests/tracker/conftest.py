import pytest

from meltgate.bundles import load_bundle
from tracker.furnace import furnace_rows, train, write_log


@pytest.fixture(scope="session")
def furnace_log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("furnace") / "events.csv", furnace_rows(120))


@pytest.fixture(scope="session")
def model(furnace_log):
    return train(furnace_log, furnace_log.with_name("model"))


@pytest.fixture(scope="session")
def bundle(model):
    return load_bundle(model)
