import pytest

from endpoint.made_up import bof_heats, lf_heats, train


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


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than fitting, and most tests never open the page."""
    monkeypatch.setattr("meltgate_plugins.endpoint.training.write_report", lambda *_: None)
