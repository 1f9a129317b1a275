"""The guide's example, installed as an outside package and run as the guide says."""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from meltgate.api import HEAT, Feed, Kind, Reading, tick
from meltgate.service.control_client import request
from meltgate_plugins.simulator.mock_server import MockLevel2
from support import GatewayProcess, until

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "ladle-scale"
SNIPPETS = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)
SETTINGS = next(snippet for snippet in SNIPPETS if snippet.startswith("[sources."))


def python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which the example is installed."""
    folder = tmp_path_factory.mktemp("example")
    package = shutil.copytree(EXAMPLE, folder / "package")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    python("pip", "install", *offline, "--target", folder / "site", package)
    return {"PYTHONPATH": str(folder / "site")}


def test_the_guide_quotes_the_example_as_it_is():
    files = [*EXAMPLE.rglob("*.py"), EXAMPLE / "pyproject.toml"]
    quoted = [snippet for snippet in SNIPPETS if snippet != SETTINGS]
    assert quoted
    for snippet in quoted:
        assert any(snippet in file.read_text() for file in files), snippet


def test_the_example_passes_its_contract_tests(installed, tmp_path):
    tests = shutil.copytree(EXAMPLE / "tests", tmp_path / "tests")
    env = os.environ | installed | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "14 passed" in python("pytest", "-q", "-Werror", tests, env=env, cwd=tmp_path)


async def test_the_example_serves_the_minutes_left_until_its_scale_fails(installed, tmp_path):
    shown = {"kg": 124_000}

    async def indicate(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while shown:
                writer.write(f"{shown['kg']}\r\n".encode())
                await writer.drain()
                await asyncio.sleep(0.02)

    now = time.time()
    level2 = MockLevel2(
        [Feed("Caster1", HEAT, Kind.LEVEL)], now, opening=[Reading("Caster1", HEAT, "7", now)]
    )

    async with level2, await asyncio.start_server(indicate, "127.0.0.1", 0) as scale:
        # Plant time is the mock's, so the three-minute window passes at once.
        settings = tomllib.loads(SETTINGS) | {"clock": "source"}
        settings["stations"] = {"Caster1": {"stage": "caster"}}
        settings["sources"]["level2"] = level2.source_settings()
        settings["sources"]["turret"]["port"] = scale.sockets[0].getsockname()[1]
        try:
            async with GatewayProcess(tmp_path, settings, installed) as gateway:
                await gateway.shows("Gateway.Healthy", True)
                await gateway.shows("Caster1.HeatId", "7")
                await level2.write([tick(now + 240)])
                await until(lambda: plant_time_reaches(gateway, now + 240))
                shown["kg"] = 109_000
                # 15 t in three minutes, and 105 t above the heel.
                await gateway.shows("Caster1.MinutesLeft", 21)
                await gateway.turns("Caster1.MinutesLeft", "good")
                shown["kg"] = "OVERLOAD"
                await gateway.shows("Caster1.MinutesLeft.Reason", "the scale says 'OVERLOAD'")
                shown.clear()
                await gateway.shows("Caster1.MinutesLeft.Reason", "the source turret is lost")
                assert await gateway.quality("Caster1.MinutesLeft") == "bad"
        finally:
            shown.clear()


async def plant_time_reaches(gateway, time):
    return (await asyncio.to_thread(request, gateway.state, "status"))["time"] >= time - 1
