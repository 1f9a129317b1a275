import pytest

from meltgate_plugins.simulator.usb4000_rig import MID_BLOW, Rig


@pytest.fixture
def rig(tmp_path):
    rig = Rig.create(tmp_path / "bus", "USB4B00002", seed=1)
    rig.show(MID_BLOW)
    return rig
