"""Commands that root runs on a stopped gateway's state."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from meltgate.api import Reading, StationSettings
from meltgate.engine import Shop
from meltgate.journal import Journal, JournalReader
from support import meltgate

NOBODY = 65534


@pytest.fixture
def folder():
    """Only root may pass through the folders above `tmp_path`."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for another user")
@pytest.mark.parametrize("order", [("import", "lab.csv"), ("certs", "renew")])
def test_what_root_writes_belongs_to_the_owner_of_the_state(folder, order):
    shop = Shop({"LF1": StationSettings(stage="lf")})
    (state := folder / "state").mkdir()
    with closing(Journal(state, keep_days=90, max_mb=100)) as journal:
        for time, heat in enumerate(["7", ""], 1):
            journal.add_heats(shop.apply([Reading("LF1", "heat", heat, 100.0 * time)])[0])
    for path in (state, *state.iterdir()):
        os.chown(path, NOBODY, NOBODY)
    (folder / "lab.csv").write_text("heat,end_temperature_c\n7,1580\n")
    (folder / "meltgate.toml").write_text('stations.LF1.stage = "lf"\n')
    env = os.environ | {"SUDO_USER": "melter"}
    meltgate(*order, "--config", "meltgate.toml", cwd=folder, env=env)
    assert {path.name for path in state.rglob("*") if path.stat().st_uid != NOBODY} == set()
    with JournalReader(state) as reader:
        assert [action[1] for action in reader.actions()] == ["melter"]
