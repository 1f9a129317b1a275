import pytest

from meltgate_plugins.simulator.flame_blows import simulate_blows


@pytest.fixture(scope="session")
def blows():
    """Simulated heats that no shipped model has seen, with a frame every two seconds."""
    return list(simulate_blows(28, seed=7, frame_rate_hz=0.5))
