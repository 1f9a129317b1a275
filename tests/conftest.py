import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from meltgate.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def plant_data():
    """The folder of public plant records, which are not ours to ship."""
    folder = os.environ.get("MELTGATE_PLANT_DATA")
    if not folder:
        pytest.skip("set MELTGATE_PLANT_DATA to the folder of real plant records")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def node():
    """Gives the command that runs a script of tests/node, on an independent OPC UA stack."""
    folder, program = Path(__file__).parent / "node", shutil.which("node")
    if program is None or not (folder / "node_modules" / "node-opcua").is_dir():
        missing = "needs Node 20 and `npm install --prefix tests/node`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    return lambda script, *arguments: [program, str(folder / script), *map(str, arguments)]


@pytest.fixture(scope="session")
def command():
    """Runs a `meltgate` command in this process, and returns what it printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def pytest_collection_modifyitems(items):
    """The tests that take longest start first, so that no worker is left to finish alone."""
    first = ("whole", "host", "bath", "contract", "web")
    items.sort(key=lambda item: (*first, name := item.path.parent.name).index(name))
