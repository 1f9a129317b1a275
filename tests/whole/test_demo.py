"""`meltgate demo`, from the checkout and from each way of installing."""

import contextlib
import json
import signal
import site
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from support import MELTGATE, GatewayProcess, free_port, until

ROOT = Path(__file__).parents[2]
ENDS = ("BOF1.EndTemperature", "BOF1.EndCarbon", "LF1.EndTemperature", "RH1.EndTemperature")


@contextlib.asynccontextmanager
async def demo(folder, command, speed, web_port=0):
    gateway = GatewayProcess(folder, {})
    options = ["--port", str(gateway.port), "--speed", str(speed), "--state", folder]
    options += ["--web-port", str(web_port)]
    with (folder / "screen").open("w") as screen:
        gateway.process = subprocess.Popen(
            [*command, "demo", *options], cwd=folder, stdin=subprocess.DEVNULL, stdout=screen
        )
    try:
        await until(lambda: "LF1" in (folder / "screen").read_text() or gateway.process.poll(), 180)
        await gateway.connect()
        yield gateway
    finally:
        await gateway.stop()
    assert gateway.process.returncode == 0


def fetch(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/{path}", timeout=60) as reply:
        return reply.read().decode()


async def test_the_end_points_follow_the_heats_and_recover_when_level2_has_been_away(tmp_path):
    web_port = free_port()
    async with demo(tmp_path, MELTGATE, 200, web_port) as gateway:
        heats = {tag: set() for tag in ENDS}

        async def each_has_been_good_for(count):
            for tag, seen in heats.items():
                valid, heat = await gateway.read(f"{tag}.Valid", f"{tag}.HeatId")
                seen.update([heat.Value.Value] * valid.Value.Value)
            return all(len(seen) >= count for seen in heats.values())

        await until(lambda: each_has_been_good_for(2), 150)
        gateway.process.send_signal(signal.SIGUSR1)
        await gateway.shows("Gateway.Sources.level2.Lost", True)
        for tag in ENDS:
            await gateway.shows(f"{tag}.Reason", "the source level2 is lost")
            assert await gateway.quality(tag) == "bad"
            heats[tag].clear()
        await until(lambda: each_has_been_good_for(1), 150)
        await until(lambda: json.loads(fetch(web_port, "data/shift"))["shop"]["on_aim"][1])
    assert "SIMULATED" in (tmp_path / "screen").read_text()

    async with demo(tmp_path, MELTGATE, 1, web_port):
        assert json.loads(fetch(web_port, "data/search"))["heats"] == []
    assert (tmp_path / "last-run/journal.sqlite").exists()


@pytest.mark.parametrize("way", ["wheel", "git"])
async def test_an_install_runs_the_demo_outside_the_checkout(tmp_path, way):
    pip, source = [sys.executable, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if way == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (source,) = tmp_path.glob("*.whl")
    elif not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run(
        [*pip, "--python", venv / "bin/python", "install", "--no-deps", source], check=True
    )
    # The dependencies are borrowed. A path line does not bring in the editable checkout.
    (packages,) = venv.glob("lib/*/site-packages")
    installed = {path.name for path in packages.iterdir() if "dist-info" not in path.name}
    assert installed == {"meltgate", "meltgate_plugins"}
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    async with demo(tmp_path, [venv / "bin/meltgate"], speed=100) as gateway:
        await gateway.turns("LF1.EndTemperature", "good")
        web_port = int((tmp_path / "web-port").read_text())
        assert "station-page.js" in fetch(web_port, "stations/LF1")
        assert "Target" in fetch(web_port, "static/station-page.js")
    assert str(packages / "meltgate/models") in (tmp_path / "demo.toml").read_text()
    subprocess.run([venv / "bin/meltgate", "install", "--root", tmp_path / "root"], check=True)
