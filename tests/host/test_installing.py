"""From a new computer to a service, and from a backup to a spare one."""

import os
import shutil
import subprocess

import pytest

from meltgate.bundles import SHIPPED, load_bundle
from meltgate.certificates import own_certificate
from meltgate.settings import load_settings
from support import GatewayProcess, meltgate


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    meltgate("install", "--root", root)
    return root


@pytest.mark.parametrize(
    "question",
    [["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=20"]],
)
def test_systemd_finds_the_unit_sound_and_confined(root, question):
    if not shutil.which("systemd-analyze") and not os.environ.get("CI"):
        pytest.skip("systemd-analyze is not installed")
    unit = root / "etc/systemd/system/meltgate.service"
    done = subprocess.run(["systemd-analyze", *question, unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_installing_again_keeps_the_engineers_settings(root):
    config = root / "etc/meltgate/meltgate.toml"
    assert str(load_settings(config).state) == "/var/lib/meltgate"
    config.write_text("# mine")
    meltgate("install", "--root", root)
    assert config.read_text() == "# mine"


async def test_a_backup_of_a_running_gateway_carries_on_on_a_spare(scripted, tmp_path):
    archive = tmp_path / "backup.zip"
    async with scripted() as gateway:
        certificate = own_certificate(gateway.state)[0].read_bytes()
        await gateway.shows("LF1.First", 100)
        gateway.send(probe_temperature_c=1600)
        await gateway.shows("LF1.FirstProbes", 1)
        await gateway.command("reset", "LF1")  # Returns once the journal holds all before it.
        await gateway.command("backup", archive)
    assert archive.stat().st_mode & 0o077 == 0
    assert "already holds a journal" in await gateway.command("restore", archive, status=2)

    shutil.rmtree(gateway.state)
    gateway.config.unlink()
    await gateway.command("restore", archive)
    async with gateway:
        await gateway.shows("LF1.FirstProbes", 1)
    assert own_certificate(gateway.state)[0].read_bytes() == certificate
    assert own_certificate(gateway.state)[1].stat().st_mode & 0o037 == 0

    archive.write_bytes(archive.read_bytes()[:-500])
    assert "is damaged" in await gateway.command("restore", archive, status=2)


async def test_a_spare_gets_the_bundles_that_the_settings_name_elsewhere(tmp_path):
    bundle = shutil.copytree(SHIPPED / "lf-bath", tmp_path / "elsewhere" / "lf")
    settings = {"stations": {"LF1": {"stage": "lf", "models": {"bath": bundle}}}}
    async with GatewayProcess(tmp_path / "gateway", settings) as gateway:
        await gateway.command("backup", tmp_path / "backup.zip")
    shutil.rmtree(gateway.state), shutil.rmtree(bundle.parent)
    await gateway.command("restore", tmp_path / "backup.zip")
    assert load_bundle(bundle).id == load_bundle(SHIPPED / "lf-bath").id
