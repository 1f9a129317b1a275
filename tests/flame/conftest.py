import pytest
from click.testing import CliRunner

from meltgate.cli import main
from meltgate_plugins.simulator.flame_blows import simulate_blows


@pytest.fixture(scope="session")
def blows():
    """Simulated heats that no shipped model has seen, with a frame every two seconds."""
    return list(simulate_blows(28, seed=7, frame_rate_hz=0.5))


@pytest.fixture(scope="session")
def command():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
